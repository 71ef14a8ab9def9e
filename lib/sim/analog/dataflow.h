// Finds which instructions compute the same value of the network, so that they can share a range.
//
// All results of one signed or unsigned type are one value. A fixed type, or a program of one width, does not
// say which results belong together. There a value is one step of one layer's computation: the results of the
// same operation on the same earlier values, whatever the core, the position and the replica.
#pragma once

#include "sim/analog/kernels.h"
#include "sim/values/values.h"

enum { NO_RANGE = -1 };

// A value that has to be rounded.
typedef struct {
    int layer;
    const char *operation;
    int bits;
    bool has_type_scale; // it is all the results of one integer type, coded as the DACs take them
    Interval relevant;   // beyond it, every instruction that reads the value gives the same result
} RoundedValue;

// All replicas of one matrix in one layer, with inputs of one type.
typedef struct {
    int layer, matrix;
    int weight_type, input_type; // see program_type
    int input_value;             // NO_RANGE unless the inputs' type has a calibrated scale
    int weight_value;            // likewise, of weights that the program computes
    bool has_computed_weights;
    int products; // how many mvmul instructions
} MatrixUse;

typedef struct {
    int value;        // NO_RANGE unless the instruction's result is rounded
    int use, product; // only of an mvmul: its MatrixUse, and its number among that use's products
} InstructionRole;

// Values and uses are numbered in the order of cores and their instructions.
typedef struct {
    ARRAY(RoundedValue) values;
    ARRAY(MatrixUse) uses;
    InstructionRole **roles; // by core and instruction
} Dataflow;

// Runs one round to trace the values, if the program has one width or a fixed type.
Dataflow dataflow_trace(Arena *arena, Evaluator *evaluator);

static inline const InstructionRole *role_of(const Dataflow *dataflow, const Execution *execution) {
    return &dataflow->roles[execution->core][execution->index];
}

// The value that an instruction rounds, or NO_RANGE. Most instructions are transfers, of which only ld can
// round, so the others skip the look-up.
static inline int rounded_value(const Dataflow *dataflow, const Execution *execution) {
    int op = execution->instruction->op;
    return unit_of(op) == UNIT_TRANSFER && op != OP_LD ? NO_RANGE : role_of(dataflow, execution)->value;
}
