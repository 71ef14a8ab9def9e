// The energy of fetch, decode, the register file and the scalar unit. Each is charged for a cycle
// whenever one of its inputs changes.
#include "sim/timing/state.h"

static inline uint64_t joined(int32_t high, int32_t low) {
    return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

// Records the register values that the decoder reads, and returns whether any differs from the last read.
// ld, st and sld read pairs of registers. Those arrive on other wires than single registers do, so a switch
// between the two kinds is a change too, unless the values are 0.
static inline bool read_changes(ControlInputs *control, const int32_t *registers,
                                const Instruction *instruction, int rs2, bool pairs) {
    int rd = instruction->rd, rs1 = instruction->rs1;
    uint64_t named = joined(registers[rd], registers[rs1]), successors = 0;
    if (pairs)
        successors = joined(registers[(rd + 1) % REGISTER_COUNT], registers[(rs1 + 1) % REGISTER_COUNT]);
    uint64_t rest = joined(pairs && named, registers[rs2]), *last = control->read_values;
    uint64_t difference = (last[0] ^ named) | (last[1] ^ successors) | (last[2] ^ rest);
    last[0] = named;
    last[1] = successors;
    last[2] = rest;
    return difference;
}

double control_step(const Chip *chip, ControlInputs *control, Scalars *state, const Instruction *instruction,
                    bool stalled) {
    Form form = opcode_forms[instruction->op];
    bool pairs = form == FORM_GLOBAL || form == FORM_SLD;
    int rs2 = form == FORM_VECTOR || form == FORM_REGISTERS ? instruction->a : 0;
    uint32_t address = instruction->rd | instruction->rs1 << 8 | rs2 << 16 | pairs << 24;

    // Each of these counts the cycles for which one part is charged.
    int reads = address != control->read_address && !control->write_coincides;
    int decodes = 1 + read_changes(control, state->registers, instruction, rs2, pairs), writes = 0;
    bool executes = writes_register(instruction->op);
    control->read_address = address;
    if (unit_of(instruction->op) == UNIT_SCALAR)
        scalars_execute(state, instruction);
    if (executes) {
        int32_t value = state->registers[instruction->rd];
        writes = instruction->rd != control->written_register || value != control->written_value;
        control->written_register = instruction->rd;
        control->written_value = value;
        decodes += stalled && read_changes(control, state->registers, instruction, rs2, pairs);
    }
    control->write_coincides = writes && !stalled;
    return chip->period * (chip->fetch_mw + decodes * (chip->decode_mw + chip->offset_mw) +
                           (reads + 2 * writes) * chip->register_read_mw + writes * chip->register_write_mw +
                           executes * chip->scalar_mw);
}
