// What pimsim prints: a page for a person, or one JSON object with every core and layer.
#pragma once

#include "sim/analog/experiment.h"
#include "sim/timing/timing.h"

typedef struct {
    const Program *program;
    const Timing *timing;
    SampleTiming sample;
    const char *why_no_values; // NULL if there are findings
    const Device *device;      // NULL for ideal arithmetic
    Findings findings;
} Report;

void report_print(Arena *arena, const Report *report, FILE *file);
void report_print_json(Arena *arena, const Report *report, FILE *file);

// The resource that most limits the run.
typedef struct {
    const char *resource; // a word for scripts
    const char *explanation;
} Bottleneck;
Bottleneck find_bottleneck(Arena *arena, const Program *program, const Timing *timing);
