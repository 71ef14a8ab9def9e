// Counts down the jobs that touch each buffer.
#include "memory/ledger.h"

#include "base/number.h"
#include "memory/liveness.h"
#include "pim/lag.h"

JobMemory job_memory(Arena *arena, const JobGraph *graph) {
    const Pim *pim = &graph->pim;
    JobMemory memory = {.graph = graph,
                        .first_shared = NEW(arena, int, (size_t)graph->jobs.count + 1),
                        .sharers = NEW(arena, int, pim->buffers.count),
                        .temporary_bytes = NEW(arena, int, graph->jobs.count)};
    Arena *scratch = arena_new(arena);
    Liveness liveness = find_liveness(scratch, pim);
    const bool *is_carried = find_carried_buffers(scratch, pim);
    int *listed_by = NEW(scratch, int, pim->buffers.count); // the last job to list it, plus one
    int64_t *held = NEW(scratch, int64_t, pim->chip.cores);
    RESERVE(arena, memory.shared, 2 * (size_t)graph->jobs.count);
    for (int number = 0; number < graph->jobs.count; number++) {
        const Job *job = &graph->jobs.at[number];
        int end = job->first_call + job->calls;
        for (const Call *call = &pim->calls.at[job->first_call]; call < &pim->calls.at[end]; call++) {
            EACH_LOCAL (i, pim, call) {
                int buffer = call->value[i];
                if (listed_by[buffer] == number + 1 ||
                    (first_access(&liveness, buffer).call >= job->first_call &&
                     last_access(&liveness, buffer).call < end))
                    continue;
                listed_by[buffer] = number + 1;
                memory.sharers[buffer]++;
                PUSH(arena, memory.shared, buffer);
            }
        }
        memory.first_shared[number + 1] = memory.shared.count;
        int64_t temporary =
            job->calls > 1 ? peak_live_bytes(pim, &liveness, is_carried, job->first_call, end, held) : 0;
        memory.temporary_bytes[number] = (int)MIN(temporary, INT_MAX);
    }
    arena_free(scratch);
    return memory;
}

Ledger ledger_new(Arena *arena, const JobMemory *memory) {
    const Pim *pim = &memory->graph->pim;
    Ledger ledger = {.memory = memory,
                     .is_taken = NEW(arena, bool, pim->buffers.count),
                     .sharers = arena_copy(arena, memory->sharers, pim->buffers.count * sizeof(int)),
                     .held = NEW(arena, int64_t, pim->chip.cores)};
    for (int number = 0; number < pim->buffers.count && pim->states.count; number++) {
        const Buffer *buffer = &pim->buffers.at[number];
        if (!buffer->state)
            continue;
        ledger.is_taken[number] = true;
        ledger.sharers[number]++; // the next round
        ledger.held[buffer->core] += buffer_bytes(pim, buffer);
    }
    return ledger;
}

static Ints shared_by(const JobMemory *memory, int job) {
    return (Ints){memory->shared.at + memory->first_shared[job],
                  memory->first_shared[job + 1] - memory->first_shared[job], 0};
}

int64_t ledger_growth(const Ledger *ledger, int job) {
    const JobGraph *graph = ledger->memory->graph;
    Ints shared = shared_by(ledger->memory, job);
    int64_t growth = 0;
    EACH (number, shared) {
        const Buffer *buffer = &graph->pim.buffers.at[*number];
        if (buffer->core != graph->jobs.at[job].core)
            continue;
        if (!ledger->is_taken[*number])
            growth += buffer_bytes(&graph->pim, buffer);
        else if (ledger->sharers[*number] == 1)
            growth -= buffer_bytes(&graph->pim, buffer);
    }
    return growth;
}

void ledger_start(Ledger *ledger, int job) {
    const JobGraph *graph = ledger->memory->graph;
    int64_t *held = &ledger->held[graph->jobs.at[job].core];
    Ints shared = shared_by(ledger->memory, job);
    EACH (number, shared) {
        if (!ledger->is_taken[*number])
            *held += buffer_bytes(&graph->pim, &graph->pim.buffers.at[*number]);
        ledger->is_taken[*number] = true;
    }
    *held += ledger->memory->temporary_bytes[job];
    ledger->peak = MAX(ledger->peak, *held);
}

void ledger_finish(Ledger *ledger, int job) {
    const JobGraph *graph = ledger->memory->graph;
    Ints shared = shared_by(ledger->memory, job);
    EACH (number, shared) {
        const Buffer *buffer = &graph->pim.buffers.at[*number];
        if (!--ledger->sharers[*number])
            ledger->held[buffer->core] -= buffer_bytes(&graph->pim, buffer);
    }
    ledger->held[graph->jobs.at[job].core] -= ledger->memory->temporary_bytes[job];
}
