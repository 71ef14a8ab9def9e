// The distribution of one quantity in calibration, and the range that rounds it with the least squared error.
#pragma once

#include "sim/analog/kernels.h"

typedef struct Histogram Histogram;

// `is_complete` says that it will see every value that the chip will. Otherwise its range leaves room for
// unseen ones.
Histogram *histogram_new(Arena *arena, bool is_complete);

// Counts each value that is inside the interval `weight` times. With whole weights, the result does not
// depend on the order of calls or of merges.
void histogram_add(Histogram *histogram, const AnalogKernels *kernels, const float *values, size_t count,
                   Interval interval, double weight);
void histogram_merge(Histogram *histogram, const Histogram *other);

// Takes out the values that look like masks, such as the -10000 that hides a token from a softmax.
// Returns a level that parts masks from the other values, also if there were none.
float histogram_remove_masks(Histogram *histogram);

// For result_quantizer, for converters_for_input, and for an ADC with codes up to `most` that reads whole
// numbers.
Interval histogram_result_range(const Histogram *histogram, int bits);
Interval histogram_input_range(const Histogram *histogram, int bits);
double histogram_adc_limit(const Histogram *histogram, float most);
