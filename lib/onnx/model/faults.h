// Reports the nodes that cannot be compiled, and the options that would leave them out.
#pragma once

#include "onnx/model/traversal.h"

// One message, or NULL if there was no fault. `outputs` are the values that were demanded.
const char *describe_faults(const Traversal *traversal, Strings outputs);
