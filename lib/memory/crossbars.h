// Gives crossbars to the groups of each core, as registers are given to variables. A core that cannot hold
// all its groups keeps some resident, and writes each of the others into its ring just before a job needs it.
#pragma once

#include "job/job.h"

// The graph is on physical cores, and its dependences are still to be found. A core that needs a ring gives
// it at least `ring_size` crossbars. With a size of 0, only computed weights are written.
void allocate_crossbars(Arena *arena, JobGraph *graph, int ring_size);

int most_writes_per_round(const Pim *pim); // of any one crossbar, and at least 1
