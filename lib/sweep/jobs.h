// Shares points out into jobs, so that points with the same program compile it once.
#pragma once

#include "sweep/grid.h"

// Prints a line for each job, with its points numbered from 1.
void print_jobs(Arena *arena, const Grid *grid, Ints points, const PimsweepOptions *options, FILE *file);
