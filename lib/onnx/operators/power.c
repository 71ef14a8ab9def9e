// Pow. The chip has no such instruction, so the exponent decides between products and exp(y log x).
#include "onnx/operators/operators.h"

#include <math.h>

enum { WHOLE_SEARCH_DEPTH = 12 };

// x to a power of 1/4 to 64 in steps of 1/4, by roots and squares, which keep the sign.
static TensorRef power_by_squaring(TensorRef x, double exponent) {
    Arena *arena = x.builder->arena;
    const char *text = "p4 = x; p2 = sqrt(p4); p1 = sqrt(p2);", *product = "1";
    for (int quarters = (int)(4 * fabs(exponent)), bit = 1; bit <= quarters; bit *= 2) {
        if (bit > 4)
            text = arena_printf(arena, "%s p%d = p%d * p%d;", text, bit, bit / 2, bit / 2);
        if (quarters & bit)
            product = arena_printf(arena, "%s * p%d", product, bit);
    }
    return FORMULA(arena_printf(arena, exponent < 0 ? "%s 1 / (%s)" : "%s %s", text, product), x);
}

// |x| to the power y. The selections make x^0 and 1^y equal to 1, also where the other operand is not finite.
static TensorRef power_of_magnitude(TensorRef x, TensorRef y) {
    return FORMULA("exp(select(select(y * log(abs(x)), not(equal(y, 0))), not(equal(abs(x), 1))))", x, y);
}

// Multiplies the squares of x that the low bits of y select, which is exact wherever the result can be.
static TensorRef whole_power(TensorRef x, TensorRef y) {
    enum { EXACT_BITS = 7 }; // which cover every power of 2 that a float32 holds
    TensorRef square = x, rest = FORMULA("abs(y)", y), product = number(x.builder, 1);
    for (int bit = 0; bit < EXACT_BITS; bit++) {
        product =
            FORMULA("product * where(greater(rest, 2 * floor(rest / 2)), square, 1)", product, rest, square);
        rest = FORMULA("floor(rest / 2)", rest);
        square = FORMULA("square * square", square);
    }
    TensorRef high = is_all(rest, 0) ? number(x.builder, 1) : power_of_magnitude(square, rest);
    return FORMULA("p = product * high; where(less(y, 0), 1 / p, p)", product, high, y);
}

// Whether a value of a map is known to be whole, because it is made of rounded values and whole constants by
// steps that keep them so. The search ends after `depth` steps.
static bool is_whole_in(GraphBuilder *builder, const Node *map, int index, int depth);

static bool is_whole(TensorRef y, int depth) {
    if (is_constant(y))
        return is_all(FORMULA("equal(y, floor(y))", y), 1);
    const Node *map = producer_of(y);
    return y.type->kind != 'f' ||
           (map && map->kind == NODE_MAP &&
            is_whole_in(y.builder, map, map->inputs.count + map->steps.count - 1, depth));
}

static bool is_whole_in(GraphBuilder *builder, const Node *map, int index, int depth) {
    if (!depth)
        return false;
    if (index < map->inputs.count) {
        Operand input = map->inputs.at[index];
        return is_whole((TensorRef){builder, FLOAT32, input.tensor, .view = input.view}, depth - 1);
    }
    const Step *step = &map->steps.at[index - map->inputs.count];
    if (step->op == STEP_NUMBER)
        return step->number == rint(step->number);
    bool keeps_whole = step->op == STEP_ADD || step->op == STEP_SUB || step->op == STEP_MUL ||
                       step->op == STEP_MAX || step->op == STEP_RELU;
    for (int i = 0; i < step->arity && keeps_whole; i++)
        keeps_whole = is_whole_in(builder, map, step->of[i], depth - 1);
    return keeps_whole || step->op == STEP_ROUND || step->op == STEP_FLOOR;
}

static TensorRef power(TensorRef x, TensorRef y) {
    if (is_constant(x) && is_constant(y))
        return FORMULA("pow(x, y)", x, y);
    if (is_uniform(y)) {
        double exponent = constant_at(y, 0);
        if (fabs(exponent) <= 64 && 4 * exponent == rint(4 * exponent))
            return broadcast(power_by_squaring(x, exponent), broadcast_shape((TensorRef[]){x, y}, 2));
        if (exponent != rint(exponent) && isfinite(exponent))
            return FORMULA("exp(y * log(x))", x, y);
    }
    if (is_whole(y, WHOLE_SEARCH_DEPTH))
        return whole_power(x, y);
    if (is_constant(x) && is_all(FORMULA("select(not(equal(x, 1)), equal(log(x) - log(x), 0))", x), 1))
        return FORMULA("exp(y * log(x))", x, y); // log x is finite and not 0
    // An odd power of a negative number is negative, and a fractional power of a finite one is NaN.
    TensorRef magnitude = power_of_magnitude(x, y);
    return FORMULA("odd = equal(y - 2 * floor(y / 2), 1);"
                   "undefined = select(select(not(equal(y, floor(y))), less(x, 0)), greater(x, -1 / 0));"
                   "where(select(odd, less(x, 0)), -magnitude, magnitude) + select(0 / 0, undefined)",
                   x, y, magnitude);
}

TensorRef op_pow(OperatorCall *call) {
    TensorRef x = input(call, 0), y = require_data(second_operand(call), "the exponent"),
              result = power(x, y);
    return x.type->kind == 'f' ? result : FORMULA("trunc(result)", result);
}
