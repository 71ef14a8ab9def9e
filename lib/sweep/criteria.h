// What --where and --best ask of a design. A design is one level of every axis but the models', so it has a
// point for each model, and the number of its first one.
#pragma once

#include "sweep/grid.h"
#include "sweep/metrics.h"

typedef struct {
    const char *text; // as the user gave it
    const Metric *metric;
    Direction direction; // LESS_IS_BETTER for < and <=
    double bound;
    bool includes_bound;
} Limit;

typedef struct {
    ARRAY(Limit) limits;
    const Metric *best; // NULL if no design is to be named
} Criteria;

Criteria criteria_of(Arena *arena, const Grid *grid, const PimsweepOptions *options);

bool limit_holds(const Limit *limit, double value); // never for NAN
bool point_is_feasible(const Criteria *criteria, const Measurement *measurement);

// A grid with the measurements so far.
typedef struct {
    const Grid *grid;
    const Measurement *measurements; // by point
} Results;

const Measurement *measurement_at(Results results, int design, int model);
bool design_is_finished(Results results, int design);

// Whether every model ran, and on the same chip. The default chip may grow for one model and not for another.
bool design_works(Results results, int design);

// These take a design that works.
double design_mean(Results results, int design, const Metric *metric); // over the models
double design_worst(Results results, int design, const Limit *limit);  // of the models

bool design_is_feasible(Results results, const Criteria *criteria, int design);

enum { NO_DESIGN = -1 };
int best_design(Results results, const Criteria *criteria); // the first of any that tie
