// Reads and replaces rows of a tensor at positions that are known only at run time.
#pragma once

#include "onnx/builder/builder.h"

// Keeps a computed value exact at any width.
TensorRef as_index(TensorRef value);
void keep_nodes_exact(GraphBuilder *builder, int first); // that node and all later ones

// The constant 0, 1, 2 and so on, or the reverse, for indices to be found in or compared with.
TensorRef axis_positions(GraphBuilder *builder, int count, bool reversed);

// Counts negative indices from the end of an axis. One that is out of range stays as it is, so that an error
// shows the model's own number.
TensorRef wrap_indices(TensorRef indices, int size);

// `indices` is a run-time vector, and may be negative. `updates` has a position along `axis` for each.
TensorRef gather_rows(TensorRef table, int axis, TensorRef indices);
TensorRef scatter_rows(TensorRef table, int axis, TensorRef indices, TensorRef updates);

// The element at a row-major position, as a scalar view of the tensor that it was first copied from.
TensorRef origin_of(TensorRef value, int position);
