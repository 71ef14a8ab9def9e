// The address ranges that pimsim-nn checks for hazards, with their faults, for --as-pimsim-nn.
#include "sim/timing/state.h"

// pimsim-nn's ranges include the byte after the last, and its addresses wrap at 32 bits.
static AddressRange closed(int64_t start, int64_t bytes) {
    return address_range((int32_t)start, bytes + 1);
}

LocalOperands pimsim_nn_operands(const Scalars *state, const Instruction *instruction, int rows,
                                 int64_t columns) {
    int64_t in = element_width(state->input_bits), out = element_width(state->output_bits);
    int64_t rd = state->registers[instruction->rd], rs1 = state->registers[instruction->rs1];
    int64_t length = instruction->d, offset = instruction->c;
    int64_t to_rd = instruction->b & OFFSET_RD ? offset : 0;
    int64_t to_rs1 = offset & OFFSET_RS1 ? offset : 0, to_rs2 = offset & OFFSET_RS2 ? offset : 0;
    switch (instruction->op) {
    case OP_MVMUL:
        return (LocalOperands){.result = closed(rd, columns * out), .first = closed(rs1, rows * in)};
    case OP_LD:
        return (LocalOperands){.result = closed(to_rd, length)};
    case OP_ST:
        return (LocalOperands){.first = closed(to_rs1, length)};
    case OP_LLDI:
        return (LocalOperands){.result = closed(rd + to_rd, 1)};
    case OP_LMV:
        return (LocalOperands){.result = closed(rd + to_rd, 0), .first = closed(rs1 + to_rs1, 0)};
    case OP_SEND:
        return (LocalOperands){.first = closed(rs1 + to_rs1, length)};
    case OP_RECV:
        return (LocalOperands){.result = closed(rd + to_rd, length)};
    case OP_MVWR: // pimsim-nn has none
        return operands_of(state, instruction, rows, columns);
    case OP_SLD:
    case OP_VMV:
    case OP_WAIT:
    case OP_SYNC:
        return (LocalOperands){0};
    default:
        break;
    }
    int traits = opcode_traits[instruction->op];
    int64_t width = traits & OUTPUT_WIDTH ? out : in, rs2 = state->registers[instruction->a];
    LocalOperands operands = {.first = closed(rs1 + in * to_rs1, length * in)};
    operands.result =
        closed(rd + (traits & ONE_RESULT ? 0 : width * to_rd),
               instruction->op == OP_VAVG ? out : length * (instruction->op == OP_VRELU ? out : width));
    if (traits & (TWO_SOURCES | BOUNDED))
        operands.second = closed(rs2 + (traits & BOUNDED ? 0 : in * to_rs2), length * in);
    return operands;
}
