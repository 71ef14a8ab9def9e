// The two schedulers. Each leaves spills, and the interval between rounds, to schedule.c.
#pragma once

#include "memory/ledger.h"
#include "schedule/schedule.h"

typedef struct {
    const float *priorities; // per job; the greatest goes first
    double partner_wait_ns;
    // A job that would take its core over `budget` bytes waits until its gate has ended. NULL for no gates.
    const int *gates;
    int64_t budget;
} DispatchPolicy;

// Per job: a job or NO_JOB. With these gates, a worker is at most `depth` tasks ahead; see backpressure.c.
int *find_gates(Arena *arena, const Workload *workload, int depth);

// Per job: how long the run goes on after its end; see backward.c, and ScheduleSettings for the weight.
float *find_remaining_times(Arena *arena, const Workload *workload, double earliest_start_weight);

// Moves through time, and gives each core that falls free its most urgent work.
Schedule *dispatch_jobs(Arena *arena, const Workload *workload, const JobMemory *memory,
                        DispatchPolicy policy);

// PEFT: whole jobs, by their longest paths to the end, each into the earliest gap. It knows no gates.
Schedule *insert_jobs(Arena *arena, const Workload *workload, const JobMemory *memory);

Schedule *schedule_new(Arena *arena, const Workload *workload); // with no turns yet
