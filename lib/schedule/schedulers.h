// The two schedulers. Each leaves spills, and the interval between rounds, to schedule.c.
#pragma once

#include "memory/ledger.h"
#include "schedule/schedule.h"

typedef struct {
    const float *priorities; // per job; the greatest goes first
    const double *releases;  // per core: when it may start; NULL for 0
    double partner_wait_ns;
    // With a budget, a core that holds more bytes starts jobs only as they come first in `order`.
    int64_t budget;
    const int *order;
} DispatchPolicy;

// Moves through time, and gives each core that falls free its most urgent work.
Schedule *dispatch_jobs(Arena *arena, const Workload *workload, const JobMemory *memory,
                        DispatchPolicy policy);

// PEFT: whole jobs, by their longest paths to the end, each into the earliest gap. It keeps no budget.
Schedule *insert_jobs(Arena *arena, const Workload *workload, const JobMemory *memory);

Schedule *schedule_new(Arena *arena, const Workload *workload); // with no turns yet
