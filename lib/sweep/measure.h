// Compiles and simulates the points of a sweep.
#pragma once

#include "sweep/grid.h"
#include "sweep/metrics.h"

// Writes a row for each point. Neighbours that have the same program share its compilation.
// Runs in the sweep's folder, or in a copy of its work/ on another machine. A point that fails has the reason
// in its row. If a tool is interrupted, this dies, so that the point runs again.
void measure_points(Arena *arena, const Grid *grid, Ints points, FILE *rows);

static inline bool grid_needs_run(const Grid *grid, RunKind run) {
    return run != RUN_ACCURACY || measures_accuracy(grid);
}

Command simulation_command(Arena *arena, const Grid *grid, Arguments given, RunKind run);

// Of the point's stream, from the sweep's folder.
const char *imported_path(Arena *arena, const Grid *grid, int point);
