// Times what joins the cores: links, rendezvous, signals and the global memory port. It also holds the event
// loop.
//
// A core's messages, grants included, leave in the order of its own program, so a link needs no queue: it is
// enough to know when it is next free. A rendezvous is settled by whichever core reaches it second.
#include "base/heap.h"
#include "sim/deadlock.h"
#include "sim/timing/state.h"

// After it delivers a request to send, a link stays idle for this many picoseconds.
enum { REQUEST_PAUSE = 1000 };

static inline bool before(const ChipEvent *a, const ChipEvent *b) {
    if (a->when != b->when)
        return a->when < b->when;
    return a->sent != b->sent ? a->sent < b->sent : a->core < b->core;
}

DEFINE_HEAP(event_queue, ChipEventQueue, ChipEvent, before)

bool core_may_advance(TimedCore *core, Timestamp when) {
    TimedRun *run = core->run;
    if (!run->runnable.count && (!run->events.count || when <= run->events.at[0].when))
        return true;
    core->resume_at = when;
    event_queue_push(run->arena, &run->events,
                     (ChipEvent){.when = when, .core = core->id, .kind = CHIP_EVENT_RESUME});
    return false;
}

// Queues a message on the core's link, and returns when it arrives.
static inline Time transmit(TimedCore *core, const RobEntry *entry, Time now, int to, int64_t bytes) {
    Work work = work_link(core->run->chip, core->id, to, bytes);
    charge(core, entry->layer, ENERGY_NETWORK, work.pj);
    core->run->timing->link_busy[core->id] += work.time;
    return reserve_port(&core->link_free, now, work.time);
}

// The end of the core's transfer is now known, so it can run ahead again.
static inline void unblock(TimedCore *core) {
    core->awaits_transfer = false;
    core->resume_at = 0;
    if (core != core->run->running)
        PUSH(core->run->arena, core->run->runnable, core);
}

// Both cores have arrived. The receiver grants the request, and the sender sends when the grant reaches it.
static void rendezvous(TimedCore *sender, TimedCore *receiver) {
    RobEntry *send = sender->transfer, *recv = receiver->transfer;
    if (send->instruction->d != recv->instruction->d && !sender->run->options.as_pimsim_nn)
        die_of_sizes(
            (BlockedCore){sender->id, (int)(send->instruction - sender->program->code), send->instruction},
            (BlockedCore){receiver->id, (int)(recv->instruction - receiver->program->code),
                          recv->instruction});
    sender->awaited_message = receiver->awaited_message = 0;
    send->waited = MAX(recv->issued - sender->arrival, 0);
    recv->waited = MAX(send->issued - recv->issued, 0);
    Time granted = transmit(receiver, recv, MAX(sender->arrival, recv->issued), sender->id, 1);
    Timestamp when = timestamp(granted, DELTA_WOKEN);
    if (runs_at_once(sender->run, when))
        transfer_send_data(sender, send, when);
    else
        core_schedule(sender, when, send, MICRO_SEND);
    unblock(sender);
}

void transfer_send_data(TimedCore *core, RobEntry *entry, Timestamp now) {
    TimedCore *receiver = &core->run->cores[entry->instruction->a];
    Time read =
        access_local(core, entry, time_at(now), work_read(&core->run->chip->local, entry->result_bytes));
    core_end(core, entry, now, read);
    Time delivered = transmit(core, entry, read, receiver->id, entry->result_bytes);
    core_receive(receiver, receiver->transfer, timestamp(delivered, DELTA_WOKEN));
    unblock(receiver);
}

static void request_access(TimedCore *core, const RobEntry *entry, Time now, int64_t bytes) {
    Time sent = MAX(now, core->link_free), arrival = transmit(core, entry, now, GLOBAL_MEMORY, bytes);
    event_queue_push(core->run->arena, &core->run->events,
                     (ChipEvent){timestamp(arrival, DELTA_TIMED), sent, core->id, CHIP_EVENT_ACCESS, 0});
}

static void access_global(TimedCore *core, Time now) {
    TimedRun *run = core->run;
    RobEntry *entry = core->transfer;
    bool loads = entry->instruction->op != OP_ST;
    Work work = (loads ? work_read : work_write)(&run->chip->global, entry->result_bytes);
    entry->waited = MAX(run->global_free - now, 0);
    charge(core, entry->layer, ENERGY_GLOBAL_MEMORY, work.pj);
    run->timing->global_port_busy += work.time;
    Time end = core->link_free = reserve_port(&run->global_free, now, work.time);
    if (entry->instruction->op == OP_LD)
        core_receive(core, entry, timestamp(end, DELTA_WOKEN));
    else
        core_end(core, entry, timestamp(end, DELTA_WOKEN), end);
    unblock(core);
}

static void try_wait(TimedCore *core, Time now) {
    RobEntry *entry = core->transfer;
    int64_t *count = &core->signals[entry->instruction->b];
    if (*count < entry->instruction->c)
        return;
    *count -= entry->instruction->c;
    now = MAX(now, entry->issued);
    entry->waited = now - entry->issued;
    core_end(core, entry, timestamp(now, DELTA_WOKEN), now);
    unblock(core);
}

__attribute__((flatten)) void transfer_start(TimedCore *core, RobEntry *entry, Timestamp now) {
    TimedRun *run = core->run;
    const Instruction *instruction = entry->instruction;
    Time time = time_at(now);
    core->transfer = entry;
    core->awaits_transfer = instruction->op != OP_SYNC;
    switch (instruction->op) {
    case OP_SLD:
    case OP_LD:
        request_access(core, entry, time, 1);
        break;
    case OP_ST:
        time = access_local(core, entry, time, work_read(&run->chip->local, instruction->d));
        request_access(core, entry, time, instruction->d);
        break;
    case OP_SEND:
        core->arrival = transmit(core, entry, time, instruction->a, 1);
        core->link_free += REQUEST_PAUSE;
        core->awaited_message = message_key(OP_SEND, instruction->a);
        if (run->cores[instruction->a].awaited_message == message_key(OP_RECV, core->id))
            rendezvous(core, &run->cores[instruction->a]);
        break;
    case OP_RECV:
        core->awaited_message = message_key(OP_RECV, instruction->a);
        if (run->cores[instruction->a].awaited_message == message_key(OP_SEND, core->id))
            rendezvous(&run->cores[instruction->a], core);
        break;
    case OP_WAIT:
        try_wait(core, time);
        break;
    case OP_SYNC:
        event_queue_push(run->arena, &run->events,
                         (ChipEvent){timestamp(transmit(core, entry, time, instruction->a, 1), DELTA_TIMED),
                                     time, instruction->a, CHIP_EVENT_SIGNAL, instruction->b});
        core_end(core, entry, now, time + run->period);
        break;
    default:
        assert(!"a transfer that has no timing rule");
    }
}

void run_events(TimedRun *run) {
    for (;;) {
        while (run->runnable.count)
            core_run(run->runnable.at[--run->runnable.count]);
        if (!run->events.count || time_at(run->events.at[0].when) >= run->time_limit)
            return;
        steady_check(run);
        ChipEvent event = event_queue_pop(&run->events);
        TimedCore *core = &run->cores[event.core];
        if (event.kind == CHIP_EVENT_ACCESS) {
            access_global(core, time_at(event.when));
        } else if (event.kind == CHIP_EVENT_SIGNAL) {
            core->signals[event.event_register]++;
            if (core->awaits_transfer && core->transfer->instruction->op == OP_WAIT)
                try_wait(core, time_at(event.when));
        } else if (event.when == core->resume_at) {
            core->resume_at = 0;
            core_run(core);
        }
    }
}
