// The dispatcher's containers: jobs by urgency, and events by time.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <string.h>

typedef struct {
    float urgency;
    int job;
} Entry;
typedef ARRAY(Entry) Queue; // the most urgent last

// A job ends or can go on, or with a negative subject, core -1 - subject falls free.
typedef struct {
    double time;
    int subject;
} Event;

typedef ARRAY(Event) Events; // a heap

static inline bool is_before(Event a, Event b) {
    return a.time < b.time || (a.time == b.time && a.subject > b.subject);
}

static inline void post_event(Arena *arena, Events *events, Event event) {
    int at = PUSH(arena, *events, event);
    for (; at && is_before(event, events->at[(at - 1) / 2]); at = (at - 1) / 2)
        events->at[at] = events->at[(at - 1) / 2];
    events->at[at] = event;
}

static inline Event next_event(Events *events) {
    Event *heap = events->at, first = heap[0], moved = heap[--events->count];
    int at = 0;
    for (int child; (child = 2 * at + 1) < events->count; at = child) {
        child += child + 1 < events->count && is_before(heap[child + 1], heap[child]);
        if (!is_before(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return first;
}

static inline int place_in(const Queue *queue, Entry entry) {
    int low = 0, high = queue->count;
    while (low < high) {
        int middle = (low + high) / 2;
        Entry other = queue->at[middle];
        if (other.urgency < entry.urgency || (other.urgency == entry.urgency && other.job > entry.job))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline void enqueue(Arena *arena, Queue *queue, Entry entry) {
    int at = place_in(queue, entry);
    RESERVE(arena, *queue, 1);
    memmove(queue->at + at + 1, queue->at + at, (queue->count++ - at) * sizeof entry);
    queue->at[at] = entry;
}

static inline void dequeue(Queue *queue, Entry entry) {
    int at = place_in(queue, entry);
    memmove(queue->at + at, queue->at + at + 1, (--queue->count - at) * sizeof entry);
}
