// The settings of trials. The numbers were found by search over CNNs on two unlike chips, and the
// latency changes little around them.
#include "search/settings.h"

#include "base/number.h"

#include <math.h>

// Each strip's few columns would waste most of a slow port's words, and its cores would queue.
static bool port_is_slow(const Problem *problem, const Candidates *lists) {
    const Sched *sched = &problem->sched;
    return input_port_ns(sched) > 0.1 * ideal_ns(problem, lists) && sched->chip.cores > 8;
}

// Whether a store and a load can compete with a message across the chip.
static bool posting_can_pay(const Chip *chip) {
    enum { TYPICAL_BYTES = 512 };
    MessageCost message = cost_message(chip, 0, chip->cores / 2, TYPICAL_BYTES);
    double port_ns = global_port_ns(chip, TYPICAL_BYTES, true) + global_port_ns(chip, TYPICAL_BYTES, false);
    return !chip->global_bytes && port_ns * chip->cores / 16 < message.sender_ns + message.receiver_ns;
}

Tactics first_tactics(const Problem *problem, const Candidates *lists, const Request *request) {
    const Chip *chip = &problem->sched.chip;
    return (Tactics){
        .goal = request->goal,
        .cores = chip->cores,
        .crossbars = chip->crossbars,
        .preferences =
            {.delay = 0.15, .haste = 0.9, .energy = 0.1, .tasks = 1.5e-6, .fill = 0.9, .largest = 0.6},
        .routing = {decide(problem->relays, port_is_slow(problem, lists)),
                    decide(problem->posts, posting_can_pay(chip))},
        .placing = {.traffic = 0.4, .moves = 200, .seed = 1},
        .many_tasks = 80000.0 * request->effort,
        .bands = 56,
        .scheduler = request->scheduler,
        .patience = 0.05,
        .hurry = 0.3,
    };
}

static double rough_latency(const Problem *problem, const Candidates *lists, const Tactics *tactics) {
    Arena *arena = arena_new(NULL);
    Problem confined = confine(problem, tactics);
    double ns = choose_candidates(&confined, lists, tactics->preferences,
                                  NEW(arena, Choice, problem->sched.graph.nodes.count));
    arena_free(arena);
    return ns;
}

Tactics without_surplus(Tactics tactics, const Problem *problem, const Candidates *lists, Tactics *doubt) {
    enum { LEAST_HALVED = 64 };
    static const struct {
        size_t member;
        double least_gain, sure_gain;
    } resources[] = {{offsetof(Tactics, cores), 1.15, 1.3}, {offsetof(Tactics, crossbars), 1.03, 1.1}};
    double ns = rough_latency(problem, lists, &tactics);
    for (int i = 0; i < LENGTH(resources) && !isinf(ns); i++) {
        for (;;) {
            Tactics half = tactics;
            double *amount = (double *)((char *)&half + resources[i].member);
            *amount = floor(*amount / 2);
            double half_ns = *amount >= LEAST_HALVED ? rough_latency(problem, lists, &half) : INFINITY;
            if (half_ns >= resources[i].least_gain * ns) {
                *doubt = half_ns < resources[i].sure_gain * ns ? half : *doubt;
                break;
            }
            tactics = half;
            ns = half_ns;
        }
    }
    return tactics;
}

Tactics pipelined(Tactics tactics) {
    tactics.placing.pipelines = true;
    tactics.preferences.haste = 1.5;
    tactics.preferences.fill = 0.95;
    tactics.placing.stretch = 1.5;
    tactics.hurry = 1;
    return tactics;
}

Tactics thrifty(Tactics tactics) {
    tactics.preferences.energy = 100;
    tactics.placing.traffic = 1;
    return tactics;
}

// The settings that the search varies, each by a factor up and down, the most telling first.
static const struct {
    size_t member;
    double factor;
} knobs[] = {
    {offsetof(Tactics, preferences.haste), 1.3},
    {offsetof(Tactics, cores), 2},
    {offsetof(Tactics, bands), 2},
    {offsetof(Tactics, hurry), 1.7},
    {offsetof(Tactics, preferences.delay), 4},
    {offsetof(Tactics, placing.traffic), 2},
    {offsetof(Tactics, preferences.tasks), 4},
    {offsetof(Tactics, placing.stretch), 1.6},
    {offsetof(Tactics, patience), 2},
    {offsetof(Tactics, preferences.fill), 1.1},
};

Tactics varied(Tactics tactics, int round, int direction) {
    int knob = round % LENGTH(knobs), pass = round / LENGTH(knobs);
    *(double *)((char *)&tactics + knobs[knob].member) *=
        pow(knobs[knob].factor, direction / (1.0 + pass % 3));
    tactics.hurry = MIN(tactics.hurry, 1);
    tactics.preferences.fill = MIN(tactics.preferences.fill, 1);
    tactics.placing.seed = 2 * (uint64_t)round + 2 + (direction > 0);
    return tactics;
}
