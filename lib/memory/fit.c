// The two conditions under which a program can be allocated.
#include "memory/allocate.h"

#include "base/number.h"
#include "pim/lag.h"

enum { WIDEST_ELEMENT = 4 }; // in bytes; every other width divides it

int64_t padded_bytes(const Pim *pim, const Buffer *buffer) {
    return pim->types.count == 1 ? buffer_bytes(pim, buffer)
                                 : round_up(buffer_bytes(pim, buffer), WIDEST_ELEMENT);
}

LargestCall find_largest_call(const Pim *pim) {
    Arena *arena = arena_new(NULL);
    const bool *is_carried = find_carried_buffers(arena, pim);
    int64_t *carried_bytes = NEW(arena, int64_t, pim->chip.cores);
    for (int buffer = 0; buffer < pim->buffers.count; buffer++)
        if (is_carried[buffer])
            carried_bytes[pim->buffers.at[buffer].core] += padded_bytes(pim, &pim->buffers.at[buffer]);
    LargestCall largest = {0};
    for (int at = 0; at < pim->calls.count; at++) {
        const Call *call = &pim->calls.at[at];
        int64_t bytes = 0;
        EACH_LOCAL (i, pim, call) {
            const Buffer *buffer = &pim->buffers.at[call->value[i]];
            bool is_counted = is_carried[call->value[i]];
            for (int before = first_local_operand(pim, call); before < i; before++)
                is_counted |= call->value[before] == call->value[i];
            // The two buffers of a send are on different cores.
            bytes =
                (call_op(pim, call) == OP_SEND ? 0 : bytes) + (is_counted ? 0 : padded_bytes(pim, buffer));
            if (bytes + carried_bytes[buffer->core] > largest.bytes)
                largest = (LargestCall){at, buffer->core, bytes + carried_bytes[buffer->core]};
        }
    }
    arena_free(arena);
    return largest;
}

// A chip with another memory gets another mapping, whose need differs a little, so the advice leaves a
// margin.
static long long advised_size(int64_t needed) {
    long long size = 1;
    while (size < needed + needed / 4)
        size *= 2;
    return size;
}

void require_calls_fit(const Pim *pim) {
    LargestCall largest = find_largest_call(pim);
    if (largest.bytes <= local_limit(&pim->chip))
        return;
    const Call *call = &pim->calls.at[largest.call];
    die("one %s of '%s' needs %lld bytes of local memory at once, and a core has %lld; "
        "spatmerge --set local_memory_config.memory_size=%lld would hold it",
        opcode_names[call_op(pim, call)], pim->layers.at[call->layer].name, (long long)largest.bytes,
        (long long)local_limit(&pim->chip), advised_size(largest.bytes));
}

void require_global_fit(const Chip *chip, MemoryUse use) {
    REQUIRE(use.global_bytes <= global_limit(chip),
            "the program needs %lld bytes of global memory, and the chip has %lld; "
            "spatmerge --set global_memory_config.memory_size=%lld would hold it%s",
            (long long)use.global_bytes, (long long)global_limit(chip), advised_size(use.global_bytes),
            use.spilled_bytes ? ", and more cores or more local memory would spill less" : "");
}
