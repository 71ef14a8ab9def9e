// One pass over the calls, with a clock for each core. Whatever a call waits for comes before it in the list.
#include "pim/replay.h"

#include "base/timeline.h"
#include "pim/clock.h"

// The times at which an event register's signals arrive, and how many of them waits have taken.
typedef struct {
    Reals arrivals;
    int taken;
} Signals;

typedef struct {
    Arena *arena;
    const Pim *pim;
    const CallPrice *prices;
    CoreClock *clocks;
    Signals *signals;                    // per event register
    double *results_at, *groups_free_at; // per buffer and per group: when the last mvmul on it ends
    ARRAY(Timeline) port; // one for each round, so that bookings come nearly in order, which is fast
    double end;
    ReplayVisitor *visit;
    void *context;
} Replay;

static void finish(Replay *replay, ReplayedCall replayed) {
    replay->end = MAX(replay->end, replayed.end);
    if (replay->visit)
        replay->visit(replay->context, &replayed);
}

static double operands_ready(const Replay *replay, const Call *call) {
    double ready = 0;
    if (replay->pim->chip.rob_size > 1)
        EACH_LOCAL (i, replay->pim, call)
            ready = MAX(ready, i ? replay->results_at[call->value[i]] : 0);
    return ready;
}

static void replay_send(Replay *replay, int at) {
    const Call *call = &replay->pim->calls.at[at];
    int from = call_sender(replay->pim, call), to = call_core(replay->pim, call);
    CoreClock *sender = &replay->clocks[from], *receiver = &replay->clocks[to];
    double start = clock_send(sender, receiver, operands_ready(replay, call), &replay->prices[at]);
    finish(replay, (ReplayedCall){at, from, start, sender->free_at});
    finish(replay, (ReplayedCall){at, to, start, receiver->free_at});
}

// The first time, from `time` on, at which they have all arrived.
static double take_signals(Signals *signals, int count, double time) {
    for (int end = signals->taken + count; signals->taken < end; signals->taken++)
        time = MAX(time, ITEM(signals->arrivals, signals->taken));
    return time;
}

// Returns the start of the first gap from `time` on.
static double book_port(Replay *replay, double time, double ns) {
    for (double tried = -1; tried != time;) {
        tried = time;
        EACH (round, replay->port)
            time = timeline_gap(round, time, ns);
    }
    timeline_book(replay->arena, &LAST(replay->port), time, ns);
    return time;
}

static void replay_on_one_core(Replay *replay, int at) {
    const Call *call = &replay->pim->calls.at[at];
    const Kernel *kernel = call_kernel(replay->pim, call);
    const CallPrice *price = &replay->prices[at];
    ReplayedCall replayed = {at, call_core(replay->pim, call), 0, 0};
    CoreClock *clock = &replay->clocks[replayed.core];
    double time = MAX(clock->free_at, operands_ready(replay, call));
    if (kernel->op == OP_WAIT)
        time = take_signals(&replay->signals[call->event], kernel->length, time);
    if (price->overlap_ns > 0)
        time = MAX(time, replay->groups_free_at[call_group(replay->pim, call)]);

    int together = clock_runs_at_once(clock, price) ? price->iterations : 1;
    for (int done = 0; done < price->iterations; done += together) {
        time = clock_begin(clock, time, price);
        if (price->port_ns > 0)
            time = book_port(replay, MAX(time, clock->link_free_at) + price->lead_ns, price->port_ns) -
                   price->lead_ns;
        replayed.start = done ? replayed.start : time;
        time = clock_run(clock, time, price, together);
    }

    if (price->overlap_ns > 0)
        replay->groups_free_at[call_group(replay->pim, call)] = time;
    if (price->overlap_ns > 0 && kernel->op == OP_MVMUL)
        replay->results_at[call->value[0]] = time;
    if (kernel->op == OP_SYNC) {
        clock->link_free_at = MAX(clock->link_free_at, replayed.start) + price->link_ns;
        PUSH(replay->arena, replay->signals[call->event].arrivals, clock->link_free_at);
    }
    replayed.end = time;
    finish(replay, replayed);
}

// Returns when the last core has ended.
static double replay_rounds(Replay *replay, int rounds) {
    for (int round = 0; round < rounds; round++) {
        PUSH(replay->arena, replay->port, (Timeline){0});
        for (int at = 0; at < replay->pim->calls.count; at++)
            if (call_op(replay->pim, &replay->pim->calls.at[at]) == OP_SEND)
                replay_send(replay, at);
            else
                replay_on_one_core(replay, at);
    }
    return replay->end;
}

static Replay replay_new(const Pim *pim, const CallPrice *prices) {
    Arena *arena = arena_new(NULL);
    Replay replay = {.arena = arena,
                     .pim = pim,
                     .prices = prices,
                     .clocks = NEW(arena, CoreClock, pim->chip.cores),
                     .signals = NEW(arena, Signals, pim->events.count),
                     .results_at = NEW(arena, double, pim->buffers.count),
                     .groups_free_at = NEW(arena, double, pim->groups.count)};
    for (int core = 0; core < pim->chip.cores; core++)
        replay.clocks[core] = clock_new(arena, &pim->chip);
    return replay;
}

double replay_latency(const Pim *pim, const CallPrice *prices, ReplayVisitor *visit, void *context) {
    Replay replay = replay_new(pim, prices);
    replay.visit = visit;
    replay.context = context;
    double latency = replay_rounds(&replay, 1);
    arena_free(replay.arena);
    return latency;
}

double replay_interval(const Pim *pim, const CallPrice *prices) {
    enum { SETTLING_ROUNDS = 2, MEASURED_ROUNDS = 1 };
    Replay replay = replay_new(pim, prices);
    double settled = replay_rounds(&replay, SETTLING_ROUNDS);
    double interval = (replay_rounds(&replay, MEASURED_ROUNDS) - settled) / MEASURED_ROUNDS;
    arena_free(replay.arena);
    return interval;
}
