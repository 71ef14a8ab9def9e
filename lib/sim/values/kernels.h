// The inner loops, for the widest vector instructions that this processor has.
//
// A batch keeps its samples innermost: element i of sample s is at i * lanes + s, and `lanes` is 1 or LANES.
#pragma once

#include "isa/isa.h"
#include "sim/analog/device.h"

#include <stddef.h>

enum { LANES = 16 };

enum { SEVERAL = 4 };

typedef struct {
    int row, column;
    float value;
} SparseWeight;
typedef ARRAY(SparseWeight) SparseMatrix; // in row-major order

typedef struct {
    float low, high; // it always holds 0
} Interval;

// x becomes round(x * gain), held between `least` and `most`, times `step`.
typedef struct {
    float gain, least, most, step;
} Grid;

enum { KEY_PROGRAMMING, KEY_DRIFT, KEY_STUCK, CELL_KEYS = KEY_STUCK + 2 };

// One slice of a group's weights: the bits that it holds, and the errors of its pairs of cells.
typedef struct {
    float most;     // the greatest magnitude of a whole weight
    int shift, top; // the slice is magnitude >> shift & top
    float gain;     // applied to the levels that are read back
    bool adds;      // them to the earlier slices'
    bool is_perfect, has_noise;
    float off; // the least conductance
    float curve[CURVE_TERMS];
    float doublings, drift_exponent, drift_spread; // of the time since drift began
    float stuck_on, stuck;                         // chances; the second includes the first
    float read_variance, proportional_variance;
    uint64_t keys[CELL_KEYS];
} Cells;

typedef struct {
    const char *name;

    // A row vector times a row-major matrix. `out` must not overlap `in`.
    void (*multiply)(float *out, const float *in, const float *weights, int rows, int columns, int lanes);
    // SEVERAL single-lane products with one pass over the weights.
    void (*multiply_several)(float *const *outs, const float *const *ins, const float *weights, int rows,
                             int columns);
    void (*multiply_sparse)(float *out, const float *in, const SparseMatrix *weights, int columns, int lanes);

    // vvadd, vvsub, vvmul, vvmax or vrelu, over `count` floats. `out` may be a source.
    void (*combine)(Opcode op, float *out, const float *a, const float *b, size_t count);
    void (*dot)(float *out, const float *a, const float *b, size_t length, int lanes);

    void (*quantize)(float *out, const float *in, size_t count, Grid grid);
    void (*widen)(Interval *interval, const float *values, size_t count); // to hold the finite values
    void (*scale)(float *out, const float *in, const float *factors, size_t elements, int lanes);
    void (*peaks)(float *peaks, const float *values, size_t count); // raises each to its value's magnitude
    void (*add_scaled)(float *sums, const float *values, size_t count, float factor);
    void (*digits)(float *out, const float *codes, size_t count, int shift, int bits); // with the code's sign
    void (*add_noise)(float *values, const float *variances, size_t count, uint64_t key);

    // Writes one slice of one row of weights into cells, and yields what they read as and, unless
    // `variances` is NULL, the variance of a read. `gains` turn weights into whole numbers.
    void (*program)(float *levels, float *variances, const float *weights, const float *gains, size_t count,
                    size_t position, const Cells *cells);
} Kernels;

// PIMSIM_KERNELS in the environment may name a narrower set.
const Kernels *kernels_choose(void);
