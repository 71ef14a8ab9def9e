// Calls that a pass adds between those of a list, all at once at its end.
#pragma once

#include "base/ranked.h"
#include "pim/pim.h"

typedef struct {
    Calls calls;
    Ranking positions;
} Insertions;

// The call goes before the one at `position`. Calls at one position keep the order in which they were added.
static inline void add_insertion(Arena *arena, Insertions *insertions, int position, Call call) {
    PUSH(arena, insertions->positions, (Ranked){position, PUSH(arena, insertions->calls, call)});
}

// Merges from the end, so that no call is overwritten before it has moved.
static inline void apply_insertions(Arena *arena, Insertions insertions, Calls *calls) {
    sort_ranking(insertions.positions);
    RESERVE(arena, *calls, insertions.calls.count);
    int from = calls->count;
    calls->count += insertions.calls.count;
    for (int left = insertions.calls.count; left > 0; left--) {
        Ranked next = ITEM(insertions.positions, left - 1);
        for (; from > next.key; from--)
            calls->at[from + left - 1] = calls->at[from - 1];
        calls->at[from + left - 1] = insertions.calls.at[next.item];
    }
}
