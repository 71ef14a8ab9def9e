// Checks the addresses of pim2.
#include "memory/address_map.h"
#include "memory/allocate.h"
#include "pim/lag.h"

static void verify_globals(Arena *arena, const Pim *pim, const char *source) {
    int64_t end = 0;
    Ints order = globals_in_memory_order(arena, pim);
    EACH (number, order) {
        const Global *global = &pim->globals.at[*number];
        REQUIRE(global->address >= end && global->address % type_bytes(pim, global->type) == 0,
                "%s: global %d is misaligned, or does not lie after the global before it", source, *number);
        end = global->address + global_bytes(pim, global);
        REQUIRE(end <= global_limit(&pim->chip), "%s: global %d is outside global memory", source, *number);
    }
}

static void occupy(Arena *arena, const Pim *pim, AddressMap *map, int number, const char *source) {
    const Buffer *buffer = &pim->buffers.at[number];
    OwnedRange range = {buffer->address, buffer->address + buffer_bytes(pim, buffer), number};
    REQUIRE(range.start >= 0 && range.start % type_bytes(pim, buffer->type) == 0 &&
                range.end <= local_limit(&pim->chip),
            "%s: buffer %d is misaligned or outside local memory", source, number);
    REQUIRE(address_map_is_free(map, range.start, range.end),
            "%s: buffer %d overlaps a buffer that is still in use", source, number);
    address_map_take(arena, map, range);
}

void verify_addresses(const Pim *pim, const char *source) {
    Arena *arena = arena_new(NULL);
    verify_globals(arena, pim, source);
    int *accesses_left = NEW(arena, int, pim->buffers.count);
    bool *is_live = NEW(arena, bool, pim->buffers.count);
    EACH (call, pim->calls)
        EACH_LOCAL (i, pim, call)
            accesses_left[call->value[i]]++;
    AddressMap *maps = NEW(arena, AddressMap, pim->chip.cores);
    const bool *is_carried = find_carried_buffers(arena, pim);
    for (int buffer = 0; buffer < pim->buffers.count; buffer++)
        if (is_carried[buffer])
            occupy(arena, pim, &maps[pim->buffers.at[buffer].core], buffer, source);
    for (int at = 0; at < pim->calls.count; at++) {
        const Call *call = &pim->calls.at[at];
        EACH_LOCAL (i, pim, call)
            if (!is_carried[call->value[i]] && !is_live[call->value[i]]) {
                is_live[call->value[i]] = true;
                occupy(arena, pim, &maps[pim->buffers.at[call->value[i]].core], call->value[i], source);
            }
        EACH_LOCAL (i, pim, call) {
            const Buffer *buffer = &pim->buffers.at[call->value[i]];
            if (!is_carried[call->value[i]] && !--accesses_left[call->value[i]])
                address_map_free(&maps[buffer->core], buffer->address);
        }
    }
    arena_free(arena);
}
