// Predict Earliest Finish Time (Arabnejad and Barbosa): jobs are taken by their optimistic cost, and
// each goes whole into the earliest gap that holds it. A transfer needs a common gap on both cores.
// Weights pin every job to its core, so the cost table has one column: the job's longest path to the end.
#include "memory/ledger.h"
#include "schedule/schedule.h"

#include "base/number.h"

typedef struct {
    double start, end;
} Busy;
typedef ARRAY(Busy) Timeline;

// A job's use of a core or of the global port, from its start.
typedef struct {
    Timeline *timeline;
    double ns;
} Booking;

// Ordered by key, and then with instant jobs first, so that one never follows a job that starts with it.
typedef struct {
    double key, ns;
    int job;
} Entry;

static int by_rank(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key)
           : a->ns != b->ns ? COMPARE(a->ns, b->ns)
                            : COMPARE(a->job, b->job);
}

static int first_ending_after(const Timeline *timeline, double time) {
    int low = 0, high = timeline->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (timeline->at[middle].end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static double earliest_gap(Booking booking, double time) {
    const Timeline *timeline = booking.timeline;
    for (int i = first_ending_after(timeline, time);
         i < timeline->count && timeline->at[i].start < time + booking.ns; i++)
        time = timeline->at[i].end;
    return time;
}

static void book(Arena *arena, Booking booking, double time) {
    Timeline *timeline = booking.timeline;
    int at = first_ending_after(timeline, time);
    if (at && timeline->at[at - 1].end == time) {
        timeline->at[at - 1].end += booking.ns;
        return;
    }
    RESERVE(arena, *timeline, 1);
    memmove(timeline->at + at + 1, timeline->at + at, (timeline->count++ - at) * sizeof(Busy));
    timeline->at[at] = (Busy){time, time + booking.ns};
}

static double insert(Arena *arena, Timeline *timelines, int port, const Job *job, double time) {
    Booking bookings[] = {{&timelines[job->core], job->ns},
                          job->peer == NO_CORE ? (Booking){&timelines[port], job->input_ns}
                                               : (Booking){&timelines[job->peer], job->peer_ns}};
    for (double tried = -1; tried != time;) {
        tried = time;
        for (int i = 0; i < LENGTH(bookings); i++)
            time = bookings[i].ns > 0 || !i ? earliest_gap(bookings[i], time) : time;
    }
    for (int i = 0; i < LENGTH(bookings); i++)
        if (bookings[i].ns > 0)
            book(arena, bookings[i], time);
    return time;
}

Schedule *insert_jobs(Arena *arena, const JobGraph *graph) {
    const Workload *workload = graph->workload;
    int count = workload->jobs.count;
    Arena *scratch = arena_new(arena);
    Timeline *timelines = NEW(scratch, Timeline, (size_t)graph->cores + 1);
    Entry *ranked = NEW(scratch, Entry, count);
    double *finish = NEW(scratch, double, count);
    for (int job = 0; job < count; job++)
        ranked[job] = (Entry){-graph->tail[job], 0, job};
    qsort(ranked, count, sizeof *ranked, by_rank);
    Schedule *schedule = NEW(arena, Schedule, 1);
    *schedule = (Schedule){.start = NEW(arena, float, count), .finish = NEW(arena, float, count)};
    for (Entry *next = ranked; next < ranked + count; next++) {
        const Job *job = &workload->jobs.at[next->job];
        double ready = 0;
        for (int i = 0; i < job->needs; i++)
            ready = MAX(ready, finish[workload->needs.at[job->first_need + i]]);
        *next = (Entry){insert(scratch, timelines, graph->cores, job, ready), job->ns, next->job};
        finish[next->job] = next->key + job->ns;
        schedule->start[next->job] = (float)next->key;
        schedule->finish[next->job] = (float)finish[next->job];
        schedule->ns = MAX(schedule->ns, finish[next->job]);
    }
    qsort(ranked, count, sizeof *ranked, by_rank);
    Ledger ledger = ledger_new(scratch, workload, graph->cores);
    for (const Entry *next = ranked; next < ranked + count; next++) {
        PUSH(arena, schedule->slots, (Slot){next->job, 0, (float)next->ns, (float)next->ns});
        ledger_start(&ledger, &workload->jobs.at[next->job]);
        ledger_finish(&ledger, &workload->jobs.at[next->job]);
    }
    schedule->peak = ledger.peak;
    arena_free(scratch);
    return schedule;
}
