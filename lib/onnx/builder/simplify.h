// Turns what the operators built into the graph that is written.
#pragma once

#include "onnx/builder/builder.h"

// Folds constant scales, shifts and shuffles into convolutions, moves Relu behind max pooling, drops what no
// output needs, and shares equal constants. Returns the constants' elements by tensor.
LooseFloat **simplify(GraphBuilder *builder);

void remove_unread_inputs(GraphBuilder *builder);
