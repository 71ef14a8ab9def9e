// Arithmetic as the analog chip does it, as hooks for a machine: converters, cells, and rounded results.
#pragma once

#include "sim/analog/crossbars.h"
#include "sim/analog/ranges.h"
#include "sim/values/machine.h"

typedef struct {
    const Device *device;
    WeightCoding coding;
    Ranges ranges;
    RangeUse **uses;
    Crossbars **crossbars; // of the chip under test
    uint64_t read_key;
    struct AnalogThread *threads;
    int thread_count;
} Analog;

Analog *analog_new(Arena *arena, const Program *program, const Device *device, int threads);

// Programs a new chip into `arena`, and returns the hooks that compute on it.
Hooks analog_manufacture(Arena *arena, Analog *analog, uint64_t seed);

// Hooks for an ideal run, which widen the ranges to hold what the calibration samples give. An exact ADC
// needs a second such run, since its partial sums depend on the input ranges. Call analog_gather after each.
Hooks analog_observe(Analog *analog);
Hooks analog_observe_partials(Arena *arena, Analog *analog);
void analog_gather(Analog *analog);
