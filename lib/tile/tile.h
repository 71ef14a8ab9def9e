// Cuts every node into tasks, and gives each task to a worker.
#pragma once

#include "plan/plan.h"

typedef struct {
    int node; // that it was made for
    int crossbars;
    int phase; // workers of different phases may use the same crossbars
} Worker;

typedef struct {
    Mapping mapping; // the problem's, with blocks, and with tasks that have workers but no cores yet
    ARRAY(Worker) workers;
} Tiling;

Tiling *tile_graph(Arena *arena, const Problem *problem, const Plan *plan);
