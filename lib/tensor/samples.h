// What a run takes and gives: tensors bound to a network's inputs, and a folder of results.
#pragma once

#include "tensor/dense.h"

// One of a network's inputs.
typedef struct {
    const char *name;
    Shape shape;
} InputSpec;

typedef struct {
    int count;    // of samples, each as large as the inputs; at least 1
    bool stacked; // some file held several samples, so the results get a leading axis of samples
    const InputSpec *specs;
    Dense *tensors; // by input: one sample in the input's shape, or `count` along one more leading axis
    int batch; // if the files joined their samples along the inputs' own first axis, its size; otherwise 0
} Samples;

// Reads a tensor for each input. An argument is NAME=TENSOR, a .npz archive whose arrays are named after
// inputs, or a TENSOR for the next input that has none. TENSOR is as tensor/source.h says.
Samples samples_read(Arena *arena, Strings arguments, const InputSpec *specs, int input_count);

// Uniform from -1 to 1, and the same on every machine. A `count` of 0 is one sample, not stacked.
Samples samples_random(Arena *arena, const InputSpec *specs, int input_count, uint64_t seed, int count);

// Row-major. A file without an axis of samples serves every sample.
const float *sample_of(const Samples *samples, int input, int sample);

// Gives stacked results the form of the files: if those joined their samples along the batch axis, so does
// each result that has such an axis.
void samples_join_results(const Samples *samples, Dense *results, int count);

// Zeros of `shape`; if `stacked`, `count` of them along a leading axis.
Dense dense_new(Arena *arena, const Shape *shape, bool stacked, int count);

// FOLDER/STEM_N.npy
char *numbered_path(Arena *arena, const char *folder, const char *stem, int number);

// Makes the folder, writes numbered files, and removes those that an earlier run numbered higher.
// No earlier file is touched until all the new ones are whole.
void numbered_write(Arena *arena, const char *folder, const char *stem, const Dense *tensors, int count);

// Reads the first value of each state from arguments NAME=TENSOR. A state that none names starts as zeros.
float **states_read(Arena *arena, Strings arguments, const InputSpec *specs, int count);

// A network with state has a result for each round, even if its inputs stay the same. So this makes a
// single sample count as that many.
void samples_repeat(Samples *samples, int rounds);
