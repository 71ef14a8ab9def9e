// Measures each layer's signal-to-noise ratios on a sample of its results.
#pragma once

#include "sim/values/machine.h"

enum { PROBED_SAMPLES = LANES }; // the first ones

// In decibels: infinite without noise, and NaN where there is nothing to measure.
typedef struct {
    double total; // of its results against the ideal run's, so with the noise of all earlier layers
    double own;   // of its products against ideal ones of the same inputs
} LayerSnr;

typedef struct Probe Probe;

Probe *probe_new(Arena *arena, const Program *program, int threads);

// Hooks that only watch: first the ideal run, then any number of others.
Hooks probe_record(Probe *probe);
Hooks probe_compare(Probe *probe);

LayerSnr probe_snr(const Probe *probe, int layer);
double snr_of(double signal, double noise); // from sums of squares
