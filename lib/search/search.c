// Starts from settings that suit most networks, and then varies one at a time, two trials at once,
// for as long as the effort allows. Effort is counted in work and not in seconds, so runs repeat.
#include "search/search.h"

#include "base/number.h"
#include "base/parallel.h"

#include <math.h>

static double score(const Trial *trial) {
    if (!trial)
        return INFINITY;
    Goal goal = trial->tactics.goal;
    double measure = goal == GOAL_LATENCY      ? trial->schedule->ns
                     : goal == GOAL_THROUGHPUT ? trial->interval_ns
                                               : trial->pj;
    return (measure + 1) * (trial->overflow > 1 ? 1e6 * pow(trial->overflow, 8) : 1);
}

static void keep_better(Mapping *mapping, Trial *trial) {
    mapping->trials++;
    Trial *worse = trial;
    if (score(trial) < score(mapping->best)) {
        worse = mapping->best;
        mapping->best = trial;
    }
    if (worse)
        arena_free(worse->arena);
}

typedef struct {
    const Problem *problem;
    const Candidates *lists;
    Tactics tactics;
    Trial *trial;
} Attempt;

static void attempt(void *attempts, int item, int thread) {
    (void)thread;
    Attempt *self = (Attempt *)attempts + item;
    self->trial = run_trial(self->problem, self->lists, self->tactics);
}

// Returns the labour that the two took.
static int64_t try_both(Mapping *mapping, const Candidates *lists, Tactics first, Tactics second) {
    Attempt attempts[] = {{&mapping->problem, lists, first, NULL}, {&mapping->problem, lists, second, NULL}};
    parallel_for(LENGTH(attempts), LENGTH(attempts), attempt, attempts);
    int64_t labour = 0;
    for (int i = 0; i < LENGTH(attempts); i++) {
        labour += attempts[i].trial ? attempts[i].trial->labour : 0;
        keep_better(mapping, attempts[i].trial);
    }
    return labour;
}

// Routes that the first guess passed over.
static int64_t try_routes(Mapping *mapping, const Candidates *lists) {
    Tactics relays = mapping->best->tactics, posts = relays;
    relays.routing.relays = decide(mapping->problem.relays, !relays.routing.relays);
    posts.routing.posts = decide(mapping->problem.posts, !posts.routing.posts);
    return try_both(mapping, lists, relays, posts);
}

// Idle cores draw power, so a part of the chip may be thriftier than all of it.
static int64_t try_fewer_cores(Mapping *mapping, const Candidates *lists) {
    int64_t labour = 0;
    for (double tried = 0; tried != mapping->best->tactics.cores && mapping->best->cores > 1;) {
        Tactics half = mapping->best->tactics, quarter = half;
        tried = half.cores;
        half.cores = mapping->best->cores / 2.0;
        quarter.cores = half.cores / 2;
        labour += try_both(mapping, lists, half, quarter);
    }
    return labour;
}

// The other goals start from the mapping for latency, so neither can do worse than that at its own measure.
void search(Mapping *mapping, const Candidates *lists, const Request *request) {
    enum { LEAST_LABOUR = 12000, MOST_ROUNDS = 4 };
    const Problem *problem = &mapping->problem;
    Tactics tactics = first_tactics(problem, lists, request);
    Tactics doubt = {0}, lean = request->plan ? tactics : without_surplus(tactics, problem, lists, &doubt);
    if (doubt.cores)
        try_both(mapping, lists, lean, without_surplus(doubt, problem, lists, &(Tactics){0}));
    else
        keep_better(mapping, run_trial(problem, lists, lean));
    if ((!mapping->best || mapping->best->overflow > 1) &&
        lean.cores * lean.crossbars < tactics.cores * tactics.crossbars)
        keep_better(mapping, run_trial(problem, lists, tactics));
    if (!mapping->best)
        return;
    int64_t labour = mapping->best->labour, budget = request->effort * MAX(labour, LEAST_LABOUR);
    if (request->goal == GOAL_THROUGHPUT) {
        Tactics pipeline = pipelined(tactics);
        Tactics direct = pipeline, eager = tactics, leaner = pipeline;
        direct.routing.relays = decide(problem->relays, false);
        eager.hurry = 2 * tactics.hurry;
        leaner.preferences.fill = 0.85;
        try_both(mapping, lists, pipeline, direct);
        try_both(mapping, lists, eager, leaner);
    } else if (request->goal == GOAL_ENERGY) {
        try_both(mapping, lists, thrifty(tactics), thrifty(pipelined(tactics)));
        if (!request->plan)
            try_fewer_cores(mapping, lists);
    }
    for (int round = 0; labour < budget && round < (int64_t)MOST_ROUNDS * request->effort; round++) {
        labour += round == 1 ? try_routes(mapping, lists) : 0;
        labour += try_both(mapping, lists, varied(mapping->best->tactics, round, 1),
                           varied(mapping->best->tactics, round, -1));
    }
}
