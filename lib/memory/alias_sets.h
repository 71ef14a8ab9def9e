// Records which values live inside which buffers, and asks what later calls do to a part of one.
#pragma once

#include "pim/pim.h"

typedef struct {
    int call, operand;
} Access;

typedef struct {
    int first_access, accesses; // in the order of the calls
    int last_write;
    int host, offset;            // the value that it lives in, or itself
    int first_guest, next_guest; // a list, from a host that is its own
    bool has_guests;
} Tenancy;

typedef struct {
    Pim *pim;
    Access *accesses;
    Tenancy *values;
} Sharing;

// Elements of the outermost host, both ends included.
typedef struct {
    int root;
    int64_t first, last;
} Extent;

Sharing sharing_new(Arena *arena, Pim *pim);

// `guest`, with all that lives in it, moves to `offset` in `host`.
void move_in(Sharing *sharing, int guest, int host, int offset);

Extent extent_of(Sharing *sharing, Access access);

static inline bool extents_meet(Extent a, Extent b) {
    return a.root == b.root && a.first <= b.last && b.first <= a.last;
}

// Whether a call after `now` touches the extent, or writes it. `now` never goes back between
// calls with `forgets`, which drops the guests whose time is over.
bool is_used_later(Sharing *sharing, Extent extent, int now, bool writes_only, bool forgets);

// Rewrites every call to name outermost hosts.
void resolve_hosts(Sharing *sharing);
