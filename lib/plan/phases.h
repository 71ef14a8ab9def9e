// Chooses the candidates for a network that the crossbars cannot hold at once. It is cut into segments
// of consecutive nodes, each of which has the chip's crossbars to itself, for one phase or several.
#pragma once

#include "plan/choose.h"

// Sets the plan's choices, and its cuts unless the problem states them. Returns a rough latency, which is
// infinite if some conv has no worker that fits a core.
double choose_in_phases(Arena *arena, const Problem *problem, const Candidates *lists, CostWeights weights,
                        Plan *plan);

// What writing one more full crossbar in each round adds to the latency, if all cores share such writes.
double crossbar_rewrite_ns(const Mapping *mapping);
