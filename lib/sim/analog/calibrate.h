// Finds ranges by watching an ideal run.
#pragma once

#include "sim/analog/ranges.h"

typedef struct RangeFinder RangeFinder;

// For a run of `rounds` rounds, which gives `ranges` whatever it lacks. `sees_all` says that the chip
// will meet no other samples.
RangeFinder *range_finder_new(Arena *arena, Ranges *ranges, int rounds, bool sees_all, int threads);
Hooks range_finder_hooks(RangeFinder *finder);
void range_finder_finish(RangeFinder *finder);
