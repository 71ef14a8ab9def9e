// Lowers the nodes that a value depends on, through local functions and subgraphs.
#pragma once

#include "base/intern.h"
#include "onnx/import.h"
#include "onnx/operators/operators.h"

enum { MAX_NESTING = 400, MAX_FAULTS_SHOWN = 8 }; // of functions and subgraphs, and of nodes in one message

// A node that cannot be compiled.
typedef struct {
    const char *text;            // only of the faults that are shown
    const Onnx__Node *main_node; // NULL if the node is in a function or a subgraph
} NodeFault;

typedef struct {
    GraphBuilder *builder;
    const Onnx__Model *model;
    const char *source; // names the model in errors
    ExternalData *data;
    ListedValues values;
    ARRAY(NodeFault) faults;

    Scope *main;
    Interner function_names;
    int nesting;
    void (*fatal_handler)(const char *); // the die_handler outside lowerings
} Traversal;

Traversal *traversal_new(GraphBuilder *builder, const Onnx__Model *model, const char *source,
                         ExternalData *data);

bool traversal_has_initializer(const Traversal *traversal, const char *name);

// Gives a name of the main graph a value. Unless `replaces` is set, the model must not define it too.
void traversal_bind(Traversal *traversal, const char *name, TensorRef value, bool replaces);
void traversal_bind_fault(Traversal *traversal, const char *name, const char *message); // fatal on demand

// The value called `name`, or else the first output of the node called so. Dies if there is neither.
const char *traversal_find(const Traversal *traversal, const char *name);

// Absent if a node on the way cannot be compiled.
TensorRef traversal_demand(Traversal *traversal, const char *name);

// What demands so far have found out about a value of the main graph. These lower nothing.
TensorRef traversal_known_value(const Traversal *traversal, const char *name);
bool traversal_has_failed(const Traversal *traversal, const char *name);

// For an operator with a body: runs it on `inputs`, and yields its first `count` outputs. If a node
// in it cannot be compiled, the operator's lowering ends there.
void traversal_subgraph(const OperatorCall *call, const Onnx__Graph *graph, const TensorRef *inputs,
                        TensorRef *outputs, int count);

static inline const char *text_or_empty(const char *text) {
    return text ? text : "";
}

// What a graph declares about a value, among its inputs, outputs or inner values. NULL if it has nothing.
const Onnx__ValueInfo *find_info(Onnx__ValueInfo *const *infos, size_t count, const char *name);
