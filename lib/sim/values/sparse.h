// Matrices that are nearly all zeros, as a depthwise convolution's are, kept as lists of their weights.
#pragma once

#include "isa/program.h"
#include "sim/values/kernels.h"

// By matrix. The list of one that is not sparse has no `at`.
SparseMatrix *sparse_matrices(Arena *arena, const Program *program);
