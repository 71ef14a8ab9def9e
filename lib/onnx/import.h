// Imports an ONNX model as Spatial IR.
//
//     model/      reads the file, binds its inputs, and visits the nodes that the outputs need
//     operators/  lowers one node; table.c lists every operator
//     builder/    what the lowerings are written in, and the passes over the finished graph
#pragma once

#include "spat/spat.h"
#include "tensor/bytes.h"

enum { DEFAULT_WORK_LIMIT = 1 << 26 };

typedef struct {
    const char *folder; // where external data may be; NULL if nowhere
    Strings shapes;     // NAME=1x3x224x224
    Strings fixes;      // NAME=NUMBER or NAME=FILE, for inputs that become constants
    Strings inputs;     // values or nodes that become inputs
    Strings outputs;    // values or nodes that replace the model's outputs
    Strings states;     // INPUT=OUTPUT, in which each * stands for the same text on both sides
    int work_limit;     // elements that any model may compute while it is compiled; larger ones get more
    bool no_data;
} ImportOptions;

typedef struct {
    Graph graph;
    LooseFloat **constants; // by tensor; NULL without data
} Imported;

// A run-time value of the model's main graph.
typedef struct {
    const char *name, *node, *operation;
    Shape shape;
} ListedValue;
typedef ARRAY(ListedValue) ListedValues;

// The large constants are left in the bytes, so those must last.
Imported onnx_import(Arena *arena, Bytes *bytes, const ImportOptions *options);

// In dependency order. Nodes that cannot be compiled are reported, and what depends on them is left out.
ListedValues onnx_list_values(Arena *arena, Bytes *bytes, const ImportOptions *options);

// The paths of the model's external data files, none of which is opened.
Strings onnx_data_files(Arena *arena, Bytes *bytes, const char *folder);

void imported_write(Writer *writer, const Imported *imported);
