// The whole of a file or of standard input, in memory.
#pragma once

#include "base/arena.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_TENSOR_BYTES (INT_MAX * sizeof(double))

typedef struct {
    const char *name;
    const uint8_t *at;
    size_t size;
    bool mapped;
} Bytes;

// NULL or "-" is standard input. More than `limit` bytes is an error.
Bytes bytes_load(Arena *arena, const char *path, size_t limit);
void bytes_release(Bytes *bytes);

bool bytes_start_with(const Bytes *bytes, const char *prefix);

// Dies if the bytes are empty, or of a well-known kind of file that is not `wanted`.
void bytes_refuse_foreign(const Bytes *bytes, const char *wanted);
