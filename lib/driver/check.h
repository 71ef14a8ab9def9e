// pimcc --check: whether the programs compiled from some models compute those models.
#pragma once

#include "driver/compile.h"

typedef struct {
    Arguments arguments; // for the stages and pimsim
    Pipeline settings;
    const char *output, *keep; // directories for the one model's program, and for all the work; may be NULL
    Strings inputs;
    const char *expect;
    int seed;    // negative if it is not given
    int samples; // 0 if it is not given
    double tolerance;
    bool equal_nan;
} CheckOptions;

// Checks each model, and each one under each folder. Prints whether each passed, and returns whether all
// did.
bool check_models(Arena *arena, const CheckOptions *options, Strings operands);
