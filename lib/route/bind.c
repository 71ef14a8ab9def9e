// Binds virtual cores to physical ones, and removes the work that sharing a core makes needless.
#include "route/route.h"

#include "job/builder.h"
#include "memory/liveness.h"

// The place that takes over from a buffer. A buffer that stays is its own replacement.
typedef struct {
    int buffer, offset;
} Replacement;

static void assign_cores(Arena *scratch, Pim *pim, Tasks tasks) {
    int *core_of = NEW(scratch, int, worker_count(tasks));
    EACH (task, tasks)
        core_of[task->worker] = task->core;
    EACH (buffer, pim->buffers)
        buffer->core = core_of[buffer->core];
    EACH (group, pim->groups)
        group->core = core_of[group->core];
}

static void share_groups(Arena *scratch, Pim *pim) {
    Interner distinct = {.arena = scratch};
    int *first = NEW(scratch, int, pim->groups.count), *shared = NEW(scratch, int, pim->groups.count);
    for (int group = 0; group < pim->groups.count; group++) {
        int known = distinct.count, number = intern(&distinct, &pim->groups.at[group], sizeof(Group));
        if (number == known)
            first[number] = group;
        shared[group] = first[number];
    }
    EACH (call, pim->calls) {
        if (call_op(pim, call) == OP_MVMUL)
            call->group = shared[call->group];
        else if (call_op(pim, call) == OP_MVWR)
            call->value[0] = shared[call->value[0]];
    }
}

// The first buffer on a core with some contents replaces the later ones.
static Replacement *share_fetched(Arena *scratch, const Lowered *lowered) {
    const Pim *pim = &lowered->graph.pim;
    Replacement *replacements = NEW(scratch, Replacement, pim->buffers.count);
    for (int buffer = 0; buffer < pim->buffers.count; buffer++)
        replacements[buffer].buffer = buffer;
    Interner held = {.arena = scratch};
    Ints first = {0};
    EACH (fetched, lowered->fetched) {
        int key[] = {pim->buffers.at[fetched->buffer].core, fetched->contents};
        int number = intern(&held, key, sizeof key);
        if (number == first.count)
            PUSH(scratch, first, fetched->buffer);
        replacements[fetched->buffer].buffer = ITEM(first, number);
    }
    return replacements;
}

// A replaced buffer loses its readers here, so that the calls which fill it are dead afterwards.
static void redirect_readers(Arena *arena, Arena *scratch, JobGraph *graph, Replacement *replacements) {
    Pim *pim = &graph->pim;
    JobBuilder builder = {arena, graph, kernel_index(arena, &pim->kernels), 0, 0};
    int *writes = NEW(scratch, int, pim->buffers.count);
    EACH (call, pim->calls)
        if (operand_space(pim, call, 0) == SPACE_LOCAL)
            writes[call->value[0]]++;
    EACH (call, pim->calls) {
        EACH_LOCAL (i, pim, call) {
            if (!i)
                continue;
            // A replacement may itself have become a view since it was chosen.
            for (Replacement next; (next = replacements[call->value[i]]).buffer != call->value[i];) {
                call->value[i] = next.buffer;
                call->offset[i] += next.offset;
            }
        }
        int to = call->value[0];
        if (call_sender(pim, call) != call_core(pim, call) || replacements[to].buffer != to)
            continue;
        const Kernel *kernel = call_kernel(pim, call);
        if (writes[to] == 1 && !kernel->loops && kernel->length == pim->buffers.at[to].size) {
            replacements[to] = (Replacement){call->value[1], call->offset[1]};
        } else {
            builder.layer = call->layer;
            *call = make_call_over(&builder, OP_LMV, VARIANT_NONE,
                                   (MemRef[]){call_memref(pim, call, 0), call_memref(pim, call, 1)});
        }
    }
}

static void remove_dead_calls(Arena *arena, Arena *scratch, JobGraph *graph) {
    const bool *is_dead = find_dead_calls(scratch, &graph->pim);
    Calls *calls = &graph->pim.calls;
    int jobs = graph->jobs.count;
    calls->count = graph->jobs.count = 0;
    for (int number = 0; number < jobs; number++) {
        Job old = graph->jobs.at[number];
        int first = calls->count;
        for (int at = old.first_call; at < old.first_call + old.calls; at++)
            if (!is_dead[at])
                calls->at[calls->count++] = calls->at[at];
        if (calls->count > first)
            add_job(arena, graph, old.task, calls->count - first, old.accumulates);
    }
}

void bind_workers(Arena *arena, Lowered *lowered, Tasks tasks, bool shares_groups) {
    Arena *scratch = arena_new(arena);
    JobGraph *graph = &lowered->graph;
    assign_cores(scratch, &graph->pim, tasks);
    if (shares_groups)
        share_groups(scratch, &graph->pim);
    add_sums_before_sending(arena, graph);
    redirect_readers(arena, scratch, graph, share_fetched(scratch, lowered));
    spill_state(arena, graph);
    remove_dead_calls(arena, scratch, graph);
    arena_free(scratch);
}
