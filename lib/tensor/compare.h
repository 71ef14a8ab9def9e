// Compares a tensor with the expected one.
#pragma once

#include "tensor/dense.h"

typedef struct {
    bool agree;
    const char *summary; // one line, with the worst element
} Comparison;

#define DEFAULT_TOLERANCE 1e-3

typedef struct {
    double relative;
    double absolute; // a smaller difference is no error
    bool no_nan;     // a NaN differs even from a NaN
} Tolerance;

// An element's error is its difference over the expected magnitude plus the mean expected
// magnitude, so that sums which cancel to nearly zero are judged on the scale of their tensor.
Comparison dense_compare(Arena *arena, const Dense *actual, const Dense *expected, Tolerance tolerance);

// FOLDER/STEM_N.npy, or .pb as in the folders of ONNX's own test data. NULL if there is neither.
const char *saved_tensor(Arena *arena, const char *folder, const char *stem, int number);
