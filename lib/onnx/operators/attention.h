// What the attention operators of ONNX and of onnxruntime share. Tensors are [batch, heads, positions,
// features].
#pragma once

#include "onnx/operators/operators.h"

// From and to [batch, positions, heads * features].
TensorRef split_heads(TensorRef x, int heads);
TensorRef join_heads(TensorRef x);

// Appends x to the cache that input `index` holds, if that is present.
TensorRef after_past(const OperatorCall *call, int index, TensorRef x);

// The products of queries and keys, times the attribute `scale` or its default.
TensorRef attention_scores(const OperatorCall *call, TensorRef query, TensorRef key);

// Adds minus infinity to the bias where a key lies more than `before` positions before its query, or more
// than `after` positions after it. The first query is at the position `offset`. A negative bound is none.
TensorRef hide_distant_keys(TensorRef bias, TensorRef scores, TensorRef offset, int before, int after);

// A matrix product in which several heads of x may share one head of y.
TensorRef grouped_matmul(TensorRef x, TensorRef y);

// Rotates pairs of the first `rotated` features. The tables are [batch, 1, positions, pairs].
TensorRef rotate_pairs(TensorRef x, TensorRef cosine, TensorRef sine, int rotated, bool interleaved);

// The rows of a table of angles at [batch, positions] constant ids, in the shape that rotate_pairs takes.
TensorRef rotation_rows(TensorRef table, TensorRef ids);
