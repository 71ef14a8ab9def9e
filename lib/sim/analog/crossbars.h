// The crossbars of one manufactured chip: what every group's cells hold once they are programmed.
#pragma once

#include "isa/program.h"
#include "sim/values/kernels.h"

// A float32 holds no finer a grid.
enum { MAX_GRID_BITS = 24 };

// How weights become whole numbers and cells. It is the same on every chip.
typedef struct {
    const Program *program;
    int bits, slices;
    float most;             // the greatest magnitude of a whole weight
    float **gains, **steps; // by matrix and column: from a weight to a whole number, and back
} WeightCoding;

WeightCoding weight_coding(Arena *arena, const Program *program, int threads);

static inline int slice_shift(const WeightCoding *coding, int slice) {
    return slice * coding->program->chip->cell_bits;
}
int slice_top(const WeightCoding *coding, int slice); // its highest level

// In units of one level. For a lumped ADC the slices are summed into one matrix of whole weights, and for
// an exact one they lie side by side.
typedef struct {
    float *levels;
    float *variances; // of one read; NULL without read noise
} Crossbars;

// By core and group. Every replica has errors of its own.
Crossbars **crossbars_program(Arena *arena, const WeightCoding *coding, const Device *device, uint64_t seed,
                              int threads);

// A key for random numbers, from a parent key and a number.
uint64_t subkey(uint64_t key, uint64_t number);
