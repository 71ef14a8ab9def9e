// Fetches each instruction's operands and stores its result. sequencer.c decides which instruction comes
// next, and vector.c and the kernels do the arithmetic.
//
// The kernels need a vector's elements side by side. So in a program with types, a core has one memory for
// each width of element, and an operand lies in that of its width. The dry run has made sure that this cannot
// be told from a single memory. Global memory has a slot for each byte, and an element is in its first.
#include "sim/values/machine.h"

#include "chip/network.h"
#include "sim/values/sparse.h"
#include "sim/values/vector.h"

#include <math.h>

enum { WIDTH_COUNT = 3 }; // elements have 1, 2 or 4 bytes

static inline SimulatedMemory *local_memory(const Machine *machine, int core, int width) {
    return &machine->locals[core * WIDTH_COUNT + element_spacing(machine->program, width) / 2];
}

static inline float *slots_at(const Machine *machine, const SimulatedMemory *memory, AddressRange elements) {
    return (float *)memory->slots + elements.start * machine->lanes;
}

// Some elements of a local memory.
typedef struct {
    float *slots;
    size_t count;
    AddressRange bytes;
} LocalVector;

typedef struct {
    LocalVector result, first, second;
} LocalVectors;

static inline __attribute__((always_inline)) LocalVectors
local_vectors(const Machine *machine, const CoreCursor *core, const Instruction *instruction) {
    SimulatedMemory *to = local_memory(machine, core->id, result_width(&core->scalars, instruction)),
                    *from = local_memory(machine, core->id, source_width(&core->scalars, instruction));
    LocalOperands bytes = core_operands(core->program, &core->scalars, instruction);
    AddressRange result = memory_elements(to, core, bytes.result),
                 first = memory_elements(from, core, bytes.first),
                 second = memory_elements(from, core, bytes.second);
    return (LocalVectors){{slots_at(machine, to, result), range_length(result), bytes.result},
                          {slots_at(machine, from, first), range_length(first), bytes.first},
                          {slots_at(machine, from, second), range_length(second), bytes.second}};
}

static inline void copy(const Machine *machine, float *to, const float *from, size_t elements) {
    memmove(to, from, elements * machine->lanes * sizeof(float));
}

static inline Execution execution_of(const Machine *machine, const CoreCursor *core, int64_t address) {
    int lag = machine->program->delay ? program_lag_at(core->program, core->next) : 0;
    return (Execution){
        machine, next_instruction(core), core->id, core->next, machine->sample + core->round - lag, address};
}

static inline bool has_sample(const Execution *execution) {
    return execution->sample >= 0 && execution->sample < execution->machine->host->samples;
}

// Shows the result of the core's next instruction to the hook.
static inline void finish(const Machine *machine, const CoreCursor *core, LocalVector result) {
    if (!machine->hooks.finish)
        return;
    Execution execution = execution_of(machine, core, result.bytes.start);
    if (has_sample(&execution))
        machine->hooks.finish(machine->hooks.context, &execution, result.slots, result.count);
}

// Every source is read before any result is written, so a result that would overwrite a source is made here
// first.
static float *scratch_for(Machine *machine, LocalVector result) {
    RESERVE(machine->arena, machine->scratch, result.count * machine->lanes);
    return machine->scratch.at;
}

// A scale comes from the model, so rounding to it is part of what the network computes, in any arithmetic.
static inline void store_result(const Machine *machine, const CoreCursor *core, LocalVector result,
                                const float *made) {
    if (made != result.slots)
        copy(machine, result.slots, made, result.count);
    const ValueType *type =
        program_type(machine->program, rounding_type(&core->scalars, next_instruction(core)));
    if (type && type->scale != 0)
        machine->kernels->round_to_type(result.slots, result.count * machine->lanes, type);
    finish(machine, core, result);
}

void multiply_ideally(const Execution *execution, float *out, const float *in) {
    const Machine *machine = execution->machine;
    int index = group_at(execution)->matrix;
    const WeightMatrix weights = weights_at(execution), *matrix = &weights;
    if (machine->sparse[index].at && !group_at(execution)->is_computed) {
        machine->kernels->multiply_sparse(out, in, &machine->sparse[index], matrix->columns, machine->lanes);
        return;
    }
    machine->kernels->multiply(out, in, matrix->values, matrix->rows, matrix->columns, machine->lanes);
    skip_zero_weights(matrix, out, in, machine->lanes);
}

static void join_queue(Machine *machine, const CoreCursor *core, const Instruction *instruction, int matrix) {
    QueuedProduct product = {core->id, NULL};
    if (!machine->hooks.multiply &&
        !machine->sparse[matrix].at) // the input stays put while the core is suspended
        product.input = local_vectors(machine, core, instruction).first.slots;
    matrix_queues_join(&machine->queues, matrix, product);
}

static bool execute_matrix(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    require_widths(machine->arena, machine->program, core);
    const ArrayGroup *group = &core->program->groups.at[instruction->c];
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
    const ArrayGroup *group = &core->program->groups.at[instruction->c];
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

static AddressRange shared_tables(const Machine *machine) {
    return machine->dry_run ? machine->dry_run->tables : (AddressRange){0};
}

// Gives every lane those elements of the memory image.
static void copy_image(const Machine *machine, int64_t first, int64_t end) {
    float *global = machine->global.slots;
    for (int64_t i = first; i < end; i++)
        for (int lane = 0; lane < machine->lanes; lane++)
            global[i * machine->lanes + lane] = machine->program->image[i];
}

// Brings what the host and the tables have of the elements into global memory, and returns their slots.
static float *fetch_global(const Machine *machine, AddressRange elements, int round) {
    float *slots = slots_at(machine, &machine->global, elements);
    AddressRange tables = shared_tables(machine);
    copy_image(machine, MAX(elements.start, tables.start), MIN(elements.end, tables.end));
    host_load(machine->host, slots, elements.start, (int64_t)range_length(elements), machine->sample + round,
              machine->lanes);
    return slots;
}

static int32_t checked_index(Machine *machine, const CoreCursor *core, float index, int lane) {
    int rows = next_instruction(core)->d, sample = machine->sample + core->round + lane;
    if (is_row_number(index, rows))
        return (int32_t)index;
    int layer = program_layer_at(core->program, core->next);
    if (fault_precedes(&machine->fault, sample, layer))
        return 0;
    const Program *program = machine->program;
    const char *place = layer == NO_LAYER
                            ? program_place(machine->arena, program, core->id, core->next)
                            : arena_printf(machine->arena, "'%s' (%s)", program->layers.at[layer].name,
                                           program->layers.at[layer].operation);
    machine->fault = (Fault){sample, layer,
                             arena_printf(machine->arena, "sample %d: %s %s", sample, place,
                                          index_fault(machine->arena, index, rows))};
    return 0;
}

static void execute_load_scalar(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    AddressRange element = memory_elements(
        &machine->global, core, scalar_operand(&core->scalars, instruction, machine->global.width));
    const float *values = fetch_global(machine, element, core->round);
    int32_t *rd = &core->scalars.registers[instruction->rd];
    if (!is_index_load(instruction)) {
        *rd = isnan(*values) ? 0 : (int32_t)MAX(MIN((double)*values, INT32_MAX), INT32_MIN);
        return;
    }
    for (int lane = 0; lane < machine->lanes; lane++)
        machine->indices[core->id][lane] = checked_index(machine, core, values[lane], lane);
    *rd = machine->indices[core->id][0];
}

// An ld or lmv whose lanes each have a row of their own. The registers are those of lane 0. An ld then reads
// the shared tables, since the dry run allows a batch no other.
static void move_by_lane(Machine *machine, const CoreCursor *core, const Instruction *instruction) {
    const int32_t *indices = machine->indices[core->id];
    int number = core->indexed.registers >> instruction->rd & 1 ? instruction->rd : instruction->rs1;
    size_t lanes = machine->lanes, spacing = element_spacing(machine->program, instruction->flags);
    CoreCursor own = *core;
    for (size_t lane = 0; lane < lanes; lane++) {
        own.scalars.registers[number] =
            (int32_t)(core->scalars.registers[number] +
                      (int64_t)(indices[lane] - indices[0]) * core->indexed.step[number]);
        LocalVectors operands = local_vectors(machine, &own, instruction);
        float *row = scratch_for(machine, operands.result);
        const float *from = operands.first.slots + lane;
        size_t stride = lanes;
        if (instruction->op == OP_LD) {
            from = machine->program->image +
                   memory_elements(&machine->global, core, global_operand(&own.scalars, instruction)).start;
            stride = spacing;
        }
        for (size_t i = 0; i < operands.result.count; i++)
            row[i] = from[i * stride];
        for (size_t i = 0; i < operands.result.count; i++)
            operands.result.slots[i * lanes + lane] = row[i];
    }
    LocalVector result = local_vectors(machine, core, instruction).result;
    store_result(machine, core, result, result.slots);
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
