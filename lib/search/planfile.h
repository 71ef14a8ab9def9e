// A plan as JSON, for a researcher to edit and give back. spatmerge(1) has the format.
#pragma once

#include "tile/tile.h"

// Sets the problem's `constraints`. A layer that the file leaves out is searched for as usual.
void plan_read(Arena *arena, const char *path, Problem *problem);

void plan_write(FILE *file, const Problem *problem, const Plan *plan, const Tiling *tiling);
