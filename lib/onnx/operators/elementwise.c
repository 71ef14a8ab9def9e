// Element-wise operators.
#include "onnx/operators/operators.h"

#include <float.h>
#include <math.h>

// Before opset 7, `axis` says where the second operand's axes begin.
TensorRef second_operand(const OperatorCall *call) {
    TensorRef y = input(call, 1);
    int rank = input(call, 0).view.rank;
    return attribute(call, "axis") && VOLUME(y.view) > 1 ? along(y, axis_attribute(call, 0, rank), rank) : y;
}

TensorRef plus_optional(TensorRef x, TensorRef y) {
    return is_present(y) ? FORMULA("x + y", x, y) : x;
}

static bool is_binary(const Operator *op) {
    return strchr(op->formula, 'y'); // no function of a formula has that letter
}

const Operator *activation_named(const char *name) {
    const Operator *op = operator_find(name);
    REQUIRE(op && op->lower == op_formula && !op->constants_only && !is_binary(op),
            "the activation '%s' is not supported", name);
    return op;
}

Reals formula_parameters(const OperatorCall *call, const Operator *op, const char *prefix) {
    Arena *arena = call->builder->arena;
    Reals parameters = {0};
    const char *at = op->attributes, *name;
    for (double fallback; next_parameter(arena, &at, &name, &fallback);)
        PUSH(arena, parameters, real_attribute(call, arena_printf(arena, "%s%s", prefix, name), fallback));
    return parameters;
}

TensorRef apply_formula(const Operator *op, TensorRef x, TensorRef y, Reals parameters) {
    enum { MAX_PARAMETERS = 2 };
    Arena *arena = x.builder->arena;
    TensorRef values[2 + MAX_PARAMETERS] = {x, y};
    const char *names = "x, y", *at = op->attributes, *name;
    double fallback;
    for (int i = 0; next_parameter(arena, &at, &name, &fallback); i++) {
        names = arena_printf(arena, "%s, %s", names, name);
        values[2 + i] = number(x.builder, i < parameters.count ? parameters.at[i] : fallback);
    }
    return formula(op->formula, names, values);
}

// Integers wrap around. At run time only the narrow types can, since a float32 counts no further than 2^24.
static TensorRef wrap_result(const Operator *op, TensorRef result, const ElementType *type) {
    if (op->type != FIRST_INPUT_TYPE || type->kind == 'f')
        return result;
    if (is_constant(result))
        return cast(with_type(result, FLOAT64), type);
    if (op->overflow == NO_OVERFLOW || type->bits >= 32)
        return result;
    return wrap_integer(result, type, op->overflow == OVERFLOW_OF_SUM ? 1 : type->bits);
}

TensorRef op_formula(OperatorCall *call) {
    const Operator *op = call->op;
    TensorRef x = input(call, 0), y = is_binary(op) ? second_operand(call) : (TensorRef){0};
    return wrap_result(op, apply_formula(op, x, y, formula_parameters(call, op, "")), x.type);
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

// The sum might overflow, so the operands are first divided by a power of 2, which changes none of its
// digits.
TensorRef op_mean(OperatorCall *call) {
    TensorRef count = number(call->builder, call->inputs.count);
    TensorRef scale = number(call->builder, exp2(ceil(log2(call->inputs.count))));
    for (int i = 0; i < call->inputs.count; i++) {
        TensorRef x = input(call, i);
        call->inputs.at[i] = with_type(FORMULA("x / scale", x, scale), x.type);
    }
    TensorRef sum = op_variadic(call);
    return FORMULA("sum / (count / scale)", sum, count, scale);
}

TensorRef op_div(OperatorCall *call) {
    TensorRef x = input(call, 0), y = second_operand(call);
    return FORMULA(x.type->kind == 'f' ? "x / y" : "trunc(x / y)", x, y);
}

// Subtracts from x the multiple of a positive y that floor(x / y) gives, with no rounding error. Both factors
// are split into halves of 12 bits, whose products are exact (Dekker's product). Dividing by 4096 first keeps
// the split of a huge factor finite.
static TensorRef subtract_multiple(TensorRef x, TensorRef y) {
    return FORMULA("q = floor(x / y); p = q * y;"
                   "t = q / 4096; q1 = (t + q - (t + q - t)) * 4096; q2 = q - q1;"
                   "t = y / 4096; y1 = (t + y - (t + y - t)) * 4096; y2 = y - y1;"
                   "x - select(p, not(equal(q, 0))) - select(q1 * y1 - p + q1 * y2 + q2 * y1 + q2 * y2, "
                   "not(equal(q, 0)))",
                   x, y);
}

// As C's fmod. A quotient has 24 bits, so each pass removes nearly that many from the remainder's.
// Past about 2^66 the passes do not suffice, and the result is NaN.
static TensorRef float_remainder(TensorRef x, TensorRef y) {
    enum { PASSES = 3 };
    TensorRef rest = FORMULA("abs(x)", x), period = FORMULA("abs(y)", y);
    for (int pass = 0; pass < PASSES; pass++)
        rest = subtract_multiple(rest, period);
    return FORMULA("r = rest + select(period, less(rest, 0)) + select(0 / 0, not(less(abs(rest), period)));"
                   "where(less(x, 0), -r, r)",
                   x, rest, period);
}

// From 2^24 on, a computed dividend has lost the low bits that decide its remainder. The result is then NaN,
// which no look-up takes for a row.
static TensorRef integer_remainder(TensorRef x, TensorRef y) {
    TensorRef rest = FORMULA("x - y * trunc(x / y)", x, y);
    return is_index_value(x) && producer_of(x)
               ? FORMULA("rest + select(0 / 0, greater(abs(x), 16777215))", rest, x)
               : rest;
}

TensorRef op_mod(OperatorCall *call) {
    TensorRef x = input(call, 0), y = input(call, 1);
    TensorRef rest = is_constant(x) && is_constant(y) ? FORMULA("fmod(x, y)", x, y)
                     : x.type->kind == 'f'            ? float_remainder(x, y)
                                                      : integer_remainder(x, y);
    // Without fmod, the remainder has the divisor's sign.
    return int_attribute(call, "fmod", 0) ? rest : FORMULA("rest + select(y, less(rest * y, 0))", rest, y);
}

TensorRef clip(TensorRef x, TensorRef low, TensorRef high) {
    if (is_all(high, INFINITY))
        return FORMULA("max(x, low)", x, low);
    // The upper bound wins where the two cross.
    return FORMULA("max(-max(-x, -high), -max(-low, -high))", x, low, high);
}

// In an attribute, the largest float is the default and stands for "no bound". As an input it is a real
// bound, which models use to replace infinities.
TensorRef attribute_bound(GraphBuilder *builder, double bound) {
    return number(builder, fabs(bound) == FLT_MAX ? copysign(INFINITY, bound) : bound);
}

static TensorRef bound(const OperatorCall *call, const char *name, int index, double none) {
    return is_present(optional_input(call, index))
               ? input(call, index)
               : attribute_bound(call->builder, real_attribute(call, name, none));
}

TensorRef op_clip(OperatorCall *call) {
    TensorRef x = input(call, 0), low = bound(call, "min", 1, -INFINITY),
              high = bound(call, "max", 2, INFINITY);
    return x.type->kind == 'f' ? clip(x, low, high) : clip_integers(x, low, high);
}

TensorRef op_prelu(OperatorCall *call) {
    TensorRef x = input(call, 0), alpha = input(call, 1);
    if (call->opset < 7 && alpha.view.rank == 1 && x.view.rank > 1)
        alpha = along(alpha, 1, x.view.rank);
    return FORMULA(is_constant(alpha) ? operator_find("LeakyRelu")->formula : "relu(x) - alpha * relu(-x)", x,
                   alpha);
}

TensorRef op_gelu(OperatorCall *call) {
    TensorRef x = input(call, 0);
    return FORMULA(attribute_is(call, "approximate", "tanh") ? TANH_GELU : EXACT_GELU, x);
}
