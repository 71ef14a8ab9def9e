// The chip that a command line asks for.
#pragma once

#include "chip/chip.h"

typedef struct {
    const char *name;
    int cores, crossbar_size, crossbars;
    Strings assignments;
} ChipOptions;

Chip *chip_from_options(Arena *arena, const ChipOptions *options, int bits);
