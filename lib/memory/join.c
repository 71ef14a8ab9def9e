// Joins adjacent copies, transfers and vector operations.
#include "memory/allocate.h"

static bool continues(const Pim *pim, const Call *first, const Call *second) {
    const Kernel *a = call_kernel(pim, first), *b = call_kernel(pim, second);
    if (a->op != b->op || a->variant != b->variant || a->loops || b->loops || a->columns || a->op == OP_VMV ||
        first->layer != second->layer)
        return false;
    for (int i = 0; i < first->operands; i++) {
        // The second must not read what the first wrote, nor the joined call overlap itself.
        bool feeds_itself = i && a->op != OP_LD && a->op != OP_ST && first->buffer[i] == first->buffer[0] &&
                            first->offset[i] != first->offset[0];
        if (first->buffer[i] != second->buffer[i] || first->offset[i] + a->length != second->offset[i] ||
            feeds_itself)
            return false;
    }
    return true;
}

void join_calls(Arena *arena, Pim *pim) {
    Interner kernel_numbers = renumber_kernels(arena, pim);
    int *latest = NEW(arena, int, pim->chip.cores), kept = 0; // each core's last call, plus one
    EACH (call, pim->calls) {
        int core = call_core(pim, call);
        int partner = call_kernel(pim, call)->op == OP_SEND ? pim->buffers.at[call->buffer[1]].core : core;
        Call *before =
            latest[core] && latest[core] == latest[partner] ? &pim->calls.at[latest[core] - 1] : NULL;
        if (before && continues(pim, before, call)) {
            Kernel joined = *call_kernel(pim, before);
            joined.length += call_kernel(pim, call)->length;
            before->kernel = kernel_number(&kernel_numbers, &pim->kernels, &joined);
        } else {
            pim->calls.at[kept++] = *call;
            latest[core] = latest[partner] = kept;
        }
    }
    pim->calls.count = kept;
    pim_compact(arena, pim);
}
