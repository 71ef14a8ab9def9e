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
SimulatedMemory local_memory_new(Arena *arena, const Program *program, int width, size_t slot_size,
                                 int64_t elements);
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
        int shift = memory->width / 2; // a division costs as much as a short instruction
        elements = memory->width == 2 || memory->width == 4
                       ? (AddressRange){bytes.start >> shift, bytes.end >> shift}
                       : (AddressRange){bytes.start / memory->width, bytes.end / memory->width};
        is_aligned =
            elements.start * memory->width == bytes.start && elements.end * memory->width == bytes.end;
    }
    if (bytes.start < 0 || elements.end > memory->used || !is_aligned)
        memory_extend(memory, core, bytes);
    return elements;
}

// Whether the last setbw named types, or set the width of a program that has only one.
static inline bool has_widths(const Program *program, const Scalars *scalars) {
    return program->types.count
               ? scalars->input_type && scalars->output_type
               : scalars->input_bits == program->bits && scalars->output_bits == program->bits;
}

static inline void require_widths(Arena *arena, const Program *program, const CoreCursor *core) {
    const Scalars *scalars = &core->scalars;
    if (has_widths(program, scalars))
        return;
    REQUIRE(!program->types.count, "%s: no setbw has named its types",
            program_place(arena, program, core->id, core->next));
    die("%s: the widths are %d and %d bits, and values are computed only at the program's %d; "
        "--timing-only times it",
        program_place(arena, program, core->id, core->next), scalars->input_bits, scalars->output_bits,
        program->bits);
}

// How many addresses of the memory image an element takes that is `width` bytes wide in a program with types.
static inline int element_spacing(const Program *program, int width) {
    return program->types.count ? width : 1;
}
