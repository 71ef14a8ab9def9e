// Asks the processor for memory that a loop will soon come to.
#pragma once

#include <stdint.h>

// The address may lie past the end of the array, so it is not computed as a pointer.
static inline __attribute__((always_inline)) void prefetch_ahead(const void *at, unsigned bytes) {
    __builtin_prefetch((const void *)((uintptr_t)at + bytes)); // NOLINT(performance-no-int-to-ptr)
}
