// Who reads each tensor of a graph.
#pragma once

#include "spat/spat.h"

// An output, or a state's next value, counts as a reader, numbered after all the nodes.
typedef struct {
    int operands; // that name the tensor; one node may have several
    int readers;  // nodes and outputs, each once
    int last_reader;
} TensorUses;

TensorUses *graph_count_uses(Arena *arena, const Graph *graph); // by tensor

// Removes the nodes that no output or state depends on. Tensors keep their numbers.
void graph_remove_dead_nodes(Arena *arena, Graph *graph);

// A node's operands are its inputs, or its pieces' sources, among which ZEROS may be.
static inline int node_operand_count(const Node *node) {
    return node->inputs.count + node->pieces.count;
}

static inline Operand *node_operand(const Node *node, int index) {
    return node->inputs.count ? &node->inputs.at[index] : &node->pieces.at[index].from;
}
