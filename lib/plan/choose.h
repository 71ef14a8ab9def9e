// Picks one candidate for each conv.
#pragma once

#include "plan/candidates.h"

// What the choice minimises: the time of all work spread over the cores, plus these.
typedef struct {
    double delay;       // weight of each layer's delay
    double worker_time; // weight of the time of each layer's busiest worker; see latency.h
    double energy;      // weight of the energy, relative to the least possible
    double tasks;       // weight of each task, as a share of the ideal time: tasks cost compile time
    double fill;        // the share of the spare crossbars that may be used
    double largest;     // the share of a core's crossbars that one worker may take
    double crossbar_ns; // what each crossbar adds to the latency, if it has to be rewritten
    double busiest;     // if rounds overlap: the share of the interval that one worker should keep within
} CostWeights;

// How many budgets of a task the rows of one of its workers take.
static inline float budgets_taken(const Problem *problem, const Candidate *candidate) {
    return candidate->live_elements / (float)MAX(problem->budget.task, 1);
}

// What the estimates expect of a choice.
typedef struct {
    double ns; // the latency; infinite if even the smallest choices need more crossbars than there are
    double live_bytes; // of the convs' rows: the mean of all cores, plus those of the largest worker
} ChoiceEstimate;

ChoiceEstimate choose_candidates(const Problem *problem, const Candidates *lists, CostWeights weights,
                                 Choice *choices);

double fewest_crossbars(const Problem *problem, const Candidates *lists);

// The fastest candidates' work, spread evenly over the cores.
double ideal_ns(const Problem *problem, const Candidates *lists);
