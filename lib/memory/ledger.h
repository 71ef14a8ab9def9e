// Follows how much local memory a schedule holds: a buffer is taken by the first job that starts on it,
// and given back by the last that ends.
#pragma once

#include "lower/lower.h"

typedef struct {
    const Workload *workload;
    int *accesses; // per buffer: still to come, and negative until it is taken
    int64_t *held; // per core
    int64_t peak;
} Ledger;

Ledger ledger_new(Arena *arena, const Workload *workload, int cores);
int64_t ledger_growth(const Ledger *ledger, const Job *job); // what starting it would add for good
void ledger_start(Ledger *ledger, const Job *job);
void ledger_finish(Ledger *ledger, const Job *job);
