// Fetches each instruction's operands and stores its result. sequencer.c decides which instruction comes
// next, and vector.c and the kernels do the arithmetic.
#include "sim/values/machine.h"

#include "chip/network.h"
#include "sim/values/lookups.h"
#include "sim/values/slots.h"
#include "sim/values/sparse.h"
#include "sim/values/vector.h"

#include <math.h>

void multiply_ideally(const Execution *execution, float *out, const float *in) {
    const Machine *machine = execution->machine;
    int index = group_at(execution)->matrix;
    const WeightMatrix weights = weights_at(execution), *matrix = &weights;
    if (is_sparse(&machine->sparse[index]) && !group_at(execution)->is_computed) {
        machine->kernels->multiply_sparse(out, in, &machine->sparse[index], matrix->columns, machine->lanes);
        return;
    }
    machine->kernels->multiply(out, in, matrix->values, matrix->rows, matrix->columns, machine->lanes);
    skip_zero_weights(matrix, out, in, machine->lanes);
}

static void join_queue(Machine *machine, const CoreCursor *core, const Instruction *instruction, int matrix) {
    QueuedProduct product = {core->id, NULL};
    if (!machine->hooks.multiply &&
        !is_sparse(&machine->sparse[matrix])) // the input stays put while the core is suspended
        product.input = local_vectors(machine, core, instruction).first.slots;
    matrix_queues_join(&machine->queues, matrix, product);
}

static bool execute_matrix(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    require_widths(machine->arena, machine->program, core);
    const ArrayGroup *group = &ITEM(core->program->groups, instruction->c);
    if (machine->lanes == 1 && group->matrix != machine->queues.current && !group->is_computed) {
        join_queue(machine, core, instruction, group->matrix);
        return false;
    }
    LocalVectors operands = local_vectors(machine, core, instruction);
    const float *in = operands.first.slots, **product = &machine->queues.products[core->id];
    float *out = ranges_overlap(operands.result.bytes, operands.first.bytes)
                     ? scratch_for(machine, operands.result)
                     : operands.result.slots;
    Execution execution = execution_of(machine, core, 0);
    if (machine->hooks.multiply && has_sample(&execution))
        machine->hooks.multiply(machine->hooks.context, &execution, out, in);
    else if (*product && isfinite(**product))
        memcpy(out, *product, group->columns * sizeof *out);
    else
        multiply_ideally(&execution, out, in);
    *product = NULL;
    if (instruction->b)
        machine->kernels->combine(OP_VRELU, out, out, out, (size_t)group->columns * machine->lanes);
    store_result(machine, core, operands.result, out);
    return true;
}

// Products take constant weights from the group's matrix, which all machines share. That is right only if
// the program has written those very weights.
static void execute_write(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    const ArrayGroup *group = &ITEM(core->program->groups, instruction->c);
    WrittenGroup *written = &machine->written[core->id][instruction->c];
    LocalVector source = local_vectors(machine, core, instruction).first;
    size_t first = (size_t)instruction->b * group->columns;
    written->instruction = core->next;
    if (group->is_computed) {
        if (!written->weights)
            written->weights = NEW(machine->arena, float, (size_t)group->rows * group->columns);
        memcpy(written->weights + first, source.slots, source.count * sizeof(float));
    } else {
        const float *stated = machine->program->matrices.at[group->matrix].values + first;
        bool differs = false;
        for (size_t i = 0; i < source.count; i++)
            differs |= source.slots[i * machine->lanes] != stated[i] && !isnan(stated[i]);
        if (differs && !machine->fault.message)
            machine->fault =
                (Fault){machine->sample + core->round, program_layer_at(core->program, core->next),
                        arena_printf(machine->arena, "%s writes other weights than the group's file has",
                                     program_place(machine->arena, machine->program, core->id, core->next))};
    }
    finish(machine, core, source);
}

// Without a stride, each element is read just before its own result is written, so work in place is safe.
static inline bool overwrites(AddressRange result, AddressRange source, bool is_strided) {
    return ranges_overlap(result, source) && (is_strided || result.start != source.start);
}

static void execute_vector(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    require_widths(machine->arena, machine->program, core);
    LocalVectors operands = local_vectors(machine, core, instruction);
    bool is_strided = opcode_traits[instruction->op] & STRIDED;
    bool needs_scratch = overwrites(operands.result.bytes, operands.first.bytes, is_strided) ||
                         overwrites(operands.result.bytes, operands.second.bytes, is_strided);
    float *out = needs_scratch ? scratch_for(machine, operands.result) : operands.result.slots;
    int32_t rs2 = core->scalars.registers[instruction->a];
    if (is_strided && rs2 < 0 && instruction->d) // a negative stride starts at the end of its range
        operands.first.slots += (operands.first.count - 1) * machine->lanes;
    vector_compute(machine->kernels, instruction, out, operands.first.slots, operands.second.slots, rs2,
                   machine->lanes);
    store_result(machine, core, operands.result, out);
}

// Copies elements that lie `to_spacing` and `from_spacing` slots apart.
static void copy_spaced(const Machine *machine, float *to, size_t to_spacing, const float *from,
                        size_t from_spacing, size_t elements) {
    if (to_spacing == from_spacing)
        copy(machine, to, from, elements);
    else if (machine->lanes == 1)
        for (size_t i = 0; i < elements; i++)
            to[i * to_spacing] = from[i * from_spacing];
    else
        for (size_t i = 0; i < elements; i++)
            memcpy(to + i * to_spacing * LANES, from + i * from_spacing * LANES, LANES * sizeof(float));
}

// False if the instruction is no load of weights.
static bool load_kept_weights(const Machine *machine, const CoreCursor *core,
                              const Instruction *instruction) {
    if (instruction->op != OP_LD || !machine->host->kept_weights.count)
        return false;
    const float *weights =
        kept_weights_of(machine->host->kept_weights, machine->program, &core->scalars, instruction);
    if (!weights)
        return false;
    LocalVector result = local_vectors(machine, core, instruction).result;
    for (size_t i = 0; i < result.count; i++)
        for (int lane = 0; lane < machine->lanes; lane++)
            result.slots[i * machine->lanes + lane] = weights[i];
    store_result(machine, core, result, result.slots);
    return true;
}

static void execute_move(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    if (machine->lanes > 1 && uses_index(&core->indexed, instruction)) {
        move_by_lane(machine, core, instruction);
        return;
    }
    if (load_kept_weights(machine, core, instruction))
        return;
    AddressRange global = {0};
    if (opcode_forms[instruction->op] == FORM_GLOBAL)
        global = memory_elements(&machine->global, core, global_operand(&core->scalars, instruction));
    LocalVectors operands = local_vectors(machine, core, instruction);
    LocalVector result = operands.result, source = operands.first;
    size_t count = result.count * machine->lanes,
           spacing = element_spacing(machine->program, instruction->flags);
    if (instruction->op == OP_LMV) {
        copy(machine, result.slots, source.slots, result.count);
    } else if (instruction->op == OP_LD) {
        copy_spaced(machine, result.slots, 1, fetch_global(machine, global, core->round), spacing,
                    result.count);
    } else if (instruction->op == OP_ST) {
        float *slots = slots_at(machine, &machine->global, global);
        copy_spaced(machine, slots, spacing, source.slots, 1, source.count);
        int sample = machine->sample + core->round - machine->program->delay;
        if (sample >= 0)
            host_store(machine->host, slots, global.start, (int64_t)range_length(global), sample,
                       machine->lanes);
        result = source;
    } else if (instruction->a) { // lldi
        for (size_t i = 0; i < count; i++)
            result.slots[i] = (float)instruction->a;
    } else {
        memset(result.slots, 0, count * sizeof(float));
    }
    store_result(machine, core, result, result.slots);
}

static inline LocalVector message_vector(const Machine *machine, const CoreCursor *core, int width) {
    SimulatedMemory *memory = local_memory(machine, core->id, width);
    AddressRange bytes = message_operand(&core->scalars, next_instruction(core)),
                 elements = memory_elements(memory, core, bytes);
    return (LocalVector){slots_at(machine, memory, elements), range_length(elements), bytes};
}

static void execute_message(void *context, CoreCursor *sender, CoreCursor *receiver) {
    Machine *machine = context;
    require_one_size(sender, receiver);
    int width = next_instruction(sender)->flags;
    LocalVector from = message_vector(machine, sender, width), to = message_vector(machine, receiver, width);
    copy(machine, to.slots, from.slots, to.count);
    finish(machine, sender, from);
    finish(machine, receiver, to);
}

static void show_signal(void *machine, CoreCursor *core) {
    finish(machine, core, (LocalVector){0});
}

static void add_local_memories(Machine *machine, int core) {
    const Program *program = machine->program;
    int64_t used = machine->dry_run ? machine->dry_run->local_elements[core] : 0;
    for (int spacing = 1; spacing <= element_spacing(program, 4); spacing *= 2)
        *local_memory(machine, core, spacing) =
            local_memory_new(machine->arena, program, spacing * element_width(program->bits),
                             machine->lanes * sizeof(float), used / spacing);
}

// A program with state runs with one lane.
static void fill_state(Machine *machine, const StateHome *home) {
    const Program *program = machine->program;
    int width = element_width(program_type_bits(program, home->type));
    bool is_global = home->core == GLOBAL_MEMORY;
    SimulatedMemory *memory = is_global ? &machine->global : local_memory(machine, home->core, width);
    AddressRange elements =
        memory_elements(memory, NULL, address_range(home->address, state_bytes(program, home)));
    View to = view_dense(home->part.view.rank, home->part.view.size);
    for (int axis = 0; is_global && axis < to.rank; axis++)
        to.stride[axis] *= element_spacing(program, width);
    if (home->first)
        view_copy(slots_at(machine, memory, elements), to, home->first, home->part.view);
}

Machine *machine_new(Arena *arena, const Host *host, int lanes, const DryRun *dry_run) {
    static const InstructionHandlers handlers = {.matrix = execute_matrix,
                                                 .write = execute_write,
                                                 .vector = execute_vector,
                                                 .move = execute_move,
                                                 .message = execute_message,
                                                 .load_scalar = execute_load_scalar,
                                                 .signal = show_signal};
    const Program *program = host->program;
    size_t slot_size = lanes * sizeof(float);
    Machine *machine = NEW(arena, Machine, 1);
    *machine =
        (Machine){.arena = arena,
                  .program = program,
                  .host = host,
                  .kernels = kernels_choose(),
                  .lanes = lanes,
                  .sequencer = sequencer_new(arena, program, &handlers, machine),
                  .dry_run = dry_run,
                  .locals = NEW(arena, SimulatedMemory, (size_t)program->cores.count * WIDTH_COUNT),
                  .global = global_memory_new(arena, program, slot_size,
                                              dry_run ? dry_run->global_elements : program->image_elements),
                  .written = NEW(arena, WrittenGroup *, program->cores.count),
                  .indices = arena_alloc(arena, program->cores.count, sizeof *machine->indices),
                  .queues = matrix_queues_new(arena, program)};
    for (int id = 0; id < program->cores.count; id++) {
        add_local_memories(machine, id);
        machine->written[id] = NEW(arena, WrittenGroup, program->cores.at[id].groups.count);
    }
    copy_image(machine, 0, shared_tables(machine).start);
    copy_image(machine, shared_tables(machine).end, program->image_elements);
    EACH (home, program->states)
        fill_state(machine, home);
    return machine;
}

void machine_run(Machine *machine, int sample, int rounds) {
    Sequencer *sequencer = &machine->sequencer;
    machine->sample = sample;
    sequencer_start(sequencer, rounds + machine->program->delay);
    for (sequencer_run(sequencer); machine->queues.waiting; sequencer_run(sequencer)) {
        QueuedProducts served = matrix_queues_serve(&machine->queues, machine->kernels);
        EACH (product, served)
            sequencer_resume(sequencer, product->core);
    }
    sequencer_require_end(sequencer);
}

// As in global memory, a wide element is at its first byte, and its other bytes are zeros.
static void dump_wide_elements(const Machine *machine, int core, AddressRange bytes, int lane, float *dump) {
    for (int64_t at = bytes.start; at < MIN(bytes.end, machine->dry_run->local_elements[core]); at++) {
        int width = machine->dry_run->local_widths[core][at];
        if (width == 2 || width == 4)
            dump[at - bytes.start] = at % width ? 0
                                                : slots_at(machine, local_memory(machine, core, width),
                                                           address_range(at / width, 1))[lane];
    }
}

Dense machine_dump(Arena *arena, Machine *machine, int core, AddressRange bytes, int lane) {
    SimulatedMemory *memory = core == GLOBAL_MEMORY ? &machine->global : local_memory(machine, core, 1);
    AddressRange elements = memory_elements(memory, NULL, bytes);
    int count = checked_int((int64_t)range_length(elements), "a dump's length");
    Dense dense = {1, {count}, .at = NEW(arena, float, count)};
    const float *slots = core == GLOBAL_MEMORY
                             ? fetch_global(machine, elements, machine->sequencer.rounds - 1)
                             : slots_at(machine, memory, elements);
    for (int64_t i = 0; i < count; i++)
        dense.at[i] = slots[i * machine->lanes + lane];
    if (core != GLOBAL_MEMORY && machine->dry_run && machine->dry_run->local_widths)
        dump_wide_elements(machine, core, bytes, lane, dense.at);
    return dense;
}
