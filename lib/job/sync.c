// Within a round, a job signals each core that depends on it as soon as it ends, and that core waits just
// before it needs to. Between rounds, a core signals once, after the last job that another core's next round
// depends on, and the other core waits for that at the end of its round.
#include "job/sync.h"

#include "pim/insert.h"

// The signals from one core to another, at one distance.
typedef struct {
    int from, to, distance;
    int event;
    int last_signal;   // the call that it follows
    int sent, awaited; // so far
} Channel;

// A dependence that needs a signal. `signal_after` is the last call of one job, and `wait_before` the first
// of the other.
typedef struct {
    int signal_after, wait_before, channel;
    int signal; // its number on the channel, from 1
} Crossing;

typedef struct {
    Arena *arena, *scratch;
    Pim *program;
    KernelIndex *kernels;
    Interner channel_numbers;
    ARRAY(Channel) channels;
    ARRAY(Crossing) crossings;
    int *signallers;   // per core: how many registers it has given out
    int *round_events; // per core: its register for the end of the round, plus one
    Insertions added;
} Synchroniser;

static bool share_a_core(const Job *a, const Job *b) {
    return a->core == b->core || a->core == b->sender || a->sender == b->core ||
           (is_send(a) && a->sender == b->sender);
}

static int event_for(Synchroniser *self, int core, int distance) {
    if (!distance) {
        REQUIRE(self->signallers[core] < MOST_SIGNALLERS,
                "core %d waits for signals from more than the limit of %d cores", core, MOST_SIGNALLERS);
        return PUSH(self->arena, self->program->events, (EventRegister){core, self->signallers[core]++});
    }
    if (!self->round_events[core])
        self->round_events[core] =
            1 + PUSH(self->arena, self->program->events, (EventRegister){core, MOST_SIGNALLERS});
    return self->round_events[core] - 1;
}

static int channel_between(Synchroniser *self, int from, int to, int distance) {
    int number = intern(&self->channel_numbers, (int[]){from, to, distance}, 3 * sizeof(int));
    if (number == self->channels.count)
        PUSH(self->scratch, self->channels,
             (Channel){from, to, distance, event_for(self, to, distance), .last_signal = -1});
    return number;
}

static void find_crossings(Synchroniser *self, const JobGraph *graph, const CallRange *ranges) {
    EACH (job, graph->jobs) {
        EACH (dependence, job->after) {
            const Job *earlier = &graph->jobs.at[dependence->job];
            if (share_a_core(job, earlier))
                continue;
            int number = channel_between(self, earlier->core, job->core, dependence->distance);
            Channel *channel = &ITEM(self->channels, number);
            if (dependence->distance)
                channel->last_signal = MAX(channel->last_signal, ranges[dependence->job].last);
            else
                PUSH(self->scratch, self->crossings,
                     (Crossing){ranges[dependence->job].last, ranges[job - graph->jobs.at].first, number, 0});
        }
    }
}

static void add_call(Synchroniser *self, int position, Kernel kernel, Call call) {
    call.kernel = kernel_number(self->kernels, &kernel);
    add_insertion(self->scratch, &self->added, position, call);
}

static void add_sync(Synchroniser *self, const Channel *channel) {
    add_call(self, channel->last_signal + 1, (Kernel){.op = OP_SYNC, .length = 1},
             (Call){.layer = self->program->calls.at[channel->last_signal].layer,
                    .event = channel->event,
                    .signaller = channel->from});
}

static void add_wait(Synchroniser *self, int position, int layer, int event, int signals) {
    add_call(self, position, (Kernel){.op = OP_WAIT, .length = signals},
             (Call){.layer = layer, .event = event});
}

// One job's signals go out in the order in which they are needed.
static int by_signal(const void *left, const void *right) {
    const Crossing *a = left, *b = right;
    return a->signal_after != b->signal_after ? COMPARE(a->signal_after, b->signal_after)
                                              : COMPARE(a->wait_before, b->wait_before);
}

static int by_wait(const void *left, const void *right) {
    const Crossing *a = left, *b = right;
    return a->wait_before != b->wait_before ? COMPARE(a->wait_before, b->wait_before)
                                            : COMPARE(a->signal_after, b->signal_after);
}

static void add_signals(Synchroniser *self) {
    SORT(self->crossings, by_signal);
    EACH (crossing, self->crossings) {
        Channel *channel = &ITEM(self->channels, crossing->channel);
        if (channel->last_signal != crossing->signal_after) {
            channel->last_signal = crossing->signal_after;
            channel->sent++;
            add_sync(self, channel);
        }
        crossing->signal = channel->sent;
    }
    EACH (channel, self->channels)
        if (channel->distance)
            add_sync(self, channel);
}

static void add_waits(Synchroniser *self) {
    const Pim *program = self->program;
    SORT(self->crossings, by_wait);
    EACH (crossing, self->crossings) {
        Channel *channel = &ITEM(self->channels, crossing->channel);
        if (crossing->signal <= channel->awaited)
            continue;
        add_wait(self, crossing->wait_before, program->calls.at[crossing->wait_before].layer, channel->event,
                 crossing->signal - channel->awaited);
        channel->awaited = crossing->signal;
    }
    int *round_signals = NEW(self->scratch, int, program->events.count);
    EACH (channel, self->channels)
        round_signals[channel->event] += channel->distance;
    for (int event = 0; event < program->events.count; event++)
        if (round_signals[event])
            add_wait(self, program->calls.count, NO_LAYER, event, round_signals[event]);
}

void synchronise(Arena *arena, const JobGraph *graph, const CallRange *ranges, Pim *program,
                 KernelIndex *kernels) {
    Arena *scratch = arena_new(arena);
    Synchroniser self = {.arena = arena,
                         .scratch = scratch,
                         .program = program,
                         .kernels = kernels,
                         .channel_numbers = {.arena = scratch},
                         .signallers = NEW(scratch, int, program->chip.cores),
                         .round_events = NEW(scratch, int, program->chip.cores)};
    find_crossings(&self, graph, ranges);
    add_signals(&self);
    add_waits(&self);
    apply_insertions(arena, self.added, &program->calls);
    arena_free(scratch);
}
