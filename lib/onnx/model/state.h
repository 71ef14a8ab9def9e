// Pairs inputs with the values that --state feeds back to them.
#pragma once

#include "onnx/model/traversal.h"

typedef struct {
    const char *input, *next;
} StatePair;

typedef ARRAY(StatePair) StatePairs;

// Turns each input that an argument names from an input of the graph into a state.
StatePairs bind_states(Traversal *traversal, Strings arguments);

bool feeds_state(StatePairs pairs, const char *name);

// Gives the graph's states their next values, which must have been demanded.
void close_states(Traversal *traversal, StatePairs pairs);
