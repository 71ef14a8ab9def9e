// A plan as JSON, for a researcher to edit and give back. spatmerge(1) has the format.
#pragma once

#include "base/json.h"
#include "search/trial.h"

typedef struct {
    const char *path;
    json_t *json;
    MatmulUnit matmuls;     // the nodes are numbered as in the graph that was rewritten for this
    const double *settings; // see stated.h
} PlanFile;

// A plan that does not say where matmuls run has them on the vector unit, unless `asked` is the crossbar.
PlanFile plan_load(Arena *arena, const char *path, MatmulUnit asked);

// Sets the problem's `constraints`. A layer that the file leaves out is searched for as usual.
void plan_read(Arena *arena, const PlanFile *file, Problem *problem);

void plan_write(FILE *file, const Problem *problem, const Trial *trial);
