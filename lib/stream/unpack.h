// Parses one MessagePack object with msgpack-c's parser, in memory that the bytes at hand bound.
#pragma once

#include "base/arena.h"

#include <msgpack.h>

typedef ARRAY(msgpack_object) ObjectPool;

typedef enum {
    UNPACK_DONE,
    UNPACK_NEEDS_BYTES,
    UNPACK_NEEDS_BODY, // all is there but for the contents of a last binary value
    UNPACK_MALFORMED,
} UnpackStatus;

typedef struct {
    UnpackStatus status;
    size_t length; // of the object; with UNPACK_NEEDS_BYTES, the least that it can be
} Unpacked;

// The object is the pool's first. It points into `bytes` and the pool, and lasts until either changes.
Unpacked unpack_object(Arena *arena, ObjectPool *pool, const char *bytes, size_t size);
