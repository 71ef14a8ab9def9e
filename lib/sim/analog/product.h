// One mvmul on the device: DACs, cells, ADCs, and the digital sum of what they give.
#pragma once

#include "sim/analog/cells.h"
#include "sim/analog/converters.h"

// One thread's room to work in.
typedef struct ProductScratch ProductScratch;
ProductScratch *product_scratch_new(Arena *arena, const WeightCoding *coding);

typedef struct {
    int64_t clipped, all;
} ClipCount;

typedef struct {
    const WeightCoding *coding;
    const WholeMatrix *matrix;
    const Converters *converters;
    const ChipCells *chip;
    GroupCells cells;
    uint64_t key; // of the read noise
    int lanes;
    ProductScratch *scratch;
    ClipCount *dac_clips, *adc_clips; // are added to
} AnalogProduct;

void product_compute(const AnalogProduct *product, float *out, const float *in);

// Shows what reaches the ADCs of each converted slice, a run of sums at a time, for some of the columns.
// `place` is that of their pass, with the highest pass at 1. The product's ADCs must pass on every whole
// number.
typedef void SumVisitor(void *context, int slice, const float *sums, int count, double place);
void product_visit_sums(const AnalogProduct *product, const float *in, SumVisitor *visit, void *context);
