// Casts. A run-time value is a float32 whatever its type, so a cast makes it a number that the type can hold.
#include "onnx/operators/operators.h"

#include <float.h>
#include <math.h>

// Adding a number `shift` times as large rounds away the bits of `tail` that the type lacks, and subtracting
// it again leaves the rest. For subnormal numbers the larger number is fixed, since their spacing is.
// A chip with narrower arithmetic than float32 gets the error wrong, so the error counts only if it is small.
static TensorRef round_fraction(TensorRef x, const ElementType *type) {
    TensorRef least_normal = number(x.builder, ldexp(1, 1 - type->bias));
    TensorRef shift = number(x.builder, ldexp(1, FLT_MANT_DIG - 1 - type->fraction_bits));
    TensorRef spacing = number(x.builder, ldexp(1, -type->fraction_bits));
    return FORMULA("tail = x / shift;"
                   "sum = tail + where(less(abs(x), least_normal), 1.5 * least_normal, x);"
                   "error = (sum - (sum - tail)) * shift - x;"
                   "x + select(error, less(abs(error), max(abs(x), least_normal) * spacing))",
                   x, least_normal, shift, spacing);
}

// Types of 8 bits or fewer saturate, and wider ones overflow to infinity.
static TensorRef round_to_float(TensorRef x, const ElementType *type) {
    TensorRef greatest = number(x.builder, element_greatest(type));
    if (type->bits <= 8)
        return round_fraction(clip(x, FORMULA("-greatest", greatest), greatest), type);
    x = round_fraction(x, type);
    return FORMULA("x + select(1 / 0, greater(x, greatest)) + select(-1 / 0, less(x, -greatest))", x,
                   greatest);
}

TensorRef finish_rounding(TensorRef x) {
    return x.unrounded && x.type->kind == 'f' && x.type->bits == 16
               ? with_type(round_to_float(x, x.type), x.type)
               : x;
}

TensorRef wrap_integer(TensorRef x, const ElementType *type, int excess_bits) {
    TensorRef least = number(x.builder, element_least(type));
    TensorRef period = number(x.builder, ldexp(1, type->bits + excess_bits));
    x = FORMULA("x + select(period, less(x, least))", x, period, least);
    for (int bit = excess_bits - 1; bit >= 0; bit--) {
        period = number(x.builder, ldexp(1, type->bits + bit));
        x = FORMULA("x - select(period, greater(x, period + least - 1))", x, period, least);
    }
    return x;
}

static TensorRef cast_integer(TensorRef x, const ElementType *type) {
    bool holds_least = element_least(type) <= element_least(x.type);
    if (type->bits >= 32) // which hold every integer that a float32 counts exactly, except for its sign
        return type->kind == 'i' || holds_least ? x : wrap_integer(x, type, 0);
    if (holds_least && element_greatest(type) >= element_greatest(x.type))
        return x;
    TensorRef least = number(x.builder, element_least(type)), range = number(x.builder, ldexp(1, type->bits));
    return FORMULA("x - range * floor((x - least) / range)", x, least, range);
}

static TensorRef cast_to_float(TensorRef x, const ElementType *type) {
    if (type->bits >= 32 || (x.type->bits <= 8 && type->bits == 16)) // the type holds every such number
        return x;
    if (type->bits <= 8)
        return round_to_float(x, type);
    x.unrounded = true;
    return x;
}

static double cast_element(double element, double code, double unused) {
    (void)unused;
    return element_cast(&element_types[(int)code], element);
}

TensorRef cast(TensorRef x, const ElementType *type) {
    if (type == x.type)
        return x;
    bool from_float = x.type->kind == 'f', to_float = type->kind == 'f';
    if (is_constant(x) && from_float && to_float && type->bits > MAX(x.type->bits, 8))
        return with_type(x, type);
    if (is_constant(x))
        return evaluate(cast_element, type,
                        (TensorRef[]){x, number(x.builder, (double)(type - element_types))}, 2);
    x = finish_rounding(x);
    if (type == BOOLEAN)
        x = logical_not(FORMULA("equal(x, 0)", x));
    else if (to_float)
        x = cast_to_float(x, type);
    else
        x = from_float ? FORMULA("trunc(x)", x) : cast_integer(x, type);
    return with_type(x, type);
}

static const ElementType *target_type(const OperatorCall *call) {
    int code = int_attribute(call, "to", 0);
    REQUIRE(element_type(code), "attribute to is %d, which is no type of real numbers", code);
    return element_type(code);
}

TensorRef op_cast(OperatorCall *call) {
    return cast(input(call, 0), target_type(call));
}

TensorRef op_cast_like(OperatorCall *call) {
    return cast(input(call, 0), input(call, 1).type);
}

// Between integers of one width, a cast keeps the bits. Nothing on the chip reads the bits of a float.
TensorRef op_bit_cast(OperatorCall *call) {
    const ElementType *from = input(call, 0).type, *to = target_type(call);
    REQUIRE(from == to || (from->bits == to->bits && from->kind != 'f' && to->kind != 'f'),
            "is supported only between integers of one width, not from %s to %s", from->name, to->name);
    return cast(input(call, 0), to);
}
