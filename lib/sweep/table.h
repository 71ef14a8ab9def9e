// A sweep's results as a table, and its charts.
#pragma once

#include "sweep/criteria.h"
#include "sweep/folder.h"

// The metrics that the Pareto front trades.
typedef ARRAY(const Metric *) Objectives;
Objectives objectives_of(Arena *arena, const Grid *grid, const char *names); // NULL names give the usual ones

// A row for each finished point. Every cell has a text, and a metric's has its exact number too.
Sheet sweep_table(Arena *arena, Results results, Objectives objectives, const Criteria *criteria);

void save_table_and_charts(Arena *arena, SweepFolder *folder, const Grid *grid, const Sheet *table);
