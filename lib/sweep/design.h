// What is known of a design without compiling: its chip, and whether that is too small for the models.
#pragma once

#include "base/intern.h"
#include "chip/chip.h"
#include "sweep/folder.h"
#include "sweep/grid.h"

// As spatmerge gets it, before it grows. `saved` is the folder's own grid, which names the copies of files.
// Dies if there can be no such chip.
Chip *design_chip(Arena *arena, const SweepFolder *folder, const Grid *saved, int design);

// Each imported model's weights, which are counted when a design first asks. Start with
// (ModelWeights){.variants = {.arena = arena}}.
typedef struct {
    Interner variants;      // a model, and the width of the design's weights
    ARRAY(double *) counts; // by variant, then by the bits that the model states, or 0
} ModelWeights;

// True only if some model is sure to be refused, because the chip cannot hold all its weights at once.
bool design_is_too_small(ModelWeights *models, const SweepFolder *folder, const Grid *saved, int design,
                         const Chip *chip);
