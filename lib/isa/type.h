// The types of elements, which the compiler gives to its values and a program to its instructions.
#pragma once

#include "base/arena.h"

#include <stdbool.h>

// All values of a signed or unsigned type have one scale. A fixed type says only the width, and each step of
// the computation has a scale of its own.
typedef enum { KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT, KIND_FIXED } TypeKind;
extern const char *const type_kind_names[];

// An integer q stands for (q - zero_point) * scale, except that a signed type of one bit holds -scale and
// scale. A scale of 0 leaves the scale and the sign to the simulator's calibration.
typedef struct {
    TypeKind kind;
    int bits, zero_point;
    double scale;
} ValueType;
typedef ARRAY(ValueType) ValueTypes;

enum { NO_TYPE = -1 };

extern const struct Schema type_schema;

// What is wrong with the type, as in "needs 1 to 16 bits, or 32"; NULL if nothing is.
const char *type_fault(const ValueType *type);

// Whether weights or activations may have this width.
static inline bool is_width(int bits) {
    return (bits >= 1 && bits <= 16) || bits == 32;
}

// Whether an index, as a float holds it, names one of a table's rows.
static inline bool is_row_number(float index, int rows) {
    return index >= 0 && (double)index < rows && index == (float)(int)index;
}

// What is wrong with an index that does not, as in "has the index 7, but its axis has 4 positions".
const char *index_fault(Arena *arena, float index, int rows);

static inline bool is_integer_type(const ValueType *type) {
    return type->kind == KIND_SIGNED || type->kind == KIND_UNSIGNED;
}

static inline bool same_type(const ValueType *a, const ValueType *b) {
    return a->kind == b->kind && a->bits == b->bits && a->zero_point == b->zero_point && a->scale == b->scale;
}

static inline bool is_bipolar(const ValueType *type) {
    return type->kind == KIND_SIGNED && type->bits == 1;
}

// The least and the greatest value of an integer type, in units of its scale.
static inline double type_least(const ValueType *type) {
    return (type->kind == KIND_SIGNED ? -(double)(1LL << (type->bits - 1)) : 0) - type->zero_point;
}

static inline double type_greatest(const ValueType *type) {
    return type_least(type) + (double)((1LL << type->bits) - 1) + is_bipolar(type);
}
