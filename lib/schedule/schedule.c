// Runs a scheduler, and then the later stages' own passes where their effect on time or memory matters.
#include "schedule/schedulers.h"

#include "base/number.h"
#include "memory/alias.h"
#include "pim/replay.h"
#include "tuning/tuning.h"

#include <math.h>

const char *const scheduler_names[] = {"dispatch", "peft", NULL};

typedef struct {
    Arena *arena;
    const Workload *workload;
    const Chip *chip;
    ScheduleSettings settings;
    JobMemory memory;
    DispatchPolicy policy;
    int64_t global_bytes, buffer_bytes; // of all globals, and of all buffers
} Scheduling;

Schedule *schedule_new(Arena *arena, const Workload *workload) {
    int jobs = workload->graph->jobs.count;
    Schedule *schedule = NEW(arena, Schedule, 1);
    *schedule = (Schedule){.start = NEW(arena, float, jobs), .finish = NEW(arena, float, jobs)};
    RESERVE(arena, schedule->turns, jobs);
    return schedule;
}

Forecast schedule_forecast(const Schedule *schedule, Goal goal) {
    return (Forecast){goal, round(goal == GOAL_THROUGHPUT ? schedule->interval_ns : schedule->ns)};
}

// Whether the allocator may spill, or global memory could not take the spills in the worst case.
static bool is_tight(const Scheduling *self, const Schedule *schedule) {
    return (double)schedule->memory.peak_bytes > PACKING_EFFICIENCY * (double)local_limit(self->chip) ||
           self->global_bytes + self->buffer_bytes > global_limit(self->chip);
}

static double sum_pj(const Pim *pim, const CallPrice *prices) {
    double pj = 0;
    for (int at = 0; at < pim->calls.count; at++)
        pj += prices[at].pj;
    return pj;
}

// Completes a schedule's figures.
static Schedule *evaluated(const Scheduling *self, Schedule *schedule) {
    bool allocates = is_tight(self, schedule), loops = self->settings.goal == GOAL_THROUGHPUT;
    schedule->memory.global_bytes = self->global_bytes;
    if (!allocates && !loops)
        return schedule;
    Arena *scratch = arena_new(self->arena);
    Pim *program = sequence_jobs(scratch, self->workload->graph, schedule->turns);
    if (allocates) {
        bufferize(scratch, program);
        schedule->memory = allocate_memory(scratch, program);
    }
    if (loops || schedule->memory.spilled_bytes) {
        CallPrice *prices = price_calls(scratch, program, CORES_PHYSICAL);
        if (!allocates)
            discount_removable_copies(program, prices);
        if (loops)
            schedule->interval_ns = replay_interval(program, prices);
        if (schedule->memory.spilled_bytes) {
            schedule->ns = replay_latency(program, prices, NULL, NULL);
            schedule->spill_pj = MAX(sum_pj(program, prices) - self->workload->pj, 0);
        }
    }
    arena_free(scratch);
    return schedule;
}

static Schedule *dispatched(const Scheduling *self) {
    return evaluated(self, dispatch_jobs(self->arena, self->workload, &self->memory, self->policy));
}

// Workers that run ahead of their readers fill the memory. Ever shorter queues hold them back, at a small
// cost in time, for as long as anything is spilled. `first` is not yet evaluated.
static Schedule *within_memory(Scheduling *self, Schedule *first) {
    double limit = (double)local_limit(self->chip);
    Schedule *best =
        (double)first->memory.peak_bytes < HOPELESS_OVERFLOW * limit ? evaluated(self, first) : NULL;
    for (int depth = LONGEST_QUEUE; depth > 0 && (!best || best->memory.spilled_bytes); depth /= 2) {
        DispatchPolicy best_policy = self->policy;
        self->policy.gates = find_gates(self->arena, self->workload, depth);
        self->policy.budget = (int64_t)(RUN_AHEAD_SHARE * limit);
        Schedule *schedule = dispatched(self);
        if (!best || schedule->ns < best->ns)
            best = schedule;
        else
            self->policy = best_policy;
    }
    return best;
}

// When the program loops, the interval is about the longest time from a core's first job to its last. Each
// pass delays the start of every core, so that this time shrinks towards the busiest core's work.
static Schedule *pack_rounds(Scheduling *self, Schedule *best) {
    const JobGraph *graph = self->workload->graph;
    int cores = self->workload->cores;
    double *releases = NEW(self->arena, double, cores), busiest = busiest_ns(self->workload);
    self->policy.releases = releases;
    for (int pass = 0; pass < RELEASE_PASSES; pass++) {
        double aim = busiest + MAX(best->interval_ns - busiest, 0) / RELEASE_PASSES;
        memset(releases, 0, cores * sizeof *releases);
        for (int number = 0; number < graph->jobs.count; number++) {
            const Job *job = &graph->jobs.at[number];
            releases[job->core] = MAX(releases[job->core], best->finish[number] - aim);
            if (is_send(job))
                releases[job->sender] = MAX(releases[job->sender], best->finish[number] - aim);
        }
        Schedule *schedule = dispatched(self);
        if (schedule->interval_ns >= best->interval_ns)
            break;
        best = schedule;
    }
    return best;
}

static Scheduling scheduling_new(Arena *arena, const Workload *workload, ScheduleSettings settings) {
    const Pim *pim = &workload->graph->pim;
    float *priorities = NEW(arena, float, workload->graph->jobs.count);
    // The path counts from the job's end. Otherwise a long job would hold up the short ones that others wait
    // for.
    for (int job = 0; job < workload->graph->jobs.count; job++)
        priorities[job] =
            (float)((1 - settings.earliest_start_weight) * (workload->tail[job] - workload->prices[job].ns) -
                    settings.earliest_start_weight * workload->head[job]);
    Scheduling self = {.arena = arena,
                       .workload = workload,
                       .chip = &pim->chip,
                       .settings = settings,
                       .memory = job_memory(arena, workload->graph),
                       .policy = {.priorities = priorities,
                                  .partner_wait_ns = settings.partner_wait *
                                                     cost_mvmul(&pim->chip, pim->target.bits, 1).ns}};
    EACH (global, pim->globals)
        self.global_bytes += global_bytes(pim, global);
    EACH (buffer, pim->buffers)
        self.buffer_bytes += buffer_bytes(pim, buffer);
    return self;
}

Schedule *schedule_jobs(Arena *arena, const Workload *workload, ScheduleSettings settings) {
    Scheduling self = scheduling_new(arena, workload, settings);
    bool dispatches = settings.scheduler == SCHEDULER_DISPATCH;
    Schedule *best =
        within_memory(&self, dispatches ? dispatch_jobs(arena, workload, &self.memory, self.policy)
                                        : insert_jobs(arena, workload, &self.memory));
    return settings.goal == GOAL_THROUGHPUT && dispatches ? pack_rounds(&self, best) : best;
}
