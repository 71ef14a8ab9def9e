// Unpacks a model, but leaves its large weights where they lie in the file. protobuf-c would copy them, which
// takes most of the importer's time and half of its memory.
#pragma once

#include "tensor/proto.h"

// NULL if the bytes are no model. The raw data of its initializers may point into them, and is then
// unaligned.
Onnx__Model *unpack_in_place(Arena *arena, const uint8_t *bytes, size_t size);
