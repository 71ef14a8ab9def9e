// Orders the jobs of all cores in time.
#pragma once

#include "schedule/rank.h"

// Some steps of a job, run without a break.
typedef struct {
    int job, steps;      // 0 steps: to the end
    float ns, result_ns; // until the core is free, and until the results are there
} Slot;

typedef struct {
    ARRAY(Slot) slots;     // each core's are in its own order
    float *start, *finish; // per job
    double ns;
    int64_t peak; // elements of local memory, on the fullest core
} Schedule;

typedef struct {
    const float *urgency;  // per job; the greatest goes first
    const double *release; // per core: when it may start; NULL for 0
    double partner_wait;   // ns that a core will wait for its partner in a transfer
    // With a budget, a core that holds more elements starts jobs only as they come first in `order`.
    int64_t budget;
    const int *order;
} Policy;

// Moves through time, and gives each core that falls free its most urgent work. Transfers go between
// the steps of other work, when both cores are nearly free.
Schedule *dispatch_jobs(Arena *arena, const JobGraph *graph, Policy policy);

// PEFT: whole jobs, by their longest paths to the end, each into the earliest gap. It keeps no budget.
Schedule *insert_jobs(Arena *arena, const JobGraph *graph);

// The time between rounds, once the looped program has settled.
double interval_ns(const JobGraph *graph, const Schedule *schedule);

double busiest_ns(const Workload *workload, int cores); // the work of the core with the most

Turns turns_of(Arena *arena, const Workload *workload, const Schedule *schedule);
