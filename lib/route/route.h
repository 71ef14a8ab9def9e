// The passes that turn jobs on virtual cores into jobs that a chip can run.
#pragma once

#include "lower/lower.h"
#include "pim/price.h"

// Moves each worker's values to the core of its tasks. Workers on one core then share what they have fetched,
// and a send between them becomes a copy, or no call at all. They may also share the groups that have equal
// weights, which saves writing them, but keeps their products from overlapping.
void bind_workers(Arena *arena, Lowered *lowered, Tasks tasks, bool shares_groups);

void add_sums_before_sending(Arena *arena, JobGraph *graph); // a part of binding; see sums.c

// A new graph, with its dependences, in which each send travels by the cheapest route.
JobGraph *route_sends(Arena *arena, const JobGraph *graph, Routing routing, CoreKind cores);

// Gives each part of the state that its core cannot keep a place in global memory. The cores must be
// physical.
void spill_state(Arena *arena, JobGraph *graph);
