// ONNX's protobuf messages in an arena, and the elements of its tensors.
#pragma once

#include "onnx.pb-c.h"
#include "tensor/dense.h"
#include "tensor/element.h"

// NULL if the bytes are no such message. Keeps no pointer into them.
void *proto_unpack(Arena *arena, const ProtobufCMessageDescriptor *kind, const void *bytes, size_t size);

// The name of the file that holds the tensor's data; NULL if the tensor names none.
const char *proto_external_location(const Onnx__Tensor *tensor);

typedef struct {
    const ElementType *type;
    int rank, size[MAX_DENSE_RANK]; // a size may be 0
    int count;
    void *elements;        // little-endian, and aligned if the raw data is
    size_t external_bytes; // read from another file
} Stored;

// Checks a tensor and finds its elements. External data may come from `folder` or below it, and
// from nowhere if that is NULL. Errors begin with `source`.
Stored proto_elements(Arena *arena, const Onnx__Tensor *tensor, const char *folder, const char *source);
