// Lowers tasks to jobs, once for each trial.
//
// Lowering comes before placement, so each worker has a virtual core of its own, with the worker's number. A
// copy between two workers is one send, however strided it is; route/ later decides how it really travels.
#pragma once

#include "job/mapping.h"

// A buffer that never changes once it is filled. Buffers with equal `contents` hold the same elements.
typedef struct {
    int buffer, contents;
} FetchedBuffer;

typedef struct {
    JobGraph graph; // with no dependences yet
    ARRAY(FetchedBuffer) fetched;
} Lowered;

Lowered *lower_tasks(Arena *arena, const Mapping *mapping);
