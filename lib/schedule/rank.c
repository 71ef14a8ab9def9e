// Longest paths through the jobs.
#include "schedule/rank.h"

#include "base/ranked.h"

static void list_users(Arena *arena, JobGraph *graph) {
    const Workload *workload = graph->workload;
    int jobs = workload->jobs.count, *first = graph->first_user = NEW(arena, int, (size_t)jobs + 2);
    graph->users = NEW(arena, int, workload->needs.count);
    EACH (need, workload->needs)
        first[*need + 2]++;
    for (int i = 0; i < jobs; i++)
        first[i + 2] += first[i + 1];
    for (int i = 0; i < jobs; i++)
        for (int n = 0; n < workload->jobs.at[i].needs; n++)
            graph->users[first[workload->needs.at[workload->jobs.at[i].first_need + n] + 1]++] = i;
}

static int *lane_predecessors(Arena *arena, const Workload *workload, Tasks lanes) {
    int *before = NEW(arena, int, workload->jobs.count), workers = 0;
    EACH (task, lanes)
        workers = MAX(workers, task->core + 1);
    int *latest = NEW(arena, int, workers);
    for (int task = 0; task < lanes.count; task++) {
        int job = workload->first_job.at[task + 1] - 1, *last = &latest[lanes.at[task].core];
        if (job < workload->first_job.at[task])
            continue;
        if (*last && lanes.at[workload->jobs.at[*last - 1].task].node == lanes.at[task].node)
            before[job] = *last;
        *last = job + 1;
    }
    return before;
}

// On a path, a job also waits for its core to end a step, and a transfer for two cores to.
static float path_ns(const Job *job, float mvmul_ns) {
    return job->ns + mvmul_ns * (job->peer != NO_CORE ? 0.4F : job->ns > 0 ? 0.1F : 0);
}

JobGraph *job_graph(Arena *arena, const Workload *workload, int cores, Tasks lanes) {
    int count = workload->jobs.count;
    const Job *jobs = workload->jobs.at;
    JobGraph *graph = NEW(arena, JobGraph, 1);
    *graph = (JobGraph){.workload = workload,
                        .cores = cores,
                        .head = NEW(arena, float, count),
                        .tail = NEW(arena, float, count)};
    list_users(arena, graph);
    float mvmul_ns = (float)cost_mvmul(&workload->pim.chip, workload->pim.target.bits, 1).ns;
    const int *before = graph->lane_before = lane_predecessors(arena, workload, lanes);
    float *head = graph->head, *tail = graph->tail, port = 0;
    for (int i = 0; i < count; i++) {
        for (int n = -!!before[i]; n < jobs[i].needs; n++) {
            int need = n < 0 ? before[i] - 1 : workload->needs.at[jobs[i].first_need + n];
            head[i] = MAX(head[i], head[need] + path_ns(&jobs[need], mvmul_ns));
        }
        // The inputs come through one port, in the order of their tasks.
        if (jobs[i].input_ns > 0) {
            head[i] = MAX(head[i], port);
            port += jobs[i].input_ns;
        }
    }
    for (int i = count - 1; i >= 0; i--) {
        tail[i] += path_ns(&jobs[i], mvmul_ns);
        graph->length = MAX(graph->length, head[i] + tail[i]);
        for (int n = -!!before[i]; n < jobs[i].needs; n++) {
            int need = n < 0 ? before[i] - 1 : workload->needs.at[jobs[i].first_need + n];
            tail[need] = MAX(tail[need], tail[i]);
        }
    }
    return graph;
}

int *streaming_order(Arena *arena, const JobGraph *graph) {
    const Workload *workload = graph->workload;
    int count = workload->jobs.count, *order = NEW(arena, int, count), *lengths = NEW(arena, int, count);
    const int *before = graph->lane_before;
    for (int i = 0; i < count; i++)
        lengths[i] = before[i] ? lengths[before[i] - 1] + 1 : 1;
    for (int i = count - 1; i >= 0; i--)
        if (before[i])
            lengths[before[i] - 1] = lengths[i];
    Ranked *jobs = NEW(arena, Ranked, count);
    for (int i = 0; i < count; i++) {
        jobs[i] = (Ranked){before[i] ? jobs[before[i] - 1].key + 1.0 / lengths[i] : 0, i};
        for (int n = 0; n < workload->jobs.at[i].needs; n++)
            jobs[i].key = MAX(jobs[i].key, jobs[workload->needs.at[workload->jobs.at[i].first_need + n]].key);
    }
    sort_ranking((Ranking){jobs, count, count});
    for (int i = 0; i < count; i++)
        order[jobs[i].item] = i;
    arena_release(jobs);
    arena_release(lengths);
    return order;
}
