// A large block comes fresh from the system, so advice given before the first touch takes effect.
#include "sim/values/pages.h"

#include <stdint.h>
#include <sys/mman.h>

enum { LINE_BYTES = 64, HUGE_PAGE_BYTES = 2 << 20 };

static float *aligned(Arena *arena, size_t count, size_t alignment) {
    char *block = arena_alloc(arena, count + alignment / sizeof(float), sizeof(float));
    return (float *)(block + -(uintptr_t)block % alignment);
}

float *floats_aligned(Arena *arena, size_t count) {
    return aligned(arena, count, LINE_BYTES);
}

float *floats_on_huge_pages(Arena *arena, size_t count) {
    if (count * sizeof(float) < HUGE_PAGE_BYTES)
        return floats_aligned(arena, count);
    float *floats = aligned(arena, count, HUGE_PAGE_BYTES);
    madvise(floats, count * sizeof(float), MADV_HUGEPAGE);
    return floats;
}
