// Matrices that are nearly all zeros, as a depthwise convolution's are, kept as lists of their weights.
#pragma once

#include "isa/program.h"
#include "sim/values/kernels.h"

// By matrix. The list of one that is not sparse has no `at`.
SparseMatrix *sparse_matrices(Arena *arena, const Program *program);

// Mends the result of a dense product whose input is not finite. The zeros that a block adds stand for inputs
// outside an output's window, which must not reach it.
void skip_zero_weights(const WeightMatrix *matrix, float *out, const float *in, int lanes);
