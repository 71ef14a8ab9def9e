// The search of --budget, which runs a few of a grid's designs, a batch at a time.
#pragma once

#include "sweep/criteria.h"
#include "sweep/folder.h"

// The points left of the present batch; none once the budget is spent or no design is left. They follow from
// the seed and the rows alone, so an interrupted search goes on as it would have.
Ints points_to_explore(Arena *arena, const SweepFolder *folder, Results results, const Criteria *criteria,
                       int budget, int seed);
