// Where a machine keeps an instruction's operands, and how it stores the result.
//
// The kernels need a vector's elements side by side. So in a program with types, a core has one memory for
// each width of element, and an operand lies in that of its width. The dry run has made sure that this cannot
// be told from a single memory. Global memory has a slot for each byte, and an element is in its first.
#pragma once

#include "sim/values/machine.h"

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
static inline float *scratch_for(Machine *machine, LocalVector result) {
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

static inline AddressRange shared_tables(const Machine *machine) {
    return machine->dry_run ? machine->dry_run->tables : (AddressRange){0};
}

// Gives every lane those elements of the memory image.
static inline void copy_image(const Machine *machine, int64_t first, int64_t end) {
    float *global = machine->global.slots;
    for (int64_t i = first; i < end; i++)
        for (int lane = 0; lane < machine->lanes; lane++)
            global[i * machine->lanes + lane] = machine->program->image[i];
}

// Brings what the host and the tables have of the elements into global memory, and returns their slots.
static inline float *fetch_global(const Machine *machine, AddressRange elements, int round) {
    float *slots = slots_at(machine, &machine->global, elements);
    AddressRange tables = shared_tables(machine);
    copy_image(machine, MAX(elements.start, tables.start), MIN(elements.end, tables.end));
    host_load(machine->host, slots, elements.start, (int64_t)range_length(elements), machine->sample + round,
              machine->lanes);
    return slots;
}
