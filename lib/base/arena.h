// Memory is freed by lifetime: an arena owns zeroed blocks, growing arrays and child arenas.
// One arena serves one thread at a time.
#pragma once

#include "base/diag.h"

#include <assert.h>
#include <stddef.h>
#include <string.h>

typedef struct Arena Arena;

// With no parent, the arena lasts until it is freed or the process ends.
Arena *arena_new(Arena *parent);
void arena_free(Arena *arena);

void *arena_alloc(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *data, size_t bytes); // followed by a NUL
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
void arena_release(void *block); // early, for a large block; NULL is fine
// The first `end` bytes of a block are no longer needed, as the first `known` were not at the last call.
void arena_discard(void *block, size_t known, size_t end);

#define NEW(arena, Type, count) ((Type *)arena_alloc(arena, count, sizeof(Type)))

// A growing array. All zeros is an empty one.
#define ARRAY(Type)          \
    struct {                 \
        Type *at;            \
        int count, capacity; \
    }

typedef ARRAY(int) Ints;
typedef ARRAY(double) Reals;
typedef ARRAY(const char *) Strings;

// Returns `items` with room for `needed` of them. New room is not zeroed.
void *array_grow(Arena *arena, void *items, int *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));

#define RESERVE(arena, array, extra)                                                                         \
    ((size_t)(array).count + (extra) > (size_t)(array).capacity                                              \
         ? (void)((array).at = array_grow(arena, (array).at, &(array).capacity,                              \
                                          (size_t)(array).count + (extra), sizeof(__typeof__(*(array).at)))) \
         : (void)0)

// Appends an item and yields its index. Pointers into the array go stale, and the item's own
// expression must not append to the same array.
#define PUSH(arena, array, ...) \
    (RESERVE(arena, array, 1), (array).at[(array).count] = (__VA_ARGS__), (array).count++)
// These keep the order of the other items.
#define INSERT(arena, array, index, ...)                        \
    (RESERVE(arena, array, 1),                                  \
     memmove((array).at + (index) + 1, (array).at + (index),    \
             ((array).count++ - (index)) * sizeof *(array).at), \
     (void)((array).at[index] = (__VA_ARGS__)))
#define REMOVE(array, index)                                       \
    ((void)memmove((array).at + (index), (array).at + (index) + 1, \
                   (--(array).count - (index)) * sizeof *(array).at))
// Gives an array a copy of its items, so that changing it leaves the array that it was copied from alone.
#define DETACH(arena, array)                                                         \
    ((array).at = arena_copy(arena, (array).at, (array).count * sizeof *(array).at), \
     (void)((array).capacity = (array).count))
// An item whose index comes from elsewhere, such as an Interner that is kept in step with the array.
#define ITEM(array, index) ((assert((array).at), (array).at)[index])
#define LAST(array) ITEM(array, (array).count - 1)
#define EACH(item, array) \
    for (__typeof__(*(array).at) *item = (array).at; item && item < (array).at + (array).count; item++)
#define LENGTH(fixed) ((int)(sizeof(fixed) / sizeof(__typeof__(*(fixed)))))
#define SORT(array, compare) \
    ((array).count ? qsort((array).at, (array).count, sizeof *(array).at, compare) : (void)0)
