// A linear scan over the calls. Each buffer goes, when a call first needs it, into the tightest gap on its
// core. If there is none, neighbouring buffers are evicted to make one. As in Belady's rule, they are those
// that are not needed for longest, weighed by what they cost to move. An evicted buffer comes back as a new
// one.
//
// A buffer that is carried from one round into the next keeps its address throughout, below all others.
//
// Spilling belongs here and not in an earlier pass, because only the addresses tell whether a buffer fits.
#include "memory/allocate.h"

#include "chip/cost.h"
#include "memory/address_map.h"
#include "memory/liveness.h"
#include "pim/insert.h"
#include "pim/lag.h"
#include "tuning/tuning.h"

#include <math.h>

enum { NONE = -1 };

// The state of one of the program's original buffers.
typedef struct {
    int resident;    // the buffer that holds it in local memory now, or NONE
    int next_access; // an index into the liveness's accesses
    int slot;        // its offset in its spill area, or NONE
    int lag;         // of its calls, unless it is carried
    int first_call;  // its position in the new list of calls
    bool is_dirty;   // local memory has elements that the slot lacks
} BufferState;

// An address that no longer holds anything, but that the reorder buffer may still be reading.
typedef struct {
    int address, until; // the latter is a count of the core's calls
} RestingAddress;

typedef struct {
    AddressMap map; // of the resident buffers and the resting addresses
    ARRAY(RestingAddress) resting;
    int carried;       // the first ranges of the map
    int rested, calls; // how many of those have been freed, and how many calls the core has made
} CoreMemory;

// A scratch global for the spills of one type on one core. No other core touches it, so it needs no signals.
typedef struct {
    int global;
    AddressMap slots; // in elements
} SpillArea;

typedef struct {
    Arena *arena, *scratch;
    Pim *pim;
    Liveness liveness;
    KernelIndex kernels;
    BufferState *states;
    const bool *is_carried;
    CoreMemory *cores;
    Interner area_keys;
    ARRAY(SpillArea) areas;
    int64_t limit;
    int rest;       // in calls
    int now, layer; // of the original call being allocated
    Insertions clears;
    MemoryUse use;
} Allocator;

static SpillArea *area_of(Allocator *self, int buffer) {
    Buffer spilled = self->pim->buffers.at[buffer];
    int number = intern(&self->area_keys, (int[]){spilled.core, spilled.type}, 2 * sizeof(int));
    if (number == self->areas.count) {
        int global =
            PUSH(self->arena, self->pim->globals, (Global){.kind = GLOBAL_SCRATCH, .type = spilled.type});
        PUSH(self->scratch, self->areas, (SpillArea){.global = global});
    }
    return &ITEM(self->areas, number);
}

// Adds the store or load between a resident buffer and its slot.
static void add_spill_call(Allocator *self, Opcode op, int buffer) {
    const BufferState *state = &self->states[buffer];
    Kernel kernel = {.op = op, .length = self->pim->buffers.at[buffer].size};
    Call call = {.kernel = kernel_number(&self->kernels, &kernel),
                 .layer = self->layer,
                 .lag = state->lag,
                 .operands = 2};
    int local = op == OP_ST, global = !local;
    call.value[local] = state->resident;
    call.value[global] = area_of(self, buffer)->global;
    call.offset[global] = state->slot;
    PUSH(self->arena, self->pim->calls, call);
}

static void take_slot(Allocator *self, int buffer) {
    SpillArea *area = area_of(self, buffer);
    int size = self->pim->buffers.at[buffer].size;
    int64_t slot = address_map_best_fit(&area->slots, size, INT64_MAX);
    address_map_take(self->scratch, &area->slots, (OwnedRange){slot, slot + size, buffer});
    int *area_size = &self->pim->globals.at[area->global].size;
    *area_size = MAX(*area_size, checked_int(slot + size, "the size of one core's spills"));
    self->states[buffer].slot = (int)slot;
}

// A spill stores the whole buffer, and a program must not read memory that nothing has written. So unless the
// buffer's first call fills it, it is cleared before that call.
static void clear_at_birth(Allocator *self, int buffer) {
    int position = self->states[buffer].first_call, size = self->pim->buffers.at[buffer].size;
    const Call *first = &self->pim->calls.at[position];
    if (fills_result(self->pim, first))
        return;
    Call clear = {.layer = first->layer, .lag = first->lag, .operands = 1, .value = {buffer}};
    clear.kernel = kernel_number(&self->kernels, &(Kernel){.op = OP_LLDI, .length = size});
    add_insertion(self->scratch, &self->clears, position, clear);
}

static void evict(Allocator *self, CoreMemory *core, int index) {
    int buffer = core->map.at[index].owner;
    BufferState *state = &self->states[buffer];
    if (state->is_dirty) {
        if (state->slot == NONE) {
            clear_at_birth(self, buffer);
            take_slot(self, buffer);
        }
        add_spill_call(self, OP_ST, buffer);
        self->use.spilled_bytes += buffer_bytes(self->pim, &self->pim->buffers.at[buffer]);
    }
    state->is_dirty = false;
    state->resident = NONE;
    REMOVE(core->map, index);
}

// The time to evict the buffer and load it again, divided by the calls until its next use. It is infinite if
// the present call uses the buffer.
static double eviction_cost(const Allocator *self, const OwnedRange *range) {
    const BufferState *state = &self->states[range->owner];
    int distance = self->liveness.accesses[state->next_access].call - self->now,
        core = self->pim->buffers.at[range->owner].core;
    int64_t bytes = range->end - range->start;
    double ns = cost_load(&self->pim->chip, core, bytes).ns +
                (state->is_dirty ? cost_store(&self->pim->chip, core, bytes).ns : 0);
    return distance ? ns / distance : INFINITY;
}

// Evicts the cheapest run of neighbours that leaves a gap of `bytes`. False if the present call's are in the
// way.
static bool make_gap(Allocator *self, CoreMemory *core, int64_t bytes) {
    const AddressMap *map = &core->map;
    double *costs = NEW(self->scratch, double, map->count), least = INFINITY;
    for (int i = 0; i < map->count; i++)
        costs[i] = i < core->carried ? INFINITY : eviction_cost(self, &map->at[i]);
    int best_first = 0, best_end = 0;
    for (int first = 0; first < map->count; first++) {
        int64_t start = first ? map->at[first - 1].end : 0;
        double cost = 0;
        int end = first;
        for (; end < map->count && map->at[end].start < start + bytes && cost < least; end++)
            cost += costs[end];
        if (start + bytes <= self->limit && cost < least) {
            least = cost;
            best_first = first;
            best_end = end;
        }
    }
    arena_release(costs);
    for (int i = best_first; i < best_end; i++)
        evict(self, core, best_first);
    return !isinf(least);
}

// Frees the addresses whose rest is over when the core has made that many calls.
static void end_rests(CoreMemory *core, int calls) {
    for (; core->rested < core->resting.count && core->resting.at[core->rested].until <= calls;
         core->rested++)
        address_map_free(&core->map, core->resting.at[core->rested].address);
}

static int64_t find_room(Allocator *self, CoreMemory *core, int64_t bytes) {
    end_rests(core, core->calls);
    int64_t address = address_map_best_fit(&core->map, bytes, self->limit);
    if (address != NO_ADDRESS)
        return address;
    end_rests(core, INT_MAX);
    address = address_map_best_fit(&core->map, bytes, self->limit);
    if (address == NO_ADDRESS && make_gap(self, core, bytes))
        address = address_map_best_fit(&core->map, bytes, self->limit);
    return address;
}

static bool make_resident(Allocator *self, int buffer) {
    BufferState *state = &self->states[buffer];
    if (state->resident != NONE)
        return true;
    Buffer placed = self->pim->buffers.at[buffer];
    CoreMemory *core = &self->cores[placed.core];
    int64_t bytes = padded_bytes(self->pim, &placed), address = find_room(self, core, bytes);
    if (address == NO_ADDRESS)
        return false;
    address_map_take(self->scratch, &core->map, (OwnedRange){address, address + bytes, buffer});
    self->use.peak_bytes = MAX(self->use.peak_bytes, address + bytes);
    placed.address = (int)address;
    if (state->slot == NONE) {
        self->pim->buffers.at[state->resident = buffer] = placed;
    } else {
        state->resident = PUSH(self->arena, self->pim->buffers, placed);
        add_spill_call(self, OP_LD, buffer);
    }
    return true;
}

// If the call's own buffers split the memory too finely, the core starts again with an empty one.
static void make_operands_resident(Allocator *self, const Call *call) {
    EACH_LOCAL (i, self->pim, call) {
        if (make_resident(self, call->value[i]))
            continue;
        CoreMemory *core = &self->cores[self->pim->buffers.at[call->value[i]].core];
        while (core->map.count > core->carried)
            evict(self, core, core->map.count - 1);
        EACH_LOCAL (again, self->pim, call)
            REQUIRE(make_resident(self, call->value[again]), "call %d needs more memory than a core has",
                    self->now);
        return;
    }
}

static void release(Allocator *self, int buffer) {
    const BufferState *state = &self->states[buffer];
    const Buffer *placed = &self->pim->buffers.at[state->resident];
    CoreMemory *core = &self->cores[placed->core];
    PUSH(self->scratch, core->resting, (RestingAddress){placed->address, core->calls + self->rest});
    if (state->slot != NONE)
        address_map_free(&area_of(self, buffer)->slots, state->slot);
}

static void allocate_call(Allocator *self, const Call *original) {
    Pim *pim = self->pim;
    self->layer = original->layer;
    make_operands_resident(self, original);
    self->cores[call_core(pim, original)].calls++;
    if (call_sender(pim, original) != NO_CORE)
        self->cores[call_sender(pim, original)].calls++;
    Call call = *original;
    EACH_LOCAL (i, pim, original) {
        int buffer = original->value[i];
        BufferState *state = &self->states[buffer];
        call.value[i] = state->resident;
        state->is_dirty |= !i;
        state->lag = call.lag;
        if (state->first_call == NONE)
            state->first_call = pim->calls.count;
        if (++state->next_access == self->liveness.first[buffer + 1] && !self->is_carried[buffer])
            release(self, buffer);
    }
    PUSH(self->arena, pim->calls, call);
}

static int64_t place_globals(Arena *arena, Pim *pim) {
    int64_t end = 0;
    Ints order = globals_in_memory_order(arena, pim);
    EACH (number, order) {
        Global *global = &pim->globals.at[*number];
        end = round_up(end, type_bytes(pim, global->type));
        global->address = (int)MIN(end, INT_MAX);
        end += global_bytes(pim, global);
    }
    return end;
}

MemoryUse allocate_memory(Arena *arena, Pim *pim) {
    Arena *scratch = arena_new(arena);
    Allocator self = {.arena = arena,
                      .scratch = scratch,
                      .pim = pim,
                      .liveness = find_liveness(scratch, pim),
                      .kernels = kernel_index(arena, &pim->kernels),
                      .states = NEW(scratch, BufferState, pim->buffers.count),
                      .is_carried = find_carried_buffers(scratch, pim),
                      .cores = NEW(scratch, CoreMemory, pim->chip.cores),
                      .area_keys = {.arena = scratch},
                      .limit = local_limit(&pim->chip),
                      .rest = MIN(pim->chip.rob_size - 1, LONGEST_ADDRESS_REST)};
    for (int buffer = 0; buffer < pim->buffers.count; buffer++) {
        self.states[buffer] = (BufferState){NONE, self.liveness.first[buffer], NONE, 0, NONE, false};
        if (self.is_carried[buffer])
            self.cores[pim->buffers.at[buffer].core].carried += make_resident(&self, buffer);
    }
    DETACH(arena, pim->globals);
    Calls originals = pim->calls;
    pim->calls = (Calls){0};
    RESERVE(arena, pim->calls, originals.count);
    for (; self.now < originals.count; self.now++)
        allocate_call(&self, &originals.at[self.now]);
    apply_insertions(arena, self.clears, &pim->calls);
    self.use.global_bytes = place_globals(scratch, pim);
    arena_free(scratch);
    return self.use;
}

MemoryUse allocate_without_sharing(Arena *arena, Pim *pim) {
    MemoryUse use = {.global_bytes = place_globals(arena, pim)};
    int64_t *ends = NEW(arena, int64_t, pim->chip.cores);
    EACH (buffer, pim->buffers) {
        buffer->address = (int)MIN(ends[buffer->core], INT_MAX);
        ends[buffer->core] += padded_bytes(pim, buffer);
        use.peak_bytes = MAX(use.peak_bytes, ends[buffer->core]);
    }
    return use;
}
