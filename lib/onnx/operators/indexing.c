// Operators that cut, join or pad tensors, at positions that are known at compile time.
#include "onnx/operators/operators.h"

TensorRef op_concat(OperatorCall *call) {
    for (int i = 0; i < MAX(call->inputs.count, 1); i++)
        input(call, i);
    int rank = main_value(call->inputs.at, call->inputs.count)->view.rank;
    return concat(call->inputs.at, call->inputs.count, axis_attribute(call, 1, rank));
}

TensorRef op_split(OperatorCall *call) {
    TensorRef x = input(call, 0);
    int axis = axis_attribute(call, 0, x.view.rank), length = x.view.size[axis], count = call->outputs.count;
    Ints sizes = int_list(call, "split", 1);
    REQUIRE((sizes.count ? sizes.count : int_attribute(call, "num_outputs", count)) == count,
            "split or num_outputs does not match the %d outputs", count);
    int start = 0;
    for (int i = 0; i < count; i++) {
        int size = sizes.count ? sizes.at[i] : (int)MIN(ceil_div(length, count), length - start);
        REQUIRE(size >= 0 && (i + 1 < count ? size <= length - start : size == length - start),
                "split does not add up to the %d positions of axis %d", length, axis);
        set_output(call, i, slice(x, axis, start, size, 1));
        start += size;
    }
    return call->outputs.at[0];
}

static int clamped(int position, int size, int least, int most) {
    return MAX(MIN(position < 0 ? position + size : position, most), least);
}

TensorRef op_slice(OperatorCall *call) {
    TensorRef x = input(call, 0);
    REQUIRE(!is_present(optional_input(call, 1)) || is_constant(input(call, 1)),
            "starts must be known at compile time; --fix makes an input a constant, and a Gather, as in "
            "x[i + arange(n)], may start anywhere");
    Ints starts = int_list(call, "starts", 1), ends = int_list(call, "ends", 2);
    Ints axes = axis_list(call, 3, x.view.rank), steps = int_list(call, "steps", 4);
    REQUIRE(starts.at && ends.count == starts.count && axes.count >= starts.count &&
                (!steps.count || steps.count == starts.count),
            "starts, ends, axes and steps differ in length");
    for (int i = 0; i < starts.count; i++) {
        int size = x.view.size[axes.at[i]], step = steps.count ? steps.at[i] : 1, backwards = step < 0;
        REQUIRE(step, "steps has a 0");
        int start = clamped(starts.at[i], size, 0, size - backwards);
        int64_t span = clamped(ends.at[i], size, -backwards, size - backwards) - start;
        int count = size ? (int)MAX(ceil_div(backwards ? -span : span, abs(step)), 0) : 0;
        x = slice(x, axes.at[i], start, count, step);
    }
    return x;
}

// The position inside an axis of `size` that one outside it repeats.
static int repeated_position(const char *mode, int64_t position, int64_t size) {
    if (!strcmp(mode, "edge") || size == 1)
        return (int)MAX(MIN(position, size - 1), 0);
    int64_t period = !strcmp(mode, "wrap") ? size : 2 * (size - 1);
    position -= floor_div(position, period) * period;
    return (int)(position < size ? position : period - position);
}

TensorRef op_pad(OperatorCall *call) {
    TensorRef x = input(call, 0), fill = optional_input(call, 2);
    Ints axes = axis_list(call, 3, x.view.rank), pads = int_list(call, "pads", 1);
    REQUIRE(pads.count == 2 * axes.count, "pads has %d items for %d axes", pads.count, axes.count);
    int before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    for (int i = 0; i < axes.count; i++) { // negative pads crop, before anything is added
        int axis = axes.at[i], head = pads.at[i], tail = pads.at[axes.count + i];
        int64_t kept = (int64_t)x.view.size[axis] + MIN(head, 0) + MIN(tail, 0);
        REQUIRE(kept >= 0, "pads removes more than axis %d has", axis);
        x = slice(x, axis, -MIN(head, 0), (int)kept, 1);
        before[axis] = MAX(head, 0);
        after[axis] = MAX(tail, 0);
    }
    const char *mode = text_attribute(call, "mode", "constant");
    if (!strcmp(mode, "constant")) {
        fill = is_present(fill) && VOLUME(fill.view) ? reshape(fill, (Shape){0})
                                                     : number_attribute(call, "value", 0);
        return pad(x, before, after, fill);
    }
    REQUIRE(VOLUME(x.view), "mode '%s' has no elements to repeat", mode);
    Ints positions[MAX_RANK] = {0};
    for (int axis = 0; axis < x.view.rank; axis++) {
        if (before[axis] || after[axis])
            positions[axis] =
                positions_new(call->builder, (int64_t)before[axis] + x.view.size[axis] + after[axis]);
        for (int i = 0; i < positions[axis].count; i++)
            positions[axis].at[i] = repeated_position(mode, i - before[axis], x.view.size[axis]);
    }
    return take_axes(x, positions);
}

TensorRef op_trilu(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 2, MAX_RANK), zero = number(call->builder, 0);
    TensorRef k = require_constant(optional_input(call, 1), "k");
    k = is_present(k) ? reshape(k, (Shape){0}) : zero;
    TensorRef row = unsqueeze(iota(call->builder, x.view.size[x.view.rank - 2]), 1);
    TensorRef column = iota(call->builder, x.view.size[x.view.rank - 1]);
    const char *outside = int_attribute(call, "upper", 1) ? "less(column, row + k)" : "less(row + k, column)";
    return choose(FORMULA(outside, row, column, k), zero, x);
}
