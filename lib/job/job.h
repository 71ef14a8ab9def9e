// The graph of jobs is the IR of the compiler's middle. Lowering makes it, placement and routing complete it,
// the scheduler orders it, and spat2pim writes it out in that order.
//
// A job is a run of calls on one core, or one send. Its values are those of Pim IR. Its dependences say all
// that a schedule must respect, so any order that keeps them computes the same results.
#pragma once

#include "pim/pim.h"

typedef enum { READ_AFTER_WRITE, WRITE_AFTER_READ } DependenceKind;
extern const char *const dependence_kind_names[];

// A job may start on sample k only when `job` has ended on sample k - distance. The distance is 0 or 1.
typedef struct {
    int job;
    DependenceKind kind;
    int distance;
} Dependence;
typedef ARRAY(Dependence) Dependences;

typedef struct {
    int task, calls;
    bool accumulates;  // it adds into a sum, in any order with the other jobs that do
    Dependences after; // first those of distance 0, which name earlier jobs

    // These follow from the calls, and are not in the stream.
    int first_call;
    int core, sender; // as call_core and call_sender give them
} Job;

typedef struct {
    Pim pim; // its calls are listed job by job, which is not yet the order in which they run
    ARRAY(Job) jobs;
} JobGraph;

// A job's turn on its core. It runs that many iterations of the job's calls; 0 means all that remain.
typedef struct {
    int job, iterations;
} Turn;
typedef ARRAY(Turn) Turns;

extern const Schema job_graph_schema, turn_schema;

// The dependences of distance 0.
static inline Dependences same_round(const Job *job) {
    Dependences after = job->after;
    while (after.count && LAST(after).distance)
        after.count--;
    return after;
}

#define EACH_SAME_ROUND(dependence, job)                                                              \
    for (const Dependence *dependence = (job)->after.at,                                              \
                          *dependence##_end = dependence ? dependence + same_round(job).count : NULL; \
         dependence != dependence##_end; dependence++)

// All calls of a job have one lag; see pim/lag.h.
static inline int job_lag(const JobGraph *graph, int job) {
    return graph->pim.calls.at[graph->jobs.at[job].first_call].lag;
}

static inline bool is_send(const Job *job) {
    return job->sender != NO_CORE;
}

// Appends a job of the last `calls` calls of the graph.
void add_job(Arena *arena, JobGraph *graph, int task, int calls, bool accumulates);

// Sets every job's dependences from what its calls read and write.
void find_dependences(Arena *arena, JobGraph *graph);

// Completes a graph that has been read, and dies at its first fault.
void job_graph_verify(JobGraph *graph, const char *source);

// The program: the calls in the order of the turns, with the syncs and waits that the dependences need. What
// a job depends on runs before it, and what no turn names runs last, so any list of turns gives a right
// program.
Pim *sequence_jobs(Arena *arena, const JobGraph *graph, Turns turns);
