// Keeps each part of a state in a buffer that lasts from round to round.
#include "lower/lowering.h"

// The buffer that keeps a view of a state from round to round. It is made when it is first needed.
static MemRef state_buffer(Lowering *lowering, Operand part) {
    const Mapping *mapping = lowering->mapping;
    int number = intern(&lowering->state_keys, &part, sizeof part);
    if (number == lowering->state_buffers.count) {
        const State *state = mapping->graph.states.at;
        while (state->tensor != part.tensor)
            state++;
        int buffer =
            new_typed(lowering, mapping->typing.tensors[part.tensor], part.view.rank, part.view.size).value;
        lowering->pim->buffers.at[buffer].state =
            1 + PUSH(lowering->builder.arena, lowering->pim->states,
                     (StatePart){state->name, mapping->graph.tensors.at[part.tensor].shape, part.view});
        PUSH(lowering->scratch, lowering->state_buffers, buffer);
    }
    return (MemRef){ITEM(lowering->state_buffers, number), view_dense(part.view.rank, part.view.size)};
}

// Whether a matmul sums over the rows of the scatter's result, as attention does over its values.
static bool is_summed_over_rows(Lowering *lowering, const Node *scatter) {
    const Graph *graph = &lowering->mapping->graph;
    const Shape *shape = result_shape(graph, scatter);
    int row_stride = view_dense(shape->rank, shape->size).stride[scatter->axis];
    for (const Node *node = scatter; node < graph->nodes.at + graph->nodes.count; node++)
        for (int i = 0; node->kind == NODE_MATMUL && i < node->inputs.count; i++) {
            Operand line = node->inputs.at[i];
            while (line.view.rank > 1)
                line.view = view_remove_axis(line.view, 0);
            Parts parts = owner_map_find(lowering->owner_map, &line, view_dense(1, line.view.size));
            if (parts.at->tensor == scatter->result && parts.at->move.from.rank == 1 &&
                parts.at->move.from.stride[0] == row_stride)
                return true;
        }
    return false;
}

// A dot product needs its terms side by side. So a cache whose rows are summed is kept transposed, which
// costs a little for each new row and saves transposing all of them in every round.
MemRef cache_buffer(Lowering *lowering, const Node *node, Operand table) {
    if (!lowering->tiles.count)
        lowering->transposes_cache = is_summed_over_rows(lowering, node);
    if (!lowering->transposes_cache)
        return state_buffer(lowering, table);
    int axis = node->axis, last = table.view.rank - 1, rows = table.view.size[axis];
    table.view = view_insert_axis(view_remove_axis(table.view, axis), last, rows, table.view.stride[axis]);
    MemRef cache = state_buffer(lowering, table);
    return (MemRef){cache.value, view_insert_axis(view_remove_axis(cache.view, last), axis, rows, 1)};
}

MemRef copy_of(Lowering *lowering, MemRef value) {
    MemRef copy = new_typed(lowering, type_of(lowering, value), value.view.rank, value.view.size);
    ADD(lowering, &lowering->own_job, OP_LMV, copy, value);
    return copy;
}

// Readers get a copy, so that none of them can see the next value.
MemRef read_state(Lowering *lowering, int tensor, const Box *box) {
    const Shape *shape = &lowering->mapping->graph.tensors.at[tensor].shape;
    return copy_of(
        lowering,
        state_buffer(lowering, (Operand){tensor, view_crop(view_dense(shape->rank, shape->size), box)}));
}

void write_state(Lowering *lowering, int tensor, const Box *box, MemRef value) {
    const Shape *shape = &lowering->mapping->graph.tensors.at[tensor].shape;
    MemRef part =
        state_buffer(lowering, (Operand){tensor, view_crop(view_dense(shape->rank, shape->size), box)});
    ADD(lowering, &lowering->own_job, OP_LMV, part, value);
}
