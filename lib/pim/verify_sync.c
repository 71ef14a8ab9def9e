// Follows the signals through one round, to learn which calls of other cores each core has waited for.
#include "pim/verify.h"

#include "base/number.h"

typedef struct {
    Ints syncs; // the calls that signal the register, in order
    int taken;  // by waits so far
    bool has_one_signaller;
} RegisterState;

// What one core knows of another.
typedef struct {
    int core, other;
    int done_before; // the other core has finished all of its calls before this one
    int last_load;   // by the other core, of this core's scratch; or -1
} CoreOrdering;

typedef struct {
    Arena *arena;
    const Pim *pim;
    const char *source;
    RegisterState *registers;
    int *last_stores; // per global
    Interner pairs;
    ARRAY(CoreOrdering) orderings; // per pair
} SyncCheck;

static CoreOrdering *ordering_of(SyncCheck *check, int core, int other) {
    int pair = intern(&check->pairs, (int[]){core, other}, 2 * sizeof(int));
    if (pair == check->orderings.count)
        PUSH(check->arena, check->orderings, (CoreOrdering){core, other, 0, -1});
    return &ITEM(check->orderings, pair);
}

static void list_signals(SyncCheck *check) {
    const Pim *pim = check->pim;
    Interner registers = {.arena = check->arena};
    for (int event = 0; event < pim->events.count; event++) {
        REQUIRE(intern(&registers, &pim->events.at[event], sizeof(EventRegister)) == event,
                "%s: event %d names the register of an earlier one", check->source, event);
        check->registers[event].has_one_signaller = true;
    }
    for (int at = 0; at < pim->calls.count && pim->events.count; at++) {
        const Call *call = &pim->calls.at[at];
        if (call_op(pim, call) != OP_SYNC)
            continue;
        RegisterState *state = &check->registers[call->event];
        PUSH(check->arena, state->syncs, at);
        state->has_one_signaller &= pim->calls.at[state->syncs.at[0]].signaller == call->signaller;
    }
}

static void check_wait(SyncCheck *check, int at) {
    const Pim *pim = check->pim;
    const Call *call = &pim->calls.at[at];
    RegisterState *state = &check->registers[call->event];
    int count = call_kernel(pim, call)->length;
    REQUIRE(count <= state->syncs.count - state->taken && state->syncs.at[state->taken + count - 1] < at,
            "%s: call %d waits for more signals than come before it", check->source, at);
    state->taken += count;
    // Signals from several cores arrive in any order, so only a wait for the last of them tells who has sent.
    if (!state->has_one_signaller && state->taken < state->syncs.count)
        return;
    for (int i = state->has_one_signaller ? state->taken - 1 : 0; i < state->taken; i++) {
        int sync = state->syncs.at[i];
        CoreOrdering *known = ordering_of(check, call_core(pim, call), pim->calls.at[sync].signaller);
        known->done_before = MAX(known->done_before, sync);
    }
}

static void check_load(SyncCheck *check, int at, int store) {
    const Pim *pim = check->pim;
    int reader = call_core(pim, &pim->calls.at[at]), writer = call_core(pim, &pim->calls.at[store]);
    if (reader == writer)
        return;
    REQUIRE(ordering_of(check, reader, writer)->done_before > store,
            "%s: call %d loads what core %d stores in call %d, and has not waited for that", check->source,
            at, writer, store);
    ordering_of(check, writer, reader)->last_load = at;
}

void pim_verify_synchronisation(const Pim *pim, const char *source) {
    Arena *arena = arena_new(NULL);
    SyncCheck check = {.arena = arena,
                       .pim = pim,
                       .source = source,
                       .registers = NEW(arena, RegisterState, pim->events.count),
                       .last_stores = NEW(arena, int, pim->globals.count),
                       .pairs = {.arena = arena}};
    list_signals(&check);
    for (int at = 0; at < pim->calls.count; at++) {
        const Call *call = &pim->calls.at[at];
        int scratch = call_scratch(pim, call);
        if (call_op(pim, call) == OP_WAIT)
            check_wait(&check, at);
        else if (scratch >= 0 && call_op(pim, call) == OP_ST)
            check.last_stores[scratch] = at;
        else if (scratch >= 0)
            check_load(&check, at, check.last_stores[scratch]);
    }
    for (int event = 0; event < pim->events.count; event++)
        REQUIRE(check.registers[event].taken == check.registers[event].syncs.count,
                "%s: event %d has signals left at the end of the round", source, event);
    EACH (known, check.orderings)
        REQUIRE(known->done_before > known->last_load,
                "%s: core %d does not wait for call %d, whose source its next round overwrites", source,
                known->core, known->last_load);
    arena_free(arena);
}
