// A graph of jobs with what placement and scheduling need to know of it: each job's price, and its ranks.
#pragma once

#include "job/mapping.h"
#include "pim/price.h"

typedef struct {
    float ns, sender_ns; // that it holds its core for, and if it is a send, the sender
    float input_ns;      // that it holds the global port for, to load inputs
} JobPrice;

enum { NO_JOB = -1 };

typedef struct {
    const JobGraph *graph;
    int cores; // one more than the highest that has a job

    CallPrice *call_prices;
    JobPrice *prices;
    double pj; // dynamic energy

    int *first_dependent, *dependents; // job by job: those that depend on it in the same round
    // A worker is taken to do a node's tasks in order. For the last job of a task, this is the last job of
    // the task before; otherwise NO_JOB.
    int *previous_task;
    // The longest paths, if every worker had a core to itself: to the job's start, and from there to the end.
    float *head, *tail;
    float length; // the longest of all
} Workload;

Workload *workload_new(Arena *arena, const JobGraph *graph, Tasks tasks, CoreKind cores);

// The two passes that make one.
void price_jobs(Arena *arena, Workload *workload, CoreKind cores);
void rank_jobs(Arena *arena, Workload *workload, Tasks tasks);

double busiest_ns(const Workload *workload); // the work of the core that has most

// Each job's place in an order that holds few values at a time: all workers advance through their tasks at
// the same rate, and whatever can follow does so at once.
int *streaming_order(Arena *arena, const Workload *workload);
