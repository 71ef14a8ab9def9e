// A design's chip, which is known without compiling.
#pragma once

#include "chip/chip.h"
#include "sweep/folder.h"
#include "sweep/grid.h"

// As spatmerge gets it, before it grows. `saved` is the folder's own grid, which names the copies of files.
// Dies if there can be no such chip.
Chip *design_chip(Arena *arena, const SweepFolder *folder, const Grid *saved, int design);
