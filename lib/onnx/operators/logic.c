// Truth values, and the choice between two tensors.
#include "onnx/operators/operators.h"

struct Negation {
    TensorRef result, operand;
};

// A negation remembers its operand, so that negating it again costs nothing.
TensorRef logical_not(TensorRef truth) {
    const Negation *known = info_of(truth)->negation;
    if (known && same_value(truth, known->result))
        return known->operand;
    TensorRef result = FORMULA("not(truth)", truth);
    info_of(result)->negation =
        arena_copy(truth.builder->arena, &(Negation){result, truth}, sizeof(Negation));
    return result;
}

TensorRef op_not(OperatorCall *call) {
    return logical_not(input(call, 0));
}

TensorRef op_is_nan(OperatorCall *call) {
    TensorRef x = input(call, 0);
    return logical_not(FORMULA("equal(x, x)", x));
}

TensorRef choose(TensorRef condition, TensorRef x, TensorRef y) {
    if (is_uniform(condition))
        return broadcast(constant_at(condition, 0) != 0 ? x : y,
                         broadcast_shape((TensorRef[]){condition, x, y}, 3));
    TensorRef otherwise = logical_not(condition);
    TensorRef chosen = FORMULA("select(x, condition) + select(y, otherwise)", x, y, condition, otherwise);
    chosen.unrounded = x.unrounded || y.unrounded;
    return chosen;
}

TensorRef op_where(OperatorCall *call) {
    return with_type(choose(input(call, 0), input(call, 1), input(call, 2)), input(call, 1).type);
}
