// Gather and scatter nodes. Each is laid out like its table, unless the host can arrange that table.
#include "onnx/builder/lookup.h"

#include "onnx/builder/compute.h"
#include "onnx/builder/formula.h"

struct WrappedIndices {
    TensorRef indices, wrapped;
    int size;
};

TensorRef as_index(TensorRef value) {
    if (producer_of(value) && !node_quantizer(&value.builder->graph, producer_of(value)))
        value.builder->graph.tensors.at[value.tensor].type = INDEX_TYPE;
    return value;
}

void keep_nodes_exact(GraphBuilder *builder, int first) {
    Graph *graph = &builder->graph;
    for (int i = first; i < graph->nodes.count; i++)
        if (!node_quantizer(graph, &graph->nodes.at[i]))
            graph->tensors.at[graph->nodes.at[i].result].type = INDEX_TYPE;
}

TensorRef axis_positions(GraphBuilder *builder, int count, bool reversed) {
    REQUIRE(count <= MAX_TABLE_ROWS, "an axis of %d positions is over the limit of %d for run-time indices",
            count, MAX_TABLE_ROWS);
    TensorRef positions = constant_new(builder, FLOAT32, SHAPE(count));
    for (int i = 0; i < count; i++)
        constant_set(positions, i, reversed ? count - 1 - i : i);
    builder->graph.tensors.at[positions.tensor].type = INDEX_TYPE;
    return positions;
}

// Every layer of a language model uses the same position, so the last result is remembered.
TensorRef wrap_indices(TensorRef indices, int size) {
    const WrappedIndices *known = info_of(indices)->wrapped;
    if (known && known->size == size && same_value(known->indices, indices))
        return known->wrapped;
    TensorRef length = number(indices.builder, size);
    TensorRef wrapped = as_index(FORMULA(
        "indices + select(select(length, less(indices, 0)), less(-length - 1, indices))", indices, length));
    info_of(indices)->wrapped =
        arena_copy(indices.builder->arena, &(WrappedIndices){indices, wrapped, size}, sizeof(WrappedIndices));
    return wrapped;
}

static TensorRef indexed_node(TensorRef table, int axis, TensorRef indices, TensorRef updates) {
    Arena *arena = table.builder->arena;
    int rank = table.view.rank, rows = table.view.size[axis], order[MAX_RANK], inverse[MAX_RANK];
    REQUIRE(rows && rows <= MAX_TABLE_ROWS, "an axis with run-time indices needs 1 to %d positions, not %d",
            MAX_TABLE_ROWS, rows);
    if (is_constant(table)) // each row is then one run of global memory
        for (int i = 0; i < rank; i++)
            order[i] = i ? i - (i <= axis) : axis;
    else
        storage_order(table, order);
    invert_order(rank, order, inverse);
    Node node = {.kind = is_present(updates) ? NODE_SCATTER : NODE_GATHER, .axis = inverse[axis]};
    Shape shape = shape_of(permute(table, order));
    PUSH(arena, node.inputs, operand_of(permute(table, order)));
    Operand wrapped = operand_of(wrap_indices(indices, rows));
    PUSH(arena, node.inputs, wrapped);
    if (is_present(updates))
        PUSH(arena, node.inputs, operand_of(permute(updates, order)));
    else
        shape = shape_with(shape, node.axis, indices.view.size[0]);
    TensorRef result = with_type(permute(node_add(table.builder, node, shape), inverse), table.type);
    result.unrounded = table.unrounded || updates.unrounded;
    return result;
}

TensorRef gather_rows(TensorRef table, int axis, TensorRef indices) {
    return indexed_node(table, axis, indices, (TensorRef){0});
}

TensorRef scatter_rows(TensorRef table, int axis, TensorRef indices, TensorRef updates) {
    return indexed_node(table, axis, indices, updates);
}

// Where a piece of a copy has the element at `index` from, or -1 if it has no such element.
static int offset_in_piece(const Piece *piece, const int *index) {
    int inside[MAX_RANK] = {0};
    for (int axis = 0; axis < piece->rank; axis++) {
        inside[axis] = index[axis] - piece->start[axis];
        if (inside[axis] < 0 || inside[axis] >= piece->from.view.size[axis])
            return -1;
    }
    return view_at(&piece->from.view, inside);
}

TensorRef origin_of(TensorRef value, int position) {
    value.view = (View){.offset = offset_at(&value.view, position)};
    for (const Node *copy; (copy = producer_of(value)) && copy->kind == NODE_COPY;) {
        const Shape *shape = result_shape(&value.builder->graph, copy);
        int index[MAX_RANK] = {0};
        for (int axis = shape->rank - 1, rest = value.view.offset; axis >= 0; rest /= shape->size[axis--])
            index[axis] = rest % shape->size[axis];
        const Piece *piece = copy->pieces.at;
        while ((value.view.offset = offset_in_piece(piece, index)) < 0)
            piece++;
        charge_work(value.builder, 1 + (piece - copy->pieces.at));
        if (piece->from.tensor == ZEROS)
            return number(value.builder, 0);
        value.tensor = piece->from.tensor;
    }
    return value;
}
