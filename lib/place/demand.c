// Measures workers from their jobs.
#include "place/demand.h"

#include "base/number.h"
#include "tuning/tuning.h"

#include <math.h>

// Guesses when each job runs, from 0 at the start of the run to 1 at its end.
static float *positions(Arena *arena, const JobGraph *graph, double *total_ns) {
    enum { BINS = 256 };
    const Workload *workload = graph->workload;
    float *position = NEW(arena, float, workload->jobs.count);
    double before[BINS + 2] = {0};
    for (int i = 0; i < workload->jobs.count; i++) {
        double time = (1 - LATEST_START_WEIGHT) * graph->head[i] +
                      LATEST_START_WEIGHT * (graph->length - graph->tail[i]) + workload->jobs.at[i].ns / 2;
        position[i] = (float)MIN(MAX(time / MAX(graph->length, 1), 0), 1);
        before[(int)(position[i] * BINS) + 1] += workload->jobs.at[i].ns;
    }
    for (int bin = 0; bin <= BINS; bin++)
        before[bin + 1] += before[bin];
    *total_ns = MAX(before[BINS + 1], 1);
    for (int i = 0; i < workload->jobs.count; i++) {
        int bin = (int)(position[i] * BINS);
        position[i] = (float)((1 - WORK_BEFORE_WEIGHT) * position[i] +
                              WORK_BEFORE_WEIGHT * (before[bin] + before[bin + 1]) / 2 / *total_ns);
    }
    return position;
}

static void add_work(Demand *demand, float position, float ns) {
    float exact = MIN(MAX(position * PERIODS - 0.5F, 0), PERIODS - 1);
    int period = MIN((int)exact, PERIODS - 2);
    demand->profile.at[period] += ns * ((float)period + 1 - exact);
    demand->profile.at[period + 1] += ns * (exact - (float)period);
    demand->ns += ns;
}

static void finish_profile(Profile *profile, double mean_load) {
    for (size_t i = 0; i < PERIODS - 1; i++)
        profile->at[PERIODS + i] = profile->at[2 * i] + profile->at[2 * i + 1];
    for (int periods = PERIODS, i = 0; periods; periods /= 2) {
        float scale = (float)sqrt(periods * (periods > 1 ? SHORT_PERIOD_WEIGHT : 1) / (4 * mean_load));
        for (int end = i + periods; i < end; i++)
            profile->at[i] *= scale;
    }
}

static void add_edges(Arena *arena, const Workload *workload, float waiting_ns, Demand *demands) {
    enum { HANDSHAKE_FLITS = 4 }; // both cores wait for a request and a grant
    const Pim *pim = &workload->pim;
    double typical_ns = link_ns(&pim->chip, 0, typical_partner(&pim->chip));
    Interner pairs = {.arena = arena};
    Ints places = {0};
    EACH (job, workload->jobs) {
        if (job->peer == NO_CORE)
            continue;
        const Kernel *kernel = call_kernel(pim, &pim->calls.at[job->first_call]);
        double flits = kernel_instructions(kernel) *
                       (double)(ceil_div((int64_t)kernel->length * element_bytes(pim), pim->chip.flit_bytes) +
                                HANDSHAKE_FLITS);
        int ends[] = {MIN(job->core, job->peer), MAX(job->core, job->peer)},
            pair = intern(&pairs, ends, sizeof ends);
        for (int side = 0; side < 2; side++) {
            Demand *demand = &demands[ends[side]];
            if (2 * pair + side == places.count)
                PUSH(arena, places, PUSH(arena, demand->edges, (Edge){.worker = ends[!side]}));
            Edge *edge = &ITEM(demand->edges, ITEM(places, 2 * pair + side));
            edge->fixed += (float)MAX(job->ns + job->peer_ns + 2 * waiting_ns - flits * typical_ns, 0);
            edge->flits += (float)flits;
        }
    }
}

Demand *measure_demands(Arena *arena, const JobGraph *graph, int cores) {
    const Workload *workload = graph->workload;
    Demand *demands = NEW(arena, Demand, graph->cores);
    float waiting_ns =
        (float)(WAIT_IN_PLACEMENT * cost_mvmul(&workload->pim.chip, workload->pim.target.bits, 1).ns);
    double total_ns;
    const float *position = positions(arena, graph, &total_ns);
    for (int i = 0; i < workload->jobs.count; i++) {
        const Job *job = &workload->jobs.at[i];
        Demand *demand = &demands[job->core];
        add_work(demand, position[i], job->ns + (job->peer == NO_CORE ? 0 : waiting_ns));
        if (job->peer != NO_CORE)
            add_work(&demands[job->peer], position[i], job->peer_ns + waiting_ns);
    }
    for (Demand *demand = demands; demand < demands + graph->cores; demand++)
        finish_profile(&demand->profile, total_ns / cores);
    add_edges(arena, workload, waiting_ns, demands);
    return demands;
}
