// Predict Earliest Finish Time (Arabnejad and Barbosa): jobs are taken by their optimistic cost, and each
// goes whole into the earliest gap that holds it. A send needs a common gap on both of its cores. Weights pin
// every job to its core, so the cost table has one column: the job's longest path to the end.
#include "schedule/schedulers.h"

#include "base/ranked.h"
#include "base/timeline.h"

// A job's use of a core or of the global port, from its start.
typedef struct {
    Timeline *timeline;
    double ns;
} Booking;

typedef struct {
    double start, ns;
    int job;
} InsertedJob;

// A job that takes no time comes before one that starts with it, since the other may depend on it.
static int by_start(const void *left, const void *right) {
    const InsertedJob *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start)
           : a->ns != b->ns     ? COMPARE(a->ns, b->ns)
                                : COMPARE(a->job, b->job);
}

// Books the first time from `time` on at which both are free, and returns it.
static double book_together(Arena *arena, Booking core, Booking other, double time) {
    for (double tried = -1; tried != time;) {
        tried = time;
        time = timeline_gap(core.timeline, time, core.ns);
        time = other.ns > 0 ? timeline_gap(other.timeline, time, other.ns) : time;
    }
    if (core.ns > 0)
        timeline_book(arena, core.timeline, time, core.ns);
    if (other.ns > 0)
        timeline_book(arena, other.timeline, time, other.ns);
    return time;
}

Schedule *insert_jobs(Arena *arena, const Workload *workload, const JobMemory *memory) {
    const JobGraph *graph = workload->graph;
    int count = graph->jobs.count;
    Schedule *schedule = schedule_new(arena, workload);
    schedule->scheduler = SCHEDULER_PEFT;
    Arena *scratch = arena_new(arena);
    Timeline *cores = NEW(scratch, Timeline, workload->cores), port = {0};
    Ranking by_cost = {0};
    for (int job = 0; job < count; job++)
        PUSH(scratch, by_cost, (Ranked){-workload->tail[job], job});
    sort_ranking(by_cost);

    InsertedJob *inserted = NEW(scratch, InsertedJob, count);
    EACH (next, by_cost) {
        const Job *job = &graph->jobs.at[next->item];
        const JobPrice *price = &workload->prices[next->item];
        double ready = 0;
        EACH_SAME_ROUND (dependence, job)
            ready = MAX(ready, inserted[dependence->job].start + inserted[dependence->job].ns);
        Booking other = is_send(job) ? (Booking){&cores[job->sender], price->sender_ns}
                                     : (Booking){&port, price->input_ns};
        double start = book_together(scratch, (Booking){&cores[job->core], price->ns}, other, ready);
        inserted[next->item] = (InsertedJob){start, price->ns, next->item};
        schedule->start[next->item] = (float)start;
        schedule->finish[next->item] = (float)(start + price->ns);
        schedule->ns = MAX(schedule->ns, start + price->ns);
    }

    qsort(inserted, count, sizeof *inserted, by_start);
    Ledger ledger = ledger_new(scratch, memory);
    for (const InsertedJob *next = inserted; next < inserted + count; next++) {
        PUSH(arena, schedule->turns, (Turn){next->job, 0});
        ledger_start(&ledger, next->job);
        ledger_finish(&ledger, next->job);
    }
    schedule->memory.peak_bytes = ledger.peak;
    arena_free(scratch);
    return schedule;
}
