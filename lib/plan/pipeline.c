// When rounds overlap, no layer waits for another, and the interval nears the work spread evenly over the
// cores. So the blocks are chosen for least work, but in workers that are small enough to be spread evenly.
#include "plan/choose.h"

#include "base/number.h"

#include <math.h>

// Workers that take much of an interval are hard to spread evenly, so their work counts for more.
static Candidates *weigh_by_size(Arena *arena, const Problem *problem, const Candidates *lists,
                                 double longest_ns) {
    int nodes = problem->mapping.graph.nodes.count;
    Candidates *weighed = arena_copy(arena, lists, nodes * sizeof *lists);
    for (int node = 0; node < nodes; node++) {
        DETACH(arena, weighed[node]);
        EACH (candidate, weighed[node]) {
            double ratio = candidate->worker_ns / longest_ns;
            candidate->total_ns *= (float)(1 + WORKER_SIZE_PENALTY * ratio * ratio);
            candidate->worker_ns = 0; // which hides it from the model of latency
        }
    }
    return weighed;
}

static bool is_same_axis(BlockAxis a, BlockAxis b) {
    return a.scatters == b.scatters && a.step == b.step;
}

static bool is_same_choice(const Choice *a, const Choice *b) {
    return a->method == b->method && is_same_axis(a->block.rows, b->block.rows) &&
           is_same_axis(a->block.columns, b->block.columns) && a->sample_lanes == b->sample_lanes &&
           a->strips == b->strips && !memcmp(a->share, b->share, sizeof a->share);
}

static double spread_ns(const Problem *problem, const Candidates *lists, const Choice *choices) {
    double ns = 0;
    for (int node = 0; node < problem->mapping.graph.nodes.count; node++) {
        ns += fixed_work_ns(problem, node);
        EACH (candidate, lists[node]) {
            if (is_same_choice(&candidate->choice, &choices[node])) {
                ns += candidate->total_ns;
                break;
            }
        }
    }
    return ns / problem->mapping.chip.cores;
}

double choose_least_work(const Problem *problem, const Candidates *lists, CostWeights weights,
                         Choice *choices) {
    double port_ns = input_port_ns(&problem->mapping), interval_ns = MAX(ideal_ns(problem, lists), port_ns);
    weights.delay = 0;
    for (int pass = 0; pass < LEAST_WORK_PASSES && !isinf(interval_ns); pass++) {
        Arena *arena = arena_new(NULL);
        const Candidates *weighed = weigh_by_size(arena, problem, lists, weights.busiest * interval_ns);
        interval_ns = isinf(choose_candidates(problem, weighed, weights, choices))
                          ? INFINITY
                          : MAX(spread_ns(problem, lists, choices), port_ns);
        arena_free(arena);
    }
    return interval_ns;
}
