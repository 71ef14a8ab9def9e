// A simulated memory, local or global. It checks every address, and grows to what the program touches.
#pragma once

#include "sim/values/sequencer.h"

typedef struct {
    Arena *arena;
    const Program *program;
    const char *kind; // "local" or "global"
    int width;        // the bytes of one element on the chip
    size_t slot_size; // the bytes that stand for one element here
    void *slots;
    int64_t capacity, used, limit; // in elements
} SimulatedMemory;

// Each has room for `elements` from the start, and all its slots are zeros.
SimulatedMemory local_memory_new(Arena *arena, const Program *program, size_t slot_size, int64_t elements);
SimulatedMemory global_memory_new(Arena *arena, const Program *program, size_t slot_size, int64_t elements);

// The slow path of memory_elements.
void memory_extend(SimulatedMemory *memory, const CoreCursor *core, AddressRange bytes);

// Turns a range of bytes into one of elements, and makes room for them, which may move the slots.
// A bad range is fatal, and is blamed on the next instruction of `core` unless that is NULL.
static inline AddressRange memory_elements(SimulatedMemory *memory, const CoreCursor *core,
                                           AddressRange bytes) {
    if (bytes.start == bytes.end)
        return (AddressRange){0};
    AddressRange elements = bytes;
    bool is_aligned = true;
    if (memory->width > 1) {
        elements = (AddressRange){bytes.start / memory->width, bytes.end / memory->width};
        is_aligned =
            elements.start * memory->width == bytes.start && elements.end * memory->width == bytes.end;
    }
    if (bytes.start < 0 || elements.end > memory->used || !is_aligned)
        memory_extend(memory, core, bytes);
    return elements;
}

// The local operands of the core's next instruction, in elements.
static inline LocalOperands memory_operands(SimulatedMemory *local, const CoreCursor *core,
                                            const Instruction *instruction) {
    LocalOperands bytes = core_operands(core->program, &core->scalars, instruction);
    return (LocalOperands){memory_elements(local, core, bytes.result),
                           memory_elements(local, core, bytes.first),
                           memory_elements(local, core, bytes.second)};
}

// Dies unless the core's last setbw set the program's one width, which is that of every element in memory.
static inline void require_program_width(const SimulatedMemory *local, const CoreCursor *core) {
    int bits = local->program->bits;
    REQUIRE(core->scalars.input_bits == bits && core->scalars.output_bits == bits,
            "%s: the widths are %d and %d bits, and values are computed only at the program's %d; "
            "--timing-only times it",
            program_place(local->arena, local->program, core->id, core->next), core->scalars.input_bits,
            core->scalars.output_bits, bits);
}
