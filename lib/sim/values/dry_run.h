// A dry run follows one sample through a program and computes no values. It dies of any stray address or
// deadlock, and finds how much memory is used and whether rounds can run side by side.
#pragma once

#include "sim/values/host.h"

typedef struct {
    int64_t *local_elements; // in use, by core; with types, in bytes
    uint8_t **local_widths;  // by core and byte: the width that it was last written with; NULL without types
    int64_t global_elements;
    AddressRange
        tables; // elements of the image that look-ups read and nothing changes, so machines share them
    bool loads_indices;
    bool carries_state;             // a round depends on the one before
    const char *uninitialised_read; // the first instruction that reads unwritten local memory, or NULL
} DryRun;

// Returns NULL for a program whose addresses depend on values in other ways than indexed.h follows.
DryRun *dry_run_program(Arena *arena, const Host *host);
