// Follows liveness while a schedule is still being made. A buffer is taken by the first job that starts on
// it, and given back by the last that ends.
#pragma once

#include "job/job.h"

// What the jobs do to memory, in any order.
typedef struct {
    const JobGraph *graph;
    Ints shared;          // job by job: the buffers that other jobs touch too, each once
    int *first_shared;    // per job, and one past the last
    int *sharers;         // per buffer: the jobs that touch it
    int *temporary_bytes; // per job: the peak of the buffers that it alone touches
} JobMemory;

JobMemory job_memory(Arena *arena, const JobGraph *graph);

typedef struct {
    const JobMemory *memory;
    bool *is_taken; // per buffer
    int *sharers;   // per buffer: those that have yet to end
    int64_t *held;  // bytes, per core
    int64_t peak;
} Ledger;

Ledger ledger_new(Arena *arena, const JobMemory *memory);
int64_t ledger_growth(const Ledger *ledger, int job); // what its core would hold more once it has ended
void ledger_start(Ledger *ledger, int job);
void ledger_finish(Ledger *ledger, int job);
