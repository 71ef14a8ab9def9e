// The exact product of whole codes and whole weights.
#pragma once

#include "sim/analog/coding.h"

// One thread's kernels and room to work in.
typedef struct WholeMultiplier WholeMultiplier;
WholeMultiplier *whole_multiplier_new(Arena *arena, NumberWidths widths, size_t rows);

// `codes` has zeros up to a multiple of LANES rows. Unless `steps` is NULL, each column's sum is multiplied
// by its own step and by `step`.
void whole_product(const WholeMultiplier *multiplier, float *out, const float *codes, bool is_signed,
                   const WholeMatrix *matrix, const float *steps, float step, int lanes);
