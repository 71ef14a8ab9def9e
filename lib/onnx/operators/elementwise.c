// Element-wise operators.
#include "onnx/operators/operators.h"

#include <float.h>
#include <math.h>

// Before opset 7, `axis` says where the second operand's axes begin.
static TensorRef second_operand(const OperatorCall *call) {
    TensorRef y = input(call, 1);
    int rank = input(call, 0).view.rank;
    return attribute(call, "axis") && VOLUME(y.view) > 1 ? along(y, axis_attribute(call, 0, rank), rank) : y;
}

TensorRef op_formula(OperatorCall *call) {
    Arena *arena = call->builder->arena;
    TensorRef x = input(call, 0),
              values[4] = {x, strchr(call->op->formula, 'y') ? second_operand(call) : (TensorRef){0}};
    const char *names = "x, y", *at = call->op->attributes, *name;
    double fallback;
    for (int count = 2; next_parameter(arena, &at, &name, &fallback); count++) {
        names = arena_printf(arena, "%s, %s", names, name);
        values[count] = number_attribute(call, name, fallback);
    }
    TensorRef result = formula(call->op->formula, names, values);
    bool wraps = is_constant(result) && call->op->type == FIRST_INPUT_TYPE && x.type->kind != 'f';
    return wraps ? cast(with_type(result, FLOAT64), x.type) : result;
}

// A balanced tree, so that many operands do not wait for each other.
static TensorRef combine(const OperatorCall *call, int first, int count) {
    if (count <= 1)
        return input(call, first);
    TensorRef x = combine(call, first, count - count / 2),
              y = combine(call, first + count - count / 2, count / 2);
    return FORMULA(call->op->formula, x, y);
}

TensorRef op_variadic(OperatorCall *call) {
    return combine(call, 0, call->inputs.count);
}

TensorRef op_mean(OperatorCall *call) {
    TensorRef count = number(call->builder, call->inputs.count);
    EACH (operand, call->inputs) { // each is divided first, since the sum may overflow
        TensorRef x = input(call, (int)(operand - call->inputs.at));
        *operand = with_type(FORMULA("x / count", x, count), x.type);
    }
    return op_variadic(call);
}

TensorRef op_div(OperatorCall *call) {
    TensorRef x = input(call, 0), y = second_operand(call);
    if (x.type->kind == 'f')
        return FORMULA("x / y", x, y);
    REQUIRE(is_constant(x) && is_constant(y), "integer division is supported only on constants");
    return FORMULA("trunc(x / y)", x, y);
}

TensorRef op_mod(OperatorCall *call) {
    TensorRef x = input(call, 0), y = input(call, 1);
    if (int_attribute(call, "fmod", 0))
        return FORMULA("fmod(x, y)", x, y);
    return FORMULA("r = fmod(x, y); r + y * less(r * y, 0)", x, y);
}

// x to a power of 1/4 to 64 in steps of 1/4, by roots and squares, which keep the sign.
static TensorRef power_by_squaring(TensorRef x, double exponent) {
    Arena *arena = x.builder->arena;
    const char *text = exponent < 0 ? "p4 = 1 / x;" : "p4 = x;", *product = "";
    text = arena_printf(arena, "%s p2 = sqrt(p4); p1 = sqrt(p2);", text);
    for (int quarters = (int)(4 * fabs(exponent)), bit = 1; bit <= quarters; bit *= 2) {
        if (bit > 4)
            text = arena_printf(arena, "%s p%d = p%d * p%d;", text, bit, bit / 2, bit / 2);
        if (quarters & bit)
            product = arena_printf(arena, "%s%s p%d", product, *product ? " *" : "", bit);
    }
    return FORMULA(arena_printf(arena, "%s%s", text, product), x);
}

static TensorRef power(TensorRef x, TensorRef y) {
    if (is_constant(x) && is_constant(y))
        return FORMULA("pow(x, y)", x, y);
    if (is_uniform(y)) {
        double exponent = constant_at(y, 0);
        Shape shape = broadcast_shape((TensorRef[]){x, y}, 2);
        if (exponent == 0)
            return broadcast(number(x.builder, 1), shape);
        if (fabs(exponent) <= 64 && 4 * exponent == rint(4 * exponent))
            return broadcast(power_by_squaring(x, exponent), shape);
        if (exponent != rint(exponent))
            return FORMULA("exp(y * log(x))", x, y);
    }
    if (is_constant(x) && is_all(FORMULA("less(0, x)", x), 1))
        return FORMULA("exp(y * log(x))", x, y);
    // An odd power of a negative number is negative, and a fractional one is NaN.
    return FORMULA("negative = less(x, 0);"
                   "odd = y - 2 * round(y * 0.5);"
                   "fraction = y - round(y);"
                   "magnitude = exp(y * max(log(max(x, -x)), -1e30));"
                   "magnitude * (1 - negative * (2 * odd * odd)) + sqrt(negative * -(fraction * fraction))",
                   x, y);
}

TensorRef op_pow(OperatorCall *call) {
    TensorRef x = input(call, 0), result = power(x, second_operand(call)), y = input(call, 1);
    if (x.type->kind == 'f')
        return result;
    if (is_constant(result))
        return FORMULA("trunc(result)", result);
    REQUIRE(y.type->kind != 'f' || is_all(FORMULA("equal(y, floor(y))", y), 1),
            "an integer to a fractional power is supported only on constants");
    return FORMULA("round(result)", result);
}

TensorRef clip(TensorRef x, TensorRef low, TensorRef high) {
    if (is_all(high, INFINITY))
        return FORMULA("max(x, low)", x, low);
    // The upper bound wins where the two cross.
    return FORMULA("max(-max(-x, -high), -max(-low, -high))", x, low, high);
}

// Exporters write the largest float for "no bound".
static TensorRef bound(const OperatorCall *call, const char *name, int index, double none) {
    TensorRef value = optional_input(call, index);
    if (!is_present(value))
        value = number_attribute(call, name, none);
    return is_all(value, copysign(FLT_MAX, none)) ? number(call->builder, none) : value;
}

TensorRef op_clip(OperatorCall *call) {
    return clip(input(call, 0), bound(call, "min", 1, -INFINITY), bound(call, "max", 2, INFINITY));
}

TensorRef op_prelu(OperatorCall *call) {
    TensorRef x = input(call, 0), alpha = input(call, 1);
    if (call->opset < 7 && alpha.view.rank == 1 && x.view.rank > 1)
        alpha = along(alpha, 1, x.view.rank);
    return FORMULA(is_constant(alpha) ? operator_find("LeakyRelu")->formula
                                      : "relu(x) + alpha * (x - relu(x))",
                   x, alpha);
}

TensorRef op_gelu(OperatorCall *call) {
    TensorRef x = input(call, 0);
    if (attribute_is(call, "approximate", "tanh")) // (1 + tanh(t)) / 2 is sigmoid(2t)
        return FORMULA("x * sigmoid(x * (1.5957691216 + 0.0713548163 * x * x))", x);
    return FORMULA("x * (0.5 + 0.5 * erf(x * 0.7071067812))", x);
}

// x where the mask is 1, and 0 where it is 0.
static TensorRef masked(TensorRef mask, TensorRef x) {
    if (!is_constant(x))
        return FORMULA("x * mask", x, mask);
    if (is_all(x, 0))
        return x;
    if (is_constant(mask))
        return FORMULA("where(mask, x, 0)", x, mask);
    // Zero times infinity is NaN, so an infinity is made afterwards, by overflow.
    return FORMULA(
        "infinite = equal(max(x, -x), 1 / 0); finite = where(infinite, where(less(x, 0), -1e30, 1e30), x);"
        "mask * finite * where(infinite, 1e30, 1)",
        x, mask);
}

TensorRef choose(TensorRef condition, TensorRef x, TensorRef y) {
    Shape shape = broadcast_shape((TensorRef[]){condition, x, y}, 3);
    if (is_uniform(condition))
        return broadcast(constant_at(condition, 0) != 0 ? x : y, shape);
    x = masked(condition, x);
    y = masked(FORMULA("1 - condition", condition), y);
    return broadcast(FORMULA("x + y", x, y), shape);
}

TensorRef op_where(OperatorCall *call) {
    TensorRef condition = input(call, 0), x = input(call, 1), y = without_nans(input(call, 2), condition);
    if (!is_present(y))
        return with_type(choose(condition, x, input(call, 2)), x.type);
    TensorRef fill = masked(condition, x);
    return with_type(FORMULA("y + fill", y, fill), x.type);
}
