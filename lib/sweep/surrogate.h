// A Gaussian process, which predicts a figure for designs that have not run, and says how sure it is.
#pragma once

#include "base/arena.h"

#include <stdbool.h>

// A design is a vector of features from 0 to 1. Two values of an unordered feature are the same or 1 apart.
typedef struct {
    int count;
    const bool *is_unordered;
} Features;

typedef struct {
    const double *features;
    double value;
} Observation;
typedef ARRAY(Observation) Observations;

typedef struct {
    double mean, variance;
} Prediction;

typedef struct Surrogate Surrogate;

// Needs an observation. `spare` is the most calls of surrogate_assume that will follow.
Surrogate *surrogate_fit(Arena *arena, Features features, Observations observations,
                         const double *const *candidates, int candidate_count, int spare);

Prediction surrogate_predict(const Surrogate *surrogate, int candidate);

// Supposes that the candidate turns out as predicted, which makes those near it less uncertain.
void surrogate_assume(Surrogate *surrogate, int candidate);
