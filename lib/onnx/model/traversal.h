// Lowers the nodes that a value depends on, through local functions and subgraphs.
#pragma once

#include "onnx/import.h"
#include "onnx/operators/operators.h"

enum { MAX_NESTING = 400 }; // of functions and subgraphs

typedef struct Traversal Traversal;

// `source` names the model in errors. Notes of run-time values are appended to `imported`.
Traversal *traversal_new(GraphBuilder *builder, const Onnx__Model *model, const char *source,
                         const char *folder, Imported *imported);

bool traversal_has_initializer(const Traversal *traversal, const char *name);
void traversal_bind_input(Traversal *traversal, const char *name, TensorRef value);

// The value called `name`, or else the first output of the node called so; NULL if there is neither.
const char *traversal_find(const Traversal *traversal, const char *name);

// Absent if a node on the way cannot be compiled.
TensorRef traversal_demand(Traversal *traversal, const char *name);

// For an operator with a body: runs it on `inputs`, and yields its first `count` outputs. If a node
// in it cannot be compiled, the operator's lowering ends there.
void traversal_subgraph(const OperatorCall *call, const Onnx__Graph *graph, const TensorRef *inputs,
                        TensorRef *outputs, int count);

// Dies with all the nodes that could not be compiled, if there were any.
void traversal_report(const Traversal *traversal);

static inline const char *text_or_empty(const char *text) {
    return text ? text : "";
}
