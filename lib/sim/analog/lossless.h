// Proves that the ADCs lose nothing in a product on perfect cells, so that its conversions can be skipped.
#pragma once

#include "sim/analog/converters.h"

// One thread's room to work in.
typedef struct LosslessScratch LosslessScratch;
LosslessScratch *lossless_scratch_new(Arena *arena, const WeightCoding *coding, size_t rows);

// `codes` has zeros up to a multiple of LANES rows. False means only that there is no proof.
bool is_lossless(LosslessScratch *scratch, const WholeMatrix *matrix, const Converters *converters,
                 const float *codes, int lanes);
