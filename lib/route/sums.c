// Lowering sends each worker's partial sum to the worker that needs the total. If several of those workers
// have been placed on one core, this pass adds their sums there, and sends one.
#include "route/route.h"

#include "job/builder.h"

// The partial sums that go from one core into the same elements of one total.
typedef struct {
    int count, seen;
    int subtotal; // the buffer that holds the sum of those seen so far
} SumSet;

typedef struct {
    Interner keys;
    ARRAY(SumSet) sets;
} SumSets;

// If the job sends a partial sum that the next job adds to a total, this is its set. Otherwise NULL.
static SumSet *set_of(SumSets *sets, const JobGraph *graph, int number) {
    const Pim *pim = &graph->pim;
    const Job *send = &graph->jobs.at[number], *addition = send + 1;
    if (number + 1 == graph->jobs.count || !addition->accumulates || addition->calls > 1)
        return NULL;
    const Call *sent = &pim->calls.at[send->first_call], *added = &pim->calls.at[addition->first_call];
    int sender = call_sender(pim, sent);
    if (sender == NO_CORE || sender == call_core(pim, sent) || added->value[2] != sent->value[0])
        return NULL;
    int key[] = {sender, added->kernel, added->value[0], added->offset[0]};
    int set = intern(&sets->keys, key, sizeof key);
    if (set == sets->sets.count)
        PUSH(sets->keys.arena, sets->sets, (SumSet){0});
    return &ITEM(sets->sets, set);
}

static void add_single_job(JobBuilder *builder, Call call, bool accumulates) {
    finish_job(builder, &(Calls){&call, 1, 1}, accumulates);
}

// The partial sum stays on its sender's core, where binding will make the send a copy or a view.
static void add_on_sender(JobBuilder *builder, SumSet *set, Call send, Call addition) {
    Pim *pim = &builder->graph->pim;
    Buffer partial = pim->buffers.at[send.value[0]];
    int sender = call_sender(pim, &send);
    pim->buffers.at[send.value[0]].core = sender;
    add_single_job(builder, send, false);

    View whole = view_dense(1, &partial.size);
    MemRef next = {send.value[0], whole}, before = {set->subtotal, whole};
    if (++set->seen == 1) {
        set->subtotal = next.value;
        return;
    }
    // The first partial sum may become a view of a tile that others read, so it is not added into.
    MemRef subtotal = set->seen == 2 ? new_buffer(builder, sender, partial.type, 1, &partial.size) : before;
    add_single_job(builder,
                   make_call_over(builder, OP_VVADD, VARIANT_NONE, (MemRef[]){subtotal, before, next}),
                   set->seen > 2);
    set->subtotal = subtotal.value;
    if (set->seen < set->count)
        return;
    MemRef arrived = new_buffer(builder, partial.core, partial.type, 1, &partial.size);
    add_copy_job(builder, OP_SEND, arrived, subtotal);
    addition.value[2] = arrived.value;
    add_single_job(builder, addition, true);
}

void add_sums_before_sending(Arena *arena, JobGraph *graph) {
    SumSets sets = {.keys = {.arena = arena_new(arena)}};
    bool has_gain = false;
    for (int number = 0; number < graph->jobs.count; number++) {
        SumSet *set = set_of(&sets, graph, number);
        has_gain |= set && ++set->count > 1;
    }
    if (has_gain) {
        JobGraph old = take_jobs(graph);
        DETACH(arena, graph->pim.buffers);
        JobBuilder builder = {arena, graph, kernel_index(arena, &graph->pim.kernels), 0, 0};
        for (int number = 0; number < old.jobs.count; number++) {
            const Job *job = &old.jobs.at[number];
            Call *calls = &old.pim.calls.at[job->first_call];
            SumSet *set = set_of(&sets, &old, number);
            builder.task = job->task;
            builder.layer = calls->layer;
            if (set && set->count > 1) {
                add_on_sender(&builder, set, calls[0], calls[1]);
                number++;
            } else {
                finish_job(&builder, &(Calls){calls, job->calls, job->calls}, job->accumulates);
            }
        }
        release_jobs(&old);
    }
    arena_free(sets.keys.arena);
}
