// An arena is a ring of malloc blocks, so arrays can grow in place and sanitizers see every bound.
#include "base/arena.h"

#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { HUGE_PAGE = 2 << 20, PAGE = 4096 };

typedef struct ArenaBlock {
    alignas(max_align_t) struct ArenaBlock *previous;
    struct ArenaBlock *next;
    bool is_arena;
} ArenaBlock;

struct Arena {
    ArenaBlock ring;
};

static Arena process = {{&process.ring, &process.ring, false}};

// Threads share the ring of the arenas that have no parent.
static pthread_mutex_t arenas_lock = PTHREAD_MUTEX_INITIALIZER;

#ifdef M_TOP_PAD
// Freed memory is kept for reuse, since getting it back from the kernel costs a fault per page.
__attribute__((constructor)) static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    mallopt(M_TOP_PAD, 4 << 20);
}
#endif

static ArenaBlock *header(void *block) {
    return (ArenaBlock *)block - 1;
}

static size_t block_bytes(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > LONG_MAX / 2)
        die("out of memory: %zu items of %zu bytes", count, size);
    return sizeof(ArenaBlock) + bytes;
}

static void *linked(ArenaBlock *block, size_t bytes) {
    REQUIRE(block, "out of memory: %zu bytes", bytes);
#ifdef MADV_HUGEPAGE
    // Page faults are otherwise a quarter of the time on a large model.
    size_t lead = (uintptr_t)block % PAGE;
    if (bytes >= HUGE_PAGE)
        madvise((char *)block - lead, lead + bytes, MADV_HUGEPAGE);
#endif
    block->previous->next = block->next->previous = block;
    return block + 1;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes = block_bytes(count, size);
    ArenaBlock *block = calloc(1, bytes);
    if (block)
        *block = (ArenaBlock){&arena->ring, arena->ring.next, false};
    return linked(block, bytes);
}

void arena_release(void *block) {
    if (!block)
        return;
    ArenaBlock *self = header(block);
    self->previous->next = self->next;
    self->next->previous = self->previous;
    free(self);
}

// Gives back whole huge pages only, since splitting one costs more than it saves.
void arena_discard(void *block, size_t known, size_t end) {
    size_t lead = -(uintptr_t)block % HUGE_PAGE;
    size_t first = (MAX(known, lead) - lead) / HUGE_PAGE, last = (MAX(end, lead) - lead) / HUGE_PAGE;
    if (first < last)
        madvise((char *)block + lead + first * HUGE_PAGE, (last - first) * HUGE_PAGE, MADV_DONTNEED);
}

Arena *arena_new(Arena *parent) {
    pthread_mutex_lock(&arenas_lock);
    Arena *arena = NEW(parent ? parent : &process, Arena, 1);
    pthread_mutex_unlock(&arenas_lock);
    header(arena)->is_arena = true;
    arena->ring.previous = arena->ring.next = &arena->ring;
    return arena;
}

void arena_free(Arena *arena) {
    for (ArenaBlock *block = arena->ring.next, *next; block != &arena->ring; block = next) {
        next = block->next;
        if (block->is_arena)
            arena_free((Arena *)(block + 1));
        else
            arena_release(block + 1);
    }
    pthread_mutex_lock(&arenas_lock);
    arena_release(arena);
    pthread_mutex_unlock(&arenas_lock);
}

void *arena_copy(Arena *arena, const void *data, size_t bytes) {
    void *copy = arena_alloc(arena, bytes + 1, 1);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(format, arguments);
    va_end(arguments);
    char *copy = arena_copy(arena, text, strlen(text));
    free(text);
    return copy;
}

void *array_grow(Arena *arena, void *items, int *capacity, size_t needed, size_t size) {
    REQUIRE(needed <= INT_MAX, "a list of %zu items is over the limit of %d", needed, INT_MAX);
    // Growing copies an array of middling size, while room that is never touched costs nothing.
    enum { SMALL_BYTES = 64 << 10, LARGE_BYTES = 16 << 20 };
    size_t old_bytes = *capacity * size, factor = old_bytes > SMALL_BYTES && old_bytes < LARGE_BYTES ? 4 : 2;
    *capacity = (int)MAX(needed, MIN(factor * *capacity + 4, INT_MAX));
    if (!items)
        items = arena_alloc(arena, 0, size);
    size_t bytes = block_bytes(*capacity, size);
    return linked(realloc(header(items), bytes), bytes);
}
