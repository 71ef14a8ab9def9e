// A core's scalar state, and the bytes that an instruction touches given that state.
#pragma once

#include "base/number.h"
#include "isa/program.h"

typedef struct {
    int32_t registers[REGISTER_COUNT];
    int input_bits, output_bits;
    int input_type, output_type; // see program_type
} Scalars;

static inline bool writes_register(int op) {
    return unit_of(op) == UNIT_SCALAR && op != OP_NOP && op != OP_SETBW;
}

// A bit for each register whose value the instruction uses.
static inline uint32_t registers_read(const Instruction *instruction) {
    int op = instruction->op;
    uint32_t rd = 1U << instruction->rd, rs1 = 1U << instruction->rs1;
    switch (opcode_forms[op]) {
    case FORM_IMMEDIATE:
    case FORM_SLD:
        return op == OP_SLDI ? 0 : rs1;
    case FORM_REGISTERS:
        return rs1 | 1U << instruction->a;
    case FORM_VECTOR:
        return rd | rs1 | (opcode_traits[op] & (TWO_SOURCES | STRIDED | BOUNDED) ? 1U << instruction->a : 0);
    case FORM_MVMUL:
    case FORM_GLOBAL:
    case FORM_LOCAL:
        return op == OP_LLDI ? rd : rd | rs1;
    case FORM_MESSAGE:
        return rd;
    case FORM_MVWR:
        return rs1;
    default:
        return 0;
    }
}

// Executes a scalar instruction. Only the caller can know what an sld loads, so an index counts as 0, and any
// other sld does nothing. Arithmetic wraps.
static inline void scalars_execute(Scalars *state, const Instruction *instruction) {
    int32_t *registers = state->registers;
    if (__builtin_expect(instruction->op == OP_SLDI, true)) {
        registers[instruction->rd] = instruction->a;
        return;
    }
    if (instruction->op == OP_SETBW) {
        state->input_bits = instruction->b;
        state->output_bits = instruction->c;
        state->input_type = instruction->a;
        state->output_type = instruction->d;
        return;
    }
    uint32_t left = registers[instruction->rs1];
    uint32_t right =
        opcode_forms[instruction->op] == FORM_REGISTERS ? registers[instruction->a] : instruction->a;
    switch (instruction->op) {
    case OP_SADD:
    case OP_SADDI:
        registers[instruction->rd] = (int32_t)(left + right);
        break;
    case OP_SSUB:
        registers[instruction->rd] = (int32_t)(left - right);
        break;
    case OP_SMUL:
    case OP_SMULI:
        registers[instruction->rd] = (int32_t)(left * right);
        break;
    case OP_SLD:
        registers[instruction->rd] = is_index_load(instruction) ? 0 : registers[instruction->rd];
        break;
    default:
        break;
    }
}

// From `start` up to, but not including, `end`.
typedef struct {
    int64_t start, end;
} AddressRange;

static inline AddressRange address_range(int64_t start, int64_t bytes) {
    return (AddressRange){start, start + bytes};
}

static inline size_t range_length(AddressRange range) {
    return range.end - range.start;
}

static inline bool ranges_overlap(AddressRange a, AddressRange b) {
    return MAX(a.start, b.start) < MIN(a.end, b.end);
}

static inline void widen_range(AddressRange *hull, AddressRange range) {
    if (range_length(range))
        *hull = range_length(*hull) ? (AddressRange){MIN(hull->start, range.start), MAX(hull->end, range.end)}
                                    : range;
}

// The ranges of local memory that an instruction writes and reads. A range that it lacks is empty.
typedef struct {
    AddressRange result, first, second;
} LocalOperands;

enum { OFFSET_RD = 1, OFFSET_RS1 = 2, OFFSET_RS2 = 4 };

// A register as an unsigned address, plus the offset if `mask` selects it.
static inline int64_t address_in(const Scalars *state, int number, const Instruction *instruction, int mask,
                                 int scale) {
    int64_t address = (uint32_t)state->registers[number];
    if (__builtin_expect(instruction->b, 0) && instruction->b & mask)
        address += (int64_t)instruction->c * scale;
    return address;
}

// The range of global memory that an ld reads or an st writes.
static inline AddressRange global_operand(const Scalars *state, const Instruction *instruction) {
    bool loads = instruction->op == OP_LD;
    return address_range(address_in(state, loads ? instruction->rs1 : instruction->rd, instruction,
                                    loads ? OFFSET_RS1 : OFFSET_RD, 1),
                         instruction->d);
}

// The element of global memory that an sld reads.
static inline AddressRange scalar_operand(const Scalars *state, const Instruction *instruction, int width) {
    return address_range((int64_t)(uint32_t)state->registers[instruction->rs1] + instruction->c, width);
}

// The range of local memory that a send reads or a recv writes.
static inline AddressRange message_operand(const Scalars *state, const Instruction *instruction) {
    return address_range((int64_t)(uint32_t)state->registers[instruction->rd] + instruction->c,
                         instruction->d);
}

static inline LocalOperands vector_operands(const Scalars *state, const Instruction *instruction) {
    int traits = opcode_traits[instruction->op], in = element_width(state->input_bits);
    int out = traits & OUTPUT_WIDTH ? element_width(state->output_bits) : in;
    int64_t length = instruction->d;
    int offsets = traits & STRIDED ? 0 : traits & ONE_RESULT ? ~OFFSET_RD : ~0;
    LocalOperands operands = {
        .result = address_range(address_in(state, instruction->rd, instruction, OFFSET_RD & offsets, out),
                                (traits & ONE_RESULT ? 1 : length) * out),
        .first = address_range(address_in(state, instruction->rs1, instruction, OFFSET_RS1 & offsets, in),
                               length * in)};
    if (traits & TWO_SOURCES) {
        operands.second =
            address_range(address_in(state, instruction->a, instruction, OFFSET_RS2, in), length * in);
    } else if (traits & STRIDED && length) {
        int64_t start =
            operands.first.start + (instruction->op == OP_VAVG ? (int64_t)instruction->c * in : 0);
        int64_t reach = (length - 1) * state->registers[instruction->a];
        reach = MAX(MIN(reach, UINT32_MAX), -(int64_t)UINT32_MAX) * in; // beyond any memory, yet no overflow
        operands.first = (AddressRange){start + MIN(reach, 0), start + MAX(reach, 0) + in};
    }
    return operands;
}

// The bytes of one element that the instruction reads, and of one that it writes, in a program with types.
static inline int source_width(const Scalars *state, const Instruction *instruction) {
    if (unit_of(instruction->op) == UNIT_TRANSFER)
        return instruction->flags;
    return element_width(instruction->op == OP_MVWR ? instruction->a : state->input_bits);
}

static inline int result_width(const Scalars *state, const Instruction *instruction) {
    return has_output_width(instruction->op) ? element_width(state->output_bits)
                                             : source_width(state, instruction);
}

// The number of the type to which the instruction rounds its result. It is 0 if it only moves or selects.
static inline int rounding_type(const Scalars *state, const Instruction *instruction) {
    int op = instruction->op;
    return has_output_width(op)               ? state->output_type
           : op == OP_VVADD || op == OP_VVSUB ? state->input_type
           : op == OP_LD                      ? instruction->a
                                              : 0;
}

// `rows` and `columns` are those of the group, and matter only for an mvmul or mvwr.
static inline LocalOperands operands_of(const Scalars *state, const Instruction *instruction, int rows,
                                        int64_t columns) {
    if (unit_of(instruction->op) == UNIT_VECTOR)
        return vector_operands(state, instruction);
    int64_t rd = (uint32_t)state->registers[instruction->rd], bytes = instruction->d;
    AddressRange result = address_range(address_in(state, instruction->rd, instruction, OFFSET_RD, 1), bytes);
    AddressRange source =
        address_range(address_in(state, instruction->rs1, instruction, OFFSET_RS1, 1), bytes);
    switch (instruction->op) {
    case OP_MVMUL:
        return (LocalOperands){.result = address_range(rd, columns * element_width(state->output_bits)),
                               .first = address_range((uint32_t)state->registers[instruction->rs1],
                                                      (int64_t)rows * element_width(state->input_bits))};
    case OP_MVWR:
        return (LocalOperands){.first =
                                   address_range((uint32_t)state->registers[instruction->rs1],
                                                 instruction->d * columns * element_width(instruction->a))};
    case OP_LD:
        return (LocalOperands){.result = result};
    case OP_ST:
        return (LocalOperands){.first = source};
    case OP_LMV:
        return (LocalOperands){.result = result, .first = source};
    case OP_LLDI:
        return (LocalOperands){.result = address_range(rd + instruction->c, bytes)};
    case OP_RECV:
        return (LocalOperands){.result = message_operand(state, instruction)};
    case OP_SEND:
        return (LocalOperands){.first = message_operand(state, instruction)};
    default:
        return (LocalOperands){0};
    }
}

static inline LocalOperands core_operands(const CoreProgram *core, const Scalars *state,
                                          const Instruction *instruction) {
    const ArrayGroup *group =
        unit_of(instruction->op) == UNIT_MATRIX ? &core->groups.at[instruction->c] : NULL;
    return operands_of(state, instruction, group ? group->rows : 0, group ? group->columns : 0);
}
