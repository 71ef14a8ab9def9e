// Each thread takes the next item until none is left.
#include "base/parallel.h"

#include "base/arena.h"
#include "base/number.h"

#include <pthread.h>
#include <sched.h>

typedef struct {
    void (*work)(void *context, int item, int thread);
    void *context;
    int count;
    _Atomic int next_item, next_thread;
} ParallelLoop;

int available_threads(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

static void take_items(ParallelLoop *loop, int thread) {
    for (int item; (item = loop->next_item++) < loop->count;)
        loop->work(loop->context, item, thread);
}

static void *help(void *context) {
    ParallelLoop *loop = context;
    take_items(loop, ++loop->next_thread);
    return NULL;
}

void parallel_for(int count, int threads, void (*work)(void *context, int item, int thread), void *context) {
    ParallelLoop loop = {.work = work, .context = context, .count = count};
    Arena *arena = arena_new(NULL);
    int wanted = MAX(MIN(threads, count) - 1, 0), started = 0;
    pthread_t *others = NEW(arena, pthread_t, wanted);
    while (started < wanted && !pthread_create(&others[started], NULL, help, &loop))
        started++;
    take_items(&loop, 0);
    while (started)
        pthread_join(others[--started], NULL);
    arena_free(arena);
}
