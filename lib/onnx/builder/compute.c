// Maps and reductions.
#include "onnx/builder/compute.h"

#include "onnx/builder/formula.h"

// The main operand's storage order, with unit axes first.
static void working_order(TensorRef value, int *order) {
    int stored[MAX_RANK], count = 0;
    storage_order(value, stored);
    for (int units = 1; units >= 0; units--)
        for (int i = 0; i < value.view.rank; i++)
            if ((value.view.size[stored[i]] == 1) == units)
                order[count++] = stored[i];
}

// Brings element-wise operands to one shape, in storage order and without the axes that all of
// them only repeat. Returns the view that shows a dense result of that shape as the model sees it.
static View line_up(TensorRef *values, int count) {
    Shape shape = broadcast_shape(values, count);
    for (int i = 0; i < count; i++)
        values[i] = broadcast(values[i], shape);
    for (int axis = 0; axis < shape.rank; axis++) {
        bool moves = !shape.size[axis];
        for (int i = 0; i < count; i++)
            moves |= values[i].view.stride[axis] != 0;
        for (int i = 0; i < count && !moves; i++)
            values[i].view.size[axis] = 1;
    }
    int order[MAX_RANK], inverse[MAX_RANK];
    working_order(*main_value(values, count), order);
    invert_order(shape.rank, order, inverse);
    for (int i = 0; i < count; i++)
        values[i] = permute(values[i], order);
    TensorRef result = with_view(values[0], view_dense(shape.rank, values[0].view.size));
    return broadcast(permute(result, inverse), shape).view;
}

// The mapper tiles a node by following its producer, which is easiest when their shapes agree.
static bool covers_producer(TensorRef value, Shape *shape) {
    *shape = value.builder->graph.tensors.at[value.tensor].shape;
    const Node *producer = producer_of(value);
    bool reshapes = producer && producer->pieces.count == 1; // such a copy has the shape that was left behind
    return producer && !reshapes && view_is_contiguous(&value.view) && VOLUME(value.view) == VOLUME(*shape);
}

static void follow_producer(TensorRef *values, int count) {
    Shape shape;
    View view;
    if (!covers_producer(*main_value(values, count), &shape))
        return;
    for (int i = 0; i < count; i++)
        if (!view_reshape(&values[i].view, shape.rank, shape.size, &view))
            return;
    for (int i = 0; i < count; i++)
        values[i] = reshape(values[i], shape);
}

TensorRef map_values(const TensorRef *inputs, int input_count, const Step *steps, int step_count) {
    GraphBuilder *builder = inputs->builder;
    TensorRef *values = arena_copy(builder->arena, inputs, input_count * sizeof *inputs);
    View view = line_up(values, input_count);
    follow_producer(values, input_count);
    Node node = {.kind = NODE_MAP};
    for (int i = 0; i < input_count; i++)
        PUSH(builder->arena, node.inputs, operand_of(values[i]));
    for (int i = 0; i < step_count; i++)
        PUSH(builder->arena, node.steps, steps[i]);
    Shape shape = shape_of(values[0]);
    arena_release(values);
    return with_view(node_add(builder, node, shape), view);
}

TensorRef evaluate(ScalarFunction *function, const ElementType *type, const TensorRef *constants, int count) {
    TensorRef values[3];
    for (int i = 0; i < LENGTH(values); i++)
        values[i] = constants[MIN(i, count - 1)];
    View view = line_up(values, LENGTH(values));
    TensorRef result = constant_new(constants->builder, type, shape_of(values[0]));
    if (!VOLUME(view))
        return with_view(result, view);
    View views[] = {values[0].view, values[1].view, values[2].view};
    views_collapse(views, LENGTH(views));
    const TensorInfo *a = info_of(values[0]), *b = info_of(values[1]), *c = info_of(values[2]);
    int index[MAX_RANK] = {0}, offset = 0;
    do
        store_element(info_of(result), offset++,
                      function(stored_element(a, view_at(&views[0], index)),
                               stored_element(b, view_at(&views[1], index)),
                               stored_element(c, view_at(&views[2], index))));
    while (next_index(views[0].rank, views[0].size, index));
    return with_view(result, view);
}

// The axis of the producer's shape that `axis` of a value which covers it is; or -1.
static int producer_axis(TensorRef value, int axis, const Shape *shape) {
    View whole = view_dense(shape->rank, shape->size);
    for (int i = 0; i < whole.rank; i++)
        if (whole.size[i] == value.view.size[axis] && whole.stride[i] == value.view.stride[axis])
            return i;
    return -1;
}

TensorRef reduce_window(TensorRef x, StepOp op, int axis, Window window, int outputs) {
    int length = x.view.size[axis];
    if (window.size == 1 && !window.pad && (int64_t)(outputs - 1) * window.stride < length)
        return slice(x, axis, 0, outputs, window.stride);
    int order[MAX_RANK], inverse[MAX_RANK];
    working_order(x, order);
    invert_order(x.view.rank, order, inverse);
    x = permute(x, order);
    axis = inverse[axis];
    Shape shape = shape_with(shape_of(x), axis, outputs), produced;
    if (length > 1 && covers_producer(x, &produced) && producer_axis(x, axis, &produced) >= 0) {
        axis = producer_axis(x, axis, &produced);
        x = reshape(x, produced);
    }
    Node node = {.kind = NODE_REDUCE, .reduce = {op, axis, window}};
    PUSH(x.builder->arena, node.inputs, operand_of(x));
    return permute(reshape(node_add(x.builder, node, shape_with(shape_of(x), axis, outputs)), shape),
                   inverse);
}

TensorRef combine_along(TensorRef x, int axis, const char *text) {
    int length = x.view.size[axis], half = length / 2;
    if (length == 1)
        return x;
    TensorRef pair[] = {slice(x, axis, 0, half, 1), slice(x, axis, half, half, 1)};
    pair[0] = combine_along(formula(text, "x, y", pair), axis, text);
    pair[1] = slice(x, axis, length - 1, 1, 1);
    return length % 2 ? formula(text, "x, y", pair) : pair[0];
}

static TensorRef reduce_whole_axis(TensorRef x, StepOp op, int axis) {
    if (info_of(x)->doubles) // which a node would round to float32
        return combine_along(x, axis, op == STEP_ADD ? "x + y" : "max(x, y)");
    return reduce_window(x, op, axis, (Window){.size = x.view.size[axis], .stride = 1, .dilation = 1}, 1);
}

// Outer axes go first, since that combines long vectors. Those at the inner end then form one run.
TensorRef reduce(TensorRef x, StepOp op, Axes axes) {
    REQUIRE(VOLUME(x.view), "reduces a tensor that has no elements");
    int rank = x.view.rank, inner = rank, order[MAX_RANK] = {0}, inverse[MAX_RANK];
    working_order(x, order);
    invert_order(rank, order, inverse);
    x = permute(x, order);
    for (int run = 1; inner > 0 && axes >> order[inner - 1] & 1 && x.view.stride[inner - 1] == run;)
        run *= x.view.size[--inner];
    for (int i = 0; i < inner; i++)
        if (axes >> order[i] & 1)
            x = reduce_whole_axis(x, op, i);
    if (inner < rank)
        x = along(reduce_whole_axis(merge_axes(x, inner, rank - inner), op, inner), 0, rank);
    return permute(x, inverse);
}

TensorRef elements_in(TensorRef x, Axes axes) {
    int count = 1;
    for (int axis = 0; axis < x.view.rank; axis++)
        count *= axes >> axis & 1 ? x.view.size[axis] : 1;
    return number(x.builder, count);
}

TensorRef drop_axes(TensorRef x, Axes axes) {
    for (int axis = x.view.rank - 1; axis >= 0; axis--)
        if (axes >> axis & 1) {
            REQUIRE(x.view.size[axis] == 1, "axis %d has size %d, not 1", axis, x.view.size[axis]);
            x = pick(x, axis, 0);
        }
    return x;
}
