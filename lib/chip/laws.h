// The figures of a chip: the keys that have a law, by which they are estimated and follow the design.
#pragma once

#include "chip/chip.h"

typedef enum {
    CHOICE = 1,    // part of the design: its law is only a default, and a stated value never moves
    PIMSIM_NN = 2, // pimsim-nn has a default for it, which holds unless the chip is described by components
    OPTIONAL = 4,  // it is never estimated
} FigureTrait;

typedef struct {
    size_t member; // of Chip
    unsigned traits;
    size_t source; // an earlier figure that says the same in other units; 0 if there is none
} Figure;

// A law reads only the design and earlier figures.
extern const Figure figures[];
extern const int figure_count;
double figure_law(const Chip *chip, size_t member);
