// Runs a scheduler, and then the later stages' own passes where their effect on time or memory matters.
#include "schedule/schedulers.h"

#include "base/number.h"
#include "memory/alias.h"
#include "pim/lag.h"
#include "pim/replay.h"
#include "schedule/overlap.h"
#include "tuning/tuning.h"

#include <math.h>

const char *const scheduler_names[] = {"dispatch", "peft", NULL};

typedef struct {
    Arena *arena;
    const Workload *workload;
    const Overlap *overlap; // whose round the workload is, or NULL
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

// The dispatcher sees neither the signals of posts, nor the order in which requests really reach the port.
// Those count for most if the port is busy, or in a small program, which is also quick to replay.
static bool needs_replay(const Scheduling *self, const Schedule *schedule) {
    return schedule->memory.spilled_bytes || self->workload->port_ns > BUSY_PORT_SHARE * schedule->ns ||
           self->workload->graph->pim.calls.count <= MOST_REPLAYED_CALLS;
}

// Takes the schedule's times from a replay of its program.
static void retime(const Scheduling *self, Schedule *schedule, const Pim *program, bool is_bufferized) {
    Arena *scratch = arena_new(self->arena);
    CallPrice *prices = price_calls(scratch, program, CORES_PHYSICAL);
    if (!is_bufferized)
        discount_removable_copies(program, prices);
    if (self->settings.goal == GOAL_THROUGHPUT)
        schedule->interval_ns = replay_interval(program, prices);
    if (needs_replay(self, schedule))
        schedule->ns = replay_latency(program, prices, NULL, NULL);
    if (schedule->memory.spilled_bytes)
        schedule->spill_pj = MAX(sum_pj(program, prices) - self->workload->pj, 0);
    arena_free(scratch);
}

// Completes a schedule's figures. Its times are infinite if what it carries from round to round does not fit.
static Schedule *evaluated(const Scheduling *self, Schedule *schedule) {
    bool allocates = self->overlap || is_tight(self, schedule),
         loops = self->settings.goal == GOAL_THROUGHPUT;
    schedule->memory.global_bytes = self->global_bytes;
    schedule->graph = self->overlap ? &self->overlap->lagged : self->workload->graph;
    if (!allocates && !loops && !needs_replay(self, schedule))
        return schedule;
    Arena *scratch = arena_new(self->arena);
    Pim *program = sequence_jobs(scratch, schedule->graph, schedule->turns);
    if (allocates)
        bufferize(scratch, program);
    if (self->overlap && find_largest_call(program).bytes > local_limit(self->chip)) {
        schedule->ns = schedule->interval_ns = INFINITY;
    } else {
        schedule->memory = allocates ? allocate_memory(scratch, program) : schedule->memory;
        if (loops || needs_replay(self, schedule))
            retime(self, schedule, program, allocates);
    }
    arena_free(scratch);
    return schedule;
}

static double goal_ns(const Scheduling *self, const Schedule *schedule) {
    return self->settings.goal == GOAL_THROUGHPUT ? schedule->interval_ns : schedule->ns;
}

static bool is_cramped(const Schedule *schedule) {
    return schedule->memory.spilled_bytes || isinf(schedule->ns);
}

// Workers that run ahead of their readers fill the memory. Ever shorter queues hold them back, at a small
// cost in time, for as long as anything is spilled.
static Schedule *within_memory(Scheduling *self) {
    double limit = (double)local_limit(self->chip);
    Schedule *best = self->settings.scheduler == SCHEDULER_PEFT
                         ? insert_jobs(self->arena, self->workload, &self->memory)
                         : dispatch_jobs(self->arena, self->workload, &self->memory, self->policy);
    best = (double)best->memory.peak_bytes < HOPELESS_OVERFLOW * limit ? evaluated(self, best) : NULL;
    for (int depth = LONGEST_QUEUE; depth > 0 && (!best || is_cramped(best)); depth /= 2) {
        self->policy.gates = self->overlap
                                 ? find_round_gates(self->arena, self->overlap, depth * PIPELINE_LEAD)
                                 : find_gates(self->arena, self->workload, depth);
        self->policy.budget = (int64_t)(RUN_AHEAD_SHARE * limit);
        Schedule *schedule =
            evaluated(self, dispatch_jobs(self->arena, self->workload, &self->memory, self->policy));
        best = !best || goal_ns(self, schedule) < goal_ns(self, best) ? schedule : best;
    }
    return best;
}

// A job's urgency counts from its end. Otherwise a long job would hold up the short ones that others wait
// for.
static float *find_priorities(Arena *arena, const Workload *workload, bool overlaps,
                              ScheduleSettings settings) {
    if (!overlaps)
        return find_remaining_times(arena, workload, settings.earliest_start_weight);
    float *priorities = NEW(arena, float, workload->graph->jobs.count);
    for (int job = 0; job < workload->graph->jobs.count; job++)
        priorities[job] = workload->tail[job] - workload->prices[job].ns;
    return priorities;
}

// `overlap` may be NULL.
static Scheduling scheduling_new(Arena *arena, const Workload *workload, const Overlap *overlap,
                                 ScheduleSettings settings) {
    const Pim *pim = &workload->graph->pim;
    const float *priorities = find_priorities(arena, workload, overlap, settings);
    Scheduling self = {.arena = arena,
                       .workload = workload,
                       .overlap = overlap,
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

static Schedule *overlapped(Arena *arena, const Workload *workload, ScheduleSettings settings, double slack) {
    const double *positions = find_positions(arena, workload, slack);
    if (!positions)
        return NULL;
    const Overlap *overlap = overlap_rounds(arena, workload, positions);
    Scheduling self = scheduling_new(arena, &overlap->round, overlap, settings);
    return within_memory(&self);
}

// Slack takes memory. If that is short, rounds overlap with less of it, or else not at all.
Schedule *schedule_jobs(Arena *arena, const Workload *workload, ScheduleSettings settings) {
    bool overlaps = settings.goal == GOAL_THROUGHPUT && settings.slack > 0 &&
                    settings.scheduler == SCHEDULER_DISPATCH && pim_may_overlap(&workload->graph->pim);
    Schedule *best = overlaps ? overlapped(arena, workload, settings, settings.slack) : NULL;
    if (best && is_cramped(best)) {
        Schedule *taut = overlapped(arena, workload, settings, settings.slack * TAUT_SLACK_SHARE);
        best = taut && taut->interval_ns < best->interval_ns ? taut : best;
    }
    if (best && !is_cramped(best))
        return best;
    Scheduling self = scheduling_new(arena, workload, NULL, settings);
    Schedule *plain = within_memory(&self);
    bool overlap_fits = best && best->memory.global_bytes <= global_limit(self.chip);
    return overlap_fits && best->interval_ns < plain->interval_ns ? best : plain;
}
