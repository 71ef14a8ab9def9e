// Random inputs that suit a graph.
#pragma once

#include "spat/spat.h"
#include "tensor/samples.h"

// Turns numbers from -1 to 1 into truth values for each boolean input, and into whole numbers for each input
// of indices. Those stay below the rows of every table that they reach, divided by 2 to the `halvings`.
void fit_random_inputs(Arena *arena, const Graph *graph, const Samples *samples, int halvings);
