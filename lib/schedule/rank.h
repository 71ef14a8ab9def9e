// How urgent each job is, and when it is likely to run.
#pragma once

#include "lower/lower.h"

// A workload's jobs as a graph.
typedef struct {
    const Workload *workload;
    int cores;
    int *first_user, *users; // the jobs that wait for each job
    int *lane_before;        // for a task's own job: that of the lane's task before, plus one
    float *head;             // the longest path to the job's start, were every worker alone on a core
    float *tail;  // the longest from its start to the end: PEFT's optimistic cost, as jobs are pinned
    float length; // the longest of all
} JobGraph;

// `lanes` has each task's worker and node. The tasks of one lane are taken to run in order.
JobGraph *job_graph(Arena *arena, const Workload *workload, int cores, Tasks lanes);

// Each job's place in an order that holds few values at a time: all lanes advance at the same rate,
// and whatever can follow does so at once.
int *streaming_order(Arena *arena, const JobGraph *graph);
