// Choosing one candidate for each conv within the chip's crossbars is a multiple-choice knapsack, solved by
// Lagrangian relaxation: each conv minimises its cost plus a price per crossbar, and the price rises until
// all fit. The costs are the latency model's slopes at the last choices, so the whole is repeated a few
// times. From the second pass on, they include the handovers with the neighbours' last choices.
#include "plan/choose.h"

#include "base/number.h"
#include "base/search.h"
#include "plan/handover.h"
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
    int sender;     // the conv that hands this one its input, or -1
    Ints receivers; // those to which this one is the sender
} Frontier;

typedef struct {
    Arena *arena;
    const Problem *problem;
    const Candidates *lists;
    CostWeights weights;
    double ideal_ns, ns_per_pj;
    double interval_ns; // of overlapped rounds, as the convs have now been chosen
    double delay_weight;
    double reserve; // crossbars left free, so that the workers pack
    ARRAY(Frontier) frontiers;
    HandoverPrices prices;
    double price; // of a crossbar, as last found
    // Per node:
    Sensitivity *sensitivities;
    const Candidate **chosen;  // NULL in the first pass
    Candidate *with_handovers; // the same, with the time of their handovers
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

static double work_slope(const Knapsack *knapsack, Sensitivity sensitivity) {
    return (1 - LATENCY_MODEL_TRUST) / knapsack->problem->mapping.chip.cores +
           LATENCY_MODEL_TRUST * sensitivity.work;
}

// When rounds overlap, only the work counts. But workers that take much of an interval are hard to spread
// evenly.
static double size_penalty(const Knapsack *knapsack, const Candidate *candidate) {
    double ratio = candidate->worker_ns / (knapsack->weights.busiest * knapsack->interval_ns);
    return WORKER_SIZE_PENALTY * ratio * ratio;
}

static double time_cost(const Knapsack *knapsack, const Candidate *candidate, Sensitivity sensitivity) {
    if (knapsack->weights.busiest)
        return candidate->total_ns * (1 + size_penalty(knapsack, candidate)) /
               knapsack->problem->mapping.chip.cores;
    return work_slope(knapsack, sensitivity) * candidate->total_ns +
           fourth_power(candidate->worker_ns / sensitivity.frame_ns) * sensitivity.frame_ns / LATENCY_NORM +
           knapsack->delay_weight * candidate->delay_ns;
}

static double cost_of(const Knapsack *knapsack, const Candidate *candidate, Sensitivity sensitivity) {
    const CostWeights *weights = &knapsack->weights;
    double cost = time_cost(knapsack, candidate, sensitivity) + knapsack->ns_per_pj * candidate->pj +
                  weights->tasks * knapsack->ideal_ns * candidate->tasks +
                  weights->crossbar_ns * candidate->crossbars;
    return MIN(cost * MAX(1, budgets_taken(knapsack->problem, candidate)), 1e30);
}

// What one more nanosecond on each of a conv's workers costs, as it has now been chosen.
static double worker_slope(const Knapsack *knapsack, int node) {
    Sensitivity sensitivity = knapsack->sensitivities[node];
    const Candidate *candidate = &knapsack->with_handovers[node];
    if (knapsack->weights.busiest)
        return candidate->workers * (1 + 3 * size_penalty(knapsack, candidate)) /
               knapsack->problem->mapping.chip.cores;
    double ratio = candidate->worker_ns / sensitivity.frame_ns;
    return work_slope(knapsack, sensitivity) * candidate->workers + ratio * ratio * ratio;
}

static void add_to_workers(Candidate *candidate, double ns) {
    candidate->delay_ns += (float)(ns * candidate->delay_ns / candidate->worker_ns);
    candidate->worker_ns += (float)ns;
    candidate->total_ns += (float)ns * candidate->workers;
}

// Adds to a candidate its own side of the handovers with its neighbours, as they have now been chosen.
// Returns the cost of their side.
static double add_handovers(const Knapsack *knapsack, const Frontier *frontier, Candidate *candidate) {
    double own_ns = 0, cost = 0;
    if (frontier->sender >= 0) {
        Handover in = estimate_handover(&knapsack->prices, knapsack->chosen[frontier->sender], candidate);
        own_ns += in.receiver_ns;
        cost += in.sender_ns * worker_slope(knapsack, frontier->sender);
    }
    EACH (receiver, frontier->receivers) {
        const Candidate *other = knapsack->chosen[*receiver];
        Handover out = estimate_handover(&knapsack->prices, candidate, other);
        own_ns += out.sender_ns;
        cost += (out.receiver_ns + other->intake.rows * other->intake.assumed_ns) *
                worker_slope(knapsack, *receiver);
    }
    add_to_workers(candidate, own_ns);
    return cost;
}

// Handovers are slow to estimate, so they are left out if even free ones would not bring the cost under
// `bound`.
static double full_cost(const Knapsack *knapsack, const Frontier *frontier, const Candidate *candidate,
                        double bound) {
    Sensitivity sensitivity = knapsack->sensitivities[frontier->node];
    if (!knapsack->chosen[frontier->node])
        return cost_of(knapsack, candidate, sensitivity);
    Candidate full = *candidate;
    add_to_workers(&full, frontier->sender >= 0 ? -full.intake.rows * full.intake.assumed_ns : 0);
    if (cost_of(knapsack, &full, sensitivity) >= bound)
        return bound;
    full = *candidate;
    double neighbours = add_handovers(knapsack, frontier, &full);
    return neighbours + cost_of(knapsack, &full, sensitivity);
}

static void find_frontier(const Knapsack *knapsack, Frontier *frontier) {
    frontier->points.count = 0;
    EACH (candidate, knapsack->lists[frontier->node]) {
        if (candidate->worker_crossbars > frontier->largest)
            continue;
        int at = frontier->points.count;
        while (at && frontier->points.at[at - 1].crossbars > candidate->crossbars)
            at--;
        float bound = at ? frontier->points.at[at - 1].cost : INFINITY;
        FrontierPoint point = {(float)full_cost(knapsack, frontier, candidate, bound), candidate->crossbars,
                               candidate};
        if (at && point.cost >= bound)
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

static const FrontierPoint *take_point(Frontier *frontier, double price) {
    const FrontierPoint *best = frontier->points.at;
    EACH (point, frontier->points)
        best = best->cost - point->cost > price * (point->crossbars - best->crossbars) ? point : best;
    frontier->taken = (int)(best - frontier->points.at);
    return best;
}

// Returns the crossbars used.
static double take_at_price(Knapsack *knapsack, double price) {
    double crossbars = 0;
    EACH (frontier, knapsack->frontiers)
        crossbars += take_point(frontier, price)->crossbars;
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
    budget -= take_at_price(knapsack, knapsack->price = high_price);
    for (int i = 0; i < MOST_UPGRADES; i++) {
        double spent = upgrade(knapsack, budget);
        if (spent == 0)
            break;
        budget -= spent;
    }
    return fewest <= capacity + 0.5;
}

// Convs that share their workers with others have no one neighbour.
static void add_frontiers(Knapsack *knapsack) {
    const Problem *problem = knapsack->problem;
    const Graph *graph = &problem->mapping.graph;
    const int *origins = find_origins(knapsack->arena, problem);
    int *frontier_of = NEW(knapsack->arena, int, graph->nodes.count);
    for (int i = 0; i < graph->nodes.count; i++) {
        if (!knapsack->lists[i].count)
            continue;
        int sender = origins[graph->nodes.at[i].inputs.at->tensor];
        if (sender < 0 || problem->sharers[i] != 1 || problem->sharers[sender] != 1 ||
            !knapsack->lists[sender].count)
            sender = -1;
        else
            PUSH(knapsack->arena, ITEM(knapsack->frontiers, frontier_of[sender]).receivers, i);
        frontier_of[i] = PUSH(
            knapsack->arena, knapsack->frontiers,
            (Frontier){.node = i, .largest = largest_worker(knapsack, knapsack->lists[i]), .sender = sender});
    }
}

// Each conv answers its neighbours' latest choices. If all changed at once, two could swap for ever.
static void find_frontiers(Knapsack *knapsack) {
    EACH (frontier, knapsack->frontiers) {
        find_frontier(knapsack, frontier);
        if (!knapsack->chosen[frontier->node])
            continue;
        Candidate *full = &knapsack->with_handovers[frontier->node];
        *full = *(knapsack->chosen[frontier->node] = take_point(frontier, knapsack->price)->candidate);
        add_handovers(knapsack, frontier, full);
    }
}

static void adopt_solution(Knapsack *knapsack) {
    EACH (frontier, knapsack->frontiers)
        knapsack->with_handovers[frontier->node] =
            *(knapsack->chosen[frontier->node] = frontier->points.at[frontier->taken].candidate);
    EACH (frontier, knapsack->frontiers)
        add_handovers(knapsack, frontier, &knapsack->with_handovers[frontier->node]);
}

static double spread_interval(const Knapsack *knapsack) {
    const Mapping *mapping = &knapsack->problem->mapping;
    double ns = 0;
    for (int node = 0; node < mapping->graph.nodes.count; node++)
        ns += fixed_work_ns(knapsack->problem, node) + knapsack->with_handovers[node].total_ns;
    return MAX(MAX(ns / mapping->chip.cores, knapsack->ideal_ns), input_port_ns(mapping));
}

// Busy cores hide a layer's delay behind other work, and idle ones do not. The latency is 0 if not yet known.
static double delay_weight(const Knapsack *knapsack, double latency) {
    double idle_share = latency > knapsack->interval_ns ? 1 - knapsack->interval_ns / latency : 0;
    return knapsack->weights.delay * (1 + IDLE_DELAY_FACTOR * idle_share * idle_share);
}

static double live_bytes(const Knapsack *knapsack) {
    const Mapping *mapping = &knapsack->problem->mapping;
    double all = 0, largest = 0;
    EACH (frontier, knapsack->frontiers) {
        const Candidate *chosen = knapsack->chosen[frontier->node];
        all += chosen->workers * chosen->live_elements;
        largest = MAX(largest, chosen->live_elements);
    }
    return (all / mapping->chip.cores + largest) * element_width(target_widths(&mapping->target).sum);
}

ChoiceEstimate choose_candidates(const Problem *problem, const Candidates *lists, CostWeights weights,
                                 Choice *choices) {
    const Chip *chip = &problem->mapping.chip;
    int nodes = problem->mapping.graph.nodes.count;
    Arena *arena = arena_new(NULL);
    Knapsack knapsack = {.arena = arena,
                         .problem = problem,
                         .lists = lists,
                         .weights = weights,
                         .ideal_ns = ideal_ns(problem, lists),
                         .prices = handover_prices(&problem->mapping),
                         .sensitivities = NEW(arena, Sensitivity, nodes),
                         .chosen = NEW(arena, const Candidate *, nodes),
                         .with_handovers = NEW(arena, Candidate, nodes)};
    double least_pj =
        least_sum(problem, lists, offsetof(Candidate, pj)) + static_mw(chip, chip->cores) * knapsack.ideal_ns;
    knapsack.ns_per_pj = weights.energy * knapsack.ideal_ns / MAX(least_pj, 1);
    knapsack.ns_per_pj = MIN(knapsack.ns_per_pj,
                             1 / MAX(static_mw(chip, chip->cores), 1e-9)); // beyond this, waiting costs more
    double spare = (double)chip->cores * chip->crossbars - fewest_crossbars(problem, lists);
    knapsack.reserve = MAX((1 - weights.fill) * spare, MIN(chip->cores, spare / 2));
    Sensitivity *sensitivities = knapsack.sensitivities, *fresh = NEW(arena, Sensitivity, nodes);
    const Candidate **chosen = NEW(arena, const Candidate *, nodes);
    for (int i = 0; i < nodes; i++) {
        sensitivities[i] = (Sensitivity){1.0 / chip->cores, knapsack.ideal_ns / weights.worker_time / 2};
        chosen[i] = &knapsack.with_handovers[i];
    }
    add_frontiers(&knapsack);
    LatencyModel *model = latency_model_new(arena, problem);
    bool fits = true;
    double latency = 0;
    for (int pass = 0; pass < CHOICE_PASSES && fits; pass++) {
        knapsack.interval_ns = spread_interval(&knapsack);
        knapsack.delay_weight = delay_weight(&knapsack, latency);
        find_frontiers(&knapsack);
        fits = solve_knapsack(&knapsack);
        adopt_solution(&knapsack);
        latency = model_latency(model, chosen, weights.worker_time, fresh);
        EACH (frontier, knapsack.frontiers) {
            choices[frontier->node] = chosen[frontier->node]->choice;
            latency += weights.crossbar_ns * chosen[frontier->node]->crossbars;
            Sensitivity *sensitivity = &sensitivities[frontier->node], now = fresh[frontier->node];
            *sensitivity = (Sensitivity){(sensitivity->work + now.work) / 2,
                                         pass ? sqrt(sensitivity->frame_ns * now.frame_ns) : now.frame_ns};
        }
    }
    ChoiceEstimate estimate = {fits ? latency : INFINITY, live_bytes(&knapsack)};
    arena_free(arena);
    return estimate;
}
