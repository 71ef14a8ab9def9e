// The reference interpreter: what each kind of node means, in float32 and with no chip.
#pragma once

#include "spat/spat.h"

// `data` holds the elements of every tensor that the node reads, by tensor. `result` starts as zeros.
void interpret_node(Arena *arena, const Node *node, const Shape *shape, float *const *data, float *result);

// The tensors of one round. Each is row-major, and they are in the graph's order.
typedef struct {
    int sample; // for errors
    const float **inputs;
    float **outputs;
    float **states; // are replaced by their next values
} GraphRound;

// `constants` is by tensor.
void interpret_graph(Arena *parent, const Graph *graph, float *const *constants, const GraphRound *round);
