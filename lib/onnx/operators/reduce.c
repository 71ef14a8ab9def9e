// Reductions over whole axes, and Softmax.
#include "onnx/operators/operators.h"

#include <float.h>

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
    if (x.type->kind != 'f' && op == STEP_ADD && !same_value(result, reduced)) {
        REQUIRE(is_constant(result), "on integers, it is supported only on constants");
        result = FORMULA("trunc(result)", result);
    }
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

TensorRef op_reduce_log_sum_exp(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Axes axes = reduced_axes(call, x.view.rank);
    TensorRef peak = reduce(x, STEP_MAX, axes),
              sum = reduce(FORMULA("exp(x - peak)", x, peak), STEP_ADD, axes);
    return with_kept_axes(call, FORMULA("peak + log(sum)", peak, sum), axes);
}

// Each round adds the partial sums that lie twice as far back.
TensorRef op_cumsum(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Ints axes = int_elements(input(call, 1), "axis");
    REQUIRE(axes.count == 1, "axis must be one number");
    int axis = wrap_position(axes.at[0], x.view.rank, "axis"), length = x.view.size[axis];
    bool reverse = int_attribute(call, "reverse", 0);
    if (int_attribute(call, "exclusive", 0))
        x = reduce_window(x, STEP_ADD, axis, (Window){1, 1, 1, reverse ? -1 : 1}, length);
    for (int64_t distance = 1; distance < length; distance *= 2)
        x = reduce_window(x, STEP_ADD, axis, (Window){2, 1, (int)distance, reverse ? 0 : (int)distance},
                          length);
    return x;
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

struct Softmax {
    TensorRef x, peak, result, marks;
    Axes axes;
};

static TensorRef normalized_exponentials(TensorRef x, TensorRef peak, Axes axes, const char *division) {
    TensorRef weight = FORMULA("exp(x - peak)", x, peak), total = reduce(weight, STEP_ADD, axes);
    return FORMULA(division, weight, total);
}

TensorRef softmax(TensorRef x, Axes axes) {
    TensorRef peak = reduce(x, STEP_MAX, axes),
              result = normalized_exponentials(x, peak, axes, "weight / total");
    info_of(result)->softmax =
        arena_copy(x.builder->arena, &(Softmax){x, peak, result, .axes = axes}, sizeof(Softmax));
    return result;
}

// The chip cannot test for NaN. Exporters do so only to clear the rows of a softmax that a mask
// hides entirely, and those are the rows whose peak is minus infinity.
TensorRef op_is_nan(OperatorCall *call) {
    TensorRef x = input(call, 0);
    if (is_constant(x))
        return FORMULA("1 - equal(x, x)", x);
    Softmax *made = info_of(x)->softmax;
    REQUIRE(made && same_value(x, made->result),
            "is supported only on constants and on the result of Softmax");
    TensorRef peak = made->peak, lowest = number(call->builder, -FLT_MAX);
    made->marks = broadcast(FORMULA("less(peak, lowest)", peak, lowest), shape_of(x));
    return made->marks;
}

TensorRef without_nans(TensorRef value, TensorRef marks) {
    const Softmax *made = info_of(value)->softmax;
    if (!made || !same_value(value, made->result) || !same_value(marks, made->marks))
        return (TensorRef){0};
    TensorRef peak = made->peak, lowest = number(value.builder, -FLT_MAX);
    return normalized_exponentials(made->x, FORMULA("max(peak, lowest)", peak, lowest), made->axes,
                                   "weight / max(total, 1)");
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
