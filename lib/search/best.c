// Runs trials, and keeps the best.
#include "search/search.h"

#include "base/parallel.h"
#include "search/stated.h"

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

bool is_better_trial(const Trial *a, const Trial *b) {
    if (!a || !b)
        return a;
    return a->shortage != b->shortage ? a->shortage < b->shortage : measure(a) < measure(b);
}

Trial *free_worse_trial(Trial *first, Trial *second) {
    bool second_wins = is_better_trial(second, first);
    Trial *worse = second_wins ? first : second;
    if (worse)
        arena_free(worse->arena);
    return second_wins ? second : first;
}

static void keep_better(Search *search, Trial *trial) {
    search->trials++;
    search->best = free_worse_trial(search->best, trial);
}

static Trial *run_stated_trial(const Search *search, TrialSettings settings) {
    return run_trial(&search->problem, with_stated_settings(settings, search->stated));
}

typedef struct {
    const Search *search;
    TrialSettings settings;
    Trial *trial;
} Attempt;

static void attempt(void *attempts, int item, int thread) {
    (void)thread;
    Attempt *self = (Attempt *)attempts + item;
    self->trial = run_stated_trial(self->search, self->settings);
}

void try_one(Search *search, TrialSettings settings) {
    keep_better(search, run_stated_trial(search, settings));
}

int64_t try_both(Search *search, TrialSettings first, TrialSettings second) {
    Attempt attempts[] = {{search, first, NULL}, {search, second, NULL}};
    parallel_for(LENGTH(attempts), LENGTH(attempts), attempt, attempts);
    int64_t compile_work = 0;
    for (int i = 0; i < LENGTH(attempts); i++) {
        compile_work += attempts[i].trial ? attempts[i].trial->compile_work : 0;
        keep_better(search, attempts[i].trial);
    }
    return compile_work;
}
