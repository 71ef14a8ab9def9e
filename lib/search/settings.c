// The settings of trials.
#include "search/settings.h"

#include "base/number.h"

#include <math.h>

// Without relays, each strip loads its own few columns. That wastes most of each word of a slow port, and
// the cores queue for it.
static bool port_is_slow(const Problem *problem, const Candidates *lists) {
    const Mapping *mapping = &problem->mapping;
    return input_port_ns(mapping) > SLOW_PORT_SHARE * ideal_ns(problem, lists) &&
           mapping->chip.cores >= FEWEST_CORES_FOR_RELAYS;
}

// Whether a store and a load can compete with a message across the chip.
static bool posting_can_pay(const Chip *chip) {
    MessageCost message = cost_message(chip, 0, chip->cores / 2, TYPICAL_POST_BYTES);
    double port_ns =
        global_port_ns(chip, TYPICAL_POST_BYTES, true) + global_port_ns(chip, TYPICAL_POST_BYTES, false);
    return port_ns * chip->cores / CORES_PER_ACTIVE_POST < message.sender_ns + message.receiver_ns;
}

TrialSettings default_settings(const Problem *problem, const Candidates *lists, const Request *request) {
    const Chip *chip = &problem->mapping.chip;
    bool overlaps = request->goal == GOAL_THROUGHPUT;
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
        .routing = {stated_or(problem->relays, port_is_slow(problem, lists)),
                    stated_or(problem->posts, posting_can_pay(chip))},
        .placing = {.traffic = TRAFFIC_WEIGHT, .seed = 1},
        .task_limit = (double)TASKS_PER_EFFORT * request->effort,
        .tasks_per_memory = TASKS_PER_MEMORY,
        .bands = BANDS_PER_LAYER,
        .scheduling = {.goal = request->goal,
                       .scheduler = request->scheduler,
                       .partner_wait = overlaps ? WAIT_IN_PIPELINE : WAIT_IN_DISPATCH,
                       .earliest_start_weight = EARLIEST_START_WEIGHT,
                       .slack = overlaps ? PIPELINE_SLACK : 0},
    };
}

static double rough_latency(const Problem *problem, const TrialSettings *settings) {
    Arena *arena = arena_new(NULL);
    Problem confined = confine(problem, settings);
    double ns = choose_candidates(&confined, settings->lists, settings->weights,
                                  NEW(arena, Choice, problem->mapping.graph.nodes.count));
    arena_free(arena);
    return ns;
}

TrialSettings without_surplus(TrialSettings settings, const Problem *problem, TrialSettings *alternative) {
    static const struct {
        size_t member;
        double least_gain, sure_gain;
    } resources[] = {{offsetof(TrialSettings, cores), CORES_LEAST_GAIN, CORES_SURE_GAIN},
                     {offsetof(TrialSettings, crossbars), CROSSBARS_LEAST_GAIN, CROSSBARS_SURE_GAIN}};
    double ns = rough_latency(problem, &settings);
    for (int i = 0; i < LENGTH(resources) && !isinf(ns); i++) {
        for (;;) {
            TrialSettings half = settings;
            double *amount = (double *)((char *)&half + resources[i].member);
            *amount = floor(*amount / 2);
            double half_ns = *amount >= FEWEST_HALVED ? rough_latency(problem, &half) : INFINITY;
            if (half_ns >= resources[i].least_gain * ns) {
                *alternative = half_ns < resources[i].sure_gain * ns ? half : *alternative;
                break;
            }
            settings = half;
            ns = half_ns;
        }
    }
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
    settings.weights.fill = MIN(settings.weights.fill, 1);
    settings.placing.seed = 2 * (uint64_t)variation + 2 + (direction > 0);
    return settings;
}
