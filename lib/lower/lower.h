// Lowers tasks to jobs: runs of kernel calls with the jobs that they wait for. The mapper prices and
// constraints these very jobs, and spat2pim writes them out in that order.
#pragma once

#include "job/mapping.h"

enum { NO_CORE = -1, MAX_CALLS = 1 << 25 };

// A send is a job of its own, from `peer` to `core`. A job waits only for jobs before it.
typedef struct {
    int task, core, peer;
    int first_call, calls;
    int first_need, needs;
    int first_touched, touched; // buffers, each once; only with LOWER_TO_PRICE
    float ns;                   // that it holds `core` for
    float input_ns;             // that it holds the global port for, to load inputs
    float peer_ns, link_ns;     // of a send: until the peer is free, and until its link is
} Job;

// A step is one turn of a call's outermost loop. Other work may come between steps.
typedef struct {
    float ns, port_ns;   // per step; the latter on the global memory's port
    int steps, entries;  // the latter: per step, in the reorder buffer
    float unattended_ns; // the end of an mvmul, during which a larger reorder buffer lets the core go on
} Pace;

typedef struct {
    Pim pim;           // with its calls job by job, which is no schedule yet
    ARRAY(Pace) paces; // per call
    ARRAY(Job) jobs;
    Ints needs, touched;
    Ints first_job; // per task, and one past the last
    double pj;      // dynamic energy
} Workload;

typedef enum {
    LOWER_FULLY,
    LOWER_TO_PRICE, // leaves out the matrices' placements
    LOWER_UNPLACED, // also takes the tasks' cores as any numbers, a typical link apart
} Lowering;

Workload *lower_tasks(Arena *arena, const Mapping *mapping, Lowering how);

// Puts the calls in the order of the turns.
void follow_turns(Arena *arena, Workload *workload, Turns turns);

// Before placement, a link is taken to cost as that from core 0 to this one.
static inline int typical_partner(const Chip *chip) {
    return chip->cores > 2 ? 2 : chip->cores - 1;
}

static inline double unattended_ns(const Chip *chip, int bits) {
    return chip->rob_size > 1 ? ns_of(work_matrix(chip, bits).time) : 0;
}
