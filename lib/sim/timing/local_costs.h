// A short cut for a serial core, which is one with a reorder buffer of one entry.
//
// A local instruction is a vector instruction, an lmv or an lldi. On a serial core it always finds its unit
// and the memory port free, so its cost depends only on its opcode, length and widths. The pipeline times
// each such kind once, on a spare core, and after that the cost is looked up.
#pragma once

#include "sim/timing/state.h"

enum { COST_TABLE_BITS = 11 };

typedef struct {
    uint64_t key;
    Time time; // from the edge at which it issues to the one that marks it as complete
    double memory_pj, vector_pj;
} LocalCost;

typedef struct LocalCosts {
    LocalCost table[1 << COST_TABLE_BITS]; // by a hash of the key; a collision replaces the older cost
    TimedRun spare_run;
    TimedCore spare_core;
    RobEntry spare_entry;
} LocalCosts;

LocalCosts *local_costs_new(const TimedRun *run);
LocalCost measure_local_cost(LocalCosts *costs, const Instruction *instruction, const Scalars *scalars);

static inline bool is_local(int op) {
    return (opcode_forms[op] == FORM_VECTOR) | (opcode_forms[op] == FORM_LOCAL);
}

static inline const LocalCost *local_cost(LocalCosts *costs, const Instruction *instruction,
                                          const Scalars *scalars) {
    uint64_t key = (uint64_t)instruction->d << 32 | scalars->output_bits << 16 | scalars->input_bits << 8 |
                   instruction->op;
    LocalCost *cost = &costs->table[key * 0x9e3779b97f4a7c15U >> (64 - COST_TABLE_BITS)];
    if (__builtin_expect(cost->key != key, false)) {
        *cost = measure_local_cost(costs, instruction, scalars);
        cost->key = key;
    }
    return cost;
}
