// Tells which value each byte of a memory holds, while a tape is recorded. A segment is a run of bytes that
// hold consecutive elements of one value. A bit marks the byte at which each starts, so nothing is searched.
#pragma once

#include "base/arena.h"
#include "base/number.h"

enum { NO_TAPE_VALUE = 0 };

// Some elements of a value.
typedef struct {
    int value, offset;
} Elements;

typedef struct {
    int value;  // NO_TAPE_VALUE if nothing has written the bytes
    int origin; // the value's element i is at (origin / 4 + i) << shift, and origin % 4 is that shift
} Segment;

enum { WORD_BITS = 64, SEGMENT_PAGE = WORD_BITS * WORD_BITS, SEGMENT_LIMIT = 1 << 26 }; // in bytes

// Each level is valid only where the one before has a bit, so a long write clears only a few words.
typedef struct {
    ARRAY(uint64_t) pages; // a bit for each line of WORD_BITS bytes in which a segment starts
    ARRAY(uint64_t) lines; // a bit for each byte at which one does
    ARRAY(Segment) by_start;
} Segments;

// A range of a memory that is not empty. Its elements have 1 << shift bytes.
typedef struct {
    unsigned start, end;
    int shift;
} Location;

static inline int count_at(Location location) {
    return (int)(location.end - location.start) >> location.shift;
}

static inline uint64_t bit_for(unsigned number) {
    return (uint64_t)1 << number % WORD_BITS;
}

// The bits up to that of `number`, which becomes the highest.
static inline uint64_t bits_up_to(uint64_t word, unsigned number) {
    return word << ~number % WORD_BITS;
}

// Makes room for the bytes up to `end` and the one there. New ones hold nothing.
static inline void segments_cover(Arena *arena, Segments *segments, unsigned end) {
    while ((unsigned)segments->pages.count <= end / SEGMENT_PAGE) {
        bool is_first = !segments->pages.count;
        size_t page = PUSH(arena, segments->pages, is_first);
        RESERVE(arena, segments->lines, (page + 1) * WORD_BITS);
        RESERVE(arena, segments->by_start, (page + 1) * SEGMENT_PAGE);
        memset(segments->lines.at + page * WORD_BITS, 0, WORD_BITS * sizeof(uint64_t));
        segments->lines.at[page * WORD_BITS] = is_first;
        segments->by_start.at[page * SEGMENT_PAGE] = (Segment){NO_TAPE_VALUE, 0};
    }
}

static inline uint64_t starts_in(const Segments *segments, unsigned line) {
    return segments->lines.at[line] & -(segments->pages.at[line / WORD_BITS] >> line % WORD_BITS & 1);
}

// Where the segment starts that has `address`. One always starts at 0.
static inline unsigned segment_start(const Segments *segments, unsigned address) {
    unsigned line = address / WORD_BITS;
    uint64_t starts_later = !bits_up_to(segments->lines.at[line], address);
    uint64_t lines =
        bits_up_to(segments->pages.at[line / WORD_BITS], line) & ~(starts_later << (WORD_BITS - 1));
    while (__builtin_expect(!lines, false)) {
        line -= line % WORD_BITS + 1;
        lines = segments->pages.at[line / WORD_BITS];
    }
    line -= __builtin_clzll(lines);
    address = MIN(address, line * WORD_BITS + WORD_BITS - 1);
    return address - __builtin_clzll(bits_up_to(segments->lines.at[line], address));
}

// Where that segment ends, or `limit` if that is less.
static inline unsigned segment_end(const Segments *segments, unsigned address, unsigned limit) {
    unsigned line = address / WORD_BITS;
    uint64_t later = starts_in(segments, line) & -bit_for(address) << 1;
    while (!later && line < limit / WORD_BITS)
        later = starts_in(segments, ++line);
    return later ? MIN(line * WORD_BITS + __builtin_ctzll(later), limit) : limit;
}

// The elements from `address` on. They are of NO_TAPE_VALUE unless they were written with that width.
static inline Elements elements_in(Segment segment, unsigned address, int shift) {
    if (__builtin_expect((segment.origin & 3) != shift, false))
        return (Elements){NO_TAPE_VALUE, 0};
    return (Elements){segment.value, (int)(address >> shift) - (segment.origin >> 2)};
}

static inline void segments_assign(Segments *segments, Location to, Elements elements) {
    Segment *by_start = &ITEM(segments->by_start, 0);
    by_start[to.end] = by_start[segment_start(segments, to.end)];
    by_start[to.start] =
        (Segment){elements.value, ((int)(to.start >> to.shift) - elements.offset) * 4 + to.shift};

    unsigned first = to.start / WORD_BITS, last = to.end / WORD_BITS;
    uint64_t *lines = segments->lines.at, *page = &segments->pages.at[first / WORD_BITS];
    uint64_t head = (starts_in(segments, first) & (bit_for(to.start) - 1)) | bit_for(to.start);
    uint64_t tail = (starts_in(segments, last) & -bit_for(to.end)) | bit_for(to.end);
    lines[last] = 0;
    lines[first] = head;
    lines[last] |= tail;

    head = (*page & (bit_for(first) - 1)) | bit_for(first);
    for (; page < &segments->pages.at[last / WORD_BITS]; head = 0)
        *page++ = head;
    *page = head | (*page & -bit_for(last)) | bit_for(last);
}
