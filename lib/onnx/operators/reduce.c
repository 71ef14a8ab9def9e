// Reductions over whole axes, and Softmax.
#include "onnx/operators/operators.h"

static Axes reduced_axes(const OperatorCall *call, int rank) {
    Ints listed = int_list(call, "axes", 1);
    Axes axes = 0;
    EACH (axis, listed)
        axes |= 1u << wrap_position(*axis, MAX(rank, 1), "axis");
    return axes_from(0, rank) & (listed.count || int_attribute(call, "noop_with_empty_axes", 0) ? axes : ~0u);
}

static TensorRef with_kept_axes(const OperatorCall *call, TensorRef reduced, Axes axes) {
    return int_attribute(call, "keepdims", 1) ? reduced : drop_axes(reduced, axes);
}

static TensorRef reduce_between_formulas(const OperatorCall *call, StepOp op) {
    const char *before = call->op->formula, *after = strchr(before, '|') + 1;
    TensorRef x = input(call, 0);
    Axes axes = reduced_axes(call, x.view.rank);
    TensorRef count = elements_in(x, axes),
              terms = FORMULA(arena_copy(call->builder->arena, before, after - 2 - before), x);
    TensorRef reduced = reduce(terms, op, axes),
              result = formula(after, "x, count", (TensorRef[]){reduced, count});
    if (x.type->kind != 'f' && op == STEP_ADD && !same_value(result, reduced))
        result = FORMULA("trunc(result)", result);
    return with_kept_axes(call, result, axes);
}

TensorRef op_reduce_sum(OperatorCall *call) {
    return reduce_between_formulas(call, STEP_ADD);
}

TensorRef op_reduce_max(OperatorCall *call) {
    return reduce_between_formulas(call, STEP_MAX);
}

TensorRef op_reduce_prod(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Axes axes = reduced_axes(call, x.view.rank);
    for (int axis = 0; axis < x.view.rank; axis++)
        if (axes >> axis & 1)
            x = x.view.size[axis] ? combine_along(x, axis, "x * y")
                                  : broadcast(number(call->builder, 1), shape_with(shape_of(x), axis, 1));
    return with_kept_axes(call, x, axes);
}

// Subtracting the maximum keeps exp from overflowing. An infinite maximum would give NaN, so it counts as 0.
TensorRef op_reduce_log_sum_exp(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Axes axes = reduced_axes(call, x.view.rank);
    TensorRef peak = reduce(x, STEP_MAX, axes);
    peak = FORMULA("select(peak, equal(peak - peak, 0))", peak);
    TensorRef sum = reduce(FORMULA("exp(x - peak)", x, peak), STEP_ADD, axes);
    return with_kept_axes(call, FORMULA("peak + log(sum)", peak, sum), axes);
}

// Moves the elements `distance` positions along an axis, and fills the gap with `fill`.
static TensorRef shifted(TensorRef x, int axis, int distance, TensorRef fill) {
    int before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    before[axis] = MAX(distance, 0);
    after[axis] = MAX(-distance, 0);
    return pad(slice(x, axis, after[axis], x.view.size[axis] - abs(distance), 1), before, after, fill);
}

// Each round combines the partial results that lie twice as far back. For a sum, a window of two taps does
// that without a copy, but in float32, which is too narrow for integer constants.
static TensorRef cumulate(const OperatorCall *call, bool is_sum) {
    TensorRef x = input(call, 0), neutral = number(call->builder, is_sum ? 0 : 1);
    Ints axes = int_elements(input(call, 1), "axis");
    REQUIRE(axes.count == 1, "axis must be one number");
    int axis = wrap_position(axes.at[0], x.view.rank, "axis"), length = x.view.size[axis];
    int direction = int_attribute(call, "reverse", 0) ? -1 : 1;
    if (length && int_attribute(call, "exclusive", 0))
        x = shifted(x, axis, direction, neutral);
    for (int64_t distance = 1; distance < length; distance *= 2) {
        if (is_sum && !info_of(x)->doubles) {
            Window pair = {
                .size = 2, .stride = 1, .dilation = (int)distance, .pad = direction > 0 ? (int)distance : 0};
            x = reduce_window(x, STEP_ADD, axis, pair, length);
        } else {
            TensorRef y = shifted(x, axis, direction * (int)distance, neutral);
            x = FORMULA(is_sum ? "x + y" : "x * y", x, y);
        }
    }
    return x;
}

TensorRef op_cumsum(OperatorCall *call) {
    return cumulate(call, true);
}

TensorRef op_cumprod(OperatorCall *call) {
    return cumulate(call, false);
}

TensorRef op_global_max_pool(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 2, MAX_RANK);
    return reduce(x, STEP_MAX, axes_from(2, x.view.rank));
}

TensorRef op_global_average_pool(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 2, MAX_RANK);
    TensorRef sum = reduce(x, STEP_ADD, axes_from(2, x.view.rank)),
              count = elements_in(x, axes_from(2, x.view.rank));
    return FORMULA("sum / count", sum, count);
}

// exp is not exact to the last bit anyway, so each row takes one reciprocal and then products.
TensorRef softmax(TensorRef x, Axes axes) {
    TensorRef peak = reduce(x, STEP_MAX, axes), weight = FORMULA("exp(x - peak)", x, peak);
    TensorRef total = reduce(weight, STEP_ADD, axes);
    return FORMULA("weight * reciprocal(total)", weight, total);
}

// Before opset 13, the axis and all after it count as one.
static Axes softmax_axes(const OperatorCall *call) {
    int rank = input(call, 0).view.rank,
        axis = axis_attribute(call, call->opset < 13 && rank > 1 ? 1 : -1, rank);
    return axes_from(axis, call->opset < 13 ? rank : axis + 1);
}

TensorRef op_softmax(OperatorCall *call) {
    return softmax(input(call, 0), softmax_axes(call));
}

TensorRef op_log_softmax(OperatorCall *call) {
    TensorRef x = input(call, 0), peak = reduce(x, STEP_MAX, softmax_axes(call));
    x = FORMULA("x - peak", x, peak);
    TensorRef total = reduce(FORMULA("exp(x)", x), STEP_ADD, softmax_axes(call));
    return FORMULA("x - log(total)", x, total);
}
