// Rearranges values: by another view where strides can say it, and by a copy where they cannot.
#pragma once

#include "onnx/builder/builder.h"

TensorRef permute(TensorRef value, const int *order); // new axis i is old axis order[i]
#define PERMUTE(value, ...) permute(value, (const int[]){__VA_ARGS__})
TensorRef move_axis(TensorRef value, int from, int to);
TensorRef slice(TensorRef value, int axis, int start, int count, int step);
TensorRef pick(TensorRef value, int axis, int position); // and drop the axis
TensorRef unsqueeze(TensorRef value, int axis);
TensorRef with_rank(TensorRef value, int rank); // by unit axes in front
TensorRef along(TensorRef value, int axis,
                int rank); // by unit axes around it, so that its first axis is `axis`

Shape broadcast_shape(const TensorRef *values, int count);
TensorRef broadcast(TensorRef value, Shape shape);

TensorRef reshape(TensorRef value, Shape shape);
TensorRef merge_axes(TensorRef value, int first, int count); // no axes make one of size 1
TensorRef split_axis(TensorRef value, int axis, int outer);

TensorRef concat(const TensorRef *values, int count, int axis);
TensorRef pad(TensorRef value, const int *before, const int *after, TensorRef fill); // neither is negative

// Selects positions along each axis that has a list. A position of -1 yields zeros.
TensorRef take_axes(TensorRef value, const Ints *positions);
TensorRef take(TensorRef value, int axis, Ints positions);
Ints positions_new(GraphBuilder *builder, int64_t count);

// The axes of a value, from the outermost in storage to the innermost.
void storage_order(TensorRef value, int *order);
void invert_order(int rank, const int *order, int *inverse);

// The run-time value with the most distinct elements, or else the largest constant.
const TensorRef *main_value(const TensorRef *values, int count);
