// Checks addresses against a simulated memory, and grows it.
#include "sim/values/memory.h"

#include "sim/values/pages.h"

// Only pages that are touched take real memory. Outgrown blocks stay, and add up to less than the last.
static void reserve(SimulatedMemory *memory, int64_t elements) {
    memory->capacity = MIN(MAX(elements, 2 * memory->capacity), memory->limit);
    void *slots =
        floats_aligned(memory->arena, ceil_div(memory->capacity * (int64_t)memory->slot_size, sizeof(float)));
    if (memory->used)
        memcpy(slots, memory->slots, memory->used * memory->slot_size);
    memory->slots = slots;
}

static SimulatedMemory memory_new(Arena *arena, const Program *program, const char *kind, int64_t bytes,
                                  int width, size_t slot_size, int64_t elements) {
    SimulatedMemory memory = {arena, program, kind, width, slot_size, .limit = bytes / width};
    reserve(&memory, elements);
    memory.used = elements;
    return memory;
}

SimulatedMemory local_memory_new(Arena *arena, const Program *program, int width, size_t slot_size,
                                 int64_t elements) {
    return memory_new(arena, program, "local", program->chip->local_bytes, width, slot_size, elements);
}

SimulatedMemory global_memory_new(Arena *arena, const Program *program, size_t slot_size, int64_t elements) {
    return memory_new(arena, program, "global", program->memory_size, element_width(program->bits), slot_size,
                      elements);
}

// The start of a message about the range.
static const char *describe(const SimulatedMemory *memory, const CoreCursor *core, AddressRange bytes) {
    return arena_printf(memory->arena, "%s%sbytes %lld to %lld",
                        core ? program_place(memory->arena, memory->program, core->id, core->next) : "",
                        core ? ": " : "", (long long)bytes.start, (long long)bytes.end - 1);
}

void memory_extend(SimulatedMemory *memory, const CoreCursor *core, AddressRange bytes) {
    int width = memory->width;
    REQUIRE(bytes.start >= 0 && bytes.end <= memory->limit * width,
            "%s lie outside the %lld bytes of %s memory", describe(memory, core, bytes),
            (long long)memory->limit * width, memory->kind);
    REQUIRE(bytes.start % width == 0 && bytes.end % width == 0,
            "%s of %s memory split an element of %d bytes", describe(memory, core, bytes), memory->kind,
            width);
    if (bytes.end / width > memory->capacity)
        reserve(memory, bytes.end / width);
    memory->used = MAX(memory->used, bytes.end / width);
}
