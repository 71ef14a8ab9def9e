// Runs one trial: choose, tile, lower, place, bind, allocate crossbars, route, price and schedule.
#include "search/trial.h"

#include "base/number.h"
#include "memory/crossbars.h"
#include "plan/phases.h"
#include "route/route.h"

#include <math.h>

// Returns a rough time, which is infinite if no choice fits.
static double choose(Trial *trial, const Problem *problem, CostWeights weights) {
    const Candidates *lists = trial->settings.lists;
    if (trial->settings.ring)
        return choose_in_phases(trial->arena, problem, lists, weights, &trial->plan);
    return choose_candidates(problem, lists, weights, trial->plan.choices).ns;
}

static bool cut_into_tasks(Trial *trial, const Problem *problem, CostWeights weights) {
    if (isinf(choose(trial, problem, weights)))
        return false;
    trial->tiling = tile_graph(trial->arena, problem, &trial->plan);
    return true;
}

// A large network is cut more coarsely, to keep its compile time down. If workers do not pack, finer
// ones and fewer replicas do so more easily.
static bool find_tiling(Trial *trial, const Problem *problem) {
    CostWeights weights = trial->settings.weights;
    if (!cut_into_tasks(trial, problem, weights))
        return false;
    double excess = trial->tiling->mapping.tasks.count / trial->settings.task_limit;
    if (excess > 1) {
        weights.tasks *= excess;
        trial->plan.bands = (int)MAX(trial->plan.bands / excess, FEWEST_BANDS_PER_LAYER);
        cut_into_tasks(trial, problem, weights);
    }
    if (trial->settings.ring)
        return divide_into_phases(problem, trial->tiling, trial->plan.phasing.cuts);
    for (int attempt = 0; !workers_pack(problem, trial->tiling, weights.fill == 0); attempt++) {
        if (weights.largest * problem->mapping.chip.crossbars <= 1 && weights.fill == 0)
            return false;
        weights.largest *= REPACK_LARGEST_FACTOR;
        weights.fill = attempt < GENTLE_REPACKS ? weights.fill * REPACK_FILL_FACTOR : 0;
        if (!cut_into_tasks(trial, problem, weights))
            return false;
    }
    return true;
}

// To learn what each worker needs, its jobs are routed and priced as if it had a core to itself.
static void place_trial(Trial *trial, const Problem *problem, const JobGraph *unplaced, int mesh_columns) {
    Arena *scratch = arena_new(trial->arena);
    Mapping *mapping = &trial->mapping;
    const JobGraph *routed = route_sends(scratch, unplaced, mapping->routing, CORES_VIRTUAL);
    const Workload *workload = workload_new(scratch, routed, mapping->tasks, CORES_VIRTUAL);
    trial->plan.cores =
        place_workers(trial->arena, problem, trial->tiling, workload, trial->settings.placing);
    int columns = problem->mapping.chip.mesh_columns;
    EACH (core, trial->plan.cores)
        *core += *core / columns * (mesh_columns - columns);
    EACH (task, mapping->tasks)
        task->core = ITEM(trial->plan.cores, task->worker);
    trial->compile_work += routed->pim.calls.count +
                           (int64_t)trial->tiling->workers.count *
                               moves_per_worker(trial->tiling, trial->tiling->workers.count) / MOVES_PER_CALL;
    arena_free(scratch);
}

static void schedule_trial(Trial *trial) {
    Mapping *mapping = &trial->mapping;
    const Pim *pim = &mapping->jobs.pim;
    trial->compile_work += pim->calls.count;
    trial->largest_call = find_largest_call(pim);
    if (trial->largest_call.bytes > local_limit(&pim->chip)) {
        trial->shortage = SHORT_OF_LOCAL_MEMORY;
        return;
    }
    trial->workload = workload_new(trial->arena, &mapping->jobs, mapping->tasks, CORES_PHYSICAL);
    const Schedule *schedule = trial->schedule =
        schedule_jobs(trial->arena, trial->workload, trial->settings.scheduling);
    if (schedule->memory.global_bytes > global_limit(&pim->chip))
        trial->shortage = SHORT_OF_GLOBAL_MEMORY;
    mapping->jobs = *schedule->graph;
    mapping->turns = schedule->turns;
    mapping->forecast = schedule_forecast(schedule, trial->settings.scheduling.goal);
    trial->pj = trial->workload->pj + schedule->spill_pj +
                static_mw(&pim->chip, trial->workload->cores) * schedule->ns;
}

// The width of a square block of the mesh with that many cores, or of the mesh if it has no such block.
static int square_columns(const Chip *chip, int cores) {
    int columns = MAX((int)ceil(sqrt(cores)), typical_partner(chip) + 1);
    bool fits = columns < chip->mesh_columns && ceil_div(cores, columns) * chip->mesh_columns <= chip->cores;
    return fits && !chip->link_rows.count ? columns : chip->mesh_columns;
}

Problem confine(const Problem *problem, const TrialSettings *settings) {
    Problem confined = *problem;
    Chip *chip = &confined.mapping.chip;
    chip->cores = (int)MIN(MAX(settings->cores, 1), chip->cores);
    if (settings->is_square)
        chip->mesh_columns = square_columns(&problem->mapping.chip, chip->cores);
    chip->crossbars = (int)MIN(MAX(settings->crossbars, 1), chip->crossbars);
    confined.budget =
        memory_budget_for(&problem->mapping.chip, &problem->mapping.target, settings->tasks_per_memory);
    return confined;
}

Trial *run_trial(const Problem *problem, TrialSettings settings) {
    Arena *arena = arena_new(NULL);
    Trial *trial = NEW(arena, Trial, 1);
    Problem confined = confine(problem, &settings);
    *trial =
        (Trial){.arena = arena,
                .settings = settings,
                .plan = {.choices = NEW(arena, Choice, problem->mapping.graph.nodes.count),
                         .ideal_ns = ideal_ns(&confined, settings.lists),
                         .routing = settings.routing,
                         .phasing = {.crossbars = confined.mapping.chip.crossbars, .ring = settings.ring},
                         .bands = (int)MIN(ceil(settings.bands), INT_MAX)}};
    if (!find_tiling(trial, &confined)) {
        arena_free(arena);
        return NULL;
    }
    Mapping *mapping = &trial->mapping;
    *mapping = trial->tiling->mapping;
    Lowered *lowered = lower_tasks(arena, mapping);
    place_trial(trial, &confined, &lowered->graph, problem->mapping.chip.mesh_columns);
    mapping->chip = lowered->graph.pim.chip = problem->mapping.chip;
    bind_workers(arena, lowered, mapping->tasks, settings.ring || mapping->chip.rob_size == 1);
    allocate_crossbars(arena, &lowered->graph, settings.ring);
    mapping->jobs = *route_sends(arena, &lowered->graph, mapping->routing, CORES_PHYSICAL);
    arena_release(lowered->graph.pim.calls.at);
    arena_release(lowered->graph.jobs.at);
    schedule_trial(trial);
    return trial;
}
