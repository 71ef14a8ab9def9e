// Tells which value each byte of a memory holds, while a tape is recorded.
#pragma once

#include "base/arena.h"
#include "base/search.h"

#include <stdint.h>

// Bytes that hold consecutive elements of one value.
typedef struct {
    int start, end;
    int value;
    int origin : 30;    // the value's element i is at (origin + i) << shift
    unsigned shift : 2; // the logarithm of an element's bytes
} Segment;
typedef ARRAY(Segment) Segments; // by address, with no two overlapping

enum { SEGMENT_LIMIT = 1 << 28 }; // of an address, so that an origin fits its bits

// The index of the first segment that ends after `address`.
static inline int segments_find(const Segments *segments, int address) {
    int at;
    FIND_FIRST(at, segments->count, segments->at[at].end > address);
    return at;
}

// Puts a segment in the place of whatever its bytes held. Returns how many others had to move.
static inline int segments_assign(Arena *arena, Segments *segments, Segment segment) {
    RESERVE(arena, *segments, 2);
    Segment *all = segments->at;
    int first = segments_find(segments, segment.start), end = first;
    while (end < segments->count && all[end].end <= segment.end)
        end++;
    Segment head = first < segments->count ? all[first] : segment;
    bool keeps_head = head.start < segment.start;
    if (end < segments->count && all[end].start < segment.end)
        all[end].start = segment.end;
    int new_end = first + keeps_head + 1, moved = new_end == end ? 0 : segments->count - end;
    if (moved)
        memmove(all + new_end, all + end, moved * sizeof *all);
    segments->count += new_end - end;
    head.end = segment.start;
    all[first] = head;
    all[new_end - 1] = segment;
    return moved;
}
