// Operators that give all of a tensor's elements another shape or order.
#include "onnx/operators/operators.h"

// An expanded constant takes no room here, but later stages spell it out.
enum { MAX_EXPANDED_ELEMENTS = 1 << 28 };

TensorRef op_identity(OperatorCall *call) {
    return input(call, 0);
}

TensorRef op_dropout(OperatorCall *call) {
    TensorRef x = input(call, 0), ratio = optional_input(call, 1), training = optional_input(call, 2);
    REQUIRE(!is_present(training) || is_all(training, 0) || (is_present(ratio) && is_all(ratio, 0)),
            "training_mode is not supported");
    set_output(call, 1, with_type(broadcast(number(call->builder, 1), shape_of(x)), BOOLEAN));
    return x;
}

TensorRef op_reshape(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Ints sizes = int_list(call, "shape", 1);
    REQUIRE(sizes.at, "the shape is missing");
    int inferred = -1;
    for (int axis = 0; axis < sizes.count; axis++) {
        if (sizes.at[axis] == 0 && !int_attribute(call, "allowzero", 0))
            sizes.at[axis] = x.view.size[wrap_position(axis, x.view.rank, "copied axis")];
        if (sizes.at[axis] == -1 && inferred < 0)
            sizes.at[inferred = axis] = 1;
    }
    Shape shape = listed_shape(sizes);
    if (inferred >= 0 && VOLUME(shape))
        shape.size[inferred] = VOLUME(x.view) / VOLUME(shape);
    return reshape(x, shape);
}

TensorRef op_flatten(OperatorCall *call) {
    TensorRef x = input(call, 0);
    int rank = x.view.rank,
        axis = int_attribute(call, "axis", 1) == rank ? rank : axis_attribute(call, 1, rank);
    return reshape(x, SHAPE(volume(axis, x.view.size), volume(rank - axis, x.view.size + axis)));
}

TensorRef op_squeeze(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Ints listed = int_list(call, "axes", 1);
    Axes axes = 0;
    EACH (axis, listed)
        axes |= 1u << wrap_position(*axis, x.view.rank, "axis");
    for (int axis = 0; axis < x.view.rank && !listed.count; axis++)
        axes |= (Axes)(x.view.size[axis] == 1) << axis;
    return drop_axes(x, axes);
}

TensorRef op_unsqueeze(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Ints listed = int_list(call, "axes", 1);
    REQUIRE(listed.at, "axes is missing");
    REQUIRE(listed.count <= MAX_RANK - x.view.rank, "a tensor needs more than the limit of %d axes",
            MAX_RANK);
    int rank = x.view.rank + listed.count;
    listed = axis_list(call, 1, rank);
    for (int axis = 0; axis < rank; axis++)
        EACH (inserted, listed)
            if (*inserted == axis)
                x = unsqueeze(x, axis);
    return x;
}

TensorRef op_transpose(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Ints listed = int_list(call, "perm", NO_INPUT);
    int rank = x.view.rank, order[MAX_RANK];
    Axes seen = 0;
    for (int i = 0; i < rank; i++) {
        order[i] = i < listed.count ? wrap_position(listed.at[i], rank, "perm") : rank - 1 - i;
        seen |= 1u << order[i];
    }
    REQUIRE(seen == axes_from(0, rank) && (!listed.count || listed.count == rank),
            "perm is no permutation of %d axes", rank);
    return permute(x, order);
}

TensorRef expand(TensorRef x, TensorRef sizes) {
    TensorRef like = broadcast(number(x.builder, 0), listed_shape(int_elements(sizes, "the shape")));
    x = broadcast(x, broadcast_shape((TensorRef[]){x, like}, 2));
    REQUIRE(!is_constant(x) || VOLUME(x.view) <= MAX_EXPANDED_ELEMENTS,
            "%d elements are over the limit of %d", VOLUME(x.view), MAX_EXPANDED_ELEMENTS);
    return x;
}

TensorRef op_expand(OperatorCall *call) {
    return expand(input(call, 0), input(call, 1));
}

TensorRef op_tile(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Ints repeats = int_elements(input(call, 1), "repeats"), positions[MAX_RANK] = {0};
    REQUIRE(repeats.count == x.view.rank, "repeats has %d items for %d axes", repeats.count, x.view.rank);
    for (int axis = 0; axis < x.view.rank; axis++) {
        int size = x.view.size[axis];
        if (repeats.at[axis] == 1)
            continue;
        positions[axis] = positions_new(call->builder, SHAPE((int64_t)size * repeats.at[axis]).size[0]);
        for (int i = 0; i < positions[axis].count; i++)
            positions[axis].at[i] = i % size;
    }
    return take_axes(x, positions);
}

static int block_size(const OperatorCall *call) {
    int block = int_attribute(call, "blocksize", 0);
    REQUIRE(block > 0, "blocksize is missing or not positive");
    return block;
}

TensorRef op_depth_to_space(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 4, 4);
    int64_t block = block_size(call), batch = x.view.size[0], channels = x.view.size[1] / (block * block);
    int64_t rows = x.view.size[2], columns = x.view.size[3];
    if (attribute_is(call, "mode", "CRD"))
        x = PERMUTE(reshape(x, SHAPE(batch, channels, block, block, rows, columns)), 0, 1, 4, 2, 5, 3);
    else
        x = PERMUTE(reshape(x, SHAPE(batch, block, block, channels, rows, columns)), 0, 3, 4, 1, 5, 2);
    return reshape(x, SHAPE(batch, channels, rows * block, columns * block));
}

TensorRef op_space_to_depth(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 4, 4);
    int64_t block = block_size(call), rows = x.view.size[2] / block, columns = x.view.size[3] / block;
    x = reshape(x, SHAPE(x.view.size[0], x.view.size[1], rows, block, columns, block));
    return merge_axes(PERMUTE(x, 0, 3, 5, 1, 2, 4), 1, 3);
}
