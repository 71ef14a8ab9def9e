// The ranges that fix the step of each quantizer, and the file that keeps them. See pimdevice(5).
#pragma once

#include "sim/analog/codings.h"

typedef struct {
    Interval input;
    float adc_limits[MAX_CODE_BITS]; // by converted slice, in the unit of the device's adc_limit
} ConverterRanges;

typedef struct {
    Interval values;
    float masks_below;
} ResultRange;

typedef struct {
    const Dataflow *dataflow;
    const Codings *codings;
    ConverterRanges *converters; // by the dataflow's uses
    ResultRange *results;        // by its values
    bool has_ranges;             // of inputs and results
    bool has_adc_limits;
} Ranges;

Ranges ranges_new(Arena *arena, const Dataflow *dataflow, const Codings *codings); // with none yet

// If the model states the scale of the use's inputs, sets `input` to the range that gives the DACs that step,
// and returns true.
bool stated_input_range(const Ranges *ranges, int use, Interval *input);

void ranges_save(Arena *arena, const Ranges *ranges, const char *path);

// Dies unless the file was saved for this program. ADC limits that were found for other converters or cells
// are left out.
void ranges_parse(Arena *arena, Ranges *ranges, const char *source, const char *text, size_t size);

// Codes weights that the program has computed, at the scale of their type. If that has none, as in a program
// of one width, their greatest magnitude sets it.
WholeMatrix code_at_range(Arena *arena, const Ranges *ranges, int use, const WeightMatrix *weights);
