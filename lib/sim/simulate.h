// One run of pimsim: values, then time, then the report.
#pragma once

#include "isa/program.h"
#include "sim/analog/device.h"

// As pimsim(1) describes its options. A NULL text or a 0 is one that was not given.
typedef struct {
    Strings inputs, calibration, states;
    const char *output;
    bool timing_only, as_pimsim_nn, json;
    int rounds, threads;
    const char *trace;
    bool trace_instructions;
    Strings traced_cores, dumps;
    const Device *device;
    const char *labels, *ranges, *save_ranges;
    int seed, trials;
} Simulation;

// The program must have a chip.
void simulate(Arena *arena, Program *program, const Simulation *simulation);
