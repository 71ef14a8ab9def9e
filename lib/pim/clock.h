// The compiler's model of one core in time, which the dispatcher and the replay of a program share.
//
// With one entry in its reorder buffer, a core runs one instruction after another. With more, it can go on
// during an mvmul, but entries retire in order, so only a few instructions can issue behind that mvmul. At
// its end the mvmul writes its result, which takes the port of local memory from whatever the core is then
// doing.
#pragma once

#include "base/number.h"
#include "base/timeline.h"
#include "pim/price.h"

typedef struct {
    double free_at, link_free_at;
    double *retirements; // when each entry is free, as a ring; NULL if there is only one
    int entries, oldest;
    BusyPeriod *writes; // of results that are still to come, as a ring of as many entries
    int first_write, pending_writes;
    bool has_sent; // in its last instruction
} CoreClock;

static inline CoreClock clock_new(Arena *arena, const Chip *chip) {
    return (CoreClock){.retirements = chip->rob_size > 1 ? NEW(arena, double, chip->rob_size) : NULL,
                       .writes = chip->rob_size > 1 ? NEW(arena, BusyPeriod, chip->rob_size) : NULL,
                       .entries = chip->rob_size};
}

static inline BusyPeriod *pending_write(const CoreClock *clock, int nth) {
    int at = clock->first_write + nth;
    return &clock->writes[at < clock->entries ? at : at - clock->entries];
}

// When work on local memory ends that takes `ns` by itself. The writes that get in its way are then over.
static inline double clock_access(CoreClock *clock, double start, double ns) {
    for (; clock->pending_writes && pending_write(clock, 0)->start < start + ns; clock->pending_writes--) {
        const BusyPeriod *write = pending_write(clock, 0);
        ns += MAX(write->end - MAX(write->start, start), 0);
        clock->first_write = clock->first_write + 1 < clock->entries ? clock->first_write + 1 : 0;
    }
    return start + ns;
}

// Queues the write of a result that is ready at `time`, and returns its end.
static inline double clock_write(CoreClock *clock, double time, double ns) {
    if (clock->pending_writes)
        time = MAX(time, pending_write(clock, clock->pending_writes - 1)->end);
    *pending_write(clock, clock->pending_writes++) = (BusyPeriod){time, time + ns};
    return time + ns;
}

// The first time, from `time` on, at which the reorder buffer has room.
static inline double clock_next_issue(const CoreClock *clock, double time) {
    return clock->retirements ? MAX(time, clock->retirements[clock->oldest]) : time;
}

// When all that has been issued will have retired; 0 if the core does not reorder.
static inline double clock_drained(const CoreClock *clock) {
    return clock->retirements ? clock->retirements[(clock->oldest ? clock->oldest : clock->entries) - 1] : 0;
}

// Takes an entry for an instruction that ends at `end`.
static inline void clock_issue(CoreClock *clock, double end) {
    if (!clock->retirements)
        return;
    clock->retirements[clock->oldest] = MAX(end, clock_drained(clock));
    clock->oldest = clock->oldest + 1 < clock->entries ? clock->oldest + 1 : 0;
}

// Issues all instructions of an iteration but the last, and returns when that one can issue.
static inline double clock_begin(CoreClock *clock, double time, const CallPrice *price) {
    int entries = price->entries + (clock->has_sent && price->computes);
    clock->has_sent &= !price->entries;
    for (int i = 1; i < MIN(entries, clock->entries + 1) && clock->retirements; i++) {
        time = clock_next_issue(clock, time);
        clock_issue(clock, time);
    }
    return price->entries ? clock_next_issue(clock, time) : time;
}

// Runs iterations that have begun at `start`, and returns when their results are there.
static inline double clock_run(CoreClock *clock, double start, const CallPrice *price, int iterations) {
    double own_ns = (double)iterations * price->ns - price->overlap_ns - price->write_ns;
    clock->free_at = price->entries ? clock_access(clock, start, own_ns) : start + own_ns;
    double end = clock->free_at + price->overlap_ns;
    if (price->write_ns > 0)
        end = clock_write(clock, end, price->write_ns);
    if (price->entries)
        clock_issue(clock, end);
    return end;
}

// Whether several iterations can be run at once, because nothing can happen between them.
static inline bool clock_runs_at_once(const CoreClock *clock, const CallPrice *price) {
    return price->port_ns == 0 && !clock->retirements;
}

// Runs a send once both cores and their links are free, but not before `time`. Returns its start.
static inline double clock_send(CoreClock *from, CoreClock *to, double time, const CallPrice *price) {
    double asks = MAX(from->free_at, from->link_free_at), listens = MAX(to->free_at, to->link_free_at);
    time = clock_begin(to, clock_begin(from, MAX(time, MAX(asks, listens)), price), price);
    // The request of a sender that comes first travels while it waits.
    double begun = time - MIN(MAX(listens - asks, 0), price->lead_ns);
    from->free_at = clock_access(from, begun, price->sender_ns);
    from->link_free_at = from->free_at - price->sender_ns + price->link_ns;
    to->free_at = clock_access(to, from->link_free_at, price->ns - price->link_ns);
    clock_issue(to, to->free_at);
    clock_issue(from, from->free_at);
    from->has_sent = true;
    return time;
}
