// Records which buffers have become parts of others, and answers what later calls do to such a part.
//
// The buffers that share storage form a set, as in union-find. Its root is the buffer that contains the
// others.
#pragma once

#include "memory/liveness.h"

typedef struct {
    int parent, offset;            // the buffer that it lies in, or itself
    int first_member, next_member; // a linked list of the set, whose head is in the root
    bool has_members;              // other than itself
    int last_write;
    int first_call, last_call; // in a root: of the whole set
} Alias;

typedef struct {
    Pim *pim;
    Liveness liveness;
    Alias *aliases; // per buffer
} AliasSets;

// Some elements of a root, both ends included.
typedef struct {
    int root;
    int64_t first, last;
} RootSpan;

AliasSets alias_sets_new(Arena *arena, Pim *pim);

// The root `buffer`, with its whole set, becomes the part of `container` that starts at `offset`.
void alias_into(AliasSets *sets, int buffer, int container, int offset);

int root_of(AliasSets *sets, int buffer);
RootSpan span_of(AliasSets *sets, Access access);

static inline bool spans_meet(RootSpan a, RootSpan b) {
    return a.root == b.root && a.first <= b.last && b.first <= a.last;
}

// Whether a call after `now` touches the span, or with `writes_only` writes it. With `prunes`, the caller
// promises that `now` will never go back, so that members which are dead by then can leave the list.
bool is_used_later(AliasSets *sets, RootSpan span, int now, bool writes_only, bool prunes);

// Rewrites every call to name roots.
void resolve_aliases(AliasSets *sets);
