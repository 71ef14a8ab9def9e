// The order of placement's steps, and the cores that a plan pins workers to.
#include "place/placer.h"

static void require_pins_fit(const Placer *placer, const Problem *problem) {
    int64_t *pinned = NEW(placer->arena, int64_t, placer->cores);
    EACH (worker, placer->all) {
        int core = placer->pins[*worker];
        if (core == NO_CORE)
            continue;
        pinned[core] += placer->workers[*worker].crossbars;
        REQUIRE(pinned[core] <= placer->chip->crossbars,
                "%s: core %d is given %lld crossbars so far, and %s %d",
                problem->constraints[placer->workers[*worker].node].place, core, (long long)pinned[core],
                problem->phasing.ring ? "the plan's \"phases\" allow" : "has", placer->chip->crossbars);
    }
}

Placer new_placer(Arena *arena, const Problem *problem, const Tiling *tiling) {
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
    require_pins_fit(&placer, problem);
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

// Places the workers of one phase, on cores that hold no others. Those of earlier phases only draw them.
static void place_phase(Placer *placer, const Problem *problem, double moves) {
    require_pins_fit(placer, problem);
    clear_cores(placer);
    placer->mean_ns = 1;
    EACH (worker, placer->all)
        placer->mean_ns += placer->demands[*worker].ns / (float)placer->cores;

    // On a full chip little can move, so the light workers come in once the others have settled.
    Ints busy = {0};
    EACH (worker, placer->all)
        if (placer->pins[*worker] != NO_CORE ||
            placer->demands[*worker].ns >= LIGHT_WORKER_DENSITY * placer->mean_ns *
                                               placer->workers[*worker].crossbars / placer->chip->crossbars)
            PUSH(placer->arena, busy, *worker);
    bool packs = place_greedily(placer, busy, false);
    if (packs)
        anneal(placer, busy, moves, START_TEMPERATURE);
    if (packs && place_greedily(placer, placer->all, false)) {
        anneal(placer, placer->all, moves * FINAL_ANNEAL_MOVES, START_TEMPERATURE * FINAL_ANNEAL_TEMPERATURE);
    } else {
        clear_cores(placer);
        REQUIRE(place_greedily(placer, placer->all, true),
                "the cores that the plan gives to some workers leave no room for the others of their phase");
        anneal(placer, placer->all, moves, START_TEMPERATURE);
    }
}

Ints place_workers(Arena *arena, const Problem *problem, const Tiling *tiling, const Workload *workload,
                   PlaceSettings placing) {
    Placer placer = new_placer(arena_new(arena), problem, tiling);
    Ints workers = placer.all;
    placer.placing = placing;
    placer.demands = measure_demands(placer.arena, workload, workers.count, placer.cores);
    tabulate_links(&placer);
    for (int first = 0, end = 0; first < workers.count; first = end) {
        while (end < workers.count && placer.workers[end].phase == placer.workers[first].phase)
            end++;
        placer.all = (Ints){workers.at + first, end - first, 0};
        place_phase(&placer, problem, placing.balances ? 0 : moves_per_worker(tiling, end - first));
    }
    if (placing.balances)
        balance_work(&placer, workload);
    Ints placed = {arena_copy(arena, placer.core_of, workers.count * sizeof(int)), workers.count,
                   workers.count};
    arena_free(placer.arena);
    return placed;
}
