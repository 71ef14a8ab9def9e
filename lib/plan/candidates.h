// The ways to run one conv, each with an estimate of what it costs.
#pragma once

#include "plan/plan.h"

// The figures cover all convs that share the workers.
typedef struct {
    Choice choice;
    int worker_crossbars; // of the largest worker
    float crossbars, workers, tasks, pj;
    float total_ns;      // on all workers together
    float worker_ns;     // on the busiest
    float delay_ns;      // from an input row to the output row that it completes
    float live_elements; // of one worker's rows, counted as wide as the sums
} Candidate;
typedef ARRAY(Candidate) Candidates;

// Per node; only representatives have any. Convs of equal sizes share one list.
// With `overlaps`, the estimates count on a reorder buffer, if the chip has one, to hide a part of each
// mvmul.
Candidates *list_candidates(Arena *arena, const Problem *problem, bool only_im2col, bool overlaps);

// If not, the conv's weights are sure to be on crossbars.
bool may_use_vector_unit(const Graph *graph, const Node *conv, int weight_bits);
