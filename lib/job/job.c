// The records of the graph of jobs, and their checks.
#include "job/job.h"

#include "pim/verify.h"

const char *const dependence_kind_names[] = {"read_after_write", "write_after_read", NULL};

static const Schema dependence_schema =
    SCHEMA(Dependence, FIELD(Dependence, job, "job", FIELD_INT),
           FIELD(Dependence, kind, "kind", FIELD_CHOICE, .names = dependence_kind_names, .optional = true),
           FIELD(Dependence, distance, "distance", FIELD_INT, .optional = true));

static const Schema job_schema =
    SCHEMA(Job, FIELD(Job, task, "task", FIELD_INT), FIELD(Job, calls, "calls", FIELD_INT),
           FIELD(Job, accumulates, "accumulates", FIELD_BOOL, .optional = true),
           FIELD(Job, after, "after", FIELD_LIST, .schema = &dependence_schema, .optional = true));

const Schema job_graph_schema =
    SCHEMA(JobGraph, FIELD(JobGraph, pim, "", FIELD_INLINE, .schema = &pim_body_schema),
           FIELD(JobGraph, jobs, "job", FIELD_LIST, .schema = &job_schema, .numbered = true));

const Schema turn_schema = SCHEMA(Turn, FIELD(Turn, job, "job", FIELD_INT),
                                  FIELD(Turn, iterations, "iterations", FIELD_INT, .optional = true));

static void locate_job(const Pim *pim, Job *job, int first_call) {
    job->first_call = first_call;
    job->core = call_core(pim, &pim->calls.at[first_call]);
    job->sender = call_sender(pim, &pim->calls.at[first_call]);
}

void add_job(Arena *arena, JobGraph *graph, int task, int calls, bool accumulates) {
    REQUIRE(graph->pim.calls.count <= MAX_CALLS,
            "the program needs more than the limit of %d calls, at task %d", MAX_CALLS, task);
    PUSH(arena, graph->jobs, (Job){.task = task, .calls = calls, .accumulates = accumulates});
    locate_job(&graph->pim, &LAST(graph->jobs), graph->pim.calls.count - calls);
}

static void check_calls(JobGraph *graph, const char *source) {
    const Pim *pim = &graph->pim;
    int next = 0;
    EACH (job, graph->jobs) {
        ptrdiff_t number = job - graph->jobs.at;
        REQUIRE(job->calls > 0 && job->calls <= pim->calls.count - next,
                "%s: job %td has no calls, or more than are left", source, number);
        locate_job(pim, job, next);
        for (; next < job->first_call + job->calls; next++) {
            const Call *call = &pim->calls.at[next];
            REQUIRE(call->operands && call_core(pim, call) == job->core &&
                        (job->calls == 1 || call_op(pim, call) != OP_SEND),
                    "%s: job %td is neither one send nor work on one core", source, number);
            REQUIRE(call->lag == job_lag(graph, (int)number), "%s: job %td has calls of different lags",
                    source, number);
        }
    }
    REQUIRE(next == pim->calls.count, "%s: call %d belongs to no job", source, next);
}

// A job may list more dependences than its calls need, to constrain the order, but none may be missing.
static void check_dependences(const JobGraph *graph, const char *source) {
    Arena *arena = arena_new(NULL);
    JobGraph needed = *graph;
    DETACH(arena, needed.jobs);
    find_dependences(arena, &needed);
    int *listed_by = NEW(arena, int, 2 * (size_t)graph->jobs.count); // by job and distance; plus one
    for (int number = 0; number < graph->jobs.count; number++) {
        int distance = 0;
        EACH (listed, graph->jobs.at[number].after) {
            REQUIRE(listed->distance >= distance && listed->distance <= 1 && listed->job >= 0 &&
                        listed->job < (listed->distance ? graph->jobs.count : number),
                    "%s: job %d must list earlier jobs at distance 0, and then any at distance 1", source,
                    number);
            REQUIRE(job_lag(graph, listed->job) <= job_lag(graph, number),
                    "%s: job %d has a smaller lag than job %d, on which it depends", source, number,
                    listed->job);
            distance = listed->distance;
            listed_by[2 * listed->job + distance] = number + 1;
        }
        EACH (need, needed.jobs.at[number].after)
            REQUIRE(listed_by[2 * need->job + need->distance] == number + 1,
                    "%s: job %d lacks its %s dependence on job %d", source, number,
                    dependence_kind_names[need->kind], need->job);
    }
    arena_free(arena);
}

void job_graph_verify(JobGraph *graph, const char *source) {
    pim_verify(&graph->pim, source);
    REQUIRE(!graph->pim.events.count, "%s has event registers, which only spat2pim assigns", source);
    check_calls(graph, source);
    check_dependences(graph, source);
}
