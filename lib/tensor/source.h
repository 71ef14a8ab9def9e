// Finds the tensor that a command line names, as FILE or as FILE:ARRAY in a .npz archive.
#pragma once

#include "tensor/bytes.h"

typedef struct {
    const char *path;  // "-" is standard input
    const char *array; // NULL if none is named
} TensorSource;

// A path may hold colons too, so the argument is split only where what comes before is a file.
TensorSource tensor_source(Arena *arena, const char *argument);

// The bytes of one tensor in a loaded file: the file itself, or one array if it is an archive. That is
// `array`, or if this is NULL the array called `fallback`, or else the only one. Both may be NULL. The result
// replaces `file`, which must not be released.
Bytes tensor_select(Arena *arena, Bytes file, const char *array, const char *fallback);

// All of the above.
Bytes tensor_load(Arena *arena, const char *argument, const char *fallback);
