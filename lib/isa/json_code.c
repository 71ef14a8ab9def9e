// Programs in JSON: one core's array of instructions, or a whole chip's in one object.
#include "base/intern.h"
#include "base/json.h"
#include "base/number.h"
#include "isa/forms.h"

#include <ctype.h>
#include <fcntl.h>

// Every key that an instruction may have. Others are skipped, as pimsim-nn skips them.
static const char *const keys[] = {
    "rd",   "rs1",           "imm",   "rs2",   "len",   "offset_select",  "offset_value",
    "size", "core",          "mbiw",  "relu",  "group", "event_register", "wait_value",
    "ibiw", "obiw",          "itype", "otype", "type",  "table_rows",     "first_row",
    "rows", "element_bytes", NULL};
enum { KEY_RD, KEY_RS1, KEY_COUNT = LENGTH(keys) - 1, KEY_ELEMENT_BYTES = KEY_COUNT - 1 };

// PIMCOMP's spellings.
static const char *const alias_names[] = {"vsigmoid", "vsub", NULL};
static const Opcode alias_opcodes[] = {OP_VSIGM, OP_VVSUB};

typedef struct {
    Arena *arena;
    const char *source;
    int core;
    ARRAY(Instruction) code;
    int op, variant;
    int32_t values[KEY_COUNT];
    bool has_rd;

    Program *program; // the rest is for a whole chip
    int declared_cores;
    bool has_map;
} CodeParser;

static inline int index_of(const char *const *names, const char *name) {
    for (int i = 0; names[i]; i++)
        if (names[i][0] == name[0] && names[i][1] == name[1] && !strcmp(names[i], name))
            return i;
    return -1;
}

static _Noreturn void die_here(const CodeParser *parser, const char *subject, const char *problem) {
    die("%s: %sinstruction %d: %s %s", parser->source,
        parser->program ? arena_printf(parser->arena, "core %d, ", parser->core) : "", parser->code.count,
        subject, problem);
}

static bool names_variant(const char *key) {
    return !strcmp(key, "variant") || !strcmp(key, "table"); // programs of format 1 have the second
}

static void take_text(CodeParser *parser, const char *key, const char *text) {
    if (!strcmp(key, "op") && (parser->op = index_of(opcode_names, text)) < 0) {
        int alias = index_of(alias_names, text);
        if (alias < 0 || alias >= LENGTH(alias_opcodes))
            die_here(parser, text, "is not an opcode");
        parser->op = alias_opcodes[alias];
    } else if (names_variant(key) && (parser->variant = index_of(variant_names, text)) < 0) {
        die_here(parser, text, "is not a variant");
    } else if (index_of(keys, key) >= 0) {
        die_here(parser, key, "must be a number");
    }
}

static void take_number(CodeParser *parser, const char *key, double number) {
    int index = index_of(keys, key);
    if (index < 0)
        return;
    if (number < INT32_MIN || number > UINT32_MAX ||
        (index <= KEY_RS1 && (number < 0 || number >= REGISTER_COUNT)))
        die_here(parser, key, "is out of range");
    parser->values[index] = (int32_t)(int64_t)number;
    parser->has_rd |= index == KEY_RD;
}

static void finish_instruction(CodeParser *parser) {
    if (parser->op < 0)
        die_here(parser, "op", "is missing");
    if (parser->code.count == MAX_INSTRUCTIONS)
        die_here(parser, "the program", "is over the limit of instructions");
    if (!opcode_has_variant(parser->op, parser->variant))
        die_here(parser, variant_names[parser->variant], "is a variant of another opcode");
    int32_t fields[4] = {0};
    for (const NamedField *named = form_fields[opcode_forms[parser->op]]; named->key; named++)
        fields[named->field - 'a'] = parser->values[index_of(keys, named->key)];
    int rd = parser->values[parser->op == OP_SEND && !parser->has_rd ? KEY_RS1 : KEY_RD];
    int flags =
        moves_elements(parser->op) ? parser->values[KEY_ELEMENT_BYTES] : variant_flags[parser->variant];
    PUSH(parser->arena, parser->code,
         (Instruction){parser->op, rd, parser->values[KEY_RS1], flags, fields[0], fields[1], fields[2],
                       fields[3]});
}

// `depth` is 0 for a core's array.
static void visit_code(CodeParser *parser, const JsonEvent *event, int depth) {
    if (depth > 1 && event->type == EVENT_NUMBER) {
        take_number(parser, event->keys[event->depth], event->number);
    } else if (depth == 2 && event->type == EVENT_TEXT) {
        take_text(parser, event->keys[event->depth], event->text);
    } else if (depth == 1 && event->type == EVENT_OBJECT) {
        memset(parser->values, 0, sizeof parser->values);
        parser->op = -1;
        parser->variant = VARIANT_NONE;
        parser->has_rd = false;
    } else if (depth == 1 && event->type == EVENT_CLOSE) {
        finish_instruction(parser);
    } else if (depth == 1 || (depth == 0 && event->type != EVENT_ARRAY && event->type != EVENT_CLOSE)) {
        die_here(parser, "the code", "must be an array of objects");
    }
}

static void visit_core(void *parser, const JsonEvent *event) {
    visit_code(parser, event, event->depth);
}

void json_code_read(Arena *arena, CoreProgram *core, const char *path) {
    CodeParser parser = {.arena = arena, .source = path};
    int file = open(path, O_RDONLY);
    if (file < 0)
        die_errno("%s", path);
    json_scan(arena, path, file, visit_core, &parser);
    core->code = parser.code.at;
    core->length = parser.code.count;
}

// The number in "core12", for which the program then has an entry; -1 for any other key.
static int core_named(CodeParser *parser, const char *key) {
    char *end = NULL;
    long id = !strncmp(key, "core", 4) && isdigit((unsigned char)key[4]) ? strtol(key + 4, &end, 10) : -1;
    if (id < 0 || *end)
        return -1;
    REQUIRE(id < MAX_CORES, "%s: %s is over the limit of %d cores", parser->source, key, MAX_CORES);
    while (parser->program->cores.count <= id)
        PUSH(parser->arena, parser->program->cores, (CoreProgram){.absent = true});
    return (int)id;
}

static int positive(const CodeParser *parser, const JsonEvent *event, const char *what, int most) {
    REQUIRE(event->type == EVENT_NUMBER && event->number >= 1 && event->number <= most,
            "%s: %s must be a number from 1 to %d", parser->source, what, most);
    return (int)event->number;
}

static void visit_config(CodeParser *parser, const JsonEvent *event) {
    if (event->depth == 2 && !strcmp(event->keys[2], "core_cnt"))
        parser->declared_cores = positive(parser, event, "core_cnt", MAX_CORES);
    if (event->depth < 2 || strcmp(event->keys[2], "array_group_map") != 0)
        return;
    parser->has_map = true;
    int id = event->depth == 4 ? core_named(parser, event->keys[3]) : -1;
    if (id >= 0)
        PUSH(parser->arena, parser->program->cores.at[id].groups,
             (ArrayGroup){.crossbars = positive(parser, event, "a group's crossbar count", INT_MAX),
                          .matrix = NO_WEIGHTS});
}

static void visit_program(void *context, const JsonEvent *event) {
    CodeParser *parser = context;
    if (event->depth == 1)
        parser->core = core_named(parser, event->keys[1]);
    if (event->depth && parser->core >= 0)
        visit_code(parser, event, event->depth - 1);
    else if (event->depth && !strcmp(event->keys[1], "config"))
        visit_config(parser, event);
    if (event->depth == 1 && event->type == EVENT_CLOSE && parser->core >= 0) {
        CoreProgram *core = &parser->program->cores.at[parser->core];
        REQUIRE(core->absent, "%s: %s comes twice", parser->source, event->keys[1]);
        *core = (CoreProgram){.code = parser->code.at, .length = parser->code.count, .groups = core->groups};
        memset(&parser->code, 0, sizeof parser->code);
    }
}

// Stock PIMCOMP has no map, and writes a group's crossbar count in place of its number.
static void number_groups(Arena *arena, CoreProgram *core) {
    Interner counts = {.arena = arena};
    for (int i = 0; i < core->length; i++) {
        Instruction *mvmul = (Instruction *)&core->code[i];
        if (mvmul->op != OP_MVMUL)
            continue;
        int group = intern(&counts, &mvmul->c, sizeof mvmul->c);
        if (group == core->groups.count)
            PUSH(arena, core->groups, (ArrayGroup){.crossbars = mvmul->c, .matrix = NO_WEIGHTS});
        mvmul->c = group;
    }
}

void json_program_read(Arena *arena, Program *program, int file) {
    CodeParser parser = {.arena = arena, .source = program->source, .program = program};
    json_scan(arena, program->source, file, visit_program, &parser);
    REQUIRE(parser.declared_cores, "%s is not a program: it has no config.core_cnt", program->source);
    if (parser.has_map)
        program->cores.count = MIN(program->cores.count, parser.declared_cores);
    else
        EACH (core, program->cores)
            number_groups(arena, core);
}

void json_code_print(const CoreProgram *core, FILE *file) {
    fputc('[', file);
    for (int i = 0; i < core->length; i++) {
        const Instruction *instruction = &core->code[i];
        fprintf(file, "%s\n{\"op\":\"%s\",\"rd\":%d,\"rs1\":%d", i ? "," : "", opcode_names[instruction->op],
                instruction->rd, instruction->rs1);
        Variant variant = instruction_variant(instruction);
        if (variant_is_extension(variant))
            fprintf(file, ",\"variant\":\"%s\"", variant_names[variant]);
        if (moves_elements(instruction->op) && instruction->flags)
            fprintf(file, ",\"element_bytes\":%d", instruction->flags);
        for (const NamedField *named = form_fields[opcode_forms[instruction->op]]; named->key; named++) {
            if (!strcmp(named->key, "offset_select")) {
                fprintf(file, ",\"offset\":{\"offset_select\":%d,\"offset_value\":%d}", instruction->b,
                        instruction->c);
                break;
            }
            int value = instruction_field(instruction, named->field);
            if (value || !named->is_optional)
                fprintf(file, ",\"%s\":%d", named->key, value);
        }
        fputc('}', file);
    }
    fputs("\n]\n", file);
}
