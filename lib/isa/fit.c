// Checks that a chip can hold a program: its cores, its weights and its data.
#include "chip/cost.h"
#include "isa/operands.h"

static void require_crossbars(const Program *program, const Chip *chip, int id) {
    int64_t crossbars = core_crossbars(&program->cores.at[id]);
    EACH (group, program->cores.at[id].groups) {
        int bits = program_type_bits(program, group->type);
        REQUIRE(!bits || (group->rows <= chip->crossbar_rows &&
                          group->columns <= (int64_t)group->crossbars * chip_columns(chip, bits)),
                "%s: core %d has %d x %d weights on %d crossbars, but one crossbar of %s holds %d x %d",
                program->source, id, group->rows, group->columns, group->crossbars, chip->name,
                chip->crossbar_rows, chip_columns(chip, bits));
    }
    REQUIRE(crossbars <= chip->crossbars, "%s: core %d needs %lld crossbars, but a core of %s has %d",
            program->source, id, (long long)crossbars, chip->name, chip->crossbars);
}

// A program that does not state the shapes of its weights may fill every cell of the chip that it was made
// for.
static void require_whole_crossbars(const Program *program, const Chip *chip) {
    const Chip *original = program->original_chip;
    REQUIRE(!original || !program_crossbars(program) ||
                (chip->crossbar_rows >= original->crossbar_rows &&
                 chip_columns(chip, 1) >= chip_columns(original, 1)),
            "%s was made for crossbars of %d x %d %d-bit cells, and those of %d x %d %d-bit cells hold less",
            program->source, original->crossbar_rows, original->crossbar_cells, original->cell_bits,
            chip->crossbar_rows, chip->crossbar_cells, chip->cell_bits);
}

// The access that reaches furthest into one kind of memory.
typedef struct {
    AddressRange bytes;
    int core, index;
} HighestAccess;

typedef struct {
    HighestAccess local, global;
} HighestAccesses;

static inline void note_access(HighestAccess *highest, AddressRange bytes, int core, int index) {
    if (bytes.end > highest->bytes.end && bytes.end > bytes.start)
        *highest = (HighestAccess){bytes, core, index};
}

// Follows the registers through one round. It skips addresses that come from an sld, which depend on data.
static void measure_core(HighestAccesses *highest, const CoreProgram *core, int id) {
    Scalars scalars = {0};
    uint32_t unknown = 0; // a bit for each register
    for (int index = 0; index < core->length; index++) {
        const Instruction *instruction = &core->code[index];
        bool is_known = !unknown || !(unknown & registers_read(instruction));
        if (unit_of(instruction->op) == UNIT_SCALAR) {
            scalars_execute(&scalars, instruction);
            if (instruction->op == OP_SLD || !is_known)
                unknown |= 1U << instruction->rd;
            else if (unknown && writes_register(instruction->op))
                unknown &= ~(1U << instruction->rd);
        } else if (is_known) {
            LocalOperands operands = core_operands(core, &scalars, instruction);
            note_access(&highest->local, operands.result, id, index);
            note_access(&highest->local, operands.first, id, index);
            note_access(&highest->local, operands.second, id, index);
            if (opcode_forms[instruction->op] == FORM_GLOBAL)
                note_access(&highest->global, global_operand(&scalars, instruction), id, index);
        }
    }
}

// pimsim-nn never checks an address, and some of its programs overrun the very chip that they were made for.
// Their figures must still be comparable, so an overrun is an error only where a change of chip shrank the
// memory.
static void require_memory(const Program *program, const Chip *chip, const char *kind, HighestAccess highest,
                           int64_t size, int64_t original_size) {
    if (highest.bytes.end <= size)
        return;
    Arena *arena = arena_new(NULL);
    const char *problem =
        arena_printf(arena, "%s needs %lld bytes of %s memory, but %s has %lld; see %s", program->source,
                     (long long)highest.bytes.end, kind, chip->name, (long long)size,
                     program_place(arena, program, highest.core, highest.index));
    REQUIRE(size >= original_size, "%s", problem);
    notice("%s", problem);
    arena_free(arena);
}

static int64_t local_size(const Chip *chip) {
    return chip ? chip->local_bytes : INT64_MAX;
}

static int64_t global_size(const Chip *chip) {
    return chip && chip->global_bytes ? chip->global_bytes : INT64_MAX;
}

void program_require_fit(const Program *program, const Chip *chip) {
    REQUIRE(program->cores.count <= chip->cores, "%s needs %d cores, but the chip %s has %d", program->source,
            program->cores.count, chip->name, chip->cores);
    for (int id = 0; id < program->cores.count; id++)
        require_crossbars(program, chip, id);
    REQUIRE(!program_writes_crossbars(program) || can_write_crossbars(chip),
            "%s writes crossbars, but the chip %s states no row_write_latency or cell_write_energy",
            program->source, chip->name);
    if (!program->bits)
        require_whole_crossbars(program, chip);
    REQUIRE(program->memory_size <= global_size(chip),
            "%s needs %lld bytes of global memory, but %s has %lld", program->source,
            (long long)program->memory_size, chip->name, (long long)chip->global_bytes);

    // Our compiler has already fitted its programs into their own chip, and following the addresses takes
    // time.
    const Chip *original = program->original_chip;
    if (program->bits && local_size(chip) >= local_size(original))
        return;
    HighestAccesses highest = {0};
    for (int id = 0; id < program->cores.count; id++)
        measure_core(&highest, &program->cores.at[id], id);
    require_memory(program, chip, "local", highest.local, local_size(chip), local_size(original));
    require_memory(program, chip, "global", highest.global, global_size(chip), global_size(original));
}
