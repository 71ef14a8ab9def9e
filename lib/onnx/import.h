// Imports an ONNX model as Spatial IR.
#pragma once

#include "spat/spat.h"
#include "tensor/bytes.h"

enum { DEFAULT_WORK_LIMIT = 1 << 26 };

typedef struct {
    const char *folder; // where external data may be; NULL if nowhere
    Strings shapes;     // NAME=1x3x224x224
    Strings outputs;    // values or nodes that replace the model's outputs
    int work_limit;     // elements that any model may compute while it is compiled; larger ones earn more
} ImportOptions;

// A run-time value of the model's main graph.
typedef struct {
    const char *name, *node, *operation;
    Shape shape;
} ListedValue;

typedef struct {
    Graph graph;
    float **constants;         // by tensor
    ARRAY(ListedValue) values; // in dependency order
} Imported;

// Releases the bytes as soon as they are unpacked, since both copies of a large model may not fit.
Imported onnx_import(Arena *arena, Bytes *bytes, const ImportOptions *options);

// The paths of the model's external data files, none of which is opened.
Strings onnx_data_files(Arena *arena, Bytes *bytes, const char *folder);

void imported_write(Writer *writer, const Imported *imported, bool with_data);
