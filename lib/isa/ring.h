// The crossbars of a core that a program rewrites form a ring. A group that is written takes some consecutive
// crossbars of the ring, from whichever groups had them. Going round the ring leaves no gaps, and spreads
// the wear.
#pragma once

#include <stdbool.h>

enum { MAX_RING_SIZE = 1 << 24 };

// Where a group lies. A resident group, which is programmed before the run, has a ring of size 0.
typedef struct {
    int size, first;
} RingPlace;

static inline int ring_crossbar(RingPlace place, int nth) {
    return (int)(((long long)place.first + nth) % place.size);
}

// Gives the nth crossbar of a place to `group`, and returns the group that had it, or -1. `holders` has an
// entry for each crossbar of the ring, all 0 at first.
static inline int ring_take(int *holders, RingPlace place, int nth, int group) {
    int *holder = &holders[ring_crossbar(place, nth)], before = *holder - 1;
    *holder = group + 1;
    return before;
}

static inline bool ring_place_is_valid(RingPlace place, int crossbars) {
    return place.size ? place.size >= crossbars && place.first >= 0 && place.first < place.size
                      : !place.first;
}

// For two groups of one core.
static inline bool ring_places_overlap(RingPlace a, int a_crossbars, RingPlace b, int b_crossbars) {
    if (!a.size || !b.size)
        return false;
    int ahead = b.first - a.first + (b.first < a.first ? a.size : 0);
    return ahead < a_crossbars || a.size - ahead < b_crossbars;
}
