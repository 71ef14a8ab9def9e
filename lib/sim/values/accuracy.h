// How well a classifier's outputs agree with the labels.
#pragma once

#include "tensor/dense.h"

typedef struct {
    double top1, top5; // fractions
} Accuracy;

// `labels` are class numbers, as labels_read returns them.
Accuracy accuracy_of(const Dense *scores, const Dense *labels);

// The mean, and the standard deviation of a sample.
void accuracy_spread(const Accuracy *trials, int count, Accuracy *mean, Accuracy *deviation);
