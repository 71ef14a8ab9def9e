// The layers of a program may differ in their widths. Those that agree share a coding.
#pragma once

#include "sim/analog/coding.h"
#include "sim/analog/dataflow.h"

typedef struct {
    const Program *program;
    const Device *device;
    ARRAY(WeightCoding) distinct;
    int *numbers; // in `distinct`, by the dataflow's uses
} Codings;

Codings codings_new(Arena *arena, const Program *program, const Device *device, const Dataflow *dataflow,
                    int threads);

static inline const WeightCoding *use_coding(const Codings *codings, int use) {
    return &codings->distinct.at[codings->numbers[use]];
}
