// Lists the accesses by a counting sort, and finds dead calls in one backward pass.
#include "memory/liveness.h"

#include "base/number.h"

Liveness find_liveness(Arena *arena, const Pim *pim) {
    // The counts start one place late, so that filling the lists leaves each entry at the start of its own.
    int *first = NEW(arena, int, (size_t)pim->buffers.count + 2), *next = first + 1;
    EACH (call, pim->calls)
        EACH_LOCAL (i, pim, call)
            next[call->value[i] + 1]++;
    for (int buffer = 0; buffer < pim->buffers.count; buffer++)
        next[buffer + 1] += next[buffer];
    Access *accesses = NEW(arena, Access, next[pim->buffers.count]);
    for (int at = 0; at < pim->calls.count; at++)
        EACH_LOCAL (i, pim, &pim->calls.at[at])
            accesses[next[pim->calls.at[at].value[i]]++] = (Access){at, i};
    return (Liveness){accesses, first};
}

int64_t peak_live_bytes(const Pim *pim, const Liveness *liveness, const bool *is_carried, int first, int end,
                        int64_t *held) {
    int64_t peak = 0;
    for (int at = first; at < end; at++) {
        const Call *call = &pim->calls.at[at];
        const Buffer *dying[MAX_OPERANDS];
        int deaths = 0;
        EACH_LOCAL (i, pim, call) {
            const Buffer *buffer = &pim->buffers.at[call->value[i]];
            Access birth = first_access(liveness, call->value[i]),
                   death = last_access(liveness, call->value[i]);
            if (birth.call < first || death.call >= end || is_carried[call->value[i]])
                continue;
            if (is_same_access(birth, (Access){at, i}))
                held[buffer->core] += buffer_bytes(pim, buffer);
            if (is_same_access(death, (Access){at, i}))
                dying[deaths++] = buffer;
            peak = MAX(peak, held[buffer->core]);
        }
        while (deaths--)
            held[dying[deaths]->core] -= buffer_bytes(pim, dying[deaths]);
    }
    return peak;
}

bool *find_dead_calls(Arena *arena, const Pim *pim) {
    bool *is_read = NEW(arena, bool, pim->buffers.count), *is_dead = NEW(arena, bool, pim->calls.count);
    for (int buffer = 0; buffer < pim->buffers.count && pim->states.count; buffer++)
        is_read[buffer] = pim->buffers.at[buffer].state;
    for (int at = pim->calls.count - 1; at >= 0; at--) {
        const Call *call = &pim->calls.at[at];
        is_dead[at] =
            call->operands && operand_space(pim, call, 0) == SPACE_LOCAL && !is_read[call->value[0]];
        if (!is_dead[at])
            EACH_LOCAL (i, pim, call)
                is_read[call->value[i]] = true;
    }
    arena_release(is_read);
    return is_dead;
}
