// Unrolls each core's calls, and cuts the memory image out of the constants.
#include "emit/emit.h"

#include "base/number.h"
#include "emit/code.h"
#include "emit/weights.h"
#include "pim/lag.h"
#include "pim/price.h"

typedef struct {
    const Pim *pim;
    const Program *program;
    Artifact *artifact;
    float **constants; // by tensor; NULL without data
    int *weight_files; // per group
    int *group_slots;  // per group: its number on its core
} Emission;

// The program's number for a type of Pim IR.
static int type_number(const Emission *emission, int type) {
    return emission->program->types.count ? type + 1 : 0;
}

// The first instruction of a call, as one of its cores sees it.
typedef struct {
    Operation operation;
    int *addresses[MAX_OPERANDS]; // where each operand's address goes; NULL on another core
    int element_bytes[MAX_OPERANDS];
} FirstInstruction;

// Transfers count bytes, so they do not depend on setbw.
static void mark_types(const Emission *emission, const Call *call, Operation *operation) {
    const Pim *pim = emission->pim;
    Opcode op = call_op(pim, call);
    if (!emission->program->types.count || !call->operands || op == OP_MVWR)
        return;
    int result = operand_type(pim, call, 0);
    if (moves_elements(op)) {
        operation->instruction.flags = (uint8_t)type_bytes(pim, result);
        if (op == OP_LD && call_scratch(pim, call) < 0 &&
            pim->globals.at[call->value[1]].kind != GLOBAL_WEIGHTS)
            operation->instruction.a = type_number(emission, result);
        return;
    }
    operation->input_type = type_number(emission, operand_type(pim, call, 1));
    operation->output_type = has_output_width(op) ? type_number(emission, result) : NO_TYPE;
}

static void make_first_instruction(const Emission *emission, const Call *call, int core,
                                   FirstInstruction *first) {
    const Pim *pim = emission->pim;
    const Kernel *kernel = call_kernel(pim, call);
    Operation *operation = &first->operation;
    Instruction *instruction = &operation->instruction;
    *operation = (Operation){{.op = (uint8_t)kernel->op, .flags = variant_flags[kernel->variant]},
                             {NO_VALUE, NO_VALUE, NO_VALUE},
                             0,
                             call->layer,
                             call->lag,
                             NO_TYPE,
                             NO_TYPE,
                             kernel->rows ? 1U << kernel->indexed : 0};
    for (int i = 0; i < kernel_operands(kernel->op); i++) {
        first->addresses[i] = operand_space(pim, call, i) == SPACE_GLOBAL || operation->indexed >> i & 1
                                  ? &operation->global_address
                                  : &operation->values[i];
        first->element_bytes[i] = type_bytes(pim, operand_type(pim, call, i));
    }
    instruction->d = kernel->length * (moves_elements(kernel->op) ? first->element_bytes[0] : 1);
    if (kernel->op == OP_MVMUL)
        *instruction = (Instruction){.op = OP_MVMUL,
                                     .a = pim->types.at[pim->groups.at[call->group].type].bits,
                                     .c = emission->group_slots[call->group]};
    if (kernel->op == OP_MVWR) {
        const Group *group = &pim->groups.at[call->value[0]];
        *instruction = (Instruction){.op = OP_MVWR,
                                     .a = pim->types.at[group->type].bits,
                                     .b = call->offset[0] / group_columns(pim, group),
                                     .c = emission->group_slots[call->value[0]],
                                     .d = kernel->length / group_columns(pim, group)};
        first->addresses[0] = NULL;
    }
    if (kernel->op == OP_SYNC)
        *instruction = (Instruction){
            .op = OP_SYNC, .a = pim->events.at[call->event].core, .b = pim->events.at[call->event].number};
    if (kernel->op == OP_WAIT)
        *instruction =
            (Instruction){.op = OP_WAIT, .b = pim->events.at[call->event].number, .c = kernel->length};
    if (kernel->op == OP_VMV)
        operation->values[2] = kernel->length > 1 ? kernel->stride : 0;
    if (kernel->op == OP_VRSU || kernel->op == OP_VRSL)
        operation->values[2] = kernel->op == OP_VRSU ? NO_BOUND : 0;
    mark_types(emission, call, operation);
    if (kernel->op == OP_SEND) {
        bool sends = call_core(pim, call) != core;
        instruction->op = sends ? OP_SEND : OP_RECV;
        instruction->a = pim->buffers.at[call->value[!sends]].core;
        first->addresses[!sends] = NULL;
    }
}

// The sld that comes before the first of an indexed call's transfers.
static Operation index_load(const Pim *pim, const Call *call, Operation transfer) {
    const Kernel *kernel = call_kernel(pim, call);
    const Global *indices = &pim->globals.at[call->value[INDEX_OPERAND]];
    int row_bytes = kernel->rows > 1 ? kernel->row_stride * type_bytes(pim, operand_type(pim, call, 0)) : 0;
    transfer.instruction = (Instruction){.op = OP_SLD, .a = row_bytes, .d = kernel->rows};
    transfer.global_address = indices->address + call->offset[INDEX_OPERAND] * type_bytes(pim, indices->type);
    return transfer;
}

static void unroll(Arena *arena, const Emission *emission, const Call *call, int core,
                   Operations *operations) {
    const Pim *pim = emission->pim;
    const Kernel *kernel = call_kernel(pim, call);
    FirstInstruction first = {0};
    make_first_instruction(emission, call, core, &first);
    if (kernel->rows)
        PUSH(arena, *operations, index_load(pim, call, first.operation));
    RESERVE(arena, *operations, kernel_instructions(kernel));
    assert(operations->at);
    int index[MAX_RANK] = {0};
    do {
        for (int i = 0; i < kernel_operands(kernel->op); i++) {
            if (!first.addresses[i])
                continue;
            int element = call->offset[i], number = call->value[i];
            for (int loop = 0; loop < kernel->loops; loop++)
                element += index[loop] * kernel->loop_stride[i][loop];
            *first.addresses[i] =
                element * first.element_bytes[i] + (operand_space(pim, call, i) == SPACE_GLOBAL
                                                        ? pim->globals.at[number].address
                                                        : pim->buffers.at[number].address);
        }
        if (first.operation.instruction.op == OP_SEND)
            first.operation.values[0] =
                first.operation.values[1]; // readers of the ISA disagree on which it is
        operations->at[operations->count++] = first.operation;
    } while (next_index(kernel->loops, kernel->count, index));
}

typedef struct {
    Ints calls, groups;
    int idle_cycles;
} CoreCalls;

// A core's calls are scattered over the whole list, and waiting for them and their buffers would be a third
// of pimemit's time.
static inline __attribute__((always_inline)) void prefetch_call(const Pim *pim, const int *next,
                                                                const int *last) {
    enum { NEAR = 6, FAR = 12 };
    const Call *far = &pim->calls.at[next[MIN(FAR, last - next)]],
               *near = &pim->calls.at[next[MIN(NEAR, last - next)]];
    __builtin_prefetch(far);
    __builtin_prefetch((const char *)(far + 1) - 1);
    for (int i = 0; i < MAX_OPERANDS; i++)
        __builtin_prefetch(&pim->buffers.at[MIN(near->value[i], pim->buffers.count)]);
}

static ArrayGroup describe_group(const Emission *emission, int number) {
    const Pim *pim = emission->pim;
    const Group *group = &pim->groups.at[number];
    ArrayGroup described = {.rows = group->rows,
                            .columns = group_columns(pim, group),
                            .crossbars = group_crossbars(pim, group),
                            .matrix = emission->weight_files[number],
                            .zeros = group_zeros(pim, group),
                            .type = type_number(emission, group->type),
                            .ring = group->ring,
                            .is_computed = group_is_computed(pim, group)};
    if (is_kept_in_global(&described))
        described.address = pim->globals.at[group->global].address;
    return described;
}

// A send reads its data only after the handshake. On a core that reorders, the `next` instruction would take
// the memory's port first, and keep the receiver waiting. A wait for no signal holds it back until the send
// has ended.
static void fence_send(Arena *arena, Opcode next, Operations *operations) {
    if (!operations->count || LAST(*operations).instruction.op != OP_SEND || unit_of(next) == UNIT_TRANSFER)
        return;
    Operation fence = LAST(*operations);
    fence.instruction = (Instruction){.op = OP_WAIT};
    for (int i = 0; i < MAX_OPERANDS; i++)
        fence.values[i] = NO_VALUE;
    PUSH(arena, *operations, fence);
}

static void write_core(Arena *parent, const Emission *emission, int core, const CoreCalls *own) {
    Arena *arena = arena_new(parent);
    const Pim *pim = emission->pim;
    CoreProgram program = {0};
    EACH (number, own->groups)
        emission->group_slots[*number] = PUSH(arena, program.groups, describe_group(emission, *number));
    Operations operations = {0};
    EACH (call, own->calls) {
        prefetch_call(pim, call, &LAST(own->calls));
        if (pim->chip.rob_size > 1)
            fence_send(arena, call_op(pim, &pim->calls.at[*call]), &operations);
        unroll(arena, emission, &pim->calls.at[*call], core, &operations);
    }

    allocate_registers(arena, operations, emission->program, own->idle_cycles, &program);
    artifact_add_core(emission->artifact, &program);
    arena_free(arena);
}

static void write_cores(Arena *arena, const Emission *emission) {
    const Pim *pim = emission->pim;
    CoreCalls *per_core = NEW(arena, CoreCalls, pim->chip.cores);
    for (int group = 0; group < pim->groups.count; group++)
        PUSH(arena, per_core[pim->groups.at[group].core].groups, group);
    for (int at = 0, opening_loads = 0; at < pim->calls.count; at++) {
        const Call *call = &pim->calls.at[at];
        if (call_kernel(pim, call)->op == OP_LD && !per_core[call_core(pim, call)].calls.count)
            per_core[call_core(pim, call)].idle_cycles = opening_load_delay(opening_loads++);
        PUSH(arena, per_core[call_core(pim, call)].calls, at);
        if (call_kernel(pim, call)->op == OP_SEND)
            PUSH(arena, per_core[pim->buffers.at[call->value[1]].core].calls, at);
    }
    // Cores after the last busy one are not loaded, and so draw no power.
    int used = pim->chip.cores;
    while (used > 1 && !per_core[used - 1].calls.count)
        used--;
    for (int core = 0; core < used; core++)
        write_core(arena, emission, core, &per_core[core]);
}

static void describe_global_memory(Arena *arena, const Emission *emission, Program *program) {
    const Pim *pim = emission->pim;
    int unit = element_width(program->bits); // the bytes that a float of the image stands for
    EACH (global, pim->globals) {
        int64_t end = global->address + global_bytes(pim, global);
        HostTensor tensor = {global->name, global->address, global->layout,
                             type_number(emission, global->type), global->batch};
        program->memory_size = MAX(program->memory_size, end);
        if (is_in_image(global) && program->has_data)
            program->image_elements = MAX(program->image_elements, end / unit);
        if (global->kind == GLOBAL_INPUT)
            PUSH(arena, program->inputs, tensor);
        if (global->kind == GLOBAL_OUTPUT)
            PUSH(arena, program->outputs, tensor);
    }
    float *image = NEW(arena, float, program->image_elements);
    program->image = image;
    EACH (global, pim->globals) {
        const View *view = &global->contents.view;
        if (!is_in_image(global) || !program->has_data)
            continue;
        float *place = image + global->address / unit;
        int spacing = type_bytes(pim, global->type) / unit;
        View spaced = view_dense(view->rank, view->size);
        for (int i = 0; i < spaced.rank; i++)
            spaced.stride[i] *= spacing;
        if (global->kind == GLOBAL_CONSTANT)
            view_copy(place, spaced, emission->constants[global->contents.tensor], *view);
        for (int i = 0; global->kind == GLOBAL_NUMBER && i < global->size; i++)
            place[(size_t)i * spacing] = (float)global->number;
    }
}

static void describe_states(Arena *arena, const Emission *emission, Program *program) {
    const Pim *pim = emission->pim;
    EACH (buffer, pim->buffers)
        if (buffer->state)
            PUSH(arena, program->states,
                 (StateHome){pim->states.at[buffer->state - 1], buffer->core, buffer->address,
                             type_number(emission, buffer->type), NULL});
    EACH (global, pim->globals)
        if (global->state)
            PUSH(arena, program->states,
                 (StateHome){pim->states.at[global->state - 1], GLOBAL_MEMORY, global->address,
                             type_number(emission, global->type), NULL});
}

// Such a program needs no table of types.
static bool has_one_type(const Pim *pim) {
    const ValueType *type = pim->types.at;
    return pim->types.count == 1 && type->kind == KIND_SIGNED && type->scale == 0;
}

void emit_program(Arena *arena, const Pim *pim, Reader *reader, ArtifactOptions options) {
    Chip chip = pim->chip;
    Program program = {.chip = &chip,
                       .bits = has_one_type(pim) ? pim->types.at->bits : 8,
                       .types = has_one_type(pim) ? (ValueTypes){0} : pim->types,
                       .delay = pim_delay(pim),
                       .layers = {pim->layers.at, pim->layers.count, 0}};
    Emission emission = {.pim = pim,
                         .program = &program,
                         .artifact = artifact_open(arena, options),
                         .weight_files = NEW(arena, int, pim->groups.count),
                         .group_slots = NEW(arena, int, pim->groups.count)};
    emission.constants = write_weights(arena, pim, reader, emission.artifact, emission.weight_files);
    program.has_data = emission.constants;
    write_cores(arena, &emission);
    describe_global_memory(arena, &emission, &program);
    describe_states(arena, &emission, &program);
    artifact_commit(emission.artifact, &program);
}
