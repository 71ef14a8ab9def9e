// Operators that turn values into positions, or back. They compare with a list of an axis's positions, and so
// need no run-time address.
#include "onnx/builder/lookup.h"
#include "onnx/operators/operators.h"

// Each position of an axis gets a priority from 1 up, by which ties are broken.
static TensorRef priorities(TensorRef x, int axis, bool prefers_last) {
    int count = x.view.size[axis];
    REQUIRE(VOLUME(x.view), "ranks a tensor that has no elements");
    REQUIRE(count < MAX_TABLE_ROWS, "ranks %d elements, and the limit is %d", count, MAX_TABLE_ROWS - 1);
    return along(slice(axis_positions(x.builder, count + 1, !prefers_last), 0, prefers_last, count, 1), axis,
                 x.view.rank);
}

// The highest priority among the elements that reach the peak. If that is NaN, all of them do.
static TensorRef winner(TensorRef x, TensorRef peak, TensorRef priority, int axis) {
    return reduce(FORMULA("select(priority, not(less(x, peak)))", x, peak, priority), STEP_MAX, 1U << axis);
}

// The table's formula negates the input of ArgMin.
TensorRef op_arg_max(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 1, MAX_RANK);
    int axis = axis_attribute(call, 0, x.view.rank);
    bool prefers_last = int_attribute(call, "select_last_index", 0);
    TensorRef priority = priorities(x, axis, prefers_last), count = number(call->builder, x.view.size[axis]);
    x = FORMULA(call->op->formula, x);
    TensorRef best = winner(x, reduce(x, STEP_MAX, 1U << axis), priority, axis);
    TensorRef position = FORMULA(prefers_last ? "best - 1" : "count - best", best, count);
    return int_attribute(call, "keepdims", 1) ? position : pick(position, axis, 0);
}

// Before opset 13, the axis and all after it count as one.
TensorRef op_hardmax(OperatorCall *call) {
    TensorRef given = input_of_rank(call, 0, 1, MAX_RANK);
    int rank = given.view.rank, axis = axis_attribute(call, call->opset < 13 && rank > 1 ? 1 : -1, rank);
    int first_node = call->builder->graph.nodes.count;
    TensorRef x = call->opset < 13 ? merge_axes(given, axis, rank - axis) : given,
              priority = priorities(x, axis, false);
    TensorRef best = winner(x, reduce(x, STEP_MAX, 1U << axis), priority, axis);
    TensorRef is_best = FORMULA("equal(priority, best)", priority, best);
    keep_nodes_exact(call->builder, first_node);
    return reshape(is_best, shape_of(given));
}

// Each pass finds the greatest element that is left. That element then loses its priority as well as its
// value, since others may be minus infinity too.
TensorRef op_top_k(OperatorCall *call) {
    Arena *arena = call->builder->arena;
    TensorRef x = input_of_rank(call, 0, 1, MAX_RANK);
    const ElementType *type = x.type;
    int axis = axis_attribute(call, -1, x.view.rank), size = x.view.size[axis];
    Ints listed = call->opset < 10 ? (Ints){0} : int_elements(input(call, 1), "K");
    int k = listed.count == 1 ? listed.at[0] : int_attribute(call, "k", 0);
    REQUIRE(k > 0 && k <= MIN(size, MAX_UNROLLED_STEPS), "K must be one number from 1 to %d",
            MIN(size, MAX_UNROLLED_STEPS));
    const char *signed_x = int_attribute(call, "largest", 1) ? "x" : "-x";
    TensorRef priority = priorities(x, axis, false), count = number(call->builder, size);
    TensorRefs peaks = {0}, winners = {0};
    x = FORMULA(signed_x, x);
    for (int pass = 0; pass < k; pass++) {
        TensorRef peak = reduce(x, STEP_MAX, 1U << axis), best = winner(x, peak, priority, axis);
        PUSH(arena, peaks, peak);
        PUSH(arena, winners, best);
        x = FORMULA("where(equal(priority, best), -1 / 0, x)", x, priority, best);
        priority = FORMULA("select(priority, not(equal(priority, best)))", priority, best);
    }
    TensorRef best = concat(winners.at, k, axis);
    set_output(call, 1, with_type(FORMULA("count - best", count, best), INT64));
    x = concat(peaks.at, k, axis);
    return with_type(FORMULA(signed_x, x), type);
}

// An index that is out of range gives no hot element, as ONNX defines it.
TensorRef op_one_hot(OperatorCall *call) {
    TensorRef indices = cast(input(call, 0), INT64), values = reshape(input(call, 2), SHAPE(2));
    Ints depth = int_elements(cast(require_constant(input(call, 1), "depth"), INT64), "depth");
    REQUIRE(depth.count == 1 && depth.at[0] > 0, "depth must be one positive number");
    REQUIRE(indices.view.rank < MAX_RANK, "a tensor needs more than the limit of %d axes", MAX_RANK);
    int rank = indices.view.rank + 1, axis = axis_attribute(call, -1, rank);
    TensorRef position = along(axis_positions(call->builder, depth.at[0], false), axis, rank);
    TensorRef index = unsqueeze(wrap_indices(indices, depth.at[0]), axis);
    TensorRef is_hot = as_index(FORMULA("equal(index, position)", index, position));
    return with_type(choose(is_hot, pick(values, 0, 1), pick(values, 0, 0)), values.type);
}
