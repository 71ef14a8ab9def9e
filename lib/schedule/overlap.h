// Software pipelining. Each job gets a lag, so that one round works on several samples. A round then consists
// of short chains of jobs that do not wait for each other, and a core can fill the gaps of one with another.
#pragma once

#include "base/ranked.h"
#include "schedule/workload.h"

// A job's position is when one sample would reach it in an ideal pipeline, in rounds. The whole part is the
// job's lag, and the fraction is roughly when in the round it should run. No job's position is before that of
// a job on which it depends. `slack` is what a transfer is allowed beyond its own time.
//
// Returns NULL, so that the rounds do not overlap, if no job would lag. It also does if storing every output
// in the last round would push the load of an input or of a post into a later round.
double *find_positions(Arena *arena, const Workload *workload, double slack);

typedef struct {
    JobGraph lagged; // the graph, with a lag in each call
    // What the dispatcher sees. Dependences on earlier rounds are gone, and a value of the last round is read
    // before it is overwritten. So its jobs are not in topological order, but `order` is.
    Workload round;
    Ranking order; // by the fractions of the positions
} Overlap;

Overlap *overlap_rounds(Arena *arena, const Workload *workload, const double *positions);

// Per job: a job or NO_JOB. With these gates, a core runs no job more than `lead` of a round early.
int *find_round_gates(Arena *arena, const Overlap *overlap, double lead);
