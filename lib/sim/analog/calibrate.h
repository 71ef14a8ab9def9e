// Finds ranges by watching an ideal run.
#pragma once

#include "sim/analog/ranges.h"

typedef struct RangeFinder RangeFinder;

// For a run of `rounds` rounds, which gives `ranges` whatever it lacks.
RangeFinder *range_finder_new(Arena *arena, Ranges *ranges, int rounds, int threads);
Hooks range_finder_hooks(RangeFinder *finder);
void range_finder_finish(RangeFinder *finder);
