// The fast way to a program's ideal values. One round is followed without any values, and what it computes is
// recorded as a straight list of operations, the tape. Each result there is written once and has no address,
// so copies and messages leave nothing to run, and the products of one matrix can be run together.
//
// A tape shows nothing but the outputs. machine.h runs whatever needs more, and explains every fault.
#pragma once

#include "sim/values/host.h"
#include "sim/values/kernels.h"

enum { RESULT, FIRST_SOURCE, SECOND_SOURCE, TAPE_OPERANDS };

// The opcodes keep their meaning, but for OP_LMV, which only joins pieces or rounds.
typedef struct {
    uint8_t op;
    uint8_t flags;    // a vector instruction's own; whether an mvmul has a ReLU; the spacing of an ld or st
    uint8_t together; // how many products run in the place of this mvmul, in one pass over the matrix
    int type;         // to which the result is rounded, or 0
    int results;
    union {
        int length;        // of the sources
        int next;          // while arranging: how far ahead the next mvmul by the same matrix is, or 0
        int first_product; // afterwards
    };
    int argument; // the matrix, the value of rs2 or of an lldi, or an element of global memory
    int values[TAPE_OPERANDS];
    int places[TAPE_OPERANDS]; // in floats: within the values as recorded, and then within the storage
} TapeOperation;
typedef ARRAY(TapeOperation) TapeOperations;

// An operation's depth is the most mvmuls on any way from the inputs to its result, so a depth is about one
// layer. Within it, the operations are in the order in which the cores ran them.
typedef struct {
    ARRAY(TapeOperations) depths;
    TapeOperations products; // the mvmuls again, with those that run together side by side
    int64_t floats;          // of the storage
} Tape;

// NULL unless the round only computes outputs from inputs: it has no fault, reads nothing that it has not
// written, and has no indices, states, delay or writes of crossbars.
Tape *tape_record(Arena *arena, const Host *host);

// `storage` has the tape's floats, and need not be cleared.
void tape_run(const Tape *tape, const Host *host, const SparseMatrix *sparse, float *storage, int sample);

// ---- For tape_record

// What some operations write. Only a joined value has more than one writer.
typedef struct {
    int size, depth;
    int readers; // that have yet to run
    int place;   // in the storage, once its first writer has run
} TapeValue;

enum { NO_TAPE_VALUE = 0, NO_PLACE = -1 };

// Groups the products, and gives the values their places. False if those need too much storage.
bool tape_arrange(Arena *arena, Tape *tape, TapeValue *values, int matrices);
