// All the runs that a request for values takes: the ideal one, calibration, and a trial for each chip.
#pragma once

#include "sim/analog/analog.h"
#include "sim/analog/probe.h"
#include "sim/values/accuracy.h"
#include "sim/values/values.h"

typedef struct {
    const Device *device;       // NULL for ideal arithmetic
    const Dense *labels;        // may be NULL
    const Samples *calibration; // NULL to calibrate on the inputs
    int seed, trials;
    const char *ranges, *save_ranges; // paths, or NULL
    Hooks watcher;                    // its `finish` sees the run that yields the values
    DumpRanges dumps;
} Experiment;

typedef struct {
    RunOutputs values; // of the first trial
    int labels;        // how many; 0 if there are no accuracies
    Accuracy ideal, mean, deviation;
    ARRAY(Accuracy) trials;
    LayerSnr *layer_snr; // NULL without a device
    double output_snr;
    double zero_share;              // of the weights that products read
    ClipCounts clips, *layer_clips; // over all trials
} Findings;

Findings experiment_run(Arena *arena, Evaluator *evaluator, const Experiment *experiment);
