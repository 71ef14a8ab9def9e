// Books a replay of Pim IR in the simulator's tables.
#include "inspect/estimate.h"

#include "base/number.h"
#include "pim/replay.h"

typedef struct {
    const Pim *pim;
    const CallPrice *prices;
    TimingOptions options;
    Timing *timing;
} Estimate;

static void book(Usage *usage, const TimedSpan *span, int instructions, Account account, double pj) {
    usage->start = usage->instructions ? MIN(usage->start, span->ready) : span->ready;
    usage->finish = MAX(usage->finish, span->end);
    usage->time[ACTIVITY_WAITING] += span->ready - span->start;
    usage->time[span->activity] += span->end - span->ready;
    usage->pj[account] += pj;
    usage->instructions += instructions;
}

static void book_call(void *context, const ReplayedCall *replayed) {
    static const Account accounts[] = {
        [UNIT_MATRIX] = ENERGY_CROSSBAR, [UNIT_VECTOR] = ENERGY_VECTOR, [UNIT_TRANSFER] = ENERGY_NETWORK};
    const Estimate *estimate = context;
    const Call *call = &estimate->pim->calls.at[replayed->call];
    const Kernel *kernel = call_kernel(estimate->pim, call);
    Timing *timing = estimate->timing;
    Unit unit = unit_of(kernel->op);
    // Each instant counts once, so a call that overlaps an mvmul is booked from where that one ends.
    Time start = timing->cores[replayed->core].finish;
    TimedSpan span = {.core = replayed->core,
                      .index = replayed->call,
                      .layer = call->layer,
                      .activity = activity_of(unit),
                      .issued = MIN(start, time_of(replayed->start)),
                      .start = start,
                      .ready = MAX(start, time_of(replayed->start)),
                      .end = MAX(start, time_of(replayed->end))};
    double pj = replayed->core == call_core(estimate->pim, call) ? estimate->prices[replayed->call].pj : 0;
    Usage *usages[] = {&timing->cores[span.core], &timing->layers[call->layer], &timing->total};
    for (int i = 0; i < LENGTH(usages); i++)
        book(usages[i], &span, kernel_instructions(kernel), accounts[unit], pj);
    REQUIRE(usage_working(&timing->total) + timing->total.time[ACTIVITY_WAITING] < MAX_TIME,
            "the cores' times add up to more than the limit of 13 days");
    if (estimate->options.on_span)
        estimate->options.on_span(estimate->options.context, &span);
}

Timing *estimate_pim(Arena *arena, const Pim *pim, TimingOptions options) {
    Timing *timing = NEW(arena, Timing, 1);
    *timing = (Timing){.rounds = 1,
                       .cores = NEW(arena, Usage, pim->chip.cores),
                       .layers = NEW(arena, Usage, pim->layers.count + 1) + 1};
    Estimate estimate = {pim, price_calls(arena, pim, CORES_PHYSICAL), options, timing};
    replay_latency(pim, estimate.prices, book_call, &estimate);
    timing->latency = timing->total.finish;
    int loaded = 0;
    for (int core = 0; core < pim->chip.cores; core++)
        loaded += timing->cores[core].instructions > 0;
    timing->total.pj[ENERGY_STATIC] = static_mw(&pim->chip, loaded) * ns_of(timing->latency);
    return timing;
}
