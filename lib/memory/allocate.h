// Gives buffers and globals their addresses, and spills to global memory what a core cannot hold.
//
// Any program can be allocated if the buffers of each single call fit a core and global memory is large
// enough. spatmerge checks both with the functions here, so pimcoalesce never refuses what spatmerge has
// accepted.
#pragma once

#include "pim/pim.h"

// The room that a buffer takes: whole elements of the widest type, so that every buffer is aligned.
int64_t padded_bytes(const Pim *pim, const Buffer *buffer);

// The call whose buffers need the most of one core's memory, with those that are carried from round to round.
typedef struct {
    int call, core;
    int64_t bytes;
} LargestCall;
LargestCall find_largest_call(const Pim *pim);

typedef struct {
    int64_t peak_bytes;    // the highest local address in use on any core
    int64_t spilled_bytes; // stored to global memory in one round
    int64_t global_bytes;  // which may be more than the chip has
} MemoryUse;

// For a program whose largest call fits. Buffers share addresses wherever their lives allow.
MemoryUse allocate_memory(Arena *arena, Pim *pim);

// Gives every buffer addresses of its own. Nothing is spilled, so the peak may be more than a core has.
MemoryUse allocate_without_sharing(Arena *arena, Pim *pim);

// These die if a memory is too small, saying what is short and what would help.
void require_calls_fit(const Pim *pim);
void require_global_fit(const Chip *chip, MemoryUse use);

// Dies unless every address is aligned and inside its memory, and no two live values overlap.
void verify_addresses(const Pim *pim, const char *source);
