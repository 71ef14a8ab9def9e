// Reads an artifact directory. Code and weights are mapped, not copied.
#include "base/files.h"
#include "base/number.h"
#include "isa/forms.h"
#include "tensor/bytes.h"

#include <unistd.h>

enum { MAX_CONFIG_BYTES = 256 << 20, MAX_CHIP_BYTES = 1 << 20 };

static bool holds(Arena *arena, const char *directory, const char *name) {
    return !access(arena_printf(arena, "%s/%s", directory, name), F_OK);
}

static Bytes load(Arena *arena, const char *directory, const char *name, size_t limit) {
    return bytes_load(arena, path_inside(arena, directory, name), limit);
}

void binary_code_read(CoreProgram *core, const Bytes *bytes) {
    PimHeader header, expected = PIM_HEADER(0);
    REQUIRE(bytes->size >= sizeof header && !memcmp(bytes->at, expected.magic, sizeof expected.magic),
            "%s is not a .pim file", bytes->name);
    memcpy(&header, bytes->at, sizeof header);
    REQUIRE(header.version == expected.version, "%s has version %u, and only version %u is known",
            bytes->name, header.version, expected.version);
    size_t present = (bytes->size - sizeof header) / sizeof(Instruction);
    REQUIRE(header.length <= present, "%s is cut short: it has %zu of its %u instructions", bytes->name,
            present, header.length);
    core->code = (const Instruction *)(bytes->at + sizeof header);
    core->length = (int)header.length;
}

static void read_code(Arena *arena, CoreProgram *core, const char *directory, int id) {
    const char *binary = arena_printf(arena, "core_%d.pim", id),
               *json = arena_printf(arena, "core_%d.json", id);
    if (!holds(arena, directory, binary) && holds(arena, directory, json)) {
        json_code_read(arena, core, path_inside(arena, directory, json));
        return;
    }
    Bytes bytes = load(arena, directory, binary, (size_t)MAX_INSTRUCTIONS * sizeof(Instruction));
    binary_code_read(core, &bytes);
}

Chip *directory_chip(Arena *arena, const char *directory) {
    if (!holds(arena, directory, "chip.json"))
        return NULL;
    Bytes bytes = load(arena, directory, "chip.json", MAX_CHIP_BYTES);
    Chip *chip = chip_parse(arena, bytes.name, arena_copy(arena, bytes.at, bytes.size));
    bytes_release(&bytes);
    return chip;
}

static Chip *read_chip(Arena *arena, const char *directory, Strings assignments) {
    Chip *chip = directory_chip(arena, directory);
    if (chip && *chip->network_file && chip_keeps_network(arena, assignments))
        chip_load_network(arena, chip, path_inside(arena, directory, chip->network_file));
    return chip;
}

void directory_read(Arena *arena, Program *program, const char *directory, const Strings *assignments) {
    REQUIRE(holds(arena, directory, "config.json"), "%s is not a program: it has no config.json", directory);
    if (assignments)
        program->chip = read_chip(arena, directory, *assignments);
    Bytes config = load(arena, directory, "config.json", MAX_CONFIG_BYTES);
    config_parse(arena, program, config.name, (const char *)config.at, config.size);
    bytes_release(&config);
    program->directory = directory;
    for (int id = 0; id < program->cores.count; id++)
        read_code(arena, &program->cores.at[id], directory, id);
    const char *next = arena_printf(arena, "core_%d.pim", program->cores.count);
    REQUIRE(!holds(arena, directory, next), "%s has %s, but its core_cnt is %d", directory, next,
            program->cores.count);
}

void program_load_data(Arena *arena, Program *program) {
    if (!program->directory || !program->has_data)
        return;
    size_t most = program->memory_size / element_width(program->bits) * sizeof(float);
    Bytes image = load(arena, program->directory, "memory.bin", SIZE_MAX);
    REQUIRE(image.size <= most && image.size % sizeof(float) == 0,
            "%s has %zu bytes, which is not a float32 for each of at most memory_size elements", image.name,
            image.size);
    program->image = (const float *)image.at;
    program->image_elements = (int64_t)(image.size / sizeof(float));
    EACH (matrix, program->matrices) {
        Bytes bytes = load(arena, program->directory, matrix->file, SIZE_MAX);
        REQUIRE(bytes.size == matrix_bytes(matrix), "%s has %zu bytes, but %d x %d weights take %zu",
                bytes.name, bytes.size, matrix->rows, matrix->columns, matrix_bytes(matrix));
        matrix->values = (const float *)bytes.at;
    }
}
