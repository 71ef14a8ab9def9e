// Operators that make constants.
#include "onnx/operators/operators.h"

#include <math.h>

static TensorRef list_constant(GraphBuilder *builder, const ElementType *type, Reals elements) {
    TensorRef list = constant_new(builder, type, SHAPE(elements.count));
    for (int i = 0; i < elements.count; i++)
        constant_set(list, i, elements.at[i]);
    return list;
}

static TensorRef scalar_constant(GraphBuilder *builder, const ElementType *type, double element) {
    return pick(list_constant(builder, type, (Reals){.at = &element, .count = 1}), 0, 0);
}

static TensorRef tensor_attribute(const OperatorCall *call, const char *name) {
    const Onnx__Attribute *found = attribute(call, name);
    REQUIRE(found && found->t, "attribute %s holds no tensor", name);
    return constant_from(call->builder, found->t, call->data, name);
}

TensorRef op_constant(OperatorCall *call) {
    const Onnx__Attribute *found;
    if (attribute(call, "value_float"))
        return number_attribute(call, "value_float", 0);
    if (attribute(call, "value_int"))
        return scalar_constant(call->builder, INT64, real_attribute(call, "value_int", 0));
    if (attribute(call, "value_floats"))
        return list_constant(call->builder, FLOAT32, real_list(call, "value_floats", NO_INPUT));
    if (attribute(call, "value_ints"))
        return list_constant(call->builder, INT64, real_list(call, "value_ints", NO_INPUT));
    if ((found = attribute(call, "sparse_value")) && found->sparse_tensor)
        return constant_from_sparse(call->builder, found->sparse_tensor, call->data, "sparse_value");
    return tensor_attribute(call, "value");
}

TensorRef op_constant_of_shape(OperatorCall *call) {
    TensorRef fill = attribute(call, "value") ? tensor_attribute(call, "value") : number(call->builder, 0);
    return expand(reshape(fill, (Shape){0}), input(call, 0));
}

static int clamped_axis(int axis, int rank) {
    return MIN(MAX(axis < 0 ? axis + rank : axis, 0), rank);
}

TensorRef op_shape(OperatorCall *call) {
    View view = input(call, 0).view;
    int start = clamped_axis(int_attribute(call, "start", 0), view.rank);
    int end = clamped_axis(int_attribute(call, "end", view.rank), view.rank);
    TensorRef sizes = constant_new(call->builder, INT64, SHAPE(MAX(end - start, 0)));
    for (int axis = start; axis < end; axis++)
        constant_set(sizes, axis - start, view.size[axis]);
    return sizes;
}

TensorRef op_size(OperatorCall *call) {
    View view = input(call, 0).view;
    return scalar_constant(call->builder, INT64, VOLUME(view));
}

TensorRef iota(GraphBuilder *builder, int count) {
    TensorRef list = constant_new(builder, INT64, SHAPE(count));
    for (int i = 0; i < count; i++)
        constant_set(list, i, i);
    return list;
}

TensorRef op_range(OperatorCall *call) {
    TensorRef start = reshape(input(call, 0), (Shape){0}), limit = reshape(input(call, 1), (Shape){0});
    TensorRef delta = reshape(input(call, 2), (Shape){0});
    double count = ceil((constant_at(limit, 0) - constant_at(start, 0)) / constant_at(delta, 0));
    REQUIRE(count <= INT_MAX, "the range is endless, or over the limit of %d elements", INT_MAX);
    TensorRef steps = iota(call->builder, (int)fmax(count, 0));
    return FORMULA("start + steps * delta", start, steps, delta);
}

TensorRef op_non_zero(OperatorCall *call) {
    TensorRef x = with_rank(input(call, 0), 1);
    TensorRef positions = constant_new(call->builder, INT64, SHAPE(VOLUME(x.view), x.view.rank));
    int found = 0, index[MAX_RANK] = {0};
    for (int i = 0; i < positions.view.size[0]; i++, next_index(x.view.rank, x.view.size, index)) {
        for (int axis = 0; axis < x.view.rank; axis++)
            constant_set(positions, found * x.view.rank + axis, index[axis]);
        found += constant_at(x, i) != 0;
    }
    return PERMUTE(slice(positions, 0, 0, found, 1), 1, 0);
}
