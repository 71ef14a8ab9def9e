// Finds the floats that stand for positions, and so must not be rounded to the width of the sums.
#pragma once

#include "spat/spat.h"

// Gives the index type to all that computes an index from floats, or an angle from an index.
void graph_keep_positions_exact(Arena *arena, Graph *graph);
