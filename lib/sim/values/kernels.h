// The inner loops, for the widest vector instructions that this processor has.
//
// A batch keeps its samples innermost: element i of sample s is at i * lanes + s, and `lanes` is 1 or LANES.
#pragma once

#include "base/arena.h"
#include "isa/isa.h"
#include "isa/type.h"

#include <stddef.h>

enum { LANES = 16 };

enum { MOST_TOGETHER = 54 };

// Weights that are not zero, from (row, column) on, each one row down and one column to the right.
typedef struct {
    int row, column, length;
} Diagonal;

typedef struct {
    ARRAY(Diagonal) diagonals;
    ARRAY(float) weights; // of one diagonal after another
} SparseMatrix;

typedef struct {
    const char *name;

    // A row vector times a row-major matrix. `out` must not overlap `in`.
    void (*multiply)(float *out, const float *in, const float *weights, int rows, int columns, int lanes);
    // Up to MOST_TOGETHER single-lane products with one pass over the weights.
    void (*multiply_several)(float *const *outs, const float *const *ins, int count, const float *weights,
                             int rows, int columns);
    void (*multiply_sparse)(float *out, const float *in, const SparseMatrix *weights, int columns, int lanes);

    // vvadd, vvsub, vvmul, vvmax or vrelu, over `count` floats. `out` may be a source.
    void (*combine)(Opcode op, float *out, const float *a, const float *b, size_t count);
    void (*dot)(float *out, const float *a, const float *b, size_t length, int lanes);
    void (*round_to_type)(float *values, size_t count, const ValueType *type); // a float, or one with a scale

    const struct AnalogKernels *analog; // the device model's, for the same instruction set
} SimdKernels;

// PIMSIM_KERNELS in the environment may name a narrower set.
const SimdKernels *kernels_choose(void);
