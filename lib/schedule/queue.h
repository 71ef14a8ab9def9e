// Jobs sorted by priority. The dispatcher looks at the most urgent few, and takes jobs out of the middle, so
// this is an array and not a heap.
#pragma once

#include "base/arena.h"
#include "base/search.h"

#include <stdbool.h>

typedef struct {
    float priority;
    int job;
} QueuedJob;
typedef ARRAY(QueuedJob) JobQueue; // the most urgent last

static inline bool is_less_urgent(QueuedJob a, QueuedJob b) {
    return (a.priority < b.priority) | ((a.priority == b.priority) & (a.job > b.job));
}

static inline int queue_position(const JobQueue *queue, QueuedJob queued) {
    int at;
    FIND_FIRST(at, queue->count, !is_less_urgent(queue->at[at], queued));
    return at;
}

static inline void enqueue(Arena *arena, JobQueue *queue, QueuedJob queued) {
    int at = queue_position(queue, queued);
    INSERT(arena, *queue, at, queued);
}

static inline void dequeue(JobQueue *queue, QueuedJob queued) {
    int at = queue_position(queue, queued);
    REMOVE(*queue, at);
}
