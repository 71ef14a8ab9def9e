// Follows an index through a core's registers.
//
// An indexed transfer gets its address from an sld of an index, by smuli and saddi. That address then lies a
// whole number of steps from the one for index 0. So the simulator knows all that the transfer may touch
// without any value, and can give each sample of a batch an address of its own.
#pragma once

#include "isa/operands.h"

typedef struct {
    uint32_t registers;           // a bit for each that follows the last index
    int rows;                     // which that index is below
    int32_t step[REGISTER_COUNT]; // what one more row adds to such a register
} IndexedRegisters;

// Takes in a scalar instruction.
static inline void follow_index(IndexedRegisters *indexed, const Instruction *instruction) {
    uint32_t rd = 1U << instruction->rd;
    int op = instruction->op;
    if (is_index_load(instruction)) {
        indexed->registers = rd;
        indexed->rows = instruction->d;
        indexed->step[instruction->rd] = 1;
    } else if ((op == OP_SADDI || op == OP_SMULI) && indexed->registers >> instruction->rs1 & 1) {
        indexed->registers |= rd;
        indexed->step[instruction->rd] =
            (int32_t)((uint32_t)indexed->step[instruction->rs1] * (op == OP_SMULI ? instruction->a : 1));
    } else if (indexed->registers && writes_register(op)) {
        indexed->registers &= ~rd;
    }
}

static inline bool uses_index(const IndexedRegisters *indexed, const Instruction *instruction) {
    return indexed->registers && indexed->registers & registers_read(instruction);
}

// Widens the range that register `number` addresses, from that of index 0 to that of all rows.
static inline AddressRange over_all_rows(const IndexedRegisters *indexed, int number, AddressRange bytes) {
    if (!(indexed->registers >> number & 1) || bytes.start == bytes.end)
        return bytes;
    int64_t reach = (indexed->rows - 1LL) * indexed->step[number];
    return (AddressRange){bytes.start + MIN(reach, 0), bytes.end + MAX(reach, 0)};
}

// Whether every sld loads an index, and only the address of one end of an ld, st or lmv depends on it, until
// the next is loaded.
bool only_indexes_transfers(const CoreProgram *core);
