// Where a mapped network sits and what it costs: the figures behind pimstat's tables and pimplot's pictures.
#pragma once

#include "inspect/inspected.h"

// One layer's part of one core.
typedef struct {
    int core, layer, crossbars;
} Share;
typedef ARRAY(Share) Shares;

typedef struct {
    int partners; // a layer's cores, or a core's layers
    int64_t crossbars;
} Holding;

typedef struct {
    const char **names; // by layer, from NO_LAYER
    Timing *timing;
    GroupUses groups;
    Shares shares;           // by core, then by layer
    Holding *cores, *layers; // the latter from NO_LAYER
    int used_cores;
    int64_t crossbars;
} Census;

Census census_take(Arena *arena, const Inspected *inspected);

static inline double us_of(Time time) {
    return ns_of(time) / 1000;
}
