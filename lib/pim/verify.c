// Checks the numbers, bounds, types and cores of Pim IR once, so that passes can trust them.
#include "pim/verify.h"

#include "base/number.h"
#include "chip/cost.h"
#include "pim/lag.h"

#include <float.h>
#include <math.h>

typedef struct {
    bool is_stored, is_shared;
    int storer, lag;
} ScratchUse;

typedef struct {
    Arena *arena;
    const Pim *pim;
    const char *source, *kind; // where a fault is
    int number, delay;
    Interner constants;  // by tensor
    int64_t *written;    // per buffer, then per global: elements written so far, with repeats
    ScratchUse *scratch; // per global
    bool *has_home;      // per part of a state
} PimCheck;

static inline void expect(const PimCheck *check, bool condition, const char *fault) {
    REQUIRE(condition, "%s: %s %d %s", check->source, check->kind, check->number, fault);
}

#define EACH_NUMBERED(item, array, name)                                                        \
    for (__typeof__(*(array).at) *item = (check->kind = (name), check->number = 0, (array).at); \
         check->number < (array).count; item++, check->number++)

static bool is_index(int index, int count) {
    return index >= 0 && index < count;
}

void target_verify(const Target *target, const char *source) {
    Widths widths = target_widths(target);
    REQUIRE(is_width(widths.activation) && is_width(widths.weight) && is_sum_width(widths.sum),
            "%s: bits must be 8, 16 or 32 for sums, and 1 to 16 or 32 for weights and activations", source);
}

Pim *read_pim_document(Arena *arena, Reader *reader) {
    Pim *pim = NEW(arena, Pim, 1);
    read_document(reader, &pim_schema, pim);
    target_verify(&pim->target, reader_name(reader));
    chip_verify(&pim->chip, reader_name(reader));
    return pim;
}

static void check_types(PimCheck *check) {
    EACH_NUMBERED (type, check->pim->types, "type")
        expect(check, !type_fault(type), type_fault(type));
}

static void expect_type(const PimCheck *check, int type) {
    expect(check, is_index(type, check->pim->types.count), "names a missing type");
}

static void check_contents(const PimCheck *check, const Operand *contents) {
    int constant = intern_find(&check->constants, &contents->tensor, sizeof(int));
    expect(check, constant >= 0, "names no constant");
    expect(check, view_fits(&contents->view, check->pim->constants.at[constant].size),
           "has a view that is empty or leaves its constant");
}

static void check_weights(PimCheck *check) {
    const Pim *pim = check->pim;
    EACH_NUMBERED (constant, pim->constants, "constant")
        expect(check,
               is_index(constant->tensor, MAX_TENSORS) && constant->size > 0 &&
                   intern(&check->constants, &constant->tensor, sizeof(int)) == check->number,
               "is empty, out of range or declared twice");
    EACH_NUMBERED (matrix, pim->matrices, "matrix") {
        expect(check, sizes_are_valid(2, (int[]){matrix->rows, matrix->columns}), "is empty or too large");
        expect(check, ceil_div(matrix->rows, pim->chip.crossbar_rows) <= pim->chip.crossbars,
               "is taller than a core's crossbars");
        EACH (piece, matrix->pieces) {
            const View *to = &piece->to, *from = &piece->from.view;
            check_contents(check, &piece->from);
            expect(check,
                   to->rank == from->rank && !memcmp(to->size, from->size, sizeof to->size) &&
                       view_fits(to, (int64_t)matrix->rows * matrix->columns),
                   "has a piece that leaves it, or whose two views differ in size");
        }
    }
}

static void check_ring_group(const PimCheck *check, const Group *group, int *ring_size) {
    const Pim *pim = check->pim;
    *ring_size = *ring_size ? *ring_size : group->ring.size;
    expect(check, group->ring.size == *ring_size, "lies in another ring than the others of its core");
    expect(check, can_write_crossbars(&pim->chip), "is written, on a chip that states no cost for that");
    if (group_is_computed(pim, group))
        return;
    const Global *global =
        is_index(group->global, pim->globals.count) ? &pim->globals.at[group->global] : NULL;
    expect(check,
           global && global->kind == GLOBAL_WEIGHTS && global->type == group->type &&
               global->size == group->rows * group_columns(pim, group),
           "names no global of weights that has its size and type");
}

static void check_groups(PimCheck *check) {
    const Pim *pim = check->pim;
    int64_t *resident = NEW(check->arena, int64_t, pim->chip.cores);
    int *ring_sizes = NEW(check->arena, int, pim->chip.cores);
    EACH_NUMBERED (group, pim->groups, "group") {
        expect(check, is_index(group->core, pim->chip.cores) && is_index(group->matrix, pim->matrices.count),
               "names a missing core or matrix");
        expect(check,
               group->rows > 0 && group->rows <= pim->chip.crossbar_rows && group->first_row >= 0 &&
                   group->first_row <= pim->matrices.at[group->matrix].rows - group->rows,
               "is taller than a crossbar, or leaves its matrix");
        expect_type(check, group->type);
        expect(check, chip_columns(&pim->chip, pim->types.at[group->type].bits) > 0,
               "has weights wider than a crossbar");
        expect(check, ring_place_is_valid(group->ring, group_crossbars(pim, group)), "leaves its ring");
        if (group->ring.size)
            check_ring_group(check, group, &ring_sizes[group->core]);
        else
            resident[group->core] += group_crossbars(pim, group);
        expect(check, group->ring.size || !group_is_computed(pim, group),
               "has computed weights, but lies in no ring");
        expect(check, resident[group->core] + ring_sizes[group->core] <= pim->chip.crossbars,
               "needs more crossbars than its core has");
    }
}

// Each part of a state has one home, which is a buffer or a global of its size.
static void check_home(const PimCheck *check, int state, int size) {
    expect(check,
           state > 0 && state <= check->pim->states.count && !check->has_home[state - 1] &&
               VOLUME(check->pim->states.at[state - 1].view) == size,
           "names a part of a state that is missing, taken or of another size");
    check->has_home[state - 1] = true;
}

static void check_globals(PimCheck *check) {
    EACH_NUMBERED (part, check->pim->states, "state part")
        expect(check, state_part_is_valid(part), "is empty, or leaves its state");
    EACH_NUMBERED (global, check->pim->globals, "global") {
        expect(check, global->size > 0, "is empty");
        expect_type(check, global->type);
        if (global->kind == GLOBAL_INPUT || global->kind == GLOBAL_OUTPUT)
            expect(check, view_permutes(&global->layout, global->size),
                   "has a layout that does more than permute");
        expect(check, global->kind == GLOBAL_STATE || !global->state,
               "names a state, but is of another kind");
        if (global->kind == GLOBAL_STATE)
            check_home(check, global->state, global->size);
        if (global->kind == GLOBAL_CONSTANT) {
            check_contents(check, &global->contents);
            expect(check, VOLUME(global->contents.view) == global->size, "differs in size from its contents");
        }
        expect(check, fabs(global->number) <= FLT_MAX, "is not a finite float");
        if (global->kind != GLOBAL_OUTPUT && global->kind != GLOBAL_SCRATCH)
            check->written[check->pim->buffers.count + check->number] = global->size;
    }
}

static void check_kernel(const PimCheck *check, const Kernel *kernel) {
    bool is_product = kernel->op == OP_MVMUL || kernel->op == OP_VVDMUL;
    expect(check, kernel_may_use(kernel->op), "has an instruction that no kernel may use");
    expect(check, kernel->length > 0 && sizes_are_valid(kernel->loops, kernel->count),
           "is empty or too long");
    expect(check,
           kernel_operands(kernel->op) || (!kernel->loops && (kernel->op == OP_WAIT || kernel->length == 1)),
           "is a sync or wait in a loop, or a sync whose length is not 1");
    expect(check, kernel->stride >= 0 && (kernel->op == OP_VMV || !kernel->stride), "has a wrong stride");
    bool may_index = kernel->indexed == 0
                         ? kernel->op == OP_LMV || kernel->op == OP_ST
                         : kernel->indexed == 1 && (kernel->op == OP_LMV || kernel->op == OP_LD);
    expect(check,
           kernel->rows
               ? may_index && kernel->rows > 0 && kernel->rows <= MAX_TABLE_ROWS && kernel->row_stride >= 0
               : !kernel->row_stride && !kernel->indexed,
           "has wrong rows, or indexes an operand that cannot be indexed");
    for (int loop = 0; kernel->rows && loop < kernel->loops; loop++)
        expect(check, !kernel->loop_stride[INDEX_OPERAND][loop], "has a loop that moves its index");
    expect(check, opcode_has_variant(kernel->op, kernel->variant), "has a variant of another opcode");
    expect(check,
           is_product ? kernel->columns > 0 && (kernel->op == OP_MVMUL || kernel->columns == 1)
                      : !kernel->columns,
           "has a wrong number of columns");
}

// No signals order a state or an index, so only one core may use it.
static void check_private_access(const PimCheck *check, const Call *call, int operand, GlobalKind kind) {
    ScratchUse *use = &check->scratch[call->value[operand]];
    int core = call_core(check->pim, call);
    if (kind == GLOBAL_STATE && !use->is_stored)
        *use = (ScratchUse){.is_stored = true, .storer = core};
    expect(check, use->is_stored && use->storer == core,
           "uses another core's state, or an index that its own core has not stored");
}

static void check_global_access(const PimCheck *check, const Call *call, int operand) {
    GlobalKind kind = check->pim->globals.at[call->value[operand]].kind;
    if (kind == GLOBAL_STATE || operand == INDEX_OPERAND) {
        check_private_access(check, call, operand, kind);
        return;
    }
    expect(check, kind == GLOBAL_SCRATCH || (kind == GLOBAL_OUTPUT) == !operand,
           "loads an output, or stores to an input or a constant");
    expect(check, kind == GLOBAL_INPUT ? !call->lag : kind != GLOBAL_OUTPUT || call->lag == check->delay,
           "loads an input at a lag above 0, or stores an output at less than the greatest lag");
    if (kind != GLOBAL_SCRATCH)
        return;
    ScratchUse *use = &check->scratch[call->value[operand]];
    int core = call_core(check->pim, call);
    if (operand) {
        use->is_shared |= core != use->storer;
        expect(check, !use->is_stored || core == use->storer || call->lag == use->lag,
               "loads what another core stores at another lag");
        return;
    }
    expect(check, !use->is_stored || (use->storer == core && !use->is_shared),
           "stores to another core's scratch, or to scratch that another core has loaded");
    *use = (ScratchUse){.is_stored = true, .storer = core, .lag = call->lag};
}

// An instruction may work in place, but not between ranges that are shifted against each other.
static bool overlaps_itself(const Call *call, const Kernel *kernel, int source) {
    if (call->value[source] != call->value[0] || kernel->op == OP_LD || kernel->op == OP_ST ||
        kernel->op == OP_MVWR)
        return false;
    bool elementwise = kernel->op != OP_LMV && kernel->op != OP_VMV && !kernel->columns;
    if (elementwise && call->offset[source] == call->offset[0] &&
        !memcmp(kernel->loop_stride[source], kernel->loop_stride[0], sizeof kernel->loop_stride[0]))
        return false;
    int64_t to, to_last, from, from_last;
    kernel_span(kernel, 0, call->offset[0], &to, &to_last);
    kernel_span(kernel, source, call->offset[source], &from, &from_last);
    return to <= from_last && from <= to_last;
}

// An mvwr writes whole rows of a group in the ring.
static void check_write(const PimCheck *check, const Call *call, const Kernel *kernel) {
    const Group *group = &check->pim->groups.at[call->value[0]];
    int columns = group_columns(check->pim, group);
    expect(check,
           group->ring.size && group->core == call_core(check->pim, call) && !kernel->loops &&
               call->offset[0] >= 0 && call->offset[0] % columns == 0 && kernel->length % columns == 0 &&
               kernel->length <= group->rows * columns - call->offset[0],
           "does not write whole rows of a group in its core's ring");
}

static int values_in(const Pim *pim, AddressSpace space) {
    return space == SPACE_LOCAL    ? pim->buffers.count
           : space == SPACE_GLOBAL ? pim->globals.count
                                   : pim->groups.count;
}

static void check_call(const PimCheck *check, const Call *call) {
    const Pim *pim = check->pim;
    expect(check,
           is_index(call->kernel, pim->kernels.count) &&
               (is_index(call->layer, pim->layers.count) || (call->layer == NO_LAYER && !call->operands)),
           "names a missing kernel or layer");
    const Kernel *kernel = call_kernel(pim, call);
    expect(check, call->operands == call_operands(kernel), "has the wrong number of operands");
    for (int i = 0; i < call->operands; i++)
        expect(check, is_index(call->value[i], values_in(pim, operand_space(pim, call, i))),
               "names a missing buffer, global or group");
    if (!call->operands)
        expect(check, is_index(call->event, pim->events.count) && is_index(call->signaller, pim->chip.cores),
               "names a missing event register or core");
    if (kernel_operands(kernel->op) == 2 &&
        (unit_of(kernel->op) == UNIT_TRANSFER || kernel->op == OP_VMV || kernel->op == OP_MVWR))
        expect(check, operand_type(pim, call, 0) == operand_type(pim, call, 1), "copies between two types");
    else if (unit_of(kernel->op) == UNIT_VECTOR)
        expect(check,
               operand_type(pim, call, 1) == operand_type(pim, call, call->operands - 1) &&
                   (has_output_width(kernel->op) || operand_type(pim, call, 0) == operand_type(pim, call, 1)),
               "has sources of two types, or a result of a type that its instruction cannot give");
    int core = call_core(pim, call);
    if (kernel->op == OP_MVWR)
        check_write(check, call, kernel);
    for (int i = call->operands - 1; i >= 0 && operand_space(pim, call, i) != SPACE_CROSSBAR; i--) {
        bool global = operand_space(pim, call, i) == SPACE_GLOBAL;
        int number = call->value[i],
            size = global ? pim->globals.at[number].size : pim->buffers.at[number].size;
        int64_t least, greatest, *written = &check->written[number + (global ? pim->buffers.count : 0)];
        kernel_span(kernel, i, call->offset[i], &least, &greatest);
        expect(check, least >= 0 && greatest < size, "reaches outside a buffer or global");
        if (global)
            check_global_access(check, call, i);
        else
            expect(check, (pim->buffers.at[number].core != core) == (kernel->op == OP_SEND && i),
                   "uses another core's buffer, or sends to its own core");
        if (i)
            expect(check, *written && (global || !overlaps_itself(call, kernel, i)),
                   "reads a buffer that nothing has written, or that it overwrites as it goes");
        else
            *written = MIN(
                *written + (int64_t)kernel_instructions(kernel) * MAX(kernel->length, kernel->columns), size);
    }
    if (kernel->op == OP_MVMUL) {
        const Group *group = is_index(call->group, pim->groups.count) ? &pim->groups.at[call->group] : NULL;
        expect(check,
               group && group->core == core && group->rows == kernel->length &&
                   pim->matrices.at[group->matrix].columns == kernel->columns,
               "names a group that is missing, on another core or of another size");
    }
}

// In the order of one sample, in which every value is written before it is read.
static void check_calls(PimCheck *check) {
    const Pim *pim = check->pim;
    EACH_NUMBERED (call, pim->calls, "call") {
        expect(check, is_index(call->lag, MAX_DELAY + 1), "has a lag that is negative or over the limit");
        check->delay = MAX(check->delay, call->lag);
    }
    REQUIRE(!check->delay || pim_may_overlap(pim), "%s has calls that lag, but its rounds cannot overlap",
            check->source);
    const int *order = check->delay ? sample_order(check->arena, pim) : NULL;
    for (int i = 0; i < pim->calls.count; i++) {
        check->number = order ? order[i] : i;
        check_call(check, &pim->calls.at[check->number]);
    }
}

void require_instruction_limit(const Pim *pim, const char *source) {
    int64_t instructions = 0;
    EACH (call, pim->calls)
        instructions += kernel_instructions(call_kernel(pim, call));
    REQUIRE(instructions <= MAX_INSTRUCTIONS, "%s: %lld unrolled instructions are over the limit of %d",
            source, (long long)instructions, MAX_INSTRUCTIONS);
}

void pim_verify(const Pim *pim, const char *source) {
    Arena *arena = arena_new(NULL);
    PimCheck *check =
        &(PimCheck){.arena = arena,
                    .pim = pim,
                    .source = source,
                    .constants = {.arena = arena},
                    .has_home = NEW(arena, bool, pim->states.count),
                    .written = NEW(arena, int64_t, (size_t)pim->buffers.count + pim->globals.count),
                    .scratch = NEW(arena, ScratchUse, pim->globals.count)};
    check_types(check);
    check_weights(check);
    check_groups(check);
    check_globals(check);
    EACH_NUMBERED (buffer, pim->buffers, "buffer") {
        expect(check, is_index(buffer->core, pim->chip.cores) && buffer->size > 0,
               "is empty or on a missing core");
        expect_type(check, buffer->type);
        if (buffer->state) {
            check_home(check, buffer->state, buffer->size);
            check->written[check->number] = buffer->size;
        }
    }
    EACH_NUMBERED (event, pim->events, "event")
        expect(check, is_index(event->core, pim->chip.cores) && is_index(event->number, EVENT_COUNT),
               "names a missing core or register");
    EACH_NUMBERED (kernel, pim->kernels, "kernel")
        check_kernel(check, kernel);
    check_calls(check);
    require_instruction_limit(pim, source);
    EACH_NUMBERED (global, pim->globals, "global")
        expect(check,
               global->kind != GLOBAL_OUTPUT ||
                   check->written[pim->buffers.count + check->number] == global->size,
               "is an output that is not stored whole");
    arena_free(arena);
}
