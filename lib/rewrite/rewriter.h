// Builds a graph's next list of nodes from its last one. Shared by the passes of `merge_graph`.
#pragma once

#include "rewrite/rewrite.h"

// How a tensor is read.
typedef struct {
    int readers; // nodes and outputs, each once
    int last;    // the last of them; an output counts as a node after all the others
} Use;

typedef struct {
    Arena *arena;
    Graph *graph;
    Merges *merges;
    ARRAY(Node) old;
    Use *uses; // by tensor, in the old nodes
} Rewrite;

// Moves the nodes to `old`, for the pass to put back.
void begin_pass(Rewrite *rewrite);

void keep_node(Rewrite *rewrite, Node node);
int add_tensor(Rewrite *rewrite, TensorKind kind, int rank, const int *size);
Operand whole_tensor(const Graph *graph, int tensor);

// Appends a copy of one view to the tensor `result`.
void add_copy(Rewrite *rewrite, const char *name, const char *operation, int result, Operand from,
              CopyRole role);

void add_ports(Rewrite *rewrite, Sched *sched);
