// Measures workers from their jobs.
#include "place/demand.h"

#include "base/number.h"
#include "tuning/tuning.h"

#include <math.h>

// Guesses when each job runs, from 0 at the start of the run to 1 at its end.
static float *positions(Arena *arena, const Workload *workload, double *total_ns) {
    enum { BINS = 1024 };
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

// Spreads work evenly over the moments from one position to another.
static void add_to_moments(float *moments, float start, float end, float ns) {
    start = MIN(start * MOMENTS, MOMENTS - 1);
    end = MIN(MAX(end * MOMENTS, start + 1), MOMENTS);
    for (int moment = (int)start; (float)moment < end; moment++)
        moments[moment] += ns * (MIN(end, (float)moment + 1) - MAX(start, (float)moment)) / (end - start);
}

// The few jobs that fetch a worker's constants may run long before its burst, and are left out of it.
static Burst find_burst(Arena *arena, const float *moments, float ns, double mean_load) {
    int first = 0, end = MOMENTS;
    for (float early = 0; first < end - 1 && (early += moments[first]) <= BURST_OUTLIERS * ns;)
        first++;
    for (float late = 0; first < end - 1 && (late += moments[end - 1]) <= BURST_OUTLIERS * ns;)
        end--;
    if (end - first > LONGEST_BURST)
        return (Burst){0};
    Burst burst = {first, end - first, NEW(arena, float, end - first)};
    for (int i = 0; i < burst.count; i++)
        burst.at[i] = moments[first + i] * (float)sqrt(MOMENTS * BURST_WEIGHT / (4 * mean_load));
    return burst;
}

double send_flits(const Pim *pim, const Call *send, int handshake_flits) {
    return kernel_instructions(call_kernel(pim, send)) *
           (double)(ceil_div(call_bytes(pim, send), pim->chip.flit_bytes) + handshake_flits);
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
        double flits = send_flits(pim, send, HANDSHAKE_FLITS);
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
    float(*moments)[MOMENTS] = (void *)NEW(arena, float, (size_t)workers *MOMENTS);
    for (int i = 0; i < workload->graph->jobs.count; i++) {
        const Job *job = &workload->graph->jobs.at[i];
        float half = workload->prices[i].ns / MAX(workload->length, 1) / 2 + 1.0F / MOMENTS;
        add_to_moments(moments[job->core], MAX(position[i] - half, 0), position[i] + half,
                       workload->prices[i].busy_ns);
        const JobPrice *price = &workload->prices[i];
        Demand *demand = &demands[job->core];
        add_work(demand, position[i], price->busy_ns + (is_send(job) ? waiting_ns : 0));
        if (is_send(job))
            add_work(&demands[job->sender], position[i], price->sender_ns + waiting_ns);
    }
    for (int worker = 0; worker < workers; worker++) {
        float ns = 0;
        for (int moment = 0; moment < MOMENTS; moment++)
            ns += moments[worker][moment];
        finish_profile(&demands[worker].profile, total_ns / cores);
        demands[worker].burst = find_burst(arena, moments[worker], ns, total_ns / cores);
    }
    arena_release(moments);
    add_traffic(arena, workload, waiting_ns, demands);
    return demands;
}
