// Moves to global memory the parts of the state that their cores cannot hold. Such a part is loaded in each
// round, and whatever is written to it is also stored, so that a new row of a cache still costs one row.
#include "route/route.h"

#include "base/number.h"
#include "job/builder.h"
#include "memory/allocate.h"
#include "tuning/tuning.h"

// Per core: the bytes that state may take for good. The rest must hold the operands of any one call.
static int64_t *find_room(Arena *arena, const Pim *pim) {
    int64_t *room = NEW(arena, int64_t, pim->chip.cores), limit = local_limit(&pim->chip);
    for (int core = 0; core < pim->chip.cores; core++)
        room[core] = (int64_t)(STATE_SHARE * (double)limit);
    EACH (buffer, pim->buffers)
        room[buffer->core] = MIN(room[buffer->core], limit - MAX_OPERANDS * padded_bytes(pim, buffer));
    return room;
}

// Per buffer: the global that takes over its state, plus one. NULL if all of the state fits.
static int *choose_homes(JobBuilder *builder, Arena *scratch) {
    Pim *pim = &builder->graph->pim;
    int64_t *room = find_room(scratch, pim);
    int *homes = NULL;
    EACH (buffer, pim->buffers) {
        if (!buffer->state)
            continue;
        if (padded_bytes(pim, buffer) <= room[buffer->core]) {
            room[buffer->core] -= padded_bytes(pim, buffer);
            continue;
        }
        homes = homes ? homes : NEW(scratch, int, pim->buffers.count);
        homes[buffer - pim->buffers.at] = 1 + new_global(builder, (Global){.kind = GLOBAL_STATE,
                                                                           .size = buffer->size,
                                                                           .type = buffer->type,
                                                                           .state = buffer->state});
        buffer->state = 0;
    }
    return homes;
}

// Only an lmv writes a state, so a store can take the same source to the same place.
static Call store_like(JobBuilder *builder, Call copy, int global) {
    Kernel kernel = *call_kernel(&builder->graph->pim, &copy);
    assert(kernel.op == OP_LMV);
    kernel.op = OP_ST;
    copy.kernel = kernel_number(&builder->kernels, &kernel);
    copy.value[0] = global;
    return copy;
}

static void add_transfers(JobBuilder *builder, Arena *scratch, const int *homes) {
    JobGraph old = take_jobs(builder->graph);
    Pim *pim = &builder->graph->pim;
    bool *is_loaded = NEW(scratch, bool, pim->buffers.count);
    Calls calls = {0};
    EACH (job, old.jobs) {
        builder->task = job->task;
        for (int at = job->first_call; at < job->first_call + job->calls; at++) {
            const Call *call = &old.pim.calls.at[at];
            builder->layer = call->layer;
            EACH_LOCAL (i, pim, call) {
                int buffer = call->value[i];
                if (!homes[buffer] || is_loaded[buffer])
                    continue;
                View whole = view_dense(1, &pim->buffers.at[buffer].size);
                PUSH(scratch, calls,
                     make_call_over(builder, OP_LD, VARIANT_NONE,
                                    (MemRef[]){{buffer, whole}, {homes[buffer] - 1, whole}}));
                is_loaded[buffer] = true;
            }
            PUSH(scratch, calls, *call);
            if (operand_space(pim, call, 0) == SPACE_LOCAL && homes[call->value[0]])
                PUSH(scratch, calls, store_like(builder, *call, homes[call->value[0]] - 1));
        }
        finish_job(builder, &calls, job->accumulates);
    }
    release_jobs(&old);
}

void spill_state(Arena *arena, JobGraph *graph) {
    if (!graph->pim.states.count)
        return;
    Arena *scratch = arena_new(arena);
    JobBuilder builder = {
        .arena = arena, .graph = graph, .kernels = kernel_index(arena, &graph->pim.kernels)};
    const int *homes = choose_homes(&builder, scratch);
    if (homes)
        add_transfers(&builder, scratch, homes);
    arena_free(scratch);
}
