// Turns the dependences between cores into syncs and waits.
//
// Two jobs that share a core are ordered by that core's program, and a send belongs to both of its cores. So
// only data that passes through global memory needs a signal.
#pragma once

#include "job/job.h"

// A core keeps one event register for each core that signals it within a round, and one for the end of the
// round.
enum { MOST_SIGNALLERS = EVENT_COUNT - 1 };

// Where a job's first and last calls are in the program.
typedef struct {
    int first, last;
} CallRange;

// Inserts calls into `program`, which has the calls of the graph's jobs at their `ranges`.
void synchronise(Arena *arena, const JobGraph *graph, const CallRange *ranges, Pim *program,
                 KernelIndex *kernels);
