// Matrices that are nearly all zeros, as a depthwise convolution's are, kept as their diagonals.
#pragma once

#include "isa/program.h"
#include "sim/values/kernels.h"

// `found` lists the row-major index of each weight that is not zero.
SparseMatrix sparse_from(Arena *arena, const WeightMatrix *matrix, Ints found);

// By matrix. One that is not sparse gets no diagonals.
SparseMatrix *sparse_matrices(Arena *arena, const Program *program);

static inline bool is_sparse(const SparseMatrix *matrix) {
    return matrix->diagonals.count;
}

// Mends the result of a dense product whose input is not finite. The zeros that a block adds stand for inputs
// outside an output's window, which must not reach it.
void skip_zero_weights(const WeightMatrix *matrix, float *out, const float *in, int lanes);
