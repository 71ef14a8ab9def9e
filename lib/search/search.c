// Starts from settings that suit most networks, and then varies one at a time, two trials at once,
// for as long as the effort allows. Effort is counted in work and not in seconds, so runs repeat.
#include "search/search.h"

#include "base/number.h"
#include "chip/cost.h"
#include "pim/lag.h"
#include "search/stated.h"

// Tries the opposite choice of relays, and of posts.
static int64_t try_routes(Search *search) {
    TrialSettings relays = search->best->settings, posts = relays;
    relays.routing.relays = stated_or(search->problem.relays, !relays.routing.relays);
    posts.routing.posts = stated_or(search->problem.posts, !posts.routing.posts);
    return try_both(search, relays, posts);
}

// Idle cores draw power, and busy ones exchange messages, so a part of the chip may do better than all of it.
static void try_fewer_cores(Search *search) {
    for (double tried = 0; tried != search->best->settings.cores && search->best->workload->cores > 1;) {
        TrialSettings half = search->best->settings, quarter = half;
        tried = half.cores;
        half.cores = search->best->workload->cores / 2.0;
        quarter.cores = half.cores / 2;
        try_both(search, half, quarter);
    }
}

// The model of latency knows little of the vector unit's work, and so may have left too many cores idle.
static void try_more_cores(Search *search) {
    TrialSettings more = search->best->settings;
    more.cores = MIN(search->problem.mapping.chip.cores, MANY_CORES);
    if (more.cores > search->best->settings.cores)
        try_one(search, more);
}

// Smaller tasks hold less in memory, but larger ones keep to wider blocks, which need fewer rows in flight.
// Which of the two spills less is hard to foresee.
static void try_other_task_sizes(Search *search) {
    TrialSettings smaller = search->best->settings, larger = smaller;
    smaller.tasks_per_memory *= TASK_SIZE_STEP;
    larger.tasks_per_memory /= TASK_SIZE_STEP;
    try_both(search, smaller, larger);
}

static bool spills_are_slow(const Trial *trial) {
    const Chip *chip = &trial->mapping.chip;
    double port_ns = cost_load(chip, 0, trial->schedule->memory.spilled_bytes).ns;
    return trial->schedule->memory.spilled_bytes && port_ns > SLOW_SPILL_SHARE * trial->schedule->ns;
}

// Larger workers need less work, but are harder to spread evenly. An input that is read late holds all before
// it in the first round, unless relays load it.
static void try_for_throughput(Search *search, TrialSettings whole) {
    if (!pim_may_overlap(&search->best->mapping.jobs.pim))
        return;
    try_both(search, for_least_work(whole, SMALL_WORKER_SHARE), for_least_work(whole, LARGE_WORKER_SHARE));
    TrialSettings rerouted = search->best->settings, slacker = rerouted;
    rerouted.routing.relays = stated_or(search->problem.relays, !rerouted.routing.relays);
    slacker.scheduling.slack = MIN(2 * slacker.scheduling.slack, 1);
    slacker.placing.seed++;
    try_both(search, rerouted, slacker);
}

static bool has_vector_convs(const Trial *trial) {
    EACH (method, trial->mapping.methods)
        if (method->method == METHOD_VECTOR_CONV)
            return true;
    return false;
}

// The estimates overrate many small workers, which matters most in a small network. Its trials are quick, so
// it also tries crossbars alone, and ever fewer cores for as long as that helps.
static void try_coarser(Arena *arena, Search *search) {
    if (has_vector_convs(search->best)) {
        ListOptions options = search->best->settings.list_options;
        options.on_crossbars = true;
        try_one(search, relisted(arena, search->best->settings, &search->problem, options));
    }
    try_fewer_cores(search);
}

// Varies one setting after another, until the search has done the work that the effort allows.
static void vary_settings(Search *search, int64_t work, int64_t budget, int effort) {
    for (int variation = 0; work < budget && variation < (int64_t)VARIATIONS_PER_EFFORT * effort;
         variation++) {
        work += variation == 1 ? try_routes(search) : 0;
        work += try_both(search, varied(search->best->settings, variation, 1),
                         varied(search->best->settings, variation, -1));
    }
}

static int64_t work_budget(const Search *search, int effort) {
    return effort * MAX(search->best->compile_work, LEAST_COMPILE_WORK);
}

// A ring that holds two phases lets one be written while the other works. A smaller ring leaves more weights
// resident, and larger phases need fewer replicas to keep the cores busy.
void run_phased_search(Search *search, const Candidates *lists, const Request *request) {
    const Problem *problem = &search->problem;
    TrialSettings whole = default_settings(problem, lists, request);
    whole = request->goal == GOAL_ENERGY ? for_energy(whole) : whole;
    if (problem->phasing.ring) {
        whole.crossbars = problem->phasing.crossbars;
        whole.ring = problem->phasing.ring;
        try_one(search, whole);
        return;
    }
    // A phase ends with its slowest core, so it usually pays to cut the workers more finely.
    whole.weights.worker_time = PHASE_WORKER_TIME_WEIGHT;
    if (whole.crossbars < 2) {
        try_one(search, in_phases(whole, 1, 1));
    } else {
        try_both(search, in_phases(whole, 1, 1), in_phases(whole, 0.5, 0.5));
        if (search->best && search->best->settings.ring > 1) {
            double ring_share = search->best->settings.ring / whole.crossbars;
            try_one(search, in_phases(whole, ring_share / 2, ring_share));
        }
    }
    if (!search->best || search->best->shortage)
        return;
    TrialSettings coarser = search->best->settings;
    coarser.weights.worker_time = WORKER_TIME_WEIGHT;
    try_one(search, coarser);
    vary_settings(search, search->best->compile_work, work_budget(search, request->effort), request->effort);
}

// The other goals start from the settings for latency, and add trials of their own.
void run_search(Arena *arena, Search *search, const Candidates *lists, const Request *request) {
    const Problem *problem = &search->problem;
    TrialSettings whole = run_first_trials(arena, search, default_settings(problem, lists, request));
    if (!search->best || search->best->shortage || plan_is_complete(problem, search->stated, request->goal))
        return;
    if (spills_are_slow(search->best)) {
        try_other_task_sizes(search);
        whole.tasks_per_memory = search->best->settings.tasks_per_memory;
    }
    int64_t work = search->best->compile_work, budget = work_budget(search, request->effort);
    if (request->goal == GOAL_THROUGHPUT) {
        try_for_throughput(search, whole);
    } else if (request->goal == GOAL_ENERGY) {
        try_both(search, for_energy(whole), for_energy(for_least_work(whole, LARGE_WORKER_SHARE)));
        if (!search->is_planned)
            try_fewer_cores(search);
    }
    if (work < MOST_WORK_OF_SMALL_NETWORK && !search->is_planned) {
        try_more_cores(search);
        try_coarser(arena, search);
    }
    // The gain from overlap is a rough guess, so blocks that do not count on it may still win.
    if (work < budget && problem->mapping.chip.rob_size > 1 && !search->is_planned) {
        ListOptions options = search->best->settings.list_options;
        options.is_serial = true;
        try_one(search, relisted(arena, search->best->settings, problem, options));
    }
    vary_settings(search, work, budget, request->effort);
}
