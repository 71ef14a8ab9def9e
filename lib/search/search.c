// Starts from settings that suit most networks, and then varies one at a time, two trials at once,
// for as long as the effort allows. Effort is counted in work and not in seconds, so runs repeat.
#include "search/search.h"

#include "base/number.h"
#include "base/parallel.h"

#include <math.h>

// Trials that lack something are compared by how much they need, so that a refusal asks for the least.
static double measure(const Trial *trial) {
    if (trial->shortage == SHORT_OF_LOCAL_MEMORY)
        return (double)trial->largest_call.bytes;
    if (trial->shortage == SHORT_OF_GLOBAL_MEMORY)
        return (double)trial->schedule->memory.global_bytes;
    Goal goal = trial->settings.scheduling.goal;
    return goal == GOAL_LATENCY      ? trial->schedule->ns
           : goal == GOAL_THROUGHPUT ? trial->schedule->interval_ns
                                     : trial->pj;
}

static bool is_better(const Trial *a, const Trial *b) {
    if (!a || !b)
        return a;
    return a->shortage != b->shortage ? a->shortage < b->shortage : measure(a) < measure(b);
}

static void keep_better(Search *search, Trial *trial) {
    search->trials++;
    Trial *worse = trial;
    if (is_better(trial, search->best)) {
        worse = search->best;
        search->best = trial;
    }
    if (worse)
        arena_free(worse->arena);
}

typedef struct {
    const Problem *problem;
    const Candidates *lists;
    TrialSettings settings;
    Trial *trial;
} Attempt;

static void attempt(void *attempts, int item, int thread) {
    (void)thread;
    Attempt *self = (Attempt *)attempts + item;
    self->trial = run_trial(self->problem, self->lists, self->settings);
}

// Returns the compile_work that the two took.
static int64_t try_both(Search *search, const Candidates *lists, TrialSettings first, TrialSettings second) {
    Attempt attempts[] = {{&search->problem, lists, first, NULL}, {&search->problem, lists, second, NULL}};
    parallel_for(LENGTH(attempts), LENGTH(attempts), attempt, attempts);
    int64_t compile_work = 0;
    for (int i = 0; i < LENGTH(attempts); i++) {
        compile_work += attempts[i].trial ? attempts[i].trial->compile_work : 0;
        keep_better(search, attempts[i].trial);
    }
    return compile_work;
}

// Routes that the first guess passed over.
static int64_t try_routes(Search *search, const Candidates *lists) {
    TrialSettings relays = search->best->settings, posts = relays;
    relays.routing.relays = stated_or(search->problem.relays, !relays.routing.relays);
    posts.routing.posts = stated_or(search->problem.posts, !posts.routing.posts);
    return try_both(search, lists, relays, posts);
}

// Idle cores draw power, so a part of the chip may need less energy than all of it.
static int64_t try_fewer_cores(Search *search, const Candidates *lists) {
    int64_t compile_work = 0;
    for (double tried = 0; tried != search->best->settings.cores && search->best->workload->cores > 1;) {
        TrialSettings half = search->best->settings, quarter = half;
        tried = half.cores;
        half.cores = search->best->workload->cores / 2.0;
        quarter.cores = half.cores / 2;
        compile_work += try_both(search, lists, half, quarter);
    }
    return compile_work;
}

// The other goals start from the mapping for latency, so neither can do worse than that at its own measure.
void run_search(Search *search, const Candidates *lists, const Request *request) {
    const Problem *problem = &search->problem;
    TrialSettings settings = default_settings(problem, lists, request);
    TrialSettings alternative = {0},
                  lean = request->plan ? settings : without_surplus(settings, problem, lists, &alternative);
    if (alternative.cores)
        try_both(search, lists, lean, without_surplus(alternative, problem, lists, &(TrialSettings){0}));
    else
        keep_better(search, run_trial(problem, lists, lean));
    if ((!search->best || search->best->shortage || search->best->schedule->memory.spilled_bytes) &&
        lean.cores * lean.crossbars < settings.cores * settings.crossbars)
        keep_better(search, run_trial(problem, lists, settings));
    // Posts are the one use of global memory that can be given up.
    if (search->best && search->best->shortage == SHORT_OF_GLOBAL_MEMORY &&
        search->best->settings.routing.posts && problem->posts == OPTIONAL_UNSET) {
        TrialSettings direct = search->best->settings;
        direct.routing.posts = settings.routing.posts = false;
        keep_better(search, run_trial(problem, lists, direct));
    }
    if (!search->best || search->best->shortage)
        return;
    int64_t compile_work = search->best->compile_work,
            budget = request->effort * MAX(compile_work, LEAST_COMPILE_WORK);
    if (request->goal == GOAL_THROUGHPUT) {
        TrialSettings pipeline = for_pipeline(settings);
        TrialSettings direct = pipeline, eager = settings, leaner = pipeline;
        direct.routing.relays = stated_or(problem->relays, false);
        eager.scheduling.earliest_start_weight = 2 * settings.scheduling.earliest_start_weight;
        leaner.weights.fill = PIPELINE_LEAN_FILL;
        try_both(search, lists, pipeline, direct);
        try_both(search, lists, eager, leaner);
    } else if (request->goal == GOAL_ENERGY) {
        try_both(search, lists, for_energy(settings), for_energy(for_pipeline(settings)));
        if (!request->plan)
            try_fewer_cores(search, lists);
    }
    for (int variation = 0;
         compile_work < budget && variation < (int64_t)VARIATIONS_PER_EFFORT * request->effort; variation++) {
        compile_work += variation == 1 ? try_routes(search, lists) : 0;
        compile_work += try_both(search, lists, varied(search->best->settings, variation, 1),
                                 varied(search->best->settings, variation, -1));
    }
}
