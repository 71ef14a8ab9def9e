// Makes a folder ready for a sweep's points, or for resuming them.
#pragma once

#include "sweep/folder.h"
#include "sweep/grid.h"

// Puts the grid, the imported models and a copy of every file that the points read into work/, and makes the
// grid name those copies. Other machines then need only work/, and a resumed sweep can tell that nothing has
// changed. Keeps the rows of the same sweep, and refuses a folder with rows of another, unless `restart` is
// set.
void prepare_sweep(Arena *arena, SweepFolder *folder, Grid *grid, bool restart);
