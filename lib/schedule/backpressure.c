// Keeps workers from running far ahead of those that read their results, as bounded queues do in a pipeline.
//
// Each job gets a gate: another job that must end before it starts. A task's own job is gated by the reader
// of the worker's results from `depth` tasks before. The sends that feed a task are gated by the worker's own
// task `depth` before. Only a worker's most urgent reader holds it back, so a skip connection holds as much
// as it must.
//
// Gates could close a cycle with the dependences. So all of them point backwards in one order that also keeps
// the dependences: the streaming order, in which every worker moves through its tasks at the same rate.
#include "schedule/schedulers.h"

#include "base/ranked.h"

typedef struct {
    Arena *arena;
    const Workload *workload;
    const JobGraph *graph;
    int *last_jobs;         // per job: the last job of its task
    const Ranked *progress; // which sorts the jobs into the streaming order
    const int *readers;
} GateFinder;

// How far through its tasks each job's worker is when the job runs, from 0 to 1, plus the lag of its inputs.
static Ranked *find_progress(const GateFinder *self) {
    const int *previous = self->workload->previous_task;
    int count = self->graph->jobs.count;
    const int *tasks = count_worker_tasks(self->arena, self->workload);
    Ranked *progress = NEW(self->arena, Ranked, count);
    for (int job = 0; job < count; job++) {
        progress[job] =
            (Ranked){previous[job] == NO_JOB ? 0 : progress[previous[job]].key + 1.0 / tasks[job], job};
        EACH_SAME_ROUND (dependence, &self->graph->jobs.at[job])
            progress[job].key = MAX(progress[job].key, progress[dependence->job].key);
    }
    // A task's other jobs run just before its own, or before the first job that needs them.
    for (int job = 0; job < count; job++)
        progress[job].key = MAX(progress[job].key, progress[self->last_jobs[job]].key);
    for (int job = count - 1; job >= 0; job--)
        EACH_SAME_ROUND (dependence, &self->graph->jobs.at[job])
            progress[dependence->job].key = MIN(progress[dependence->job].key, progress[job].key);
    return progress;
}

static int node_of(const GateFinder *self, int job) {
    return self->workload->tasks.at[self->graph->jobs.at[job].task].node;
}

// Per job: the last job of the most urgent task of another node that reads its results, or NO_JOB.
static int *find_readers(const GateFinder *self) {
    const Workload *workload = self->workload;
    int *readers = NEW(self->arena, int, self->graph->jobs.count);
    for (int job = self->graph->jobs.count - 1; job >= 0; job--) {
        readers[job] = NO_JOB;
        for (int i = workload->first_dependent[job]; i < workload->first_dependent[job + 1]; i++) {
            int dependent = workload->dependents[i];
            int reader = node_of(self, dependent) == node_of(self, job) ? readers[dependent]
                                                                        : self->last_jobs[dependent];
            if (reader != NO_JOB &&
                (readers[job] == NO_JOB || workload->tail[reader] > workload->tail[readers[job]]))
                readers[job] = reader;
        }
    }
    return readers;
}

static int tasks_before(const Workload *workload, int job, int tasks) {
    for (; tasks > 0 && job != NO_JOB; tasks--)
        job = workload->previous_task[job];
    return job;
}

// Where one worker stands with its readers when it comes to a task. Tasks are named by their last jobs.
typedef struct {
    int last_read;    // its latest task whose results have been read by then, or NO_JOB
    int first_unread; // the task after that one
    int next_task;
} QueueState;

static bool precedes(const GateFinder *self, int job, int other) {
    return compare_ranked(&self->progress[job], &self->progress[other]) < 0;
}

// A reader with a tall window needs several of a worker's tasks before it can run. So the queue's depth is
// counted from the last task whose reader precedes this task. Call this for each worker's tasks in order.
static int gate_of_task(const GateFinder *self, QueueState *states, int task, int depth) {
    int previous = self->workload->previous_task[task];
    QueueState state = previous == NO_JOB ? (QueueState){NO_JOB, task, NO_JOB} : states[previous];
    if (previous != NO_JOB)
        states[previous].next_task = task;
    while (state.first_unread != task && (self->readers[state.first_unread] == NO_JOB ||
                                          precedes(self, self->readers[state.first_unread], task))) {
        state.last_read = state.first_unread;
        state.first_unread = states[state.first_unread].next_task;
    }
    states[task] = state;
    int awaited = tasks_before(self->workload, state.last_read, depth - 1);
    return awaited == NO_JOB ? NO_JOB : self->readers[awaited];
}

int *find_gates(Arena *arena, const Workload *workload, int depth) {
    const JobGraph *graph = workload->graph;
    int count = graph->jobs.count, *gates = NEW(arena, int, count);
    GateFinder self = {.arena = arena_new(arena), .workload = workload, .graph = graph};
    self.last_jobs = NEW(self.arena, int, count);
    for (int job = count - 1; job >= 0; job--)
        self.last_jobs[job] = ends_task(graph, job) ? job : self.last_jobs[job + 1];
    self.progress = find_progress(&self);
    self.readers = find_readers(&self);
    QueueState *states = NEW(self.arena, QueueState, count);
    for (int job = 0; job < count; job++) {
        int gate = ends_task(graph, job) ? gate_of_task(&self, states, job, depth)
                                         : tasks_before(workload, self.last_jobs[job], depth);
        gates[job] = gate != NO_JOB && precedes(&self, gate, job) ? gate : NO_JOB;
    }
    arena_free(self.arena);
    return gates;
}
