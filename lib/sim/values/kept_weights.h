// The part of global memory that keeps the weights of rewritten groups. It is read straight from the groups'
// matrices, so that no machine needs a copy of it.
#pragma once

#include "isa/operands.h"

typedef struct {
    AddressRange bytes;
    const WeightMatrix *matrix;
} KeptMatrix;
typedef ARRAY(KeptMatrix) KeptWeights; // by address

KeptWeights kept_weights(Arena *arena, const Program *program);

// The weights that an ld or st names in global memory, or NULL unless it names whole ones of one matrix.
const float *kept_weights_of(KeptWeights kept, const Program *program, const Scalars *scalars,
                             const Instruction *instruction);

bool touches_kept_weights(KeptWeights kept, AddressRange bytes);
