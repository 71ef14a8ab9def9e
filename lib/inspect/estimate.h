// Times Pim IR without unrolling it, so that the stages before pimemit have a timeline too.
#pragma once

#include "pim/pim.h"
#include "sim/timing/timing.h"

// This is the replay that the mapper uses. A span is a whole call, and its index is the call's number.
Timing *estimate_pim(Arena *arena, const Pim *pim, TimingOptions options);
