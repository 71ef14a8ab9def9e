// The ledger of local memory.
#include "memory/ledger.h"

#include "base/number.h"

Ledger ledger_new(Arena *arena, const Workload *workload, int cores) {
    Ledger ledger = {.workload = workload,
                     .accesses = NEW(arena, int, workload->pim.buffers.count),
                     .held = NEW(arena, int64_t, cores)};
    EACH (buffer, workload->touched)
        ledger.accesses[*buffer]--;
    return ledger;
}

int64_t ledger_growth(const Ledger *ledger, const Job *job) {
    const int *touched = ledger->workload->touched.at + job->first_touched;
    int64_t growth = 0;
    for (int i = 0; i < job->touched; i++) {
        const Buffer *buffer = &ledger->workload->pim.buffers.at[touched[i]];
        int accesses = ledger->accesses[touched[i]];
        if (buffer->core == job->core)
            growth += accesses < -1 ? buffer->size : accesses == 1 ? -buffer->size : 0;
    }
    return growth;
}

void ledger_start(Ledger *ledger, const Job *job) {
    const int *touched = ledger->workload->touched.at + job->first_touched;
    int64_t temporary = 0;
    for (int i = 0; i < job->touched; i++) {
        int *accesses = &ledger->accesses[touched[i]],
            size = ledger->workload->pim.buffers.at[touched[i]].size;
        // A job's own values follow one another, so only the largest counts.
        if (*accesses == -1)
            temporary = MAX(temporary, size);
        else if (*accesses < 0) {
            *accesses = -*accesses;
            ledger->held[job->core] += size;
        }
    }
    ledger->peak = MAX(ledger->peak, ledger->held[job->core] + 2 * temporary);
}

void ledger_finish(Ledger *ledger, const Job *job) {
    const int *touched = ledger->workload->touched.at + job->first_touched;
    for (int i = 0; i < job->touched; i++) {
        const Buffer *buffer = &ledger->workload->pim.buffers.at[touched[i]];
        if (!--ledger->accesses[touched[i]])
            ledger->held[buffer->core] -= buffer->size;
    }
}
