// Placement minimises the sum of the squares of the cores' load profiles, which evens out the load at every
// scale of time, plus the time of the transfers. For a pipeline it evens out the time that each core spends
// on a round instead. It starts greedily, and then anneals by moves and swaps.
#include "place/place.h"

#include "base/ranked.h"
#include "base/search.h"
#include "plan/latency.h"

#include <math.h>

enum { NO_WORKER = -1 };

typedef struct {
    Profile load;
    int crossbars;
    Ints residents;
} CoreLoad;

typedef struct {
    Arena *arena;
    const Chip *chip;
    PlaceSettings placing;
    const Worker *workers;
    const Demand *demands;
    int cores;
    Ints all;            // the workers' numbers
    int *pins, *core_of; // per worker: the core that the plan gives it, and that it has; or NO_CORE
    CoreLoad *loads;
    float *links;  // the mean of there and back, if the table is small
    float *starts; // per worker: when its layer starts in the latency model
    float mean_ns;
} Placer;

static inline float dot(const Profile *a, const Profile *b) {
    enum { LANES = 8 };
    float sums[LANES] = {0}, sum = 0;
    for (int i = 0; i < FEATURES; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += a->at[i + lane] * b->at[i + lane];
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

static inline Profile plus(Profile a, const Profile *b, float sign) {
    for (int i = 0; i < FEATURES; i++)
        a.at[i] += sign * b->at[i];
    return a;
}

// The cost of the worker's traffic if it were on `core`, leaving out its traffic with `ignored`.
static inline float traffic_cost(const Placer *placer, int worker, int core, int ignored) {
    float cost = 0;
    EACH (edge, placer->demands[worker].edges) {
        int other = placer->core_of[edge->worker];
        if (other != core && other != NO_CORE && edge->worker != ignored)
            cost += edge->fixed + edge->flits * (placer->links ? placer->links[core * placer->cores + other]
                                                               : (float)link_ns(placer->chip, core, other));
    }
    return (float)placer->placing.traffic * cost;
}

// In a pipeline, the cost of a core after it loses one worker and gains another. A round takes the core
// from its first worker's start to its last one's end, and the cube makes the slowest core count most.
static float round_cost(const Placer *placer, int core, int lost, int gained) {
    const Ints *residents = &placer->loads[core].residents;
    float ns = 0, first = INFINITY, last = -INFINITY;
    for (int i = -1; i < residents->count; i++) {
        int worker = i < 0 ? gained : residents->at[i];
        if (worker == NO_WORKER || worker == lost)
            continue;
        ns += placer->demands[worker].ns;
        first = MIN(first, placer->starts[worker]);
        last = MAX(last, placer->starts[worker]);
    }
    float ratio = ns / placer->mean_ns + (float)placer->placing.skew * MAX(last - first, 0);
    return ratio * ratio * ratio * placer->mean_ns;
}

// Workers of one node are busy at the very same time, which the profiles are too coarse to show.
static float contention(const Placer *placer, int worker, int core, int ignored) {
    int siblings = 0;
    EACH (resident, placer->loads[core].residents)
        siblings += placer->workers[*resident].node == placer->workers[worker].node && *resident != worker &&
                    *resident != ignored;
    return CONTENTION_WEIGHT * (float)siblings * placer->demands[worker].ns;
}

static float cost_of_joining(const Placer *placer, int worker, int core) {
    return placer->placing.pipelines
               ? round_cost(placer, core, NO_WORKER, worker) - round_cost(placer, core, NO_WORKER, NO_WORKER)
               : 2 * dot(&placer->loads[core].load, &placer->demands[worker].profile) +
                     contention(placer, worker, core, NO_WORKER);
}

// What moving `worker` to `core`, in exchange for `other` unless that is NO_WORKER, would add.
static float cost_of_exchange(const Placer *placer, int worker, int core, int other) {
    int home = placer->core_of[worker];
    float cost = traffic_cost(placer, worker, core, other) - traffic_cost(placer, worker, home, other);
    if (other != NO_WORKER)
        cost += traffic_cost(placer, other, home, worker) - traffic_cost(placer, other, core, worker);
    if (placer->placing.pipelines)
        return cost + round_cost(placer, core, other, worker) -
               round_cost(placer, core, NO_WORKER, NO_WORKER) + round_cost(placer, home, worker, other) -
               round_cost(placer, home, NO_WORKER, NO_WORKER);
    cost += contention(placer, worker, core, other) - contention(placer, worker, home, other);
    if (other != NO_WORKER)
        cost += contention(placer, other, home, worker) - contention(placer, other, core, worker);
    const Profile *profile = &placer->demands[worker].profile;
    Profile moved = other == NO_WORKER ? *profile : plus(*profile, &placer->demands[other].profile, -1);
    Profile excess = plus(plus(placer->loads[core].load, &placer->loads[home].load, -1), &moved, 1);
    return cost + 2 * dot(&moved, &excess);
}

static void assign(Placer *placer, int worker, int core) {
    const Profile *profile = &placer->demands[worker].profile;
    if (placer->core_of[worker] != NO_CORE) {
        CoreLoad *old = &placer->loads[placer->core_of[worker]];
        int *entry = old->residents.at;
        while (*entry != worker)
            entry++;
        *entry = old->residents.at[--old->residents.count];
        old->load = plus(old->load, profile, -1);
        old->crossbars -= placer->workers[worker].crossbars;
    }
    CoreLoad *load = &placer->loads[placer->core_of[worker] = core];
    PUSH(placer->arena, load->residents, worker);
    load->load = plus(load->load, profile, 1);
    load->crossbars += placer->workers[worker].crossbars;
}

static void clear_cores(Placer *placer) {
    placer->loads = NEW(placer->arena, CoreLoad, placer->cores);
    EACH (worker, placer->all)
        placer->core_of[*worker] = NO_CORE;
}

static int room_for(const Placer *placer, int worker, int core) {
    bool is_allowed = placer->pins[worker] == NO_CORE || placer->pins[worker] == core;
    return is_allowed
               ? placer->chip->crossbars - placer->loads[core].crossbars - placer->workers[worker].crossbars
               : -1;
}

// Places those of `workers` that have no core yet, the largest first. With `tightly`, each takes the
// fullest core that holds it, whatever that costs.
static bool place_greedily(Placer *placer, Ints workers, bool tightly) {
    Ranking queue = {0};
    EACH (worker, workers) {
        double ns = tightly ? 0 : placer->demands[*worker].ns,
               size = placer->workers[*worker].crossbars + ns / (ns + 1e3);
        if (placer->core_of[*worker] == NO_CORE)
            PUSH(placer->arena, queue,
                 (Ranked){placer->pins[*worker] == NO_CORE ? -size : -INFINITY, *worker});
    }
    sort_ranking(queue);
    int next = 0;
    EACH (next_worker, queue) {
        int best = NO_CORE;
        float least = INFINITY;
        for (int seen = 0, tried = 0; seen < placer->cores && tried < MOST_CORES_TRIED; seen++) {
            int core = (next + seen) % placer->cores, room = room_for(placer, next_worker->item, core);
            if (room < 0)
                continue;
            tried++;
            float cost = tightly ? (float)room : cost_of_joining(placer, next_worker->item, core);
            best = cost < least || best == NO_CORE ? core : best;
            least = MIN(least, cost);
        }
        if (best == NO_CORE)
            return false;
        assign(placer, next_worker->item, best);
        next = tightly ? best : best + 1;
    }
    return true;
}

// Gives consecutive layers consecutive cores, up to `limit_ns` each. False if the cores run out.
static bool fill_in_order(Placer *placer, const Ranked *queue, double limit_ns) {
    clear_cores(placer);
    double ratio = limit_ns / placer->mean_ns, limit = ratio * ratio * ratio * placer->mean_ns;
    for (int i = 0, newest = 0; i < placer->all.count; i++) {
        int worker = queue[i].item, core = MAX(newest - OPEN_PIPELINE_CORES, 0);
        while (core < placer->cores &&
               (room_for(placer, worker, core) < 0 || round_cost(placer, core, NO_WORKER, worker) > limit))
            core++;
        if (core == placer->cores)
            return false;
        assign(placer, worker, core);
        newest = MAX(newest, core);
    }
    return true;
}

static void place_in_ranges(Placer *placer) {
    enum { SLOWEST = 64, HALVINGS = 10 };
    Ranked *queue = NEW(placer->arena, Ranked, placer->all.count);
    EACH (worker, placer->all)
        queue[*worker] = (Ranked){placer->starts[*worker], *worker};
    sort_ranking((Ranking){queue, placer->all.count, 0});
    double fast = placer->mean_ns, slow = SLOWEST * fast;
    BISECT(limit, fast, slow, HALVINGS, fill_in_order(placer, queue, limit));
    fill_in_order(placer, queue, slow);
}

static bool may_exchange(const Placer *placer, int worker, int core, int other) {
    int home = placer->core_of[worker];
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
    int partner = demand->edges.count && !random_below(seed, 4)
                      ? demand->edges.at[random_below(seed, demand->edges.count)].worker
                      : worker;
    return partner == worker || placer->core_of[partner] == NO_CORE ? random_below(seed, placer->cores)
                                                                    : placer->core_of[partner];
}

// `temperature` is the starting temperature, in squares of a typical worker's profile.
static void anneal(Placer *placer, Ints workers, double moves_each, double temperature) {
    enum { TYPICAL_EDGES = 16, HOPELESS = 8 };
    double heat = 0, edges = 0;
    EACH (worker, workers) {
        const Demand *demand = &placer->demands[*worker];
        heat += temperature * dot(&demand->profile, &demand->profile) / workers.count;
        edges += (double)demand->edges.count / workers.count;
    }
    int64_t moves =
        placer->cores > 1 ? (int64_t)(moves_each * workers.count / MAX(edges / TYPICAL_EDGES, 1)) : 0;
    double cooling = pow(ANNEAL_COOLING, -1 / (double)MAX(moves, 1));
    uint64_t seed = placer->placing.seed;
    for (int64_t move = 0; move < moves; move++) {
        int worker = ITEM(workers, random_below(&seed, workers.count)), home = placer->core_of[worker];
        int core = pick_core(placer, worker, &seed);
        const Ints *there = &placer->loads[core].residents;
        int pick = random_below(&seed, there->count + 1 + there->count / 2),
            other = pick < there->count ? there->at[pick] : NO_WORKER;
        heat *= cooling;
        if (!may_exchange(placer, worker, core, other))
            continue;
        float cost = cost_of_exchange(placer, worker, core, other);
        if (cost >= 0 && (cost >= HOPELESS * heat || random_unit(&seed) > exp(-cost / heat)))
            continue;
        assign(placer, worker, core);
        if (other != NO_WORKER)
            assign(placer, other, home);
    }
}

static Placer new_placer(Arena *arena, const Problem *problem, const Tiling *tiling) {
    const Chip *chip = &tiling->mapping.chip;
    int count = tiling->workers.count;
    Placer placer = {.arena = arena,
                     .chip = chip,
                     .workers = tiling->workers.at,
                     .cores = MIN(chip->cores, count),
                     .pins = NEW(arena, int, count),
                     .core_of = NEW(arena, int, count)};
    for (int first = 0, end; first < count; first = end) {
        const Constraint *constraint = &problem->constraints[placer.workers[first].node];
        for (end = first; end < count && placer.workers[end].node == placer.workers[first].node; end++) {
            placer.pins[end] =
                end - first < constraint->cores.count ? constraint->cores.at[end - first] : NO_CORE;
            placer.cores = MAX(placer.cores, placer.pins[end] + 1);
            PUSH(arena, placer.all, end);
        }
        REQUIRE(!constraint->cores.count || constraint->cores.count == end - first,
                "%s has %d workers but lists %d cores; leave \"cores\" out to have them placed",
                constraint->place, end - first, constraint->cores.count);
    }
    clear_cores(&placer);
    return placer;
}

bool workers_pack(const Problem *problem, const Tiling *tiling, bool tightly) {
    Placer placer = new_placer(arena_new(NULL), problem, tiling);
    placer.demands = NEW(placer.arena, Demand, placer.all.count);
    bool packs = place_greedily(&placer, placer.all, true);
    clear_cores(&placer);
    packs = packs && (tightly || place_greedily(&placer, placer.all, false));
    arena_free(placer.arena);
    return packs;
}

static void tabulate_links(Placer *placer) {
    enum { LARGEST_TABLE = 512 };
    int cores = placer->cores;
    placer->links = cores <= LARGEST_TABLE ? NEW(placer->arena, float, (size_t)cores *cores) : NULL;
    for (int a = 0; a < cores && placer->links; a++)
        for (int b = 0; b < cores; b++)
            placer->links[a * cores + b] =
                (float)(link_ns(placer->chip, a, b) + link_ns(placer->chip, b, a)) / 2;
}

Ints place_workers(Arena *arena, const Problem *problem, const Tiling *tiling, const Workload *workload,
                   PlaceSettings placing) {
    Placer placer = new_placer(arena_new(arena), problem, tiling);
    placer.placing = placing;
    placer.demands = measure_demands(placer.arena, workload, placer.all.count, placer.cores);
    tabulate_links(&placer);
    placer.mean_ns = 1;
    placer.starts = NEW(placer.arena, float, placer.all.count);
    const LatencyModel *model = latency_model_new(placer.arena, problem);
    EACH (worker, placer.all) {
        placer.mean_ns += placer.demands[*worker].ns / (float)placer.cores;
        placer.starts[*worker] = (float)model_start(model, placer.workers[*worker].node);
    }

    // On a full chip little can move, so the light workers come in once the others have settled.
    Ints busy = {0};
    EACH (worker, placer.all)
        if (placer.pins[*worker] != NO_CORE ||
            placer.demands[*worker].ns >= LIGHT_WORKER_DENSITY * placer.mean_ns *
                                              placer.workers[*worker].crossbars / placer.chip->crossbars)
            PUSH(placer.arena, busy, *worker);
    double temperature = placing.pipelines ? PIPELINE_START_TEMPERATURE : START_TEMPERATURE;
    if (placing.pipelines)
        place_in_ranges(&placer);
    bool packs = place_greedily(&placer, busy, false);
    if (packs)
        anneal(&placer, busy, moves_per_worker(tiling), temperature);
    if (packs && place_greedily(&placer, placer.all, false)) {
        anneal(&placer, placer.all, moves_per_worker(tiling) / 8.0, temperature / 100);
    } else {
        clear_cores(&placer);
        place_greedily(&placer, placer.all, true);
        anneal(&placer, placer.all, moves_per_worker(tiling), temperature);
    }
    Ints placed = {arena_copy(arena, placer.core_of, placer.all.count * sizeof(int)), placer.all.count,
                   placer.all.count};
    arena_free(placer.arena);
    return placed;
}
