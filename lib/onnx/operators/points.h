// Lists of points in the leading axes of a tensor, which is what every gather and scatter operator gives.
//
// Exporters spell an assignment such as cache[:, :, position] = row as one point for each element. The
// points then form a grid, and only one of its axes needs a run-time index.
#pragma once

#include "onnx/operators/call.h"

typedef struct {
    int count, rank;
    TensorRef along[MAX_RANK]; // by axis: `count` coordinates in any shape, which may be negative
} Points;

// Some positions along one axis: constants, or else a run-time vector.
typedef struct {
    int count;
    Ints fixed;
    TensorRef indices;
} AxisList;

// Whether the points are every combination of one list for each axis, in row-major order.
bool find_grid(TensorRef x, const Points *points, AxisList *lists);

// The points' positions in x with its leading axes merged.
AxisList flat_list(TensorRef x, const Points *points);

// The positions of a vector of indices along an axis of `size`.
AxisList list_of(TensorRef indices, int size);

typedef struct {
    AxisList lists[MAX_RANK];
} Grid;

// A batch of sequences writes its caches at a position for each, so the points form one grid for each slice
// of x's first axis. Returns NULL if they do not, or if that would save no run-time indices.
const Grid *find_grid_of_each_sample(TensorRef x, const Points *points);
