// State carries over from one round to the next if memory or a register is read first and written later, or
// if a signal is left over. So the dry run keeps a mark, in place of a value, for each element and register.
#include "sim/values/dry_run.h"

#include "sim/values/memory.h"

// With types, there is a mark for each byte, and a write leaves the width of its elements. The dry run then
// also proves that bytes are read as they were written, which the interpreter relies on.
typedef enum { MARK_UNTOUCHED = 0, MARK_WRITTEN = 1, MARK_READ_FIRST = UINT8_MAX } AccessMark;

typedef struct {
    SimulatedMemory memory; // a byte of AccessMark for each element
    bool any_read_first;
} MarkedMemory;

typedef struct {
    MarkedMemory local;
    uint32_t registers_written, registers_read_first; // a bit for each
} MarkedCore;

typedef struct {
    Arena *arena; // for the result
    const Host *host;
    MarkedCore *cores;
    MarkedMemory global;
    AddressRange stored; // around all the elements of global memory that the program or the host writes
    DryRun *result;
} DryRunState;

// Each element has `spacing` marks. Returns whether any of the elements was untouched.
static inline bool mark_read(const DryRunState *state, const CoreCursor *core, MarkedMemory *marked,
                             AddressRange elements, int spacing, int64_t stride) {
    uint8_t *marks = marked->memory.slots;
    if (elements.start >= elements.end ||
        (marks[elements.start] == MARK_WRITTEN * spacing &&
         !memcmp(marks + elements.start, marks + elements.start + 1, range_length(elements) - 1)))
        return false;
    bool untouched = false;
    for (int64_t first = elements.start; first < elements.end; first += stride * spacing) {
        for (uint8_t *mark = marks + first; mark < marks + MIN(first + spacing, elements.end); mark++) {
            untouched |= *mark == MARK_UNTOUCHED;
            *mark = *mark == MARK_UNTOUCHED ? MARK_READ_FIRST : *mark;
            REQUIRE(*mark == MARK_READ_FIRST || *mark == MARK_WRITTEN * spacing,
                    "%s reads elements of %d bytes where ones of %d were written, at %s address %lld",
                    program_place(state->arena, state->host->program, core->id, core->next), spacing, *mark,
                    marked->memory.kind, (long long)first);
        }
    }
    marked->any_read_first |= untouched;
    return untouched;
}

static inline void mark_written(DryRunState *state, MarkedMemory *marked, AddressRange elements,
                                int spacing) {
    if (elements.start >= elements.end)
        return;
    uint8_t *marks = (uint8_t *)marked->memory.slots + elements.start;
    if (marked->any_read_first && memchr(marks, MARK_READ_FIRST, range_length(elements)))
        state->result->carries_state = true;
    memset(marks, MARK_WRITTEN * spacing, range_length(elements));
}

// While overlapped rounds fill, some instructions have no sample yet, and what they read does not matter.
static inline bool awaits_sample(const DryRunState *state, const CoreCursor *core) {
    return core->round < state->host->program->delay &&
           core->round < program_lag_at(core->program, core->next);
}

// The host's regions are fresh in every round, so only the gaps between them count.
static void mark_global(DryRunState *state, const CoreCursor *core, AddressRange elements, bool writes) {
    int spacing = element_spacing(state->host->program, next_instruction(core)->flags);
    const Host *host = state->host;
    int64_t at = elements.start;
    for (int index = host_region_after(host, at); at < elements.end; index++) {
        const HostRegion *region = index < host->regions.count ? &host->regions.at[index] : NULL;
        AddressRange gap = {at, region ? MIN(region->first, elements.end) : elements.end};
        if (writes)
            mark_written(state, &state->global, gap, spacing);
        else
            mark_read(state, core, &state->global, gap, spacing, 1);
        at = region ? region->first + region->count : elements.end;
    }
}

static inline void mark_registers_read(MarkedCore *marked, const Instruction *instruction) {
    marked->registers_read_first |= registers_read(instruction) & ~marked->registers_written;
}

// An indexed transfer may read any row. It writes only one, so the others keep what they had, and that counts
// as a read too.
static LocalOperands mark_indexed_operands(DryRunState *state, const CoreCursor *core,
                                           const Instruction *instruction, LocalOperands bytes) {
    bytes.first = over_all_rows(&core->indexed, instruction->rs1, bytes.first);
    if (core->indexed.registers >> instruction->rd & 1) {
        MarkedMemory *local = &state->cores[core->id].local;
        AddressRange rows = over_all_rows(&core->indexed, instruction->rd, bytes.result);
        state->result->carries_state |=
            mark_read(state, core, local, memory_elements(&local->memory, core, rows),
                      element_spacing(state->host->program, instruction->flags), 1);
    }
    return bytes;
}

static void mark_local(DryRunState *state, const CoreCursor *core, const Instruction *instruction) {
    MarkedCore *marked = &state->cores[core->id];
    mark_registers_read(marked, instruction);
    if (awaits_sample(state, core))
        return;
    const Program *program = state->host->program;
    SimulatedMemory *memory = &marked->local.memory;
    LocalOperands bytes = core_operands(core->program, &core->scalars, instruction);
    if (uses_index(&core->indexed, instruction))
        bytes = mark_indexed_operands(state, core, instruction, bytes);
    LocalOperands operands = {memory_elements(memory, core, bytes.result),
                              memory_elements(memory, core, bytes.first),
                              memory_elements(memory, core, bytes.second)};
    int spacing = element_spacing(program, source_width(&core->scalars, instruction));
    int64_t stride =
        opcode_traits[instruction->op] & STRIDED ? MAX(llabs(core->scalars.registers[instruction->a]), 1) : 1;
    bool untouched = mark_read(state, core, &marked->local, operands.first, spacing, stride);
    untouched |= mark_read(state, core, &marked->local, operands.second, spacing, 1);
    if (untouched && !state->result->uninitialised_read)
        state->result->uninitialised_read =
            program_place(state->arena, state->host->program, core->id, core->next);
    mark_written(state, &marked->local, operands.result,
                 element_spacing(program, result_width(&core->scalars, instruction)));
}

// A table may be huge, so its elements get no marks. It is enough to know whether anything is stored there.
static void note_global_access(DryRunState *state, const CoreCursor *core, const Instruction *instruction) {
    bool loads = instruction->op == OP_LD;
    int number = loads ? instruction->rs1 : instruction->rd;
    AddressRange elements =
        memory_elements(&state->global.memory, core,
                        over_all_rows(&core->indexed, number, global_operand(&core->scalars, instruction)));
    if (!loads)
        widen_range(&state->stored, elements);
    if (loads && core->indexed.registers >> number & 1)
        widen_range(&state->result->tables, elements);
    else if (uses_index(&core->indexed, instruction))
        state->result->carries_state = true;
}

static void on_index_load(void *context, CoreCursor *core, const Instruction *instruction) {
    DryRunState *state = context;
    MarkedCore *marked = &state->cores[core->id];
    AddressRange element = memory_elements(
        &state->global.memory, core, scalar_operand(&core->scalars, instruction, state->global.memory.width));
    uint8_t mark = ((const uint8_t *)state->global.memory.slots)[element.start];
    state->result->carries_state |=
        mark == MARK_UNTOUCHED || mark == MARK_READ_FIRST; // a later store may set it
    state->result->loads_indices = true;
    mark_registers_read(marked, instruction);
    marked->registers_written |= 1U << instruction->rd;
    scalars_execute(&core->scalars, instruction);
}

static void on_scalar(void *context, CoreCursor *core, const Instruction *instruction) {
    MarkedCore *marked = &((DryRunState *)context)->cores[core->id];
    if (instruction->op != OP_SLDI) // the commonest instruction by far, and it reads nothing
        mark_registers_read(marked, instruction);
    if (writes_register(instruction->op))
        marked->registers_written |= 1U << instruction->rd;
}

static void on_vector(void *context, CoreCursor *core, const Instruction *instruction) {
    DryRunState *state = context;
    require_widths(state->arena, state->host->program, core);
    mark_local(state, core, instruction);
}

static bool on_matrix(void *context, CoreCursor *core, const Instruction *instruction) {
    on_vector(context, core, instruction);
    return true;
}

static void on_write(void *context, CoreCursor *core, const Instruction *instruction) {
    mark_local(context, core, instruction);
}

static void on_move(void *context, CoreCursor *core, const Instruction *instruction) {
    DryRunState *state = context;
    bool is_global = opcode_forms[instruction->op] == FORM_GLOBAL;
    KeptWeights kept = state->host->kept_weights;
    if (is_global && touches_kept_weights(kept, global_operand(&core->scalars, instruction)))
        REQUIRE(
            instruction->op == OP_LD &&
                kept_weights_of(kept, state->host->program, &core->scalars, instruction),
            "%s touches the weights that a group keeps in global memory, and is no load within that group",
            program_place(state->arena, state->host->program, core->id, core->next));
    else if (is_global && !awaits_sample(state, core))
        mark_global(state, core,
                    memory_elements(&state->global.memory, core, global_operand(&core->scalars, instruction)),
                    instruction->op == OP_ST);
    if (is_global && (instruction->op == OP_ST || uses_index(&core->indexed, instruction)))
        note_global_access(state, core, instruction);
    mark_local(state, core, instruction);
}

static void on_message(void *context, CoreCursor *sender, CoreCursor *receiver) {
    const DryRunState *state = context;
    const Program *program = state->host->program;
    require_one_size(sender, receiver);
    REQUIRE(!program->types.count || next_instruction(sender)->flags == next_instruction(receiver)->flags,
            "%s receives elements of another width than were sent",
            program_place(state->arena, program, receiver->id, receiver->next));
    mark_local(context, sender, next_instruction(sender));
    mark_local(context, receiver, next_instruction(receiver));
}

static void mark_states(DryRunState *state) {
    const Program *program = state->host->program;
    EACH (home, program->states) {
        MarkedMemory *marked = home->core == GLOBAL_MEMORY ? &state->global : &state->cores[home->core].local;
        AddressRange elements =
            memory_elements(&marked->memory, NULL, address_range(home->address, state_bytes(program, home)));
        mark_written(state, marked, elements,
                     element_spacing(program, element_width(program_type_bits(program, home->type))));
        if (home->core == GLOBAL_MEMORY)
            widen_range(&state->stored, elements);
        state->result->carries_state = true;
    }
}

// Rounds can run side by side only if their look-ups read constants.
static void check_tables(DryRunState *state) {
    DryRun *result = state->result;
    EACH (region, state->host->regions)
        widen_range(&state->stored, address_range(region->first, region->count));
    if (ranges_overlap(result->tables, state->stored) ||
        result->tables.end > state->host->program->image_elements) {
        result->carries_state = true;
        result->tables = (AddressRange){0};
    }
}

// Registers and signals start at 0, so one that ends at 0 carries nothing over.
static bool leaves_state(const CoreCursor *core, const MarkedCore *marked) {
    for (int i = 0; i < REGISTER_COUNT; i++)
        if (marked->registers_read_first >> i & 1 && core->scalars.registers[i])
            return true;
    for (int i = 0; i < EVENT_COUNT; i++)
        if (core->signals[i])
            return true;
    return false;
}

DryRun *dry_run_program(Arena *arena, const Host *host) {
    static const InstructionHandlers handlers = {.matrix = on_matrix,
                                                 .write = on_write,
                                                 .vector = on_vector,
                                                 .move = on_move,
                                                 .message = on_message,
                                                 .load_scalar = on_index_load,
                                                 .scalar = on_scalar};
    const Program *program = host->program;
    EACH (core, program->cores)
        if (!only_indexes_transfers(core))
            return NULL;
    int count = program->cores.count;
    DryRun *result = NEW(arena, DryRun, 1);
    Arena *scratch = arena_new(arena);
    DryRunState state = {arena, host, NEW(scratch, MarkedCore, count), .result = result};
    state.global.memory = global_memory_new(scratch, program, sizeof(uint8_t), program->image_elements);
    for (int id = 0; id < count; id++)
        state.cores[id].local.memory =
            local_memory_new(scratch, program, element_width(program->bits), sizeof(uint8_t), 0);

    mark_states(&state);
    Sequencer sequencer = sequencer_new(scratch, program, &handlers, &state);
    sequencer_start(&sequencer, 1 + program->delay);
    sequencer_run(&sequencer);
    sequencer_require_end(&sequencer);
    check_tables(&state);

    result->carries_state |= program->delay > 0;
    result->global_elements = state.global.memory.used;
    result->local_elements = NEW(arena, int64_t, count);
    result->local_widths = program->types.count ? NEW(arena, uint8_t *, count) : NULL;
    for (int id = 0; id < count; id++) {
        const SimulatedMemory *local = &state.cores[id].local.memory;
        result->local_elements[id] = local->used;
        if (result->local_widths && local->used)
            result->local_widths[id] = arena_copy(arena, local->slots, local->used);
        result->carries_state |= leaves_state(&sequencer.cores[id], &state.cores[id]);
    }
    arena_free(scratch);
    return result;
}
