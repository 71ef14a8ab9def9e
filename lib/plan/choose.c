// Choosing one candidate for each conv within the chip's crossbars is a multiple-choice knapsack, solved by
// Lagrangian relaxation: each conv minimises its cost plus a price per crossbar, and the price rises until
// all fit. The costs are the latency model's slopes at the last choices, so the whole is repeated a few
// times.
#include "plan/choose.h"

#include "base/number.h"
#include "base/search.h"
#include "plan/latency.h"

#include <math.h>

typedef struct {
    float cost, crossbars;
    const Candidate *candidate;
} FrontierPoint;

// The Pareto frontier of one conv's candidates: each point needs more crossbars than the last, and costs
// less.
typedef struct {
    int node;
    int largest; // crossbars of a worker
    ARRAY(FrontierPoint) points;
    int taken;
} Frontier;

typedef struct {
    Arena *arena;
    const Problem *problem;
    const Candidates *lists;
    CostWeights weights;
    double ideal_ns, ns_per_pj;
    double reserve; // crossbars left free, so that the workers pack
    ARRAY(Frontier) frontiers;
} Knapsack;

static double least_of(Candidates list, size_t member) {
    double least = list.count ? INFINITY : 0;
    EACH (candidate, list)
        least = MIN(least, *(const float *)((const char *)candidate + member));
    return least;
}

static double least_sum(const Problem *problem, const Candidates *lists, size_t member) {
    double sum = 0;
    for (int i = 0; i < problem->mapping.graph.nodes.count; i++)
        sum += least_of(lists[i], member);
    return sum;
}

double fewest_crossbars(const Problem *problem, const Candidates *lists) {
    return least_sum(problem, lists, offsetof(Candidate, crossbars));
}

double ideal_ns(const Problem *problem, const Candidates *lists) {
    double ns = least_sum(problem, lists, offsetof(Candidate, total_ns));
    for (int node = 0; node < problem->mapping.graph.nodes.count; node++)
        ns += fixed_work_ns(problem, node);
    return ns / problem->mapping.chip.cores;
}

static int largest_worker(const Knapsack *knapsack, Candidates list) {
    const Chip *chip = &knapsack->problem->mapping.chip;
    int smallest = INT_MAX, largest = (int)ceil(knapsack->weights.largest * chip->crossbars);
    double least_ns = INFINITY, fewest = INFINITY;
    EACH (candidate, list) {
        if (!candidate->worker_crossbars)
            continue;
        smallest = MIN(smallest, candidate->worker_crossbars);
        least_ns = MIN(least_ns, candidate->total_ns);
        fewest = MIN(fewest, candidate->crossbars);
    }
    // Light workers are placed last, in the room that the others leave. So they must be no larger than one
    // core's part of the reserve.
    if (least_ns < fewest * LIGHT_WORKER_DENSITY * knapsack->ideal_ns / chip->crossbars)
        largest = (int)MIN(largest, 1 + floor(knapsack->reserve / chip->cores));
    return MAX(largest, smallest);
}

static double cost_of(const Knapsack *knapsack, const Candidate *candidate, Sensitivity sensitivity) {
    const CostWeights *weights = &knapsack->weights;
    double work = (1 - LATENCY_MODEL_TRUST) / knapsack->problem->mapping.chip.cores +
                  LATENCY_MODEL_TRUST * sensitivity.work;
    double cost =
        work * candidate->total_ns +
        fourth_power(candidate->worker_ns / sensitivity.frame_ns) * sensitivity.frame_ns / LATENCY_NORM +
        weights->delay * candidate->delay_ns + knapsack->ns_per_pj * candidate->pj +
        weights->tasks * knapsack->ideal_ns * candidate->tasks + weights->crossbar_ns * candidate->crossbars;
    return MIN(cost * MAX(1, budgets_taken(knapsack->problem, candidate)), 1e30);
}

static void find_frontier(const Knapsack *knapsack, Frontier *frontier, Sensitivity sensitivity) {
    frontier->points.count = 0;
    EACH (candidate, knapsack->lists[frontier->node]) {
        if (candidate->worker_crossbars > frontier->largest)
            continue;
        FrontierPoint point = {(float)cost_of(knapsack, candidate, sensitivity), candidate->crossbars,
                               candidate};
        int at = frontier->points.count;
        while (at && frontier->points.at[at - 1].crossbars > point.crossbars)
            at--;
        if (at && frontier->points.at[at - 1].cost <= point.cost)
            continue;
        at -= at && frontier->points.at[at - 1].crossbars == point.crossbars;
        int beaten = at;
        while (beaten < frontier->points.count && frontier->points.at[beaten].cost >= point.cost)
            beaten++;
        RESERVE(knapsack->arena, frontier->points, 1);
        memmove(frontier->points.at + at + 1, frontier->points.at + beaten,
                (frontier->points.count - beaten) * sizeof point);
        frontier->points.count += at + 1 - beaten;
        frontier->points.at[at] = point;
    }
}

// Returns the crossbars used.
static double take_at_price(Knapsack *knapsack, double price) {
    double crossbars = 0;
    EACH (frontier, knapsack->frontiers) {
        const FrontierPoint *best = frontier->points.at;
        EACH (point, frontier->points)
            best = best->cost - point->cost > price * (point->crossbars - best->crossbars) ? point : best;
        frontier->taken = (int)(best - frontier->points.at);
        crossbars += best->crossbars;
    }
    return crossbars;
}

// Buys the upgrade that saves most per crossbar, if any fits. Returns the crossbars that it took.
static double upgrade(Knapsack *knapsack, double budget) {
    Frontier *best = NULL;
    int best_point = 0;
    double best_rate = 0, spent = 0;
    EACH (frontier, knapsack->frontiers) {
        const FrontierPoint *points = frontier->points.at, *now = &points[frontier->taken];
        for (int next = frontier->taken + 1;
             next < frontier->points.count && points[next].crossbars - now->crossbars <= budget; next++) {
            double more = points[next].crossbars - now->crossbars,
                   rate = (now->cost - points[next].cost) / more;
            if (rate > best_rate) {
                best = frontier;
                best_point = next;
                best_rate = rate;
                spent = more;
            }
        }
    }
    if (best)
        best->taken = best_point;
    return spent;
}

static bool solve_knapsack(Knapsack *knapsack) {
    enum { HALVINGS = 14 };
    const Chip *chip = &knapsack->problem->mapping.chip;
    double capacity = (double)chip->cores * chip->crossbars, low_price = 1e-6, high_price = 1e31;
    double fewest = take_at_price(knapsack, high_price), budget = MAX(capacity - knapsack->reserve, fewest);
    BISECT(price, low_price, high_price, HALVINGS, take_at_price(knapsack, price) <= budget);
    budget -= take_at_price(knapsack, high_price);
    for (int i = 0; i < MOST_UPGRADES; i++) {
        double spent = upgrade(knapsack, budget);
        if (spent == 0)
            break;
        budget -= spent;
    }
    return fewest <= capacity + 0.5;
}

double choose_candidates(const Problem *problem, const Candidates *lists, CostWeights weights,
                         Choice *choices) {
    const Chip *chip = &problem->mapping.chip;
    int nodes = problem->mapping.graph.nodes.count;
    Arena *arena = arena_new(NULL);
    Knapsack knapsack = {.arena = arena,
                         .problem = problem,
                         .lists = lists,
                         .weights = weights,
                         .ideal_ns = ideal_ns(problem, lists)};
    double least_pj =
        least_sum(problem, lists, offsetof(Candidate, pj)) + static_mw(chip, chip->cores) * knapsack.ideal_ns;
    knapsack.ns_per_pj = weights.energy * knapsack.ideal_ns / MAX(least_pj, 1);
    knapsack.ns_per_pj = MIN(knapsack.ns_per_pj,
                             1 / MAX(static_mw(chip, chip->cores), 1e-9)); // beyond this, waiting costs more
    double spare = (double)chip->cores * chip->crossbars - fewest_crossbars(problem, lists);
    knapsack.reserve = MAX((1 - weights.fill) * spare, MIN(chip->cores, spare / 2));
    Sensitivity *sensitivities = NEW(arena, Sensitivity, nodes), *fresh = NEW(arena, Sensitivity, nodes);
    for (int i = 0; i < nodes; i++) {
        sensitivities[i] = (Sensitivity){1.0 / chip->cores, knapsack.ideal_ns / weights.worker_time / 2};
        if (lists[i].count)
            PUSH(arena, knapsack.frontiers,
                 (Frontier){.node = i, .largest = largest_worker(&knapsack, lists[i])});
    }
    LatencyModel *model = latency_model_new(arena, problem);
    const Candidate **chosen = NEW(arena, const Candidate *, nodes);
    bool fits = true;
    double latency = 0;
    for (int pass = 0; pass < CHOICE_PASSES && fits; pass++) {
        EACH (frontier, knapsack.frontiers)
            find_frontier(&knapsack, frontier, sensitivities[frontier->node]);
        fits = solve_knapsack(&knapsack);
        EACH (frontier, knapsack.frontiers) {
            chosen[frontier->node] = frontier->points.at[frontier->taken].candidate;
            choices[frontier->node] = chosen[frontier->node]->choice;
        }
        latency = model_latency(model, chosen, weights.worker_time, fresh);
        EACH (frontier, knapsack.frontiers) {
            latency += weights.crossbar_ns * chosen[frontier->node]->crossbars;
            Sensitivity *sensitivity = &sensitivities[frontier->node], now = fresh[frontier->node];
            *sensitivity = (Sensitivity){(sensitivity->work + now.work) / 2,
                                         pass ? sqrt(sensitivity->frame_ns * now.frame_ns) : now.frame_ns};
        }
    }
    arena_free(arena);
    return fits ? latency : INFINITY;
}
