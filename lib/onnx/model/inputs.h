// Decides the inputs of the compiled graph, from the model's own and from --shape, --fix and --input.
#pragma once

#include "onnx/model/traversal.h"

// Binds each of them in the traversal, and lists the run-time ones in the builder's graph.
void bind_inputs(Traversal *traversal, const ImportOptions *options);
