// A softmax or a norm reduces each row of a tensor, and then reads the row again. If the rows lie in parts on
// several workers, this collects each of them once, and keeps all the steps that follow on that worker.
#include "tile/tiler.h"

#include "base/number.h"

bool reduces_rows(const Tiler *tiler) {
    const Node *node = tiler->node;
    if (node->kind != NODE_REDUCE)
        return false;
    const Graph *graph = &tiler->mapping->graph;
    const View *view = &node->inputs.at->view;
    const Tensor *input = &graph->tensors.at[node->inputs.at->tensor];
    int axis = node->reduce.axis, length = view->size[axis];
    bool reads_all =
        input->kind == TENSOR_COMPUTED && view_is_contiguous(view) && VOLUME(*view) == VOLUME(input->shape);
    bool is_along_rows = input->shape.rank && input->shape.size[input->shape.rank - 1] == length &&
                         volume(view->rank - axis, view->size + axis) == length;
    return reads_all && is_along_rows && node->reduce.window.size == length &&
           result_shape(graph, node)->size[axis] == 1;
}

// The rows that a box of the result comes from.
static Operand rows_of(const Tiler *tiler, Box box) {
    const Operand *input = tiler->node->inputs.at;
    box.size[tiler->node->reduce.axis] = tiler->node->reduce.window.size;
    return (Operand){input->tensor, view_crop(input->view, &box)};
}

void share_rows(Tiler *tiler) {
    Tiles wholes = tiler->tiles;
    tiler->tiles = (Tiles){0};
    Ints holders = {0};
    EACH (whole, wholes) {
        Operand rows = rows_of(tiler, whole->box);
        Parts parts = owner_map_find(tiler->owner_map, &rows, view_dense(rows.view.rank, rows.view.size));
        holders.count = 0;
        PUSH(tiler->arena, holders, whole->holder);
        EACH (part, parts) {
            bool is_new = part->tile;
            EACH (holder, holders)
                is_new = is_new && *holder != part->tile->holder;
            if (is_new)
                PUSH(tiler->arena, holders, part->tile->holder);
        }
        Boxes pieces = cut_box(tiler, whole->box, (int)ceil_div(VOLUME(whole->box), holders.count));
        for (int i = 0; i < pieces.count; i++)
            add_tile(tiler, holders.at[i % holders.count], pieces.at[i]);
    }
}

void adopt_rows(Tiler *tiler) {
    int tensor = tiler->node->inputs.at->tensor;
    Tiles adopted = {0};
    EACH (tile, tiler->tiles) {
        Operand rows = rows_of(tiler, tile->box);
        Box box = region_bounds(&rows.view, &tiler->mapping->graph.tensors.at[tensor].shape);
        if (VOLUME(box) != VOLUME(rows.view))
            return;
        PUSH(tiler->arena, adopted, (Tile){.box = box, .holder = tile->holder});
    }
    owner_map_set(tiler->owner_map, tensor, adopted);
}
