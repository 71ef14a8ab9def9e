// Checks a program once, so that its users can trust every index. fit.c checks it against a chip.
#include "base/number.h"
#include "isa/forms.h"

enum { MAX_MATRIX_ELEMENTS = 1 << 30 };

// In a program with types, everything has one. In any other, nothing has.
static bool is_type_number(const Program *program, int number) {
    return number >= !!program->types.count && number <= program->types.count;
}

static void verify_types(const Program *program) {
    REQUIRE(!program->types.count || program->bits == 8, "%s: bits must be 8 in a program with types",
            program->source);
    EACH (type, program->types)
        REQUIRE(!type_fault(type), "%s: type %td %s", program->source, type - program->types.at + 1,
                type_fault(type));
}

static void verify_tensors(const Program *program, const HostTensors *tensors) {
    EACH (tensor, *tensors) {
        REQUIRE(is_type_number(program, tensor->type), "%s: '%s' names a missing type", program->source,
                tensor->name);
        int width = element_width(MAX(program_type_bits(program, tensor->type), 1));
        REQUIRE(tensor->address >= 0 && tensor->address <= program->memory_size &&
                    tensor->address % width == 0 && sizes_are_valid(tensor->view.rank, tensor->view.size) &&
                    VOLUME(tensor->view) <= program->memory_size &&
                    view_fits(&tensor->view, (program->memory_size - tensor->address) / width),
                "%s: '%s' is misaligned or lies outside the %lld bytes of memory_size", program->source,
                tensor->name, (long long)program->memory_size);
    }
}

static void verify_state(const Program *program, const StateHome *home) {
    const char *name = home->part.name;
    REQUIRE(is_type_number(program, home->type) && program->bits && state_part_is_valid(&home->part) &&
                home->core >= GLOBAL_MEMORY && home->core < program->cores.count,
            "%s: a part of state '%s' leaves the state, or names a missing type or core", program->source,
            name);
    int64_t limit = home->core == GLOBAL_MEMORY ? program->memory_size : INT32_MAX;
    REQUIRE(home->address >= 0 && home->address <= limit - state_bytes(program, home) &&
                home->address % element_width(program_type_bits(program, home->type)) == 0,
            "%s: a part of state '%s' is misaligned or outside its memory", program->source, name);
}

static void verify_core(const Program *program, const CoreProgram *core, int id) {
    REQUIRE(core->length >= 0, "%s: core %d has a negative length", program->source, id);
    REQUIRE(!core->absent || !core->length, "%s: core %d is listed as absent, but has code", program->source,
            id);
    EACH (group, core->groups) {
        int number = (int)(group - core->groups.at);
        REQUIRE(group->crossbars > 0 && group->rows >= 0 && group->columns >= 0 && group->zeros >= 0 &&
                    group->zeros <= (int64_t)group->rows * group->columns && group->matrix >= NO_WEIGHTS &&
                    group->matrix < program->matrices.count,
                "%s: core %d, group %d: a size or the matrix is out of range", program->source, id, number);
        REQUIRE(is_type_number(program, group->type), "%s: core %d, group %d names a missing type",
                program->source, id, number);
        const WeightMatrix *matrix =
            group->matrix == NO_WEIGHTS ? NULL : &program->matrices.at[group->matrix];
        REQUIRE(matrix ? matrix->rows == group->rows && matrix->columns == group->columns
                       : !program->has_data,
                "%s: core %d, group %d: its weights are missing, or have another shape", program->source, id,
                number);
    }
    int next = 0;
    EACH (span, core->spans) {
        REQUIRE(span->layer >= 0 && span->layer < program->layers.count && span->first >= next &&
                    span->count > 0 && span->count <= core->length - span->first,
                "%s: core %d: the span at instruction %d is out of order or range", program->source, id,
                span->first);
        REQUIRE(span->lag >= 0 && span->lag <= program->delay,
                "%s: core %d: the span at instruction %d has a lag that is not from 0 to the delay",
                program->source, id, span->first);
        next = span->first + span->count;
    }
}

void program_verify_structure(const Program *program) {
    const char *source = program->source;
    int loaded = 0;
    verify_types(program);
    REQUIRE(program->delay >= 0 && program->delay <= MAX_DELAY, "%s: delay must be from 0 to %d", source,
            MAX_DELAY);
    for (int id = 0; id < program->cores.count; id++) {
        verify_core(program, &program->cores.at[id], id);
        loaded += !program->cores.at[id].absent;
    }
    REQUIRE(loaded && program->cores.count <= MAX_CORES, "%s must have from 1 to %d cores", source,
            MAX_CORES);
    REQUIRE(program_length(program) <= MAX_INSTRUCTIONS, "%s is over the limit of %d instructions", source,
            MAX_INSTRUCTIONS);
    REQUIRE(program->bits >= program->has_data && program->bits <= MAX_ELEMENT_BITS,
            "%s: bits must be from 1 to %d", source, MAX_ELEMENT_BITS);
    REQUIRE(program->memory_size >= 0 && program->memory_size <= UINT32_MAX && program->image_elements >= 0 &&
                program->image_elements <= program->memory_size / element_width(MAX(program->bits, 1)),
            "%s: memory_size is over 4 GiB, or less than the memory image", source);
    EACH (matrix, program->matrices)
        REQUIRE(matrix->rows > 0 && matrix->columns > 0 &&
                    matrix->rows <= MAX_MATRIX_ELEMENTS / matrix->columns,
                "%s: a matrix of %d x %d is empty or over the limit of %d weights", source, matrix->rows,
                matrix->columns, MAX_MATRIX_ELEMENTS);
    verify_tensors(program, &program->inputs);
    verify_tensors(program, &program->outputs);
    EACH (home, program->states)
        verify_state(program, home);
}

// The values that a field may have: from `least` to `least + more`.
typedef struct {
    uint32_t least, more;
} FieldRange;

static FieldRange range_of(const char *key, const Program *program, const CoreProgram *core) {
    uint32_t types = program->types.count; // without any, the fields that name them are ignored
    const struct {
        const char *key;
        FieldRange range;
    } ranges[] = {
        {"rs2", {0, REGISTER_COUNT - 1}},
        {"ibiw", {0, MAX_ELEMENT_BITS}},
        {"obiw", {0, MAX_ELEMENT_BITS}},
        {"itype", {0, types ? types : UINT32_MAX}},
        {"otype", {0, types ? types : UINT32_MAX}},
        {"type", {0, types ? types : UINT32_MAX}},
        {"mbiw", {1, MAX_ELEMENT_BITS - 1}},
        {"group", {0, core->groups.count - 1}},
        {"len", {0, INT32_MAX}},
        {"table_rows", {0, INT32_MAX}},
        {"size", {0, INT32_MAX}},
        {"wait_value", {0, INT32_MAX}},
        {"core", {0, program->cores.count - 1}},
        {"event_register", {0, EVENT_COUNT - 1}},
    };
    for (int i = 0; i < LENGTH(ranges); i++)
        if (!strcmp(ranges[i].key, key))
            return ranges[i].range;
    return (FieldRange){0, UINT32_MAX};
}

static inline bool outside(FieldRange range, int32_t value) {
    return (uint32_t)value - range.least > range.more;
}

static _Noreturn void die_of(const Program *program, int id, int index) {
    const CoreProgram *core = &program->cores.at[id];
    const Instruction *instruction = &core->code[index];
    REQUIRE(instruction->op < OPCODE_COUNT, "%s: core %d, instruction %d: %d is not an opcode",
            program->source, id, index, instruction->op);
    REQUIRE(instruction->flags <= opcode_max_flags(instruction->op),
            "%s: core %d, instruction %d: %d is not a variant of %s", program->source, id, index,
            instruction->flags, opcode_names[instruction->op]);
    const char *key = (instruction->rd | instruction->rs1) >= REGISTER_COUNT ? "a register" : "group";
    for (const NamedField *named = form_fields[opcode_forms[instruction->op]]; named->key; named++)
        if (outside(range_of(named->key, program, core), instruction_field(instruction, named->field)))
            key = named->key;
    die("%s: core %d, instruction %d (%s): %s is out of range", program->source, id, index,
        instruction_text(instruction), key);
}

enum { ELEMENT_WIDTHS = 1 << 1 | 1 << 2 | 1 << 4 }; // a bit for each number of bytes

// The widths in the code must be those of the types, since time follows the first and values the second.
static inline bool agrees_with_types(const Program *program, const CoreProgram *core, const Instruction *at) {
    if (at->op == OP_SETBW)
        return at->b == program_type_bits(program, at->a) && at->c == program_type_bits(program, at->d);
    if (at->op == OP_MVMUL)
        return at->a == program_type_bits(program, core->groups.at[at->c].type);
    if (at->op == OP_LD && at->a)
        return at->flags == element_width(program_type_bits(program, at->a));
    return !moves_elements(at->op) || (at->flags <= sizeof(float) && ELEMENT_WIDTHS >> at->flags & 1);
}

typedef uint32_t Fields __attribute__((vector_size(16))); // A to D

// What an opcode allows. The opcodes come in no order, so a table is far quicker than branches.
typedef struct {
    Fields least, more;   // see FieldRange
    int most_flags;       // -1 refuses the opcode
    uint32_t usual_flags; // a bit for each value that needs no look at the types
} OpcodeRule;

static OpcodeRule rule_of(const Program *program, const CoreProgram *core, int op) {
    OpcodeRule rule = {.more = ~(Fields){0}, .most_flags = opcode_max_flags(op), .usual_flags = UINT32_MAX};
    for (const NamedField *named = form_fields[opcode_forms[op]]; named->key; named++) {
        FieldRange range = range_of(named->key, program, core);
        rule.least[named->field - 'a'] = range.least;
        rule.more[named->field - 'a'] = range.more;
    }
    if (program->types.count && (op == OP_SETBW || op == OP_MVMUL || op == OP_LD))
        rule.usual_flags = 0;
    else if (program->types.count && moves_elements(op))
        rule.usual_flags = ELEMENT_WIDTHS;
    return rule;
}

static inline bool breaks_rule(const OpcodeRule *rule, const Instruction *at) {
    typedef uint64_t Halves __attribute__((vector_size(16)));
    Halves are_outside = (Halves)((Fields){at->a, at->b, at->c, at->d} - rule->least > rule->more);
    return are_outside[0] || are_outside[1] || (at->rd | at->rs1) >= REGISTER_COUNT ||
           at->flags > rule->most_flags;
}

static void verify_code(const Program *program, int id, const OpcodeRule *rules) {
    const CoreProgram *core = &program->cores.at[id];
    bool has_ring = false;
    EACH (group, core->groups)
        has_ring |= group->ring.size || group->ring.first || group->is_computed;
    const Instruction *code = core->code;
    for (int index = 0, length = core->length; index < length; index++) {
        const Instruction *at = &code[index];
        const OpcodeRule *rule = &rules[at->op];
        prefetch_ahead(at, 2048);
        if (breaks_rule(rule, at))
            die_of(program, id, index);
        if (!(rule->usual_flags >> MIN(at->flags, 31) & 1))
            REQUIRE(agrees_with_types(program, core, at),
                    "%s: core %d, instruction %d (%s): a width is not that of its type", program->source, id,
                    index, instruction_text(at));
        has_ring |= at->op == OP_MVWR;
    }
    if (has_ring)
        verify_writes(program, id);
}

void program_verify_code(const Program *program) {
    const OpcodeRule refusal = {.most_flags = -1};
    OpcodeRule rules[UINT8_MAX + 1];
    for (int op = 0; op <= UINT8_MAX; op++)
        rules[op] = op < OPCODE_COUNT ? rule_of(program, program->cores.at, op) : refusal;
    for (int id = 0; id < program->cores.count; id++) {
        const CoreProgram *core = &program->cores.at[id];
        rules[OP_MVMUL] = core->groups.count ? rule_of(program, core, OP_MVMUL) : refusal;
        rules[OP_MVWR] = rules[OP_MVMUL];
        rules[OP_MVWR].usual_flags = UINT32_MAX;
        verify_code(program, id, rules);
    }
}
