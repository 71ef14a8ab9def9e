// Longest paths through the jobs.
#include "schedule/workload.h"

#include "base/ranked.h"
#include "tuning/tuning.h"

// A counting sort. The counts start one place late, so that filling leaves each entry at the start of its
// list.
void list_dependents(Arena *arena, Workload *workload) {
    const JobGraph *graph = workload->graph;
    int jobs = graph->jobs.count, *next = (workload->first_dependent = NEW(arena, int, (size_t)jobs + 2)) + 1;
    EACH (job, graph->jobs)
        EACH_SAME_ROUND (dependence, job)
            next[dependence->job + 1]++;
    for (int job = 0; job < jobs; job++)
        next[job + 1] += next[job];
    workload->dependents = NEW(arena, int, next[jobs]);
    for (int job = 0; job < jobs; job++)
        EACH_SAME_ROUND (dependence, &graph->jobs.at[job])
            workload->dependents[next[dependence->job]++] = job;
}

static int *link_tasks(Arena *arena, const JobGraph *graph, Tasks tasks) {
    const Job *jobs = graph->jobs.at;
    int count = graph->jobs.count, workers = worker_count(tasks);
    int *previous = NEW(arena, int, count), *latest = NEW(arena, int, workers);
    for (int worker = 0; worker < workers; worker++)
        latest[worker] = NO_JOB;
    for (int job = 0; job < count; job++) {
        previous[job] = NO_JOB;
        if (!ends_task(graph, job))
            continue;
        const Task *task = &tasks.at[jobs[job].task];
        int *last = &latest[task->worker];
        if (*last != NO_JOB && tasks.at[jobs[*last].task].node == task->node)
            previous[job] = *last;
        *last = job;
    }
    return previous;
}

int *count_worker_tasks(Arena *arena, const Workload *workload) {
    const int *previous = workload->previous_task;
    int count = workload->graph->jobs.count, *tasks = NEW(arena, int, count);
    for (int job = 0; job < count; job++)
        tasks[job] = previous[job] == NO_JOB ? 1 : tasks[previous[job]] + 1;
    for (int job = count - 1; job >= 0; job--)
        if (previous[job] != NO_JOB)
            tasks[previous[job]] = tasks[job];
    return tasks;
}

// On a path, a job also waits for its core to end an iteration of other work, and a send waits for two cores.
static float path_ns(const Workload *workload, int job, float mvmul_ns) {
    float ns = workload->prices[job].ns;
    return ns + mvmul_ns * (is_send(&workload->graph->jobs.at[job]) ? WAIT_ON_PATH_SEND
                            : ns > 0                                ? WAIT_ON_PATH_LOCAL
                                                                    : 0);
}

// The outputs leave through one port, so the store of each is followed by all that are ready later.
static void queue_outputs(Arena *arena, Workload *workload) {
    const Pim *pim = &workload->graph->pim;
    Ranking stores = {0};
    EACH (job, workload->graph->jobs) {
        int number = (int)(job - workload->graph->jobs.at);
        const Call *last = &pim->calls.at[job->first_call + job->calls - 1];
        if (call_op(pim, last) == OP_ST && pim->globals.at[last->value[0]].kind == GLOBAL_OUTPUT)
            PUSH(arena, stores, (Ranked){-workload->head[number], number});
    }
    sort_ranking(stores);
    float port_ns = 0;
    EACH (store, stores) {
        const Job *job = &workload->graph->jobs.at[store->item];
        const CallPrice *price = &workload->call_prices[job->first_call + job->calls - 1];
        workload->tail[store->item] = port_ns;
        port_ns += price->port_ns * (float)price->iterations;
    }
}

void rank_jobs(Arena *arena, Workload *workload) {
    const JobGraph *graph = workload->graph;
    int count = graph->jobs.count;
    list_dependents(arena, workload);
    const int *previous = workload->previous_task = link_tasks(arena, graph, workload->tasks);
    float *head = workload->head = NEW(arena, float, count),
          *tail = workload->tail = NEW(arena, float, count);
    float *ends = NEW(arena, float, count), port_ns = 0;
    float mvmul_ns = (float)cost_mvmul(&graph->pim.chip, graph->pim.target.bits, 1).ns;
    for (int job = 0; job < count; job++) {
        head[job] = previous[job] == NO_JOB ? 0 : ends[previous[job]];
        EACH_SAME_ROUND (dependence, &graph->jobs.at[job])
            head[job] = MAX(head[job], ends[dependence->job]);
        // The inputs come through one port, in the order of their tasks.
        if (workload->prices[job].input_ns > 0) {
            head[job] = MAX(head[job], port_ns);
            port_ns += workload->prices[job].input_ns;
        }
        ends[job] = head[job] + path_ns(workload, job, mvmul_ns);
    }
    arena_release(ends);
    queue_outputs(arena, workload);
    for (int job = count - 1; job >= 0; job--) {
        tail[job] += path_ns(workload, job, mvmul_ns);
        workload->length = MAX(workload->length, head[job] + tail[job]);
        if (previous[job] != NO_JOB)
            tail[previous[job]] = MAX(tail[previous[job]], tail[job]);
        EACH_SAME_ROUND (dependence, &graph->jobs.at[job])
            tail[dependence->job] = MAX(tail[dependence->job], tail[job]);
    }
}
