// The fast way to a program's ideal values. One round is followed without any values, and what it computes is
// recorded as a straight list of operations, the tape. Each result there is written once and has no address,
// so copies and messages leave nothing to run, and the products of one matrix can be run together.
//
// A tape shows nothing but the outputs. machine.h runs whatever needs more, and explains every fault.
#pragma once

#include "sim/values/host.h"
#include "sim/values/kernels.h"

// What an operation does. The opcodes keep their meaning, but OP_LMV only joins pieces or rounds.
typedef struct {
    unsigned op : 8;
    unsigned flags : 8; // a vector instruction's own; whether an mvmul has a ReLU; the spacing of an ld or st
    unsigned type : 16; // to which the result is rounded, or 0
    int length; // in elements. On a tape, that of an mvmul is how many share a pass, from this one on.
} TapeAction;

static inline int action_results(TapeAction action) {
    return opcode_traits[action.op] & ONE_RESULT ? 1 : action.length;
}

// The places are in the storage, and count floats.
typedef struct {
    TapeAction action;
    int result, first;
    int second; // without a second source: the matrix, rs2, an lldi's value, or an element of global memory
} TapeOperation;

typedef struct {
    ARRAY(TapeOperation) operations;
    int64_t floats; // of the storage
} Tape;

enum { RECORDING_BYTES = 100 }; // about what tape_record sets aside for each instruction

// NULL unless the round only computes outputs from inputs: it has no fault, reads nothing that it has not
// written, and has no indices, states, delay or writes of crossbars.
Tape *tape_record(Arena *arena, const Host *host);

// `storage` has the tape's floats, and need not be cleared.
void tape_run(const Tape *tape, const Host *host, const SparseMatrix *sparse, float *storage, int sample);
