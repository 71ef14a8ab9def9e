// Arithmetic on values. Each result is laid out like its main operand.
#pragma once

#include "onnx/builder/arrange.h"

// Element-wise, with broadcasting. The steps number the inputs first.
TensorRef map_values(const TensorRef *inputs, int input_count, const Step *steps, int step_count);

// Element-wise on up to three constants, in double precision.
typedef double ScalarFunction(double a, double b, double c);
TensorRef evaluate(ScalarFunction *function, const ElementType *type, const TensorRef *constants, int count);

TensorRef reduce_window(TensorRef x, StepOp op, int axis, Window window, int outputs);

// Halves an axis by a formula of x and y, until one position is left.
TensorRef combine_along(TensorRef x, int axis, const char *text);

// A set of axes has bit i for axis i. Reduced axes stay, with size 1.
typedef unsigned Axes;
static inline Axes axes_from(int first, int end) {
    return (1u << end) - (1u << first);
}
TensorRef reduce(TensorRef x, StepOp op, Axes axes);
TensorRef elements_in(TensorRef x, Axes axes); // how many are reduced into one
TensorRef drop_axes(TensorRef x, Axes axes);

// How a kernel slides along each of the axes after the first two.
typedef struct {
    int rank;
    Window window[MAX_RANK];
    int outputs[MAX_RANK], pad_after[MAX_RANK];
} SlidingWindows;

// As ONNX's Conv: x is [N, C, ...], the weights are [M, C / groups, ...], and the bias may be absent.
TensorRef convolve(TensorRef x, TensorRef weights, TensorRef bias, int groups, SlidingWindows sliding);

// The sum over the last axis of a * b, whose other axes broadcast. A constant goes on the crossbars.
TensorRef contract(TensorRef a, TensorRef b);
TensorRef matmul(TensorRef a, TensorRef b); // as NumPy's
