// The longest paths assume that no job waits for its core, so they underrate the work of crowded cores. This
// schedules the jobs roughly, from the last to the first, to learn how late each may end on the real cores.
#include "schedule/schedulers.h"

#include "base/heap.h"
#include "schedule/queue.h"
#include "tuning/tuning.h"

static inline bool is_more_urgent(const QueuedJob *a, const QueuedJob *b) {
    return is_less_urgent(*b, *a);
}
DEFINE_HEAP(by_urgency, JobQueue, QueuedJob, is_more_urgent)

typedef struct {
    JobQueue ready;
    int running;   // a job, or NO_JOB
    float owed_ns; // for the sends that came in between, and so delay its next job
} BackwardCore;

// All times count back from the end of the run.
typedef struct {
    Arena *arena;
    const Workload *workload;
    BackwardCore *cores;
    int *unmet;       // per job: its dependents that have not run yet
    float *remaining; // per job: when it was started, which in the real run is the time left after it
    JobQueue running; // each with minus the time at which it is done
    float now, send_wait_ns, head_weight;
} Backward;

static void run_job(Backward *self, int job, float start, float ns) {
    self->remaining[job] = start;
    by_urgency_push(self->arena, &self->running, (QueuedJob){-(start + ns), job});
}

static void serve_core(Backward *self, BackwardCore *core) {
    if (core->running != NO_JOB || !core->ready.count)
        return;
    core->running = by_urgency_pop(&core->ready).job;
    run_job(self, core->running, self->now, core->owed_ns + self->workload->prices[core->running].busy_ns);
    core->owed_ns = 0;
}

static void interrupt(BackwardCore *core, float ns) {
    core->owed_ns += core->running == NO_JOB ? 0 : ns;
}

// A send can come between any two iterations of other work, so it does not queue for its cores.
static void release_job(Backward *self, int number) {
    const Workload *workload = self->workload;
    const Job *job = &workload->graph->jobs.at[number];
    const JobPrice *price = &workload->prices[number];
    BackwardCore *core = &self->cores[job->core];
    if (is_send(job)) {
        interrupt(core, price->ns);
        interrupt(&self->cores[job->sender], price->sender_ns);
        run_job(self, number, self->now, price->ns + self->send_wait_ns);
        return;
    }
    float priority =
        self->head_weight * workload->head[number] - (1 - self->head_weight) * workload->tail[number];
    by_urgency_push(self->arena, &core->ready, (QueuedJob){priority, number});
    serve_core(self, core);
}

float *find_remaining_times(Arena *arena, const Workload *workload, double earliest_start_weight) {
    const JobGraph *graph = workload->graph;
    Arena *scratch = arena_new(arena);
    Backward self = {.arena = scratch,
                     .workload = workload,
                     .cores = NEW(scratch, BackwardCore, workload->cores),
                     .unmet = NEW(scratch, int, graph->jobs.count),
                     .remaining = NEW(arena, float, graph->jobs.count),
                     .head_weight = (float)earliest_start_weight,
                     .send_wait_ns = (float)(WAIT_IN_BACKWARD_PASS *
                                             cost_mvmul(&graph->pim.chip, graph->pim.target.bits, 1).ns)};
    for (int core = 0; core < workload->cores; core++)
        self.cores[core].running = NO_JOB;
    // The last jobs are the stores of the outputs, whose tails already have them queue for the port.
    for (int job = 0; job < graph->jobs.count; job++) {
        self.unmet[job] = workload->first_dependent[job + 1] - workload->first_dependent[job];
        if (!self.unmet[job])
            run_job(&self, job, workload->tail[job] - workload->prices[job].ns, workload->prices[job].ns);
    }
    while (self.running.count) {
        QueuedJob done = by_urgency_pop(&self.running);
        const Job *job = &graph->jobs.at[done.job];
        self.now = -done.priority;
        EACH_SAME_ROUND (dependence, job)
            if (!--self.unmet[dependence->job])
                release_job(&self, dependence->job);
        BackwardCore *core = &self.cores[job->core];
        if (core->running == done.job)
            core->running = NO_JOB;
        serve_core(&self, core);
    }
    arena_free(scratch);
    return self.remaining;
}
