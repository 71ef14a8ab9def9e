// Measures workers from their jobs.
#include "place/demand.h"

#include "base/number.h"
#include "tuning/tuning.h"

#include <math.h>

// Guesses when each job runs, from 0 at the start of the run to 1 at its end.
static float *positions(Arena *arena, const Workload *workload, double *total_ns) {
    enum { BINS = 256 };
    float *position = NEW(arena, float, workload->graph->jobs.count);
    double before[BINS + 2] = {0};
    for (int i = 0; i < workload->graph->jobs.count; i++) {
        double time = (1 - LATEST_START_WEIGHT) * workload->head[i] +
                      LATEST_START_WEIGHT * (workload->length - workload->tail[i]) +
                      workload->prices[i].ns / 2;
        position[i] = (float)MIN(MAX(time / MAX(workload->length, 1), 0), 1);
        before[(int)(position[i] * BINS) + 1] += workload->prices[i].ns;
    }
    for (int bin = 0; bin <= BINS; bin++)
        before[bin + 1] += before[bin];
    *total_ns = MAX(before[BINS + 1], 1);
    for (int i = 0; i < workload->graph->jobs.count; i++) {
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

static void add_traffic(Arena *arena, const Workload *workload, float waiting_ns, Demand *demands) {
    enum { HANDSHAKE_FLITS = 4 }; // both cores wait for a request and a grant
    const Pim *pim = &workload->graph->pim;
    double typical_ns = link_ns(&pim->chip, 0, typical_partner(&pim->chip));
    Interner pairs = {.arena = arena};
    Ints places = {0};
    EACH (job, workload->graph->jobs) {
        const JobPrice *price = &workload->prices[job - workload->graph->jobs.at];
        if (!is_send(job))
            continue;
        const Call *send = &pim->calls.at[job->first_call];
        double flits = kernel_instructions(call_kernel(pim, send)) *
                       (double)(ceil_div(call_bytes(pim, send), pim->chip.flit_bytes) + HANDSHAKE_FLITS);
        int ends[] = {MIN(job->core, job->sender), MAX(job->core, job->sender)},
            pair = intern(&pairs, ends, sizeof ends);
        for (int side = 0; side < 2; side++) {
            Demand *demand = &demands[ends[side]];
            if (2 * pair + side == places.count)
                PUSH(arena, places, PUSH(arena, demand->traffic_to, (Traffic){.worker = ends[!side]}));
            Traffic *traffic = &ITEM(demand->traffic_to, ITEM(places, 2 * pair + side));
            traffic->fixed +=
                (float)MAX(price->ns + price->sender_ns + 2 * waiting_ns - flits * typical_ns, 0);
            traffic->flits += (float)flits;
        }
    }
}

Demand *measure_demands(Arena *arena, const Workload *workload, int workers, int cores) {
    Demand *demands = NEW(arena, Demand, workers);
    float waiting_ns =
        (float)(WAIT_IN_PLACEMENT *
                cost_mvmul(&workload->graph->pim.chip, workload->graph->pim.target.bits, 1).ns);
    double total_ns;
    const float *position = positions(arena, workload, &total_ns);
    for (int i = 0; i < workload->graph->jobs.count; i++) {
        const Job *job = &workload->graph->jobs.at[i];
        const JobPrice *price = &workload->prices[i];
        Demand *demand = &demands[job->core];
        add_work(demand, position[i], price->ns + (is_send(job) ? waiting_ns : 0));
        if (is_send(job))
            add_work(&demands[job->sender], position[i], price->sender_ns + waiting_ns);
    }
    for (Demand *demand = demands; demand < demands + workers; demand++)
        finish_profile(&demand->profile, total_ns / cores);
    add_traffic(arena, workload, waiting_ns, demands);
    return demands;
}
