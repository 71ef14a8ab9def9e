// What each vector instruction computes, on float32 slots.
#pragma once

#include "sim/values/kernels.h"

// `a` is the first element that is read, and `rs2` the value of that register. `out` is either a source
// of an element-wise instruction, or overlaps none.
void vector_compute(const SimdKernels *kernels, const Instruction *instruction, float *out, const float *a,
                    const float *b, int32_t rs2, int lanes);
