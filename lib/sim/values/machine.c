// Fetches each instruction's operands and stores its result. sequencer.c decides which instruction comes
// next, and vector.c and the kernels do the arithmetic.
#include "sim/values/machine.h"

#include "chip/network.h"
#include "sim/values/vector.h"

#include <math.h>

static inline float *slots_at(const Machine *machine, const SimulatedMemory *memory, AddressRange elements) {
    return (float *)memory->slots + elements.start * machine->lanes;
}

static inline void copy(const Machine *machine, float *to, const float *from, AddressRange elements) {
    memmove(to, from, range_length(elements) * machine->lanes * sizeof(float));
}

static inline Execution execution_of(const Machine *machine, const CoreCursor *core) {
    return (Execution){machine, next_instruction(core), core->id, core->next, machine->sample + core->round};
}

// Shows the result of the core's next instruction to the hook.
static inline void finish(const Machine *machine, const CoreCursor *core, AddressRange result) {
    if (!machine->hooks.finish)
        return;
    Execution execution = execution_of(machine, core);
    machine->hooks.finish(machine->hooks.context, &execution,
                          slots_at(machine, &machine->locals[core->id], result), range_length(result));
}

// Every source is read before any result is written, so a result that would overwrite a source is made here
// first.
static float *scratch_for(Machine *machine, AddressRange result) {
    RESERVE(machine->arena, machine->scratch, range_length(result) * machine->lanes);
    return machine->scratch.at;
}

static inline void store_result(const Machine *machine, const CoreCursor *core, AddressRange result,
                                const float *made) {
    float *place = slots_at(machine, &machine->locals[core->id], result);
    if (made != place)
        copy(machine, place, made, result);
    finish(machine, core, result);
}

static void join_queue(Machine *machine, const CoreCursor *core, const Instruction *instruction, int matrix) {
    SimulatedMemory *local = &machine->locals[core->id];
    QueuedProduct product = {core->id, NULL};
    if (!machine->hooks.multiply && !machine->sparse[matrix].at) {
        LocalOperands operands = memory_operands(local, core, instruction);
        product.input = slots_at(machine, local, operands.first); // it stays put while the core is suspended
    }
    matrix_queues_join(&machine->queues, matrix, product);
}

static bool execute_matrix(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    SimulatedMemory *local = &machine->locals[core->id];
    const ArrayGroup *group = &core->program->groups.at[instruction->c];
    if (machine->lanes == 1 && group->matrix != machine->queues.current) {
        join_queue(machine, core, instruction, group->matrix);
        return false;
    }
    require_program_width(local, core);
    LocalOperands operands = memory_operands(local, core, instruction);
    const float *in = slots_at(machine, local, operands.first),
                **product = &machine->queues.products[core->id];
    float *out = ranges_overlap(operands.result, operands.first) ? scratch_for(machine, operands.result)
                                                                 : slots_at(machine, local, operands.result);
    Execution execution = execution_of(machine, core);
    if (machine->hooks.multiply)
        machine->hooks.multiply(machine->hooks.context, &execution, out, in);
    else if (*product)
        memcpy(out, *product, group->columns * sizeof *out);
    else
        multiply_ideally(&execution, out, in);
    *product = NULL;
    if (instruction->b)
        machine->kernels->combine(OP_VRELU, out, out, out, (size_t)group->columns * machine->lanes);
    store_result(machine, core, operands.result, out);
    return true;
}

// Without a stride, each element is read just before its own result is written, so work in place is safe.
static inline bool overwrites(AddressRange result, AddressRange source, bool is_strided) {
    return ranges_overlap(result, source) && (is_strided || result.start != source.start);
}

static void execute_vector(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    SimulatedMemory *local = &machine->locals[core->id];
    require_program_width(local, core);
    LocalOperands operands = memory_operands(local, core, instruction);
    bool is_strided = opcode_traits[instruction->op] & STRIDED;
    bool needs_scratch = overwrites(operands.result, operands.first, is_strided) ||
                         overwrites(operands.result, operands.second, is_strided);
    float *out =
        needs_scratch ? scratch_for(machine, operands.result) : slots_at(machine, local, operands.result);
    int32_t rs2 = core->scalars.registers[instruction->a];
    if (is_strided && rs2 < 0 && instruction->d) // a negative stride starts at the end of its range
        operands.first.start = operands.first.end - 1;
    vector_compute(machine->kernels, instruction, out, slots_at(machine, local, operands.first),
                   slots_at(machine, local, operands.second), rs2, machine->lanes);
    store_result(machine, core, operands.result, out);
}

// Brings the host's part of the elements into global memory, and returns their slots.
static float *fetch_global(const Machine *machine, AddressRange elements, int round) {
    float *slots = slots_at(machine, &machine->global, elements);
    host_load(machine->host, slots, elements.start, (int64_t)range_length(elements), machine->sample + round,
              machine->lanes);
    return slots;
}

static void execute_load_scalar(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    int64_t address = (int64_t)(uint32_t)core->scalars.registers[instruction->rs1] + instruction->c;
    AddressRange element =
        memory_elements(&machine->global, core, address_range(address, machine->global.width));
    double value = *fetch_global(machine, element, core->round);
    core->scalars.registers[instruction->rd] =
        isnan(value) ? 0 : (int32_t)MAX(MIN(value, INT32_MAX), INT32_MIN);
}

static void execute_move(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    SimulatedMemory *local = &machine->locals[core->id];
    AddressRange global = {0};
    if (opcode_forms[instruction->op] == FORM_GLOBAL)
        global = memory_elements(&machine->global, core, global_operand(&core->scalars, instruction));
    LocalOperands operands = memory_operands(local, core, instruction);
    float *result = slots_at(machine, local, operands.result);
    const float *source = slots_at(machine, local, operands.first);
    size_t count = range_length(operands.result) * machine->lanes;
    if (instruction->op == OP_LMV) {
        copy(machine, result, source, operands.result);
    } else if (instruction->op == OP_LD) {
        copy(machine, result, fetch_global(machine, global, core->round), global);
    } else if (instruction->op == OP_ST) {
        copy(machine, slots_at(machine, &machine->global, global), source, global);
        host_store(machine->host, source, global.start, (int64_t)range_length(global),
                   machine->sample + core->round, machine->lanes);
    } else if (instruction->a) { // lldi
        for (size_t i = 0; i < count; i++)
            result[i] = (float)instruction->a;
    } else {
        memset(result, 0, count * sizeof(float));
    }
    finish(machine, core, instruction->op == OP_ST ? operands.first : operands.result);
}

static void execute_message(void *context, CoreCursor *sender, CoreCursor *receiver) {
    Machine *machine = context;
    SimulatedMemory *source = &machine->locals[sender->id], *target = &machine->locals[receiver->id];
    AddressRange from =
        memory_elements(source, sender, message_operand(&sender->scalars, next_instruction(sender)));
    AddressRange to =
        memory_elements(target, receiver, message_operand(&receiver->scalars, next_instruction(receiver)));
    copy(machine, slots_at(machine, target, to), slots_at(machine, source, from), to);
    finish(machine, sender, from);
    finish(machine, receiver, to);
}

static void show_signal(void *machine, CoreCursor *core) {
    finish(machine, core, (AddressRange){0});
}

Machine *machine_new(Arena *arena, const Host *host, int lanes, const DryRun *dry_run) {
    static const InstructionHandlers handlers = {.matrix = execute_matrix,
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
                  .locals = NEW(arena, SimulatedMemory, program->cores.count),
                  .global = global_memory_new(arena, program, slot_size,
                                              dry_run ? dry_run->global_elements : program->image_elements),
                  .queues = matrix_queues_new(arena, program)};
    for (int id = 0; id < program->cores.count; id++)
        machine->locals[id] =
            local_memory_new(arena, program, slot_size, dry_run ? dry_run->local_elements[id] : 0);
    float *global = machine->global.slots;
    for (int64_t i = 0; i < program->image_elements; i++)
        for (int lane = 0; lane < lanes; lane++)
            global[i * lanes + lane] = program->image[i];
    return machine;
}

void machine_run(Machine *machine, int sample, int rounds) {
    Sequencer *sequencer = &machine->sequencer;
    machine->sample = sample;
    sequencer_start(sequencer, rounds);
    for (sequencer_run(sequencer); machine->queues.waiting; sequencer_run(sequencer)) {
        QueuedProducts served = matrix_queues_serve(&machine->queues, machine->kernels);
        EACH (product, served)
            sequencer_resume(sequencer, product->core);
    }
    sequencer_require_end(sequencer);
}

Dense machine_dump(Arena *arena, Machine *machine, int core, AddressRange bytes, int lane) {
    SimulatedMemory *memory = core == GLOBAL_MEMORY ? &machine->global : &machine->locals[core];
    AddressRange elements = memory_elements(memory, NULL, bytes);
    int count = checked_int((int64_t)range_length(elements), "a dump's length");
    Dense dense = {1, {count}, .at = NEW(arena, float, count)};
    const float *slots = core == GLOBAL_MEMORY
                             ? fetch_global(machine, elements, machine->sequencer.rounds - 1)
                             : slots_at(machine, memory, elements);
    for (int64_t i = 0; i < count; i++)
        dense.at[i] = slots[i * machine->lanes + lane];
    return dense;
}
