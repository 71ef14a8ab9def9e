// A binary heap over an ARRAY, whose first item is at index 0.
#pragma once

#include "base/arena.h"

// Defines NAME_push and NAME_pop for `Heap`, an ARRAY of `Item`. `precedes` takes two pointers to items.
// This is a macro so that the comparison is inlined: event loops spend much of their time here.
#define DEFINE_HEAP(name, Heap, Item, precedes)                                            \
    static inline void name##_sift_up(Item *items, int hole, Item item) {                  \
        for (; hole && precedes(&item, &items[(hole - 1) / 2]); hole = (hole - 1) / 2)     \
            items[hole] = items[(hole - 1) / 2];                                           \
        items[hole] = item;                                                                \
    }                                                                                      \
                                                                                           \
    static inline void name##_push(Arena *arena, Heap *heap, Item item) {                  \
        RESERVE(arena, *heap, 1);                                                          \
        name##_sift_up(heap->at, heap->count++, item);                                     \
    }                                                                                      \
                                                                                           \
    /* The hole sinks to a leaf first, since the last item nearly always belongs there. */ \
    static inline Item name##_pop(Heap *heap) {                                            \
        Item *items = heap->at, first = items[0], last = items[--heap->count];             \
        int hole = 0;                                                                      \
        for (int child; (child = 2 * hole + 1) < heap->count; hole = child) {              \
            child += precedes(&items[child + 1], &items[child]);                           \
            items[hole] = items[child];                                                    \
        }                                                                                  \
        name##_sift_up(items, hole, last);                                                 \
        return first;                                                                      \
    }
