// The settings of trials.
#include "search/settings.h"

#include "base/number.h"

#include <math.h>

// Without relays, each strip loads its own few columns. That wastes most of each word of a slow port, and
// the cores queue for it.
static bool port_is_slow(const Mapping *mapping, double run_ns) {
    return input_port_ns(mapping) + weights_port_ns(mapping) > SLOW_PORT_SHARE * run_ns &&
           mapping->chip.cores >= FEWEST_CORES_FOR_RELAYS;
}

// Whether a store and a load can compete with a typical message, while others are posting too.
static bool posting_can_pay(const Chip *chip, double busy_cores) {
    double message_ns = 0;
    for (int core = 1; core < chip->cores; core++) {
        MessageCost message = cost_message(chip, 0, core, TYPICAL_POST_BYTES);
        message_ns += (message.sender_ns + message.receiver_ns) / (chip->cores - 1);
    }
    double port_ns =
        global_port_ns(chip, TYPICAL_POST_BYTES, true) + global_port_ns(chip, TYPICAL_POST_BYTES, false);
    return port_ns * (LEAST_POST_ADVANTAGE + busy_cores / CORES_PER_ACTIVE_POST) < message_ns;
}

// For a run that takes about `run_ns`.
static Routing likely_routing(const Problem *problem, const Candidates *lists, double run_ns) {
    const Mapping *mapping = &problem->mapping;
    double busy_cores = mapping->chip.cores * ideal_ns(problem, lists) / MAX(run_ns, 1);
    return (Routing){stated_or(problem->relays, port_is_slow(mapping, run_ns)),
                     stated_or(problem->posts, posting_can_pay(&mapping->chip, busy_cores))};
}

TrialSettings default_settings(const Problem *problem, const Candidates *lists, const Request *request) {
    const Chip *chip = &problem->mapping.chip;
    return (TrialSettings){
        .lists = lists,
        .cores = chip->cores,
        .crossbars = chip->crossbars,
        .weights = {.delay = DELAY_WEIGHT,
                    .worker_time = WORKER_TIME_WEIGHT,
                    .energy = ENERGY_WEIGHT,
                    .tasks = TASK_WEIGHT,
                    .fill = SPARE_CROSSBAR_FILL,
                    .largest = LARGEST_WORKER},
        .routing = likely_routing(problem, lists, TYPICAL_RUN_IDEALS * ideal_ns(problem, lists)),
        .placing = {.traffic = TRAFFIC_WEIGHT, .seed = 1},
        .task_limit = (double)TASKS_PER_EFFORT * request->effort,
        .tasks_per_memory = MAX(TASKS_PER_MEMORY, fewest_tasks_per_memory(chip)),
        .bands = BANDS_PER_LAYER,
        .scheduling = {.goal = request->goal,
                       .scheduler = request->scheduler,
                       .partner_wait = WAIT_IN_DISPATCH,
                       .earliest_start_weight = EARLIEST_START_WEIGHT,
                       .slack = request->goal == GOAL_THROUGHPUT ? PIPELINE_SLACK : 0},
    };
}

static ChoiceEstimate estimate_choice(const Problem *problem, const TrialSettings *settings) {
    Arena *arena = arena_new(NULL);
    Problem confined = confine(problem, settings);
    ChoiceEstimate estimate = choose_candidates(&confined, settings->lists, settings->weights,
                                                NEW(arena, Choice, problem->mapping.graph.nodes.count));
    estimate.ns += unattached_work_ns(problem) / confined.mapping.chip.cores;
    arena_free(arena);
    return estimate;
}

bool enable_full_tasks(TrialSettings *settings, const Problem *problem) {
    double memory = (double)local_limit(&problem->mapping.chip);
    TrialSettings full = *settings;
    full.tasks_per_memory = fewest_tasks_per_memory(&problem->mapping.chip);
    if (full.tasks_per_memory >= settings->tasks_per_memory ||
        PEAK_PER_LIVE_BYTE * estimate_choice(problem, &full).live_bytes > memory)
        return false;
    *settings = full;
    return true;
}

TrialSettings relisted(Arena *arena, TrialSettings settings, const Problem *problem, ListOptions options) {
    settings.lists = list_candidates(arena, problem, options);
    settings.list_options = options;
    return settings;
}

static bool leaves_cores_idle(const Problem *problem, const TrialSettings *settings, double ns) {
    return ideal_ns(problem, settings->lists) < BUSY_SHARE * ns;
}

bool enable_row_lanes(Arena *arena, TrialSettings *settings, const Problem *problem, double *ns_without) {
    double ns = *ns_without = estimate_choice(problem, settings).ns;
    if (isinf(ns) || !leaves_cores_idle(problem, settings, ns))
        return false;
    TrialSettings laned = relisted(arena, *settings, problem, (ListOptions){.has_row_lanes = true});
    if (ROW_LANES_LEAST_GAIN * estimate_choice(problem, &laned).ns >= ns)
        return false;
    *settings = laned;
    return true;
}

int smaller_size(int size) {
    int power = 1 << (31 - __builtin_clz(size - 1));
    return power + power / 2 < size ? power + power / 2 : power;
}

// The factor by which so many cores must be faster than one, to be worth their traffic.
static double cores_handicap(int cores) {
    return pow(FEW_CORES_LEAST_GAIN, log2(MIN(cores, MANY_CORES))) *
           pow(CORES_LEAST_GAIN, log2(MAX((double)cores / MANY_CORES, 1)));
}

static double crossbars_handicap(int crossbars) {
    return pow(CROSSBARS_LEAST_GAIN, log2(crossbars));
}

// Lowers `*amount`, a member of the settings under which the latency is `ns`, and returns the new latency.
// All chips are compared with the same sizes, so those that have more than the best size get the same
// mapping.
static double shrink(const Problem *problem, TrialSettings *settings, double *amount, int least,
                     double handicap(int), double ns) {
    int best = (int)*amount;
    for (int size = best; size > least;) {
        *amount = size = smaller_size(size);
        double size_ns = estimate_choice(problem, settings).ns,
               ratio = size_ns * handicap(size) / (ns * handicap(best));
        if (ratio > CLEARLY_TOO_SMALL)
            break;
        best = ratio <= 1 ? size : best;
        ns = ratio <= 1 ? size_ns : ns;
    }
    *amount = best;
    return ns;
}

TrialSettings without_surplus(TrialSettings settings, const Problem *problem, double *modelled_ns) {
    double ns = *modelled_ns = estimate_choice(problem, &settings).ns;
    if (isinf(ns))
        return settings;
    if (leaves_cores_idle(problem, &settings, ns))
        ns = shrink(problem, &settings, &settings.cores, 1, cores_handicap, ns);
    *modelled_ns = ns =
        shrink(problem, &settings, &settings.crossbars, MANY_CROSSBARS, crossbars_handicap, ns);
    settings.is_square = settings.scheduling.goal != GOAL_ENERGY; // the idle cores among them draw power
    Problem confined = confine(problem, &settings);
    settings.routing = likely_routing(&confined, settings.lists, ns);
    return settings;
}

TrialSettings for_least_work(TrialSettings settings, double busiest) {
    settings.placing.balances = true;
    settings.weights.busiest = busiest;
    return settings;
}

TrialSettings for_energy(TrialSettings settings) {
    settings.weights.energy = ENERGY_GOAL_WEIGHT;
    settings.placing.traffic = ENERGY_GOAL_TRAFFIC_WEIGHT;
    return settings;
}

TrialSettings in_phases(TrialSettings settings, double phase_share, double ring_share) {
    settings.ring = (int)ceil(settings.crossbars * ring_share);
    settings.crossbars = MAX(floor(settings.crossbars * phase_share), 1);
    return settings;
}

// The settings that the search varies, each by a factor up and down, the most telling first.
static const struct {
    size_t member;
    double factor;
} knobs[] = {
#define X(member, factor) {offsetof(TrialSettings, member), factor},
    VARIED_SETTINGS(X)
#undef X
};

TrialSettings varied(TrialSettings settings, int variation, int direction) {
    int knob = variation % LENGTH(knobs), pass = variation / LENGTH(knobs);
    *(double *)((char *)&settings + knobs[knob].member) *=
        pow(knobs[knob].factor, direction / (1.0 + pass % 3));
    settings.scheduling.earliest_start_weight = MIN(settings.scheduling.earliest_start_weight, 1);
    settings.scheduling.slack = MIN(settings.scheduling.slack, 1);
    settings.weights.fill = MIN(settings.weights.fill, 1);
    settings.placing.seed = 2 * (uint64_t)variation + 2 + (direction > 0);
    return settings;
}
