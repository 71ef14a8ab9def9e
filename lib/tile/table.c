// Tiles gathers and scatters. An index may name any row, so a task has all the
// rows of its table, and only some of the columns.
#include "tile/tiler.h"

#include "base/number.h"

// How many elements of each row one task takes. A cache is cut down to its last axis, which in attention
// gives each head a worker.
static int columns_per_task(const Tiler *tiler, const Box *row, bool is_long) {
    const Node *node = tiler->node;
    const Graph *graph = &tiler->mapping->graph;
    if (is_long || (node->kind == NODE_GATHER &&
                    graph->tensors.at[node->inputs.at[TABLE].tensor].kind == TENSOR_CONSTANT))
        return tiler->largest;
    if (!node_reads_state(graph, node))
        return (int)MAX(tiler->problem->budget.resident / table_rows(node), 1);
    // A part that is no larger than this leaves its core room for the operands of any call.
    int64_t column_bytes = tensor_bytes(tiler->mapping, node->result) / VOLUME(*row);
    int64_t most = local_limit(&tiler->mapping->chip) / (MAX_OPERANDS + 1) / column_bytes;
    int last = row->rank - 1 - (node->axis && node->axis == row->rank - 1);
    return (int)MAX(MIN(most, MAX(row->size[last], TYPICAL_RUN / table_rows(node))), 1);
}

// The tasks of the same columns share a worker, which then needs only one copy of their table.
void tile_indexed_node(Tiler *tiler) {
    const Mapping *mapping = tiler->mapping;
    const Node *node = tiler->node;
    const Shape *shape = result_shape(&mapping->graph, node);
    int axis = node->axis, length = shape->size[axis];
    bool is_long = has_long_table(&mapping->chip, &mapping->target, &mapping->graph, node);
    Box row = box_of(shape->rank, shape->size);
    row.size[axis] = 1;
    Boxes pieces = cut_box(tiler, row, columns_per_task(tiler, &row, is_long));

    int workers = tiler->problem->constraints[tiler->number].cores.count,
        first = tiler->tiling->workers.count;
    workers = workers ? workers : MIN(pieces.count, mapping->chip.cores);
    for (int i = 0; i < workers; i++)
        PUSH(tiler->arena, tiler->tiling->workers, (Worker){.node = tiler->number});
    EACH (piece, pieces) {
        int worker = first + (int)((piece - pieces.at) * workers / pieces.count);
        int most = node->kind == NODE_SCATTER && !is_long ? length : MAX(tiler->largest / VOLUME(*piece), 1);
        for (; piece->start[axis] < length; piece->start[axis] += piece->size[axis]) {
            piece->size[axis] = MIN(most, length - piece->start[axis]);
            add_tile(tiler, worker, *piece);
            add_task(tiler, worker, *piece);
        }
    }
}
