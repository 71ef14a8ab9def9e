// Each core runs its calls until it must wait for another core, or needs the global port. When none can go
// on, the port serves the request that came first, as the chip's does.
#include "pim/replay.h"

#include "base/heap.h"
#include "base/ranked.h"
#include "pim/clock.h"

// The times at which an event register's signals arrive, and how many of them waits have taken.
typedef struct {
    Reals arrivals;
    int taken;
} Signals;

typedef struct {
    CoreClock clock;
    Ints calls;
    int round, next, iteration; // where it is
    bool waits_for_core;        // in a send, or for signals
    double started;             // its present call
    double ready;               // for its next iteration
} ReplayedCore;

// Each is a core, with the time at which its request reaches the port.
static inline bool comes_first(const Ranked *a, const Ranked *b) {
    return compare_ranked(a, b) < 0;
}
DEFINE_HEAP(requests, Ranking, Ranked, comes_first)

typedef struct {
    Arena *arena;
    const Pim *pim;
    const CallPrice *prices;
    int rounds;
    ReplayedCore *cores;
    Ints runnable;
    Ranking requests;
    Signals *signals;                    // per event register
    double *results_at, *groups_free_at; // per buffer and per group: when the last mvmul on it ends
    double port_free_at;
    double end;
    ReplayVisitor *visit;
    void *context;
} Replay;

static int present_call(const ReplayedCore *core) {
    return core->calls.at[core->next];
}

static void finish_call(Replay *replay, int number, double start, double end) {
    ReplayedCore *core = &replay->cores[number];
    replay->end = MAX(replay->end, end);
    if (replay->visit)
        replay->visit(replay->context, &(ReplayedCall){present_call(core), number, start, end});
    core->iteration = 0;
    if (++core->next == core->calls.count) {
        core->next = 0;
        core->round++;
    }
}

static void wake(Replay *replay, int number) {
    if (replay->cores[number].waits_for_core)
        PUSH(replay->arena, replay->runnable, number);
    replay->cores[number].waits_for_core = false;
}

static double operands_ready(const Replay *replay, const Call *call) {
    double ready = 0;
    if (replay->pim->chip.rob_size > 1)
        EACH_LOCAL (i, replay->pim, call)
            ready = MAX(ready, i ? replay->results_at[call->value[i]] : 0);
    return ready;
}

// False if the other core has not come to it yet.
static bool replay_send(Replay *replay, int number, int at) {
    const Call *call = &replay->pim->calls.at[at];
    int from = call_sender(replay->pim, call), to = call_core(replay->pim, call), other = from + to - number;
    if (other != number &&
        (!replay->cores[other].waits_for_core || present_call(&replay->cores[other]) != at))
        return false;
    CoreClock *sender = &replay->cores[from].clock, *receiver = &replay->cores[to].clock;
    double start = clock_send(sender, receiver, operands_ready(replay, call), &replay->prices[at]);
    finish_call(replay, from, start, sender->free_at);
    if (to != from)
        finish_call(replay, to, start, receiver->free_at);
    wake(replay, other);
    return true;
}

// Sets when the core's call can start. False if it needs signals that have not been sent yet.
static bool begin_call(Replay *replay, ReplayedCore *core, int at) {
    const Call *call = &replay->pim->calls.at[at];
    const Kernel *kernel = call_kernel(replay->pim, call);
    core->ready = MAX(core->clock.free_at, operands_ready(replay, call));
    if (replay->prices[at].overlap_ns > 0)
        core->ready = MAX(core->ready, replay->groups_free_at[call_group(replay->pim, call)]);
    if (kernel->op != OP_WAIT)
        return true;
    Signals *signals = &replay->signals[call->event];
    if (signals->arrivals.count - signals->taken < kernel->length)
        return false;
    for (int i = 0; i < kernel->length; i++)
        core->ready = MAX(core->ready, signals->arrivals.at[signals->taken + i]);
    signals->taken += kernel->length;
    return true;
}

static void end_call(Replay *replay, int number, int at) {
    const Pim *pim = replay->pim;
    const Call *call = &pim->calls.at[at];
    const CallPrice *price = &replay->prices[at];
    ReplayedCore *core = &replay->cores[number];
    if (price->overlap_ns > 0)
        replay->groups_free_at[call_group(pim, call)] = core->ready;
    if (price->overlap_ns > 0 && call_op(pim, call) == OP_MVMUL)
        replay->results_at[call->value[0]] = core->ready;
    if (call_op(pim, call) == OP_SYNC) {
        core->clock.link_free_at = MAX(core->clock.link_free_at, core->started) + price->link_ns;
        PUSH(replay->arena, replay->signals[call->event].arrivals, core->clock.link_free_at);
        wake(replay, pim->events.at[call->event].core);
    }
    finish_call(replay, number, core->started, core->ready);
}

static void run_iterations(Replay *replay, int number, double start) {
    ReplayedCore *core = &replay->cores[number];
    int at = present_call(core);
    const CallPrice *price = &replay->prices[at];
    int count = clock_runs_at_once(&core->clock, price) ? price->iterations : 1;
    core->started = core->iteration ? core->started : start;
    core->ready = clock_run(&core->clock, start, price, count);
    core->iteration += count;
    if (core->iteration == price->iterations)
        end_call(replay, number, at);
}

static void run_core(Replay *replay, int number) {
    ReplayedCore *core = &replay->cores[number];
    while (core->round < replay->rounds) {
        int at = present_call(core);
        const CallPrice *price = &replay->prices[at];
        bool is_send = call_op(replay->pim, &replay->pim->calls.at[at]) == OP_SEND;
        core->waits_for_core =
            is_send ? !replay_send(replay, number, at) : !core->iteration && !begin_call(replay, core, at);
        if (core->waits_for_core)
            return;
        if (is_send)
            continue;
        double start = clock_begin(&core->clock, core->ready, price);
        if (price->port_ns > 0) {
            requests_push(replay->arena, &replay->requests,
                          (Ranked){MAX(start, core->clock.link_free_at) + price->lead_ns, number});
            return;
        }
        run_iterations(replay, number, start);
    }
}

static void serve_request(Replay *replay) {
    Ranked request = requests_pop(&replay->requests);
    const CallPrice *price = &replay->prices[present_call(&replay->cores[request.item])];
    double served = MAX(request.key, replay->port_free_at);
    replay->port_free_at = served + price->port_ns;
    run_iterations(replay, request.item, served - price->lead_ns);
    PUSH(replay->arena, replay->runnable, request.item);
}

static void give_call(Replay *replay, int number, int at) {
    ReplayedCore *core = &replay->cores[number];
    if (!core->calls.count)
        PUSH(replay->arena, replay->runnable, number);
    PUSH(replay->arena, core->calls, at);
}

static void deal_out_calls(Replay *replay) {
    const Pim *pim = replay->pim;
    for (int core = 0; core < pim->chip.cores; core++)
        replay->cores[core].clock = clock_new(replay->arena, &pim->chip);
    for (int at = 0, opening_loads = 0; at < pim->calls.count; at++) {
        const Call *call = &pim->calls.at[at];
        int core = call_core(pim, call), sender = call_sender(pim, call);
        if (call_op(pim, call) == OP_LD && !replay->cores[core].calls.count)
            replay->cores[core].clock.free_at = opening_load_delay(opening_loads++) * cycle_ns(&pim->chip);
        give_call(replay, core, at);
        if (sender != NO_CORE && sender != core)
            give_call(replay, sender, at);
    }
}

// Returns when the last core has ended.
static double replay_rounds(const Pim *pim, const CallPrice *prices, int rounds, ReplayVisitor *visit,
                            void *context) {
    Arena *arena = arena_new(NULL);
    Replay replay = {.arena = arena,
                     .pim = pim,
                     .prices = prices,
                     .rounds = rounds,
                     .cores = NEW(arena, ReplayedCore, pim->chip.cores),
                     .signals = NEW(arena, Signals, pim->events.count),
                     .results_at = NEW(arena, double, pim->buffers.count),
                     .groups_free_at = NEW(arena, double, pim->groups.count),
                     .visit = visit,
                     .context = context};
    deal_out_calls(&replay);
    while (replay.runnable.count || replay.requests.count) {
        if (!replay.runnable.count)
            serve_request(&replay);
        run_core(&replay, replay.runnable.at[--replay.runnable.count]);
    }
    for (int core = 0; core < pim->chip.cores; core++) // since all that a call waits for is listed before it
        assert(!replay.cores[core].waits_for_core);
    arena_free(arena);
    return replay.end;
}

double replay_latency(const Pim *pim, const CallPrice *prices, ReplayVisitor *visit, void *context) {
    return replay_rounds(pim, prices, 1, visit, context);
}

// Some cores may run many rounds ahead of others, so this compares a longer run with a shorter one. The
// rounds of a small program differ much among themselves, and it is quick to replay many.
double replay_interval(const Pim *pim, const CallPrice *prices) {
    enum { MOST_MEASURED = 12, CALLS_TO_MEASURE = 30000 };
    int measured = MIN(1 + CALLS_TO_MEASURE / (pim->calls.count + 1), MOST_MEASURED), settling = measured + 1;
    return (replay_rounds(pim, prices, settling + measured, NULL, NULL) -
            replay_rounds(pim, prices, settling, NULL, NULL)) /
           measured;
}
