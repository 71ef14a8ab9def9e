// Simulated annealing, by moves and swaps that keep every core within its crossbars.
#include "place/placer.h"

#include <math.h>

bool may_exchange(const Placer *placer, Exchange exchange) {
    int worker = exchange.worker, core = exchange.core, other = exchange.other,
        home = placer->core_of[worker];
    if (core == home || core == NO_CORE || placer->pins[worker] != NO_CORE ||
        (other != NO_WORKER && placer->pins[other] != NO_CORE))
        return false;
    int more =
        placer->workers[worker].crossbars - (other == NO_WORKER ? 0 : placer->workers[other].crossbars);
    return MAX(placer->loads[core].crossbars + more, placer->loads[home].crossbars - more) <=
           placer->chip->crossbars;
}

// Mostly any core, but often a partner's.
static int pick_core(const Placer *placer, int worker, uint64_t *seed) {
    const Demand *demand = &placer->demands[worker];
    int partner = demand->traffic_to.count && !random_below(seed, MOVES_PER_PARTNER_MOVE)
                      ? demand->traffic_to.at[random_below(seed, demand->traffic_to.count)].worker
                      : worker;
    return partner == worker || placer->core_of[partner] == NO_CORE ? random_below(seed, placer->cores)
                                                                    : placer->core_of[partner];
}

Exchange pick_exchange(const Placer *placer, int worker, uint64_t *seed) {
    int core = pick_core(placer, worker, seed);
    const Ints *there = &placer->loads[core].residents;
    int pick = random_below(seed, there->count + 1 + there->count / 2);
    return (Exchange){worker, core, pick < there->count ? there->at[pick] : NO_WORKER};
}

bool is_accepted(float cost, double heat, uint64_t *seed) {
    enum { HOPELESS = 8 }; // temperatures; the chance of so bad a move is not worth computing
    return cost < 0 || (cost < HOPELESS * heat && random_unit(seed) <= exp(-cost / heat));
}

void make_exchange(Placer *placer, Exchange exchange) {
    int home = placer->core_of[exchange.worker];
    assign_worker(placer, exchange.worker, exchange.core);
    if (exchange.other != NO_WORKER)
        assign_worker(placer, exchange.other, home);
}

// `temperature` is the starting temperature, in squares of a typical worker's profile.
void anneal(Placer *placer, Ints workers, double moves_each, double temperature) {
    double heat = 0, partners = 0;
    EACH (worker, workers) {
        const Demand *demand = &placer->demands[*worker];
        heat += temperature * profile_dot(&demand->profile, &demand->profile) / workers.count;
        partners += (double)demand->traffic_to.count / workers.count;
    }
    int64_t moves =
        placer->cores > 1 ? (int64_t)(moves_each * workers.count / MAX(partners / TYPICAL_PARTNERS, 1)) : 0;
    double cooling = pow(ANNEAL_COOLING, -1 / (double)MAX(moves, 1));
    uint64_t seed = placer->placing.seed;
    for (int64_t move = 0; move < moves; move++) {
        Exchange exchange = pick_exchange(placer, ITEM(workers, random_below(&seed, workers.count)), &seed);
        heat *= cooling;
        if (may_exchange(placer, exchange) &&
            is_accepted(cost_of_exchange(placer, exchange.worker, exchange.core, exchange.other), heat,
                        &seed))
            make_exchange(placer, exchange);
    }
}
