// The ranges of one memory that are in use.
#pragma once

#include "base/arena.h"
#include "base/number.h"
#include "base/search.h"

typedef struct {
    int64_t start, end;
    int owner;
} OwnedRange;
typedef ARRAY(OwnedRange) AddressMap; // by address, with no two overlapping

enum { NO_ADDRESS = -1 };

// The index of the first range that ends after `address`.
static inline int address_map_find(const AddressMap *map, int64_t address) {
    int at;
    FIND_FIRST(at, map->count, map->at[at].end > address);
    return at;
}

static inline bool address_map_is_free(const AddressMap *map, int64_t start, int64_t end) {
    int at = address_map_find(map, start);
    return at == map->count || map->at[at].start >= end;
}

static inline void address_map_take(Arena *arena, AddressMap *map, OwnedRange range) {
    int at = address_map_find(map, range.start);
    INSERT(arena, *map, at, range);
}

static inline void address_map_free(AddressMap *map, int64_t start) {
    int at = address_map_find(map, start);
    REMOVE(*map, at);
}

// The tightest gap between ranges that holds `size`, or else the room after the last one, or NO_ADDRESS.
static inline int64_t address_map_best_fit(const AddressMap *map, int64_t size, int64_t limit) {
    int64_t best = NO_ADDRESS, tightest = INT64_MAX, end = 0;
    for (int at = 0; at < map->count && tightest > size; end = map->at[at++].end) {
        int64_t gap = map->at[at].start - end;
        if (gap >= size && gap < tightest) {
            tightest = gap;
            best = end;
        }
    }
    return best == NO_ADDRESS && end + size <= limit ? end : best;
}
