// Quantisers with one constant scale, as the types of tensors.
//
// The chip holds a quantised tensor as the real numbers that its integers stand for. The integers themselves
// are made too, but are dropped unless something other than a dequantiser reads them.
#pragma once

#include "onnx/builder/builder.h"

// The type with the fewest bits that holds the integers from `low` to `high`, and is unsigned unless `low` is
// negative. It has 0 bits unless the scale and the zero point are each one constant that a type can have. An
// absent zero point is 0.
ValueType quantizer_type(TensorRef scale, TensorRef zero, double low, double high);

// The fewest bits that hold the integers from `low` to `high`, or 0 if that is over 16.
int bits_between(double low, double high);

// Both round run-time values to the type. round_between first clamps them to the integers from `low` to
// `high`.
TensorRef round_to_type(TensorRef x, ValueType type);
TensorRef round_between(TensorRef x, ValueType type, double low, double high);

// integers_of gives the integers of values that were rounded to a type. real_of gives those values back, or
// an absent tensor unless only copies and maxima lie between.
TensorRef integers_of(TensorRef real);
TensorRef real_of(TensorRef integers);

// Notes what is known of a new node that only selects among its operands' elements.
void follow_quantizers(GraphBuilder *builder, const Node *node);
