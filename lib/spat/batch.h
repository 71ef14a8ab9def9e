// Turns a graph for one sample into one for several, whatever sizes its model has fixed.
#pragma once

#include "spat/spat.h"

// The samples take the place of an input's or output's leading axis if that has size 1, and otherwise are a
// new leading axis. Dies if the graph has state, or a node that cannot take a batch.
void graph_add_batch(Arena *arena, Graph *graph, int samples);
