// What joins the cores in time: links, rendezvous, signals, the global memory port, and the agenda.
//
// A core's messages, grants included, leave in the order of its own program. So a link is just the
// time at which it is next free, and a rendezvous is settled by whichever side comes to it second.
#include "sim/deadlock.h"
#include "sim/timing/clockwork.h"

// A link rests this long after delivering a request to send.
enum { REQUEST_PAUSE = 1000 };

static inline bool before(const Event *a, const Event *b) {
    if (a->when != b->when)
        return a->when < b->when;
    return a->sent != b->sent ? a->sent < b->sent : a->core < b->core;
}

static inline void sift_up(Event *heap, int place, const Event *event) {
    for (; place && before(event, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = *event;
}

static void agenda_add(Clockwork *state, Event event) {
    RESERVE(state->arena, state->agenda, 1);
    sift_up(state->agenda.at, state->agenda.count++, &event);
}

static Event agenda_take(Clockwork *state) {
    Event *heap = state->agenda.at, first = heap[0], last = heap[--state->agenda.count];
    int hole = 0;
    for (int child; (child = 2 * hole + 1) < state->agenda.count; hole = child) {
        child += heap[child + 1].when == heap[child].when ? before(&heap[child + 1], &heap[child])
                                                          : heap[child + 1].when < heap[child].when;
        heap[hole] = heap[child];
    }
    sift_up(heap, hole, &last);
    return first;
}

bool fabric_lets_run(TimedCore *core, Moment when) {
    Clockwork *state = core->chip_state;
    if (!state->runnable.count && (!state->agenda.count || when <= state->agenda.at[0].when))
        return true;
    core->parked = when;
    agenda_add(state, (Event){.when = when, .core = core->id, .kind = EVENT_RESUME});
    return false;
}

// Queues a message on the core's link, and returns when it arrives.
static Time post(TimedCore *core, const Entry *entry, Time now, int to, int64_t bytes) {
    Work work = work_link(core->chip_state->chip, core->id, to, bytes);
    charge(core, entry->layer, ENERGY_NETWORK, work.pj);
    core->chip_state->timing->link_busy[core->id] += work.time;
    return book(&core->link_free, now, work.time);
}

static void unblock(TimedCore *core, const TimedCore *running) {
    core->exposed = false;
    core->parked = 0;
    if (core != running)
        PUSH(core->chip_state->arena, core->chip_state->runnable, core);
}

static bool is_blocked_in(const TimedCore *core, Opcode op, int partner) {
    return core->exposed && core->transfer->instruction->op == op &&
           core->transfer->instruction->a == partner;
}

static void rendezvous(TimedCore *sender, TimedCore *receiver, const TimedCore *running) {
    Entry *send = sender->transfer, *recv = receiver->transfer;
    if (send->instruction->d != recv->instruction->d && !sender->chip_state->options.as_pimsim_nn)
        die_of_sizes(
            (Blocked){sender->id, (int)(send->instruction - sender->program->code), send->instruction},
            (Blocked){receiver->id, (int)(recv->instruction - receiver->program->code), recv->instruction});
    send->waited = MAX(recv->issued - sender->arrival, 0);
    recv->waited = MAX(send->issued - recv->issued, 0);
    Time granted = post(receiver, recv, MAX(sender->arrival, recv->issued), sender->id, 1);
    core_plan(sender, moment(granted, PHASE_WOKEN), send, STEP_SEND);
    unblock(sender, running);
}

void fabric_send(TimedCore *core, Entry *entry, Moment now) {
    TimedCore *receiver = &core->chip_state->cores[entry->instruction->a];
    Time read = access_local(core, entry, time_at(now),
                             work_read(&core->chip_state->chip->local, entry->result_bytes));
    core_end(core, entry, now, read);
    Time delivered = post(core, entry, read, receiver->id, entry->result_bytes);
    core_plan(receiver, moment(delivered, PHASE_WOKEN), receiver->transfer, STEP_WRITE);
    unblock(receiver, core);
}

static void request_access(TimedCore *core, const Entry *entry, Time now, int64_t bytes) {
    Time sent = MAX(now, core->link_free), arrival = post(core, entry, now, GLOBAL_MEMORY, bytes);
    agenda_add(core->chip_state, (Event){moment(arrival, PHASE_TIMED), sent, core->id, EVENT_ACCESS, 0});
}

static void access_global(TimedCore *core, Time now) {
    Clockwork *state = core->chip_state;
    Entry *entry = core->transfer;
    bool loads = entry->instruction->op == OP_LD;
    Work work = (loads ? work_read : work_write)(&state->chip->global, entry->result_bytes);
    entry->waited = MAX(state->global_free - now, 0);
    charge(core, entry->layer, ENERGY_GLOBAL_MEMORY, work.pj);
    state->timing->global_port_busy += work.time;
    Time end = core->link_free = book(&state->global_free, now, work.time);
    if (loads)
        core_plan(core, moment(end, PHASE_WOKEN), entry, STEP_WRITE);
    else
        core_end(core, entry, moment(end, PHASE_WOKEN), end);
    unblock(core, NULL);
}

static void try_wait(TimedCore *core, Time now, const TimedCore *running) {
    Entry *entry = core->transfer;
    int64_t *count = &core->events[entry->instruction->b];
    if (*count < entry->instruction->c)
        return;
    *count -= entry->instruction->c;
    now = MAX(now, entry->issued);
    entry->waited = now - entry->issued;
    core_end(core, entry, moment(now, PHASE_WOKEN), now);
    unblock(core, running);
}

void fabric_start(TimedCore *core, Entry *entry, Moment now) {
    Clockwork *state = core->chip_state;
    const Instruction *instruction = entry->instruction;
    Time time = time_at(now);
    core->transfer = entry;
    core->exposed = instruction->op != OP_SYNC;
    switch (instruction->op) {
    case OP_LD:
        request_access(core, entry, time, 1);
        break;
    case OP_ST:
        time = access_local(core, entry, time, work_read(&state->chip->local, instruction->d));
        request_access(core, entry, time, instruction->d);
        break;
    case OP_SEND:
        core->arrival = post(core, entry, time, instruction->a, 1);
        core->link_free += REQUEST_PAUSE;
        if (is_blocked_in(&state->cores[instruction->a], OP_RECV, core->id))
            rendezvous(core, &state->cores[instruction->a], core);
        break;
    case OP_RECV:
        if (is_blocked_in(&state->cores[instruction->a], OP_SEND, core->id))
            rendezvous(&state->cores[instruction->a], core, core);
        break;
    case OP_WAIT:
        try_wait(core, time, core);
        break;
    default:
        agenda_add(state, (Event){moment(post(core, entry, time, instruction->a, 1), PHASE_TIMED), time,
                                  instruction->a, EVENT_SIGNAL, instruction->b});
        core_end(core, entry, now, time + state->period);
    }
}

void fabric_run(Clockwork *state) {
    for (;;) {
        while (state->runnable.count)
            core_run(state->runnable.at[--state->runnable.count]);
        if (!state->agenda.count || time_at(state->agenda.at[0].when) >= state->horizon)
            return;
        steady_check(state);
        Event event = agenda_take(state);
        TimedCore *core = &state->cores[event.core];
        if (event.kind == EVENT_ACCESS) {
            access_global(core, time_at(event.when));
        } else if (event.kind == EVENT_SIGNAL) {
            core->events[event.event_register]++;
            if (core->exposed && core->transfer->instruction->op == OP_WAIT)
                try_wait(core, time_at(event.when), NULL);
        } else if (event.when == core->parked) {
            core->parked = 0;
            core_run(core);
        }
    }
}
