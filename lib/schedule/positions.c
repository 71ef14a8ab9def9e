// The ideal pipeline. Every worker spreads its tasks evenly over one round, so that each core has work of all
// its workers at all times. A job follows what it depends on with some time to spare, since it shares its
// core.
#include "schedule/overlap.h"

#include "tuning/tuning.h"

#include <math.h>

// What a job does in global memory, which restricts its lag. A job that follows no input only makes
// constants.
enum { LOADS_INPUT = 1, STORES_OUTPUT = 2, LOADS_POST = 4, FOLLOWS_INPUT = 8 };

typedef struct {
    const Workload *workload;
    const JobGraph *graph;
    double slack, round_ns;
    const int *tasks;  // see count_worker_tasks
    int *roles;        // per job
    double *positions; // per job
} IdealPipeline;

static int role_of(const Pim *pim, const Call *call) {
    Opcode op = call_op(pim, call);
    if (op != OP_LD && op != OP_ST)
        return 0;
    GlobalKind kind = pim->globals.at[call->value[op == OP_LD]].kind;
    return kind == GLOBAL_INPUT                    ? LOADS_INPUT | FOLLOWS_INPUT
           : kind == GLOBAL_OUTPUT                 ? STORES_OUTPUT
           : kind == GLOBAL_SCRATCH && op == OP_LD ? LOADS_POST
                                                   : 0;
}

static int *find_roles(Arena *arena, const JobGraph *graph) {
    int *roles = NEW(arena, int, graph->jobs.count);
    for (int number = 0; number < graph->jobs.count; number++) {
        const Job *job = &graph->jobs.at[number];
        for (int at = job->first_call; at < job->first_call + job->calls; at++)
            roles[number] |= role_of(&graph->pim, &graph->pim.calls.at[at]);
        EACH_SAME_ROUND (dependence, job)
            roles[number] |= roles[dependence->job] & FOLLOWS_INPUT;
    }
    return roles;
}

// From the job's start until those that depend on it may start. A worker's next task may be one of those, and
// must keep to its pace.
static double allowance(const IdealPipeline *self, int job) {
    bool travels = is_send(&self->graph->jobs.at[job]) || self->roles[job] & LOADS_POST;
    return MIN(PIPELINE_STRETCH * self->workload->prices[job].ns / self->round_ns, 1.0 / self->tasks[job]) +
           (travels ? self->slack : 0);
}

// Each job as early as its operands and its worker's pace allow. Too long a pipeline is then squeezed.
static void place_early(const IdealPipeline *self) {
    double *positions = self->positions, last = 0;
    for (int job = 0; job < self->graph->jobs.count; job++) {
        int previous = self->workload->previous_task[job];
        positions[job] = previous == NO_JOB ? 0 : positions[previous] + 1.0 / self->tasks[job];
        EACH_SAME_ROUND (dependence, &self->graph->jobs.at[job])
            if (self->roles[dependence->job] & FOLLOWS_INPUT)
                positions[job] =
                    MAX(positions[job], positions[dependence->job] + allowance(self, dependence->job));
        last = MAX(last, positions[job]);
    }
    for (int job = 0; job < self->graph->jobs.count && last > LONGEST_PIPELINE; job++)
        positions[job] *= LONGEST_PIPELINE / last;
}

static double end_of_round(double position) {
    return nextafter(floor(position) + 1, 0);
}

// Constants are made just before they are needed, and inputs are loaded in the first round.
static void pull_back(const IdealPipeline *self) {
    const Workload *workload = self->workload;
    double *positions = self->positions;
    for (int job = self->graph->jobs.count - 1; job >= 0; job--) {
        double needed = INFINITY;
        for (int i = workload->first_dependent[job]; i < workload->first_dependent[job + 1]; i++)
            needed = MIN(needed, positions[workload->dependents[i]]);
        if (!(self->roles[job] & FOLLOWS_INPUT) && !isinf(needed))
            positions[job] = MAX(needed - allowance(self, job), 0);
        positions[job] =
            MIN(positions[job], self->roles[job] & LOADS_INPUT ? MIN(needed, end_of_round(0)) : needed);
    }
}

// A post has room for one sample, so it is loaded in the round that stores it. Returns whether a load has
// moved.
static bool pull_posts_back(const IdealPipeline *self) {
    const Job *jobs = self->graph->jobs.at;
    bool has_moved = false;
    for (int job = 0; job < self->graph->jobs.count; job++) {
        if (!(self->roles[job] & LOADS_POST))
            continue;
        EACH_SAME_ROUND (store, &jobs[job]) {
            double latest = end_of_round(self->positions[store->job]);
            if (jobs[store->job].core != jobs[job].core && self->positions[job] > latest) {
                self->positions[job] = latest;
                self->roles[job] |= FOLLOWS_INPUT; // so that it stays there, even if it is a constant
                has_moved = true;
            }
        }
    }
    return has_moved;
}

// Outputs are stored in the last round. Returns the delay, or 0 if that would hold back a load.
static int push_outputs(const IdealPipeline *self) {
    double *positions = self->positions;
    int delay = 0;
    for (int job = 0; job < self->graph->jobs.count; job++)
        delay = MAX(delay, (int)positions[job]);
    for (int job = 0; job < self->graph->jobs.count; job++) {
        double position = MAX(positions[job], self->roles[job] & STORES_OUTPUT ? delay : 0);
        EACH_SAME_ROUND (dependence, &self->graph->jobs.at[job])
            position = MAX(position, positions[dependence->job]);
        if (self->roles[job] & (LOADS_INPUT | LOADS_POST) && (int)position != (int)positions[job])
            return 0;
        positions[job] = position;
    }
    return delay;
}

double *find_positions(Arena *arena, const Workload *workload, double slack) {
    Arena *scratch = arena_new(arena);
    IdealPipeline self = {.workload = workload,
                          .graph = workload->graph,
                          .slack = slack,
                          .round_ns = MAX(busiest_ns(workload), 1),
                          .tasks = count_worker_tasks(scratch, workload),
                          .roles = find_roles(scratch, workload->graph),
                          .positions = NEW(arena, double, workload->graph->jobs.count)};
    place_early(&self);
    do
        pull_back(&self);
    while (pull_posts_back(&self));
    int delay = push_outputs(&self);
    arena_free(scratch);
    return delay ? self.positions : NULL;
}
