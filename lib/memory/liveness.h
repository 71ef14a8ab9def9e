// Liveness, for every pass that needs it. A buffer is live from the first call that touches it to the last.
#pragma once

#include "pim/pim.h"

typedef struct {
    int call, operand;
} Access;
typedef ARRAY(const Access) Accesses;

// The accesses to each buffer, in the order of the calls.
typedef struct {
    Access *accesses;
    int *first; // per buffer, and one past the last
} Liveness;

Liveness find_liveness(Arena *arena, const Pim *pim);

static inline Accesses accesses_of(const Liveness *liveness, int buffer) {
    return (Accesses){liveness->accesses + liveness->first[buffer],
                      liveness->first[buffer + 1] - liveness->first[buffer], 0};
}

static inline bool is_touched(const Liveness *liveness, int buffer) {
    return liveness->first[buffer + 1] > liveness->first[buffer];
}

// These two are for a buffer that is touched.
static inline Access first_access(const Liveness *liveness, int buffer) {
    return liveness->accesses[liveness->first[buffer]];
}

static inline Access last_access(const Liveness *liveness, int buffer) {
    return liveness->accesses[liveness->first[buffer + 1] - 1];
}

static inline bool is_same_access(Access a, Access b) {
    return a.call == b.call && a.operand == b.operand;
}

// The most bytes that are live on one core at one time, from call `first` up to `end`, counting only the
// buffers that are not carried and whose whole lives lie there. `held` is what each core holds besides, and
// is left so.
int64_t peak_live_bytes(const Pim *pim, const Liveness *liveness, const bool *is_carried, int first, int end,
                        int64_t *held);

// Per call: whether no store or state depends on its result.
bool *find_dead_calls(Arena *arena, const Pim *pim);
