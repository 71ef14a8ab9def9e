// The tables of the instruction set.
#include "isa/isa.h"

#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(Instruction) == 20 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "instructions and weights are used as they lie on disk");

#define X(id, name, unit, operands, form, traits) name,
const char *const opcode_names[] = {OPCODES(X) NULL};
#undef X
#define X(id, name, unit, operands, form, traits) UNIT_##unit,
const uint8_t opcode_units[] = {OPCODES(X)};
#undef X
#define X(id, name, unit, operands, form, traits) operands,
const uint8_t opcode_operands[] = {OPCODES(X)};
#undef X
#define X(id, name, unit, operands, form, traits) FORM_##form,
const uint8_t opcode_forms[] = {OPCODES(X)};
#undef X
#define X(id, name, unit, operands, form, traits) (traits) | ((operands) == 3 ? TWO_SOURCES : 0),
const uint8_t opcode_traits[] = {OPCODES(X)};
#undef X

#define X(id, name, op, flags) name,
const char *const variant_names[] = {"none", VARIANTS(X) NULL};
#undef X
#define X(id, name, op, flags) flags,
const uint8_t variant_flags[] = {0, VARIANTS(X)};
#undef X
#define X(id, name, op, flags) [VARIANT_##id] = OP_##op,
static const Opcode variant_opcodes[] = {VARIANTS(X)};
#undef X

bool opcode_has_variant(Opcode op, Variant variant) {
    return variant == VARIANT_NONE || variant_opcodes[variant] == op;
}

int opcode_max_flags(Opcode op) {
    for (Variant variant = VARIANT_COUNT - 1; variant != VARIANT_NONE; variant--)
        if (variant_opcodes[variant] == op)
            return variant_flags[variant];
    return UINT8_MAX;
}

// clang-format off
#define FIELDS(...) (const NamedField[]){__VA_ARGS__, {0}}
#define OFFSET {"offset_select", 'b', true}, {"offset_value", 'c', true}
// clang-format on

const NamedField *const form_fields[] = {
    [FORM_NONE] = FIELDS({0}),
    [FORM_IMMEDIATE] = FIELDS({"imm", 'a', false}),
    [FORM_REGISTERS] = FIELDS({"rs2", 'a', false}),
    [FORM_SLD] = FIELDS({"offset_value", 'c', false}, {"table_rows", 'd', true}),
    [FORM_SETBW] =
        FIELDS({"ibiw", 'b', false}, {"obiw", 'c', false}, {"itype", 'a', true}, {"otype", 'd', true}),
    [FORM_MVMUL] = FIELDS({"mbiw", 'a', false}, {"relu", 'b', false}, {"group", 'c', false}),
    [FORM_MVWR] =
        FIELDS({"mbiw", 'a', false}, {"first_row", 'b', false}, {"group", 'c', false}, {"rows", 'd', false}),
    [FORM_VECTOR] = FIELDS({"rs2", 'a', false}, {"len", 'd', false}, OFFSET),
    [FORM_GLOBAL] = FIELDS({"size", 'd', false}, {"type", 'a', true}, OFFSET),
    [FORM_LOCAL] = FIELDS({"imm", 'a', false}, {"len", 'd', false}, OFFSET),
    [FORM_MESSAGE] = FIELDS({"core", 'a', false}, {"size", 'd', false}, OFFSET),
    [FORM_WAIT] = FIELDS({"event_register", 'b', false}, {"wait_value", 'c', false}),
    [FORM_SYNC] = FIELDS({"core", 'a', false}, {"event_register", 'b', false}),
};

const char *instruction_text(const Instruction *instruction) {
    static _Thread_local char text[192];
    char *end = text + sprintf(text, "%s rd=%d rs1=%d", opcode_names[instruction->op], instruction->rd,
                               instruction->rs1);
    for (const NamedField *named = form_fields[opcode_forms[instruction->op]]; named->key; named++) {
        int value = instruction_field(instruction, named->field);
        if (value || !named->is_optional)
            end += sprintf(end, " %s=%d", named->key, value);
    }
    Variant variant = instruction_variant(instruction);
    if (variant_is_extension(variant))
        sprintf(end, " variant=%s", variant_names[variant]);
    if (moves_elements(instruction->op) && instruction->flags)
        sprintf(end, " element_bytes=%d", instruction->flags);
    return text;
}
