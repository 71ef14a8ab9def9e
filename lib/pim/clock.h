// The compiler's model of one core in time, which the dispatcher and the replay of a program share.
//
// With one entry in its reorder buffer, a core runs one instruction after another. With more, it can go on
// during an mvmul, but entries retire in order, so only a few instructions can issue behind that mvmul.
#pragma once

#include "base/number.h"
#include "pim/price.h"

typedef struct {
    double free_at, link_free_at;
    double *retirements; // when each entry is free, as a ring; NULL if there is only one
    int entries, oldest;
    bool has_sent; // in its last instruction
} CoreClock;

static inline CoreClock clock_new(Arena *arena, const Chip *chip) {
    return (CoreClock){.retirements = chip->rob_size > 1 ? NEW(arena, double, chip->rob_size) : NULL,
                       .entries = chip->rob_size};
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
    double end = start + (double)iterations * price->ns;
    if (price->entries)
        clock_issue(clock, end);
    clock->free_at = end - price->overlap_ns;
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
    to->free_at = begun + price->ns;
    from->free_at = begun + price->sender_ns;
    from->link_free_at = begun + price->link_ns;
    clock_issue(to, to->free_at);
    clock_issue(from, from->free_at);
    from->has_sent = true;
    return time;
}
