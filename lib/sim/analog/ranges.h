// The ranges that fix each quantiser's step, and which instruction uses which.
#pragma once

#include "isa/program.h"
#include "sim/values/kernels.h"

enum { NO_RANGE = -1 };

// The DACs and ADCs of all replicas of one matrix in one layer.
typedef struct {
    int layer, matrix;
    Interval input;
    Interval output;  // of a whole product, with each column's greatest weight counted as 1
    Interval partial; // of one DAC pass through one slice, with the slice's top level counted as 1
} ConverterRange;

// The results of one operation in one layer.
typedef struct {
    int layer;
    const char *operation;
    Interval values;
} ResultRange;

typedef struct {
    ARRAY(ConverterRange) converters;
    ARRAY(ResultRange) results;
    bool has_partials;
} Ranges;

typedef struct {
    int converter, result; // or NO_RANGE
} RangeUse;

// Empty ranges for a program. Returns their uses by core and instruction, for matrix and vector instructions.
RangeUse **ranges_plan(Arena *arena, const Program *program, Ranges *ranges);

Ranges ranges_copy(Arena *arena, const Ranges *ranges);
void ranges_merge(Ranges *ranges, const Ranges *others);

void ranges_save(Arena *arena, const Ranges *ranges, const Program *program, const char *path);
void ranges_parse(Ranges *ranges, const Program *program, const char *source, const char *text, size_t size);
