// Rewrites a graph for a chip that has none of the extensions of pimisa(7).
#pragma once

#include "spat/spat.h"

// Dies, naming the node, at a step that the base instructions cannot stand in for. `constants` holds the
// elements by tensor, or is NULL for a graph without data. Returns the same for the rewritten graph.
float **graph_restrict_to_base_isa(Arena *arena, Graph *graph, float **constants);
