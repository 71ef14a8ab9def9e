// How weights are rounded to whole numbers, and how those are cut into slices, each the level of one cell.
// This is the same on every manufactured chip.
#pragma once

#include "isa/program.h"
#include "sim/analog/kernels.h"

// Codes are kept as float32, which holds whole numbers exactly up to this width.
enum { MAX_CODE_BITS = 24 };

// Stands for a slice where a weight is taken as a whole.
enum { ALL_SLICES = -1 };

// In bits: of a weight, and of a crossbar's input.
typedef struct {
    int weight, input;
    int declared; // of the weights' type, which sets their room in a row; `weight` may add a sign bit
} NumberWidths;

// Bounds the sums of some columns in one slice. A *digit* is the part of an input's code that one DAC pass
// applies. For each threshold t, no column's sum is greater than
//     t * (the sum of the digits' magnitudes) + (the greatest digit) * excess,
// where the excess adds up how far the column's levels lie above t.
enum { THRESHOLDS = 2 };
typedef struct {
    float excess[THRESHOLDS][2]; // [0] for unsigned digits, and [1] for signed ones
} SumBound;

typedef struct {
    int rows, columns, packing;
    int32_t *words; // panel after panel; see SliceCoding
    size_t panel_words;
    float *steps;           // by column: what a whole weight of 1 stands for
    float *column_sums;     // of whole weights
    SumBound bound;         // of all slices and columns
    SumBound *panel_bounds; // by panel and slice
    int64_t zeros;          // how many weights were 0 before any rounding
} WholeMatrix;

typedef struct {
    const Program *program;
    const Device *device;
    NumberWidths widths;
    bool only_signs;       // weights have one bit, and are coded as the whole numbers -1 and 1
    int stored_bits;       // of a weight's magnitude, or of the weight plus its offset
    int cell_bits, slices; // a cell has no more bits than a weight can fill
    int crossbar_columns;  // weights across one crossbar
    WholeMatrix *matrices;
} WeightCoding;

// Codes the matrices that are `chosen`, and leaves the others empty.
WeightCoding weight_coding(Arena *arena, const Program *program, const Device *device, NumberWidths widths,
                           const bool *chosen, int threads);

// Codes weights that the program has computed. All columns have one step: `limit` is the greatest whole
// number.
WholeMatrix code_computed_weights(Arena *arena, const WeightCoding *coding, const WeightMatrix *weights,
                                  float limit);

SliceCoding slice_coding(const WeightCoding *coding, int slice); // or ALL_SLICES

// The level of the greatest conductance, and what the least one counts as after any subtraction in the array.
// For ALL_SLICES they are in whole weights.
float top_level(const WeightCoding *coding, int slice);
float base_level(const WeightCoding *coding, int slice);

// A third of the top level gives the tightest bound where levels are evenly spread and half the rows are
// driven.
static inline int bound_threshold(const WeightCoding *coding, int index) {
    return index * (int)top_level(coding, 0) / 3;
}

// The slices that the device's ADC converts apart: each one, or ALL_SLICES together.
static inline int converted_slices(const WeightCoding *coding) {
    return coding->device->lumped_adc ? 1 : coding->slices;
}

static inline int converted_slice(const WeightCoding *coding, int index) {
    return coding->device->lumped_adc ? ALL_SLICES : index;
}

static inline int panels_of(const WholeMatrix *matrix) {
    return (matrix->columns + PANEL - 1) / PANEL;
}
