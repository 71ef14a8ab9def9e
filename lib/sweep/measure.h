// Compiles and simulates one point of a sweep.
#pragma once

#include "sweep/grid.h"
#include "sweep/metrics.h"

// Runs in the sweep's folder, or in a copy of its work/ on another machine. A point that fails has the reason
// in its measurement. If a tool is interrupted, this dies, so that the point runs again.
Measurement measure_point(Arena *arena, const Grid *grid, int point);

const char *imported_path(Arena *arena, const Grid *grid,
                          int point); // of its stream, from the sweep's folder
