// Runs one trial.
#include "search/trial.h"

#include "base/number.h"

#include <math.h>

const char *const scheduler_names[] = {"dispatch", "peft", NULL};

// The share of local memory that a schedule may hold. The rest is for the gaps that packing leaves.
#define USABLE_MEMORY 0.75

static bool cut_into_tasks(Trial *trial, const Problem *problem, const Candidates *lists,
                           CostWeights weights) {
    if (isinf((trial->settings.placing.pipelines ? choose_pipeline : choose_candidates)(
            problem, lists, weights, trial->plan.choices)))
        return false;
    trial->tiling = tile_graph(trial->arena, problem, &trial->plan);
    return true;
}

// A large network is cut more coarsely, to keep its compile time down. If workers do not pack, finer
// ones and fewer replicas do so more easily.
static bool find_tiling(Trial *trial, const Problem *problem, const Candidates *lists) {
    enum { FEWEST_BANDS = 12, GENTLE_ATTEMPTS = 3 };
    CostWeights weights = trial->settings.weights;
    if (!cut_into_tasks(trial, problem, lists, weights))
        return false;
    double excess = trial->tiling->mapping.tasks.count / trial->settings.task_limit;
    if (excess > 1) {
        weights.tasks *= excess * excess;
        trial->plan.bands = (int)MAX(trial->plan.bands / (excess * excess), FEWEST_BANDS);
        cut_into_tasks(trial, problem, lists, weights);
    }
    for (int attempt = 0;
         !workers_pack(problem, trial->tiling, weights.fill == 0 || trial->settings.placing.pipelines);
         attempt++) {
        if (weights.largest * problem->mapping.chip.crossbars <= 1 && weights.fill == 0)
            return false;
        weights.largest *= 2.0 / 3;
        weights.fill = attempt < GENTLE_ATTEMPTS ? weights.fill * 0.9 : 0;
        if (!cut_into_tasks(trial, problem, lists, weights))
            return false;
    }
    return true;
}

static void place_trial(Trial *trial, const Problem *problem) {
    Arena *scratch = arena_new(trial->arena);
    const Mapping *unplaced = &trial->tiling->mapping;
    Workload *workload = lower_tasks(scratch, unplaced, LOWER_UNPLACED);
    JobGraph *graph = job_graph(scratch, workload, trial->tiling->workers.count, unplaced->tasks);
    trial->plan.cores = place_workers(trial->arena, problem, trial->tiling, graph, trial->settings.placing);
    trial->compile_work =
        workload->pim.calls.count + (int64_t)trial->tiling->workers.count * trial->settings.placing.moves / 8;
    arena_free(scratch);
}

// Each budget holds back more of the work that could run ahead.
static Schedule *schedule_within_memory(Trial *trial, const JobGraph *graph, Policy *policy) {
    double bound = USABLE_MEMORY * (double)memory_budget(&trial->mapping.chip, &trial->mapping.target).memory;
    Schedule *schedule = trial->settings.scheduler == SCHEDULER_PEFT
                             ? insert_jobs(trial->arena, graph)
                             : dispatch_jobs(trial->arena, graph, *policy);
    for (int parts = 2; (double)schedule->peak > bound && policy->budget != 1; parts *= 2) {
        policy->order = policy->order ? policy->order : streaming_order(trial->arena, graph);
        policy->budget = parts <= 8 ? MAX((int64_t)bound / parts, 1) : 1;
        schedule = dispatch_jobs(trial->arena, graph, *policy);
    }
    trial->overflow = MAX((double)schedule->peak / bound, 1);
    return schedule;
}

// In a loop, the interval is about the longest time from a core's first job to its last. So each pass
// holds the cores back until a little less than that before their last finish, which packs their work.
static void settle_rounds(Trial *trial, const JobGraph *graph, Policy policy) {
    enum { PASSES = 4 };
    const Workload *workload = trial->workload;
    double *release = NEW(trial->arena, double, graph->cores), heaviest = busiest_ns(workload, graph->cores);
    const Schedule *last = trial->schedule;
    trial->interval_ns = interval_ns(graph, last);
    policy.release = release;
    for (int pass = 0; pass < PASSES && trial->settings.scheduler == SCHEDULER_DISPATCH; pass++) {
        double aim = heaviest + MAX(trial->interval_ns - heaviest, 0) / PASSES;
        memset(release, 0, graph->cores * sizeof *release);
        for (int i = 0; i < workload->jobs.count; i++) {
            const Job *job = &workload->jobs.at[i];
            release[job->core] = MAX(release[job->core], last->finish[i] - aim);
            if (job->peer != NO_CORE)
                release[job->peer] = MAX(release[job->peer], last->finish[i] - aim);
        }
        Schedule *schedule = dispatch_jobs(trial->arena, graph, policy);
        double interval = interval_ns(graph, last = schedule);
        if (interval < trial->interval_ns &&
            (double)schedule->peak <=
                USABLE_MEMORY * (double)memory_budget(&trial->mapping.chip, &trial->mapping.target).memory) {
            trial->interval_ns = interval;
            trial->schedule = schedule;
        }
    }
}

static void schedule_trial(Trial *trial) {
    const TrialSettings *settings = &trial->settings;
    const Chip *chip = &trial->mapping.chip;
    Workload *workload = trial->workload = lower_tasks(trial->arena, &trial->mapping, LOWER_TO_PRICE);
    JobGraph *graph = job_graph(trial->arena, workload, trial->cores, trial->tiling->mapping.tasks);
    float *urgency = NEW(trial->arena, float, workload->jobs.count);
    for (int job = 0; job < workload->jobs.count; job++)
        urgency[job] = (float)((1 - settings->earliest_start_weight) * graph->tail[job] -
                               settings->earliest_start_weight * graph->head[job]);
    Policy policy = {.urgency = urgency,
                     .partner_wait =
                         settings->partner_wait * cost_mvmul(chip, trial->mapping.target.bits, 1).ns};
    trial->schedule = schedule_within_memory(trial, graph, &policy);
    if (settings->goal == GOAL_THROUGHPUT)
        settle_rounds(trial, graph, policy);
    trial->pj = workload->pj + static_mw(chip, trial->cores) * trial->schedule->ns;
    trial->compile_work += workload->pim.calls.count;
}

Problem confine(const Problem *problem, const TrialSettings *settings) {
    Problem confined = *problem;
    Chip *chip = &confined.mapping.chip;
    chip->cores = (int)MIN(MAX(settings->cores, 1), chip->cores);
    chip->crossbars = (int)MIN(MAX(settings->crossbars, 1), chip->crossbars);
    return confined;
}

Trial *run_trial(const Problem *problem, const Candidates *lists, TrialSettings settings) {
    Arena *arena = arena_new(NULL);
    Trial *trial = NEW(arena, Trial, 1);
    Problem confined = confine(problem, &settings);
    *trial = (Trial){.arena = arena,
                     .settings = settings,
                     .plan = {.choices = NEW(arena, Choice, problem->mapping.graph.nodes.count),
                              .ideal_ns = ideal_ns(&confined, lists),
                              .routing = settings.routing,
                              .bands = (int)MIN(ceil(settings.bands), INT_MAX)}};
    if (!find_tiling(trial, &confined, lists)) {
        arena_free(arena);
        return NULL;
    }
    place_trial(trial, &confined);
    trial->mapping = trial->tiling->mapping;
    trial->mapping.chip = problem->mapping.chip;
    Tasks *tasks = &trial->mapping.tasks;
    tasks->at = arena_copy(arena, tasks->at, tasks->count * sizeof(Task));
    EACH (task, *tasks) {
        task->core = ITEM(trial->plan.cores, task->core);
        trial->cores = MAX(trial->cores, task->core + 1);
    }
    schedule_trial(trial);
    return trial;
}
