// The host's side of global memory: the inputs and outputs, which exist once for each sample.
#pragma once

#include "isa/program.h"
#include "sim/values/kept_weights.h"
#include "tensor/samples.h"

// Tensors that touch or overlap share a region.
typedef struct {
    int64_t first, count; // elements of global memory
    float *samples;       // `count` for each
} HostRegion;

typedef struct {
    const Program *program;
    int samples;
    ARRAY(HostRegion) regions; // ascending
    KeptWeights kept_weights;
} Host;

Samples host_read_inputs(Arena *arena, const Program *program, Strings arguments);

// With `count` samples, taken from the start of `inputs`.
Host host_new(Arena *arena, const Program *program, const Samples *inputs, int count);

// The index of the first region that ends after `element`.
int host_region_after(const Host *host, int64_t element);

// Copies the host's part of elements [first, first + count) to or from global memory, where `memory`
// points at element `first`. Lane 0 is `sample`; lanes past the last sample repeat it and store nothing.
void host_load(const Host *host, float *memory, int64_t first, int64_t count, int sample, int lanes);
void host_store(const Host *host, const float *memory, int64_t first, int64_t count, int sample, int lanes);

// Each output: of all samples along a leading axis if `stacked`, or else of the last.
Dense *host_outputs(Arena *arena, const Host *host, bool stacked);

// Gives the parts of the program's states their first values, from arguments NAME=TENSOR.
void host_read_states(Arena *arena, Program *program, Strings arguments);
