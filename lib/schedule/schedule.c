// What follows from a schedule: its turns, and its pace when it is looped.
#include "schedule/schedule.h"

#include "base/number.h"

double interval_ns(const JobGraph *graph, const Schedule *schedule) {
    enum { SETTLING = 3, MEASURED = 3 };
    const Workload *workload = graph->workload;
    Arena *arena = arena_new(NULL);
    double *finish = NEW(arena, double, workload->jobs.count), settled = 0, latest = 0, port_ns = 0;
    double *ends = NEW(arena, double, graph->cores);
    for (int round = 0; round < SETTLING + MEASURED; round++) {
        settled = round == SETTLING ? latest : settled;
        EACH (slot, schedule->slots) {
            const Job *job = &workload->jobs.at[slot->job];
            double time = MAX(ends[job->core], job->peer == NO_CORE ? finish[slot->job] : ends[job->peer]);
            for (int i = 0; i < job->needs; i++)
                time = MAX(time, finish[workload->needs.at[job->first_need + i]]);
            ends[job->core] = time + slot->ns;
            finish[slot->job] = time + slot->result_ns;
            if (job->peer != NO_CORE)
                ends[job->peer] = time + job->peer_ns;
            latest = MAX(latest, ends[job->core]);
        }
        // A core that has posted data ends its round only when that has been read.
        for (int i = 0; i < workload->jobs.count; i++) {
            const Job *job = &workload->jobs.at[i];
            for (int n = 0; n < job->needs && job->peer == NO_CORE; n++) {
                int poster = workload->jobs.at[workload->needs.at[job->first_need + n]].core;
                ends[poster] = MAX(ends[poster], finish[i]);
            }
        }
    }
    EACH (pace, workload->paces)
        port_ns += (double)pace->port_ns * pace->steps;
    arena_free(arena);
    return MAX((latest - settled) / MEASURED, port_ns);
}

double busiest_ns(const Workload *workload, int cores) {
    Arena *arena = arena_new(NULL);
    double *loads = NEW(arena, double, cores), most = 0;
    EACH (job, workload->jobs) {
        loads[job->core] += job->ns;
        loads[job->peer == NO_CORE ? job->core : job->peer] += job->peer_ns;
    }
    for (int core = 0; core < cores; core++)
        most = MAX(most, loads[core]);
    arena_free(arena);
    return most;
}

Turns turns_of(Arena *arena, const Workload *workload, const Schedule *schedule) {
    Turns turns = {0};
    EACH (slot, schedule->slots) {
        int task = workload->jobs.at[slot->job].task;
        PUSH(arena, turns, (Turn){task, slot->job - workload->first_job.at[task], slot->steps});
    }
    return turns;
}
