// A graph of jobs with what placement and scheduling need to know of it: each job's price, and its ranks.
#pragma once

#include "job/mapping.h"
#include "pim/price.h"

typedef struct {
    float ns, sender_ns; // for which it occupies its core, and a send its sender
    float busy_ns;       // the part of `ns` in which a core that reorders does nothing else
    float input_ns;      // for which it occupies the global port, to load inputs
} JobPrice;

enum { NO_JOB = -1 };

typedef struct {
    const JobGraph *graph;
    Tasks tasks;
    int cores; // one more than the highest that has a job

    CallPrice *call_prices;
    JobPrice *prices;
    double pj;      // dynamic energy
    double port_ns; // for which the global port is busy

    int *first_dependent, *dependents; // job by job: those that depend on it in the same round
    // A worker is taken to do a node's tasks in order. For the last job of a task, this is the last job of
    // the task before; otherwise NO_JOB.
    int *previous_task;
    // The longest paths, if every worker had a core to itself: to the job's start, and from there to the end.
    float *head, *tail;
    float length; // the longest of all
} Workload;

Workload *workload_new(Arena *arena, const JobGraph *graph, Tasks tasks, CoreKind cores);

static inline bool ends_task(const JobGraph *graph, int job) {
    return job + 1 == graph->jobs.count || graph->jobs.at[job + 1].task != graph->jobs.at[job].task;
}

void rank_jobs(Arena *arena, Workload *workload);       // the last step of workload_new
void list_dependents(Arena *arena, Workload *workload); // a part of that

// For the last job of a task: how many tasks its worker has of that node.
int *count_worker_tasks(Arena *arena, const Workload *workload);

double busiest_ns(const Workload *workload); // the work of the core that has most
