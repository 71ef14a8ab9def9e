// The record of a type, and its checks.
#include "isa/type.h"

#include "stream/schema.h"

#include <float.h>
#include <math.h>

const char *const type_kind_names[] = {"signed", "unsigned", "float", "fixed", NULL};

const Schema type_schema = SCHEMA(
    ValueType, FIELD(ValueType, kind, "kind", FIELD_CHOICE, .names = type_kind_names),
    FIELD(ValueType, bits, "bits", FIELD_INT), FIELD(ValueType, scale, "scale", FIELD_REAL, .optional = true),
    FIELD(ValueType, zero_point, "zero_point", FIELD_INT, .optional = true));

const char *type_fault(const ValueType *type) {
    if (!is_width(type->bits))
        return "needs 1 to 16 bits, or 32";
    if (type->scale != 0 && !(type->scale >= FLT_MIN && type->scale <= FLT_MAX))
        return "has a negative, tiny or infinite scale";
    if (!is_integer_type(type) && (type->scale != 0 || type->zero_point))
        return "is no integer, and so has no scale or zero point";
    if (type->kind == KIND_FLOAT && type->bits < 16)
        return "is a float, which needs 16 or 32 bits";
    if (type->zero_point &&
        (type->scale == 0 || is_bipolar(type) || type_least(type) > 0 || type_greatest(type) < 0))
        return "has a zero point without a scale, or outside its integers";
    return NULL;
}

const char *index_fault(Arena *arena, float index, int rows) {
    if (isnan(index))
        return "has the index NaN, as a Mod gives for an integer past 2^24, which float32 cannot hold "
               "exactly";
    return arena_printf(arena, "has the index %.9g, but its axis has %d positions", index, rows);
}
