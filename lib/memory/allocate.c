// Packs buffers by offset: each goes, as it is born, into the tightest gap among those then alive.
#include "memory/allocate.h"

#include "base/number.h"
#include "pim/live.h"

typedef struct {
    Arena *arena;
    Pim *pim;
    bool shares;
    int64_t *peaks; // per core
    int worst_core; // and what it holds at its peak
    Ints worst_buffers;
} Packing;

static int64_t bytes_of(const Pim *pim, int buffer) {
    return (int64_t)pim->buffers.at[buffer].size * element_bytes(pim);
}

static int place_buffer(void *context, int number, Ints live) {
    Packing *packing = context;
    const Pim *pim = packing->pim;
    Buffer *buffer = &pim->buffers.at[number];
    int64_t bytes = bytes_of(pim, number), end = 0, address = -1, tightest = INT64_MAX;
    int place = live.count;
    for (int i = 0; i < live.count && packing->shares && tightest > bytes; i++) {
        int64_t start = pim->buffers.at[live.at[i]].address;
        if (start - end >= bytes && start - end < tightest) {
            tightest = start - end;
            address = end;
            place = i;
        }
        end = start + bytes_of(pim, live.at[i]);
    }
    int64_t *peak = &packing->peaks[buffer->core];
    if (address < 0)
        address = packing->shares ? end : *peak;
    buffer->address = checked_int(address, "a local address");
    if (address + bytes > MAX(local_limit(&pim->chip), packing->peaks[packing->worst_core])) {
        packing->worst_core = buffer->core;
        packing->worst_buffers.count = 0;
        EACH (other, live)
            PUSH(packing->arena, packing->worst_buffers, *other);
        PUSH(packing->arena, packing->worst_buffers, number);
    }
    *peak = MAX(*peak, address + bytes);
    return place;
}

static _Noreturn void die_too_large(Packing *packing) {
    enum { NAMED = 3 };
    const Pim *pim = packing->pim;
    const Life *lives = buffer_lives(packing->arena, pim);
    Ints *held = &packing->worst_buffers;
    const char *largest = "";
    for (int named = 0, all = held->count; named < MIN(NAMED, all); named++) {
        int *best = held->at;
        EACH (buffer, *held)
            best = bytes_of(pim, *buffer) > bytes_of(pim, *best) ? buffer : best;
        largest = arena_printf(packing->arena, "%s%s%lld bytes for '%s'", largest, named ? ", " : "",
                               (long long)bytes_of(pim, *best),
                               pim->layers.at[pim->calls.at[lives[*best].first].layer].name);
        *best = held->at[--held->count];
    }
    die("core %d needs %lld bytes of local memory and has %lld; its largest buffers then are %s",
        packing->worst_core, (long long)packing->peaks[packing->worst_core],
        (long long)local_limit(&pim->chip), largest);
}

static void place_globals(Arena *arena, Pim *pim) {
    int64_t end = 0, limit = global_limit(&pim->chip);
    Ints order = globals_in_memory_order(arena, pim);
    EACH (number, order) {
        Global *global = &pim->globals.at[*number];
        global->address = (int)MIN(end, INT_MAX);
        end += (int64_t)global->size * element_bytes(pim);
    }
    REQUIRE(end <= limit, "the program needs %lld bytes of global memory and the chip has %lld",
            (long long)end, (long long)limit);
}

// Reusing an address too soon would make an instruction wait for one that is still in the reorder
// buffer, so buffers linger if memory allows.
void assign_addresses(Arena *arena, Pim *pim, bool shares) {
    enum { LONGEST_LINGER = 32 };
    for (int linger = MIN(pim->chip.rob_size - 1, LONGEST_LINGER);; linger /= 4) {
        Packing packing = {
            .arena = arena, .pim = pim, .shares = shares, .peaks = NEW(arena, int64_t, pim->chip.cores)};
        sweep_lives(pim, linger, place_buffer, &packing);
        if (!packing.worst_buffers.count)
            break;
        if (!linger)
            die_too_large(&packing);
    }
    place_globals(arena, pim);
}
