// Chooses the samples that calibration runs.
#pragma once

#include "sim/values/values.h"

// At most `wanted` samples, from all over the set and in its order, without blank samples and outliers.
// If that is all of them, it returns `set` itself. The samples are stacked.
const Samples *calibration_set(Arena *arena, const Samples *set, const Evaluator *evaluator, int wanted);
