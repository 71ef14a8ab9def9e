// The first trial, and those that answer a fault which it shows. A large network usually needs only the one.
#include "search/search.h"

#include "base/number.h"

#include <math.h>

// Whether a mapping on many cores is far slower than the model promised, and leaves them mostly idle.
static bool is_cut_too_finely(const Trial *trial, double modelled_ns) {
    return trial->schedule && trial->settings.cores > MANY_CORES &&
           trial->schedule->ns > MAX(MODEL_MISS * modelled_ns, IDLE_RUN_IDEALS * trial->plan.ideal_ns);
}

static bool port_is_crowded(const Trial *trial) {
    return trial->schedule && trial->workload->port_ns > CROWDED_PORT_SHARE * trial->schedule->ns;
}

static bool needs_relays(const Trial *trial) {
    const Routing *routing = &trial->settings.routing;
    return trial->schedule && !routing->relays && !routing->posts &&
           trial->workload->cores >= FEWEST_CORES_FOR_RELAYS &&
           trial->workload->port_ns > BUSY_PORT_SHARE * trial->schedule->ns;
}

// The best of some trials, and the settings for the whole chip that they started from.
typedef struct {
    Trial *best; // or NULL
    TrialSettings whole;
} Start;

// Tries the part of the chip that promises a gain, and then what would relieve the fault that it shows.
static Start try_and_relieve(Search *search, TrialSettings whole) {
    const Problem *problem = &search->problem;
    double modelled_ns = INFINITY;
    TrialSettings lean = search->is_planned ? whole : without_surplus(whole, problem, &modelled_ns);
    try_one(search, lean);
    if (search->best && is_cut_too_finely(search->best, modelled_ns)) {
        TrialSettings fewer = lean;
        fewer.cores = smaller_size((int)lean.cores);
        try_one(search, fewer);
    }
    bool is_cramped = !search->best || search->best->shortage || search->best->schedule->memory.spilled_bytes;
    if (is_cramped && lean.cores * lean.crossbars < whole.cores * whole.crossbars)
        try_one(search, whole);
    // The port must also bring each replica its constants, which the first guess does not count.
    if (search->best && needs_relays(search->best) && problem->relays == OPTIONAL_UNSET) {
        TrialSettings relayed = search->best->settings;
        relayed.routing.relays = true;
        try_one(search, relayed);
        whole.routing.relays |= search->best->settings.routing.relays;
    }
    // Posts are the one use of global memory that can be given up.
    if (search->best && (search->best->shortage == SHORT_OF_GLOBAL_MEMORY || port_is_crowded(search->best)) &&
        search->best->settings.routing.posts && problem->posts == OPTIONAL_UNSET) {
        TrialSettings direct = search->best->settings;
        direct.routing.posts = whole.routing.posts = false;
        try_one(search, direct);
    }
    Start start = {search->best, whole};
    search->best = NULL; // so that the next start answers its own faults
    return start;
}

static Start better_start(Start first, Start second) {
    return free_worse_trial(first.best, second.best) == first.best ? first : second;
}

static bool fills_memory(const Trial *trial) {
    return !trial || trial->shortage ||
           (double)trial->schedule->memory.peak_bytes >
               RUN_AHEAD_SHARE * (double)local_limit(&trial->mapping.chip);
}

// Most networks need only a small part of a memory. So the tasks first get their full size, and all memories
// that hold those get much the same mapping. Only in a tight fit are the tasks sized by the memory.
static Start try_task_sizes(Search *search, TrialSettings small_tasks) {
    TrialSettings full_tasks = small_tasks;
    if (search->is_planned || !enable_full_tasks(&full_tasks, &search->problem))
        return try_and_relieve(search, small_tasks);
    Start start = try_and_relieve(search, full_tasks);
    return fills_memory(start.best) ? better_start(start, try_and_relieve(search, small_tasks)) : start;
}

// The model overrates row lanes where they make thousands of workers, so they must show their gain.
static Start try_row_lanes(Arena *arena, Search *search, TrialSettings whole) {
    TrialSettings with_lanes = whole;
    double ns_without;
    if (!enable_row_lanes(arena, &with_lanes, &search->problem, &ns_without))
        return try_task_sizes(search, whole);
    Start start = try_task_sizes(search, with_lanes);
    bool gains_clearly =
        start.best && !start.best->shortage && ROW_LANES_SURE_GAIN * start.best->schedule->ns < ns_without;
    return gains_clearly ? start : better_start(start, try_task_sizes(search, whole));
}

TrialSettings run_first_trials(Arena *arena, Search *search, TrialSettings whole) {
    Start start = try_row_lanes(arena, search, whole);
    search->best = start.best;
    return start.whole;
}
