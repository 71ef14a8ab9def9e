// Each conv minimises its own cost plus a price per crossbar, and the price rises until all fit. The
// costs come from the wave model near the last choices, so the whole is repeated until it settles.
#include "plan/choose.h"

#include "base/number.h"
#include "plan/latency.h"

#include <math.h>

// How far to believe the wave model that work is free where the chip has idle cores.
#define TRUST 0.2

typedef struct {
    float cost, crossbars;
    const Candidate *candidate;
} Offer;

// One conv's candidates that are the cheapest with so few crossbars, by rising crossbars.
typedef struct {
    int node;
    int largest; // crossbars of a worker
    ARRAY(Offer) offers;
    int taken;
} Bidder;

typedef struct {
    Arena *arena;
    const Problem *problem;
    const Candidates *lists;
    Preferences preferences;
    double ideal_ns, ns_per_pj;
    double reserve; // crossbars left free, so that the workers pack
    ARRAY(Bidder) bidders;
} Auction;

static double least_of(Candidates list, size_t member) {
    double least = list.count ? INFINITY : 0;
    EACH (candidate, list)
        least = MIN(least, *(const float *)((const char *)candidate + member));
    return least;
}

static double least_sum(const Problem *problem, const Candidates *lists, size_t member) {
    double sum = 0;
    for (int i = 0; i < problem->sched.graph.nodes.count; i++)
        sum += least_of(lists[i], member);
    return sum;
}

double fewest_crossbars(const Problem *problem, const Candidates *lists) {
    return least_sum(problem, lists, offsetof(Candidate, crossbars));
}

double ideal_ns(const Problem *problem, const Candidates *lists) {
    double ns = least_sum(problem, lists, offsetof(Candidate, total_ns));
    EACH (node, problem->sched.graph.nodes)
        ns += node->kind == NODE_MATMUL ? vector_work_ns(&problem->sched, node) : 0;
    return ns / problem->sched.chip.cores;
}

static int largest_worker(const Auction *auction, Candidates list) {
    const Chip *chip = &auction->problem->sched.chip;
    int smallest = INT_MAX, largest = (int)ceil(auction->preferences.largest * chip->crossbars);
    EACH (candidate, list)
        smallest = MIN(smallest, candidate->worker_crossbars);
    // Fillers take the room that the others leave, so what each core may waste must be in reserve.
    double density =
        least_of(list, offsetof(Candidate, total_ns)) / least_of(list, offsetof(Candidate, crossbars));
    if (density < FILLER_DENSITY * auction->ideal_ns / chip->crossbars)
        largest = (int)MIN(largest, 1 + floor(auction->reserve / chip->cores));
    return MAX(largest, smallest);
}

static double cost_of(const Auction *auction, const Candidate *candidate, Blame blame) {
    const Preferences *preferences = &auction->preferences;
    double work = (1 - TRUST) / auction->problem->sched.chip.cores + TRUST * blame.work;
    double cost = work * candidate->total_ns +
                  raised(candidate->worker_ns / blame.pace_ns) * blame.pace_ns / WAVE_NORM +
                  preferences->delay * candidate->delay_ns + auction->ns_per_pj * candidate->pj +
                  preferences->tasks * auction->ideal_ns * candidate->tasks;
    return MIN(cost * MAX(1, candidate->crowding * 16), 1e30);
}

static void make_offers(const Auction *auction, Bidder *bidder, Blame blame) {
    bidder->offers.count = 0;
    EACH (candidate, auction->lists[bidder->node]) {
        if (candidate->worker_crossbars > bidder->largest)
            continue;
        Offer offer = {(float)cost_of(auction, candidate, blame), candidate->crossbars, candidate};
        int at = bidder->offers.count;
        while (at && bidder->offers.at[at - 1].crossbars > offer.crossbars)
            at--;
        if (at && bidder->offers.at[at - 1].cost <= offer.cost)
            continue;
        at -= at && bidder->offers.at[at - 1].crossbars == offer.crossbars;
        int beaten = at;
        while (beaten < bidder->offers.count && bidder->offers.at[beaten].cost >= offer.cost)
            beaten++;
        RESERVE(auction->arena, bidder->offers, 1);
        memmove(bidder->offers.at + at + 1, bidder->offers.at + beaten,
                (bidder->offers.count - beaten) * sizeof offer);
        bidder->offers.count += at + 1 - beaten;
        bidder->offers.at[at] = offer;
    }
}

// Returns the crossbars used.
static double take_at_price(Auction *auction, double price) {
    double crossbars = 0;
    EACH (bidder, auction->bidders) {
        const Offer *best = bidder->offers.at;
        EACH (offer, bidder->offers)
            best = best->cost - offer->cost > price * (offer->crossbars - best->crossbars) ? offer : best;
        bidder->taken = (int)(best - bidder->offers.at);
        crossbars += best->crossbars;
    }
    return crossbars;
}

// Buys the upgrade that saves most per crossbar, if any fits. Returns the crossbars that it took.
static double upgrade(Auction *auction, double budget) {
    Bidder *best = NULL;
    int best_offer = 0;
    double best_rate = 0, spent = 0;
    EACH (bidder, auction->bidders) {
        const Offer *offers = bidder->offers.at, *now = &offers[bidder->taken];
        for (int next = bidder->taken + 1;
             next < bidder->offers.count && offers[next].crossbars - now->crossbars <= budget; next++) {
            double more = offers[next].crossbars - now->crossbars,
                   rate = (now->cost - offers[next].cost) / more;
            if (rate > best_rate) {
                best = bidder;
                best_offer = next;
                best_rate = rate;
                spent = more;
            }
        }
    }
    if (best)
        best->taken = best_offer;
    return spent;
}

static bool hold_auction(Auction *auction) {
    enum { HALVINGS = 14, UPGRADES = 32 };
    const Chip *chip = &auction->problem->sched.chip;
    double capacity = (double)chip->cores * chip->crossbars, cheap = 1e-6, dear = 1e31;
    double fewest = take_at_price(auction, dear), budget = MAX(capacity - auction->reserve, fewest);
    for (int i = 0; i < HALVINGS; i++) {
        double price = sqrt(cheap * dear);
        *(take_at_price(auction, price) > budget ? &cheap : &dear) = price;
    }
    budget -= take_at_price(auction, dear);
    double spent = 1;
    for (int i = 0; i < UPGRADES && spent > 0; i++)
        budget -= spent = upgrade(auction, budget);
    return fewest <= capacity + 0.5;
}

double choose_candidates(const Problem *problem, const Candidates *lists, Preferences preferences,
                         Choice *choices) {
    enum { ROUNDS = 5 };
    const Chip *chip = &problem->sched.chip;
    int nodes = problem->sched.graph.nodes.count;
    Arena *arena = arena_new(NULL);
    Auction auction = {.arena = arena,
                       .problem = problem,
                       .lists = lists,
                       .preferences = preferences,
                       .ideal_ns = ideal_ns(problem, lists)};
    double least_pj =
        least_sum(problem, lists, offsetof(Candidate, pj)) + static_mw(chip, chip->cores) * auction.ideal_ns;
    auction.ns_per_pj = preferences.energy * auction.ideal_ns / MAX(least_pj, 1);
    auction.ns_per_pj = MIN(auction.ns_per_pj,
                            1 / MAX(static_mw(chip, chip->cores), 1e-9)); // beyond this, waiting costs more
    double spare = (double)chip->cores * chip->crossbars - fewest_crossbars(problem, lists);
    auction.reserve = MAX((1 - preferences.fill) * spare, MIN(chip->cores, spare / 2));
    Blame *blames = NEW(arena, Blame, nodes), *fresh = NEW(arena, Blame, nodes);
    for (int i = 0; i < nodes; i++) {
        blames[i] = (Blame){1.0 / chip->cores, auction.ideal_ns / preferences.haste / 2};
        if (lists[i].count)
            PUSH(arena, auction.bidders, (Bidder){.node = i, .largest = largest_worker(&auction, lists[i])});
    }
    Wave *wave = wave_new(arena, problem);
    const Candidate **chosen = NEW(arena, const Candidate *, nodes);
    bool fits = true;
    double latency = 0;
    for (int round = 0; round < ROUNDS && fits; round++) {
        EACH (bidder, auction.bidders)
            make_offers(&auction, bidder, blames[bidder->node]);
        fits = hold_auction(&auction);
        EACH (bidder, auction.bidders) {
            chosen[bidder->node] = bidder->offers.at[bidder->taken].candidate;
            choices[bidder->node] = chosen[bidder->node]->choice;
        }
        latency = wave_blame(wave, chosen, preferences.haste, fresh);
        EACH (bidder, auction.bidders) {
            Blame *blame = &blames[bidder->node], now = fresh[bidder->node];
            *blame = (Blame){(blame->work + now.work) / 2,
                             round ? sqrt(blame->pace_ns * now.pace_ns) : now.pace_ns};
        }
    }
    arena_free(arena);
    return fits ? latency : INFINITY;
}
