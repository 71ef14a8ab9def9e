// How well a classifier's outputs agree with the labels.
#pragma once

#include "isa/program.h"
#include "tensor/dense.h"

typedef struct {
    double top1, top5; // fractions
} Accuracy;

// Reads whole numbers, the same count for each sample. They index the classes of the first output.
Dense labels_read(Arena *arena, const char *path, const Program *program, int samples);

Accuracy accuracy_of(const Dense *scores, const Dense *labels);

// The mean, and the standard deviation of a sample.
void accuracy_spread(const Accuracy *trials, int count, Accuracy *mean, Accuracy *deviation);
