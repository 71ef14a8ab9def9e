// Makes a graph fit for a program of one width, which has no types.
#pragma once

#include "spat/spat.h"

// Replaces each rounding to a type by arithmetic that gives the same values, and forgets the model's widths.
void graph_remove_types(Arena *arena, Graph *graph);
