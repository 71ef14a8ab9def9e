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

// Tries the part of the chip that promises a gain, and then what would relieve a shortage. Returns `whole`
// with the routing that proved better.
static TrialSettings try_and_relieve(Search *search, TrialSettings whole) {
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
    return whole;
}

static bool fills_memory(const Trial *trial) {
    return !trial || trial->shortage ||
           (double)trial->schedule->memory.peak_bytes >
               RUN_AHEAD_SHARE * (double)local_limit(&trial->mapping.chip);
}

// Most networks need only a small part of a memory. So the first plan ignores its size, and all memories that
// hold that plan get the same mapping. Only if it is a tight fit are the tasks sized by the memory.
static TrialSettings try_task_sizes(Search *search, TrialSettings cautious) {
    TrialSettings full = cautious;
    if (search->is_planned || !with_full_tasks(&full, &search->problem))
        return try_and_relieve(search, cautious);
    full = try_and_relieve(search, full);
    if (!fills_memory(search->best))
        return full;
    cautious = try_and_relieve(search, cautious);
    return search->best && search->best->settings.tasks_per_memory == full.tasks_per_memory ? full : cautious;
}

// The model overrates row lanes where they make thousands of workers, so they must show their gain.
TrialSettings run_first_trials(Arena *arena, Search *search, TrialSettings whole) {
    TrialSettings laned = whole;
    double plain_ns;
    if (!with_row_lanes(arena, &laned, &search->problem, &plain_ns))
        return try_task_sizes(search, whole);
    laned = try_task_sizes(search, laned);
    if (search->best && !search->best->shortage &&
        ROW_LANES_SURE_GAIN * search->best->schedule->ns < plain_ns)
        return laned;
    whole = try_task_sizes(search, whole);
    return search->best && search->best->settings.listed.has_row_lanes ? laned : whole;
}
