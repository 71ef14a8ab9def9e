// Orders the jobs of all cores in time.
#pragma once

#include "memory/allocate.h"
#include "schedule/workload.h"

typedef enum { SCHEDULER_DISPATCH, SCHEDULER_PEFT } Scheduler;
extern const char *const scheduler_names[];

typedef struct {
    Goal goal;
    Scheduler scheduler;
    double partner_wait;          // in mvmuls: how long a core waits for its partner in a send
    double earliest_start_weight; // 0 gives priority by the latest possible start, and 1 by the earliest
    double slack;                 // see overlap.h; 0 if rounds are not to overlap
} ScheduleSettings;

typedef struct {
    Scheduler scheduler;   // that made it, which is the dispatcher if memory was short
    const JobGraph *graph; // the workload's, or a copy with lags
    Turns turns;
    float *start, *finish; // per job
    double ns;             // the latency
    double interval_ns;    // known only for GOAL_THROUGHPUT
    double spill_pj;
    // From the allocator, if memory is tight enough to have run it. Otherwise the peak is that of the live
    // buffers, and the global bytes are those without spills.
    MemoryUse memory;
} Schedule;

Forecast schedule_forecast(const Schedule *schedule, Goal goal);

// For a workload whose largest call fits a core. The times include those of any spills.
Schedule *schedule_jobs(Arena *arena, const Workload *workload, ScheduleSettings settings);
