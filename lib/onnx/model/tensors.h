// Turns the tensors that a model stores into constants.
#pragma once

#include "onnx.pb-c.h"
#include "onnx/builder/builder.h"

// Where external data comes from. A run that needs no values may make up the data of a missing file.
typedef struct {
    const char *folder;      // NULL if there is none, as for a model on standard input
    int64_t stand_in_budget; // elements that may still be made up
    bool allows_stand_ins;
    const char *missing_file; // the first for which any were
    uint64_t random_state;
} ExternalData;

// Errors begin with `source`.
TensorRef constant_from(GraphBuilder *builder, const Onnx__Tensor *tensor, ExternalData *data,
                        const char *source);
TensorRef constant_from_sparse(GraphBuilder *builder, const Onnx__SparseTensor *sparse, ExternalData *data,
                               const char *source);
