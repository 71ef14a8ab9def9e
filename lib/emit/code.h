// One core's instructions, while their operands are still values and not yet registers.
#pragma once

#include "pim/pim.h"

enum { NO_VALUE = -1, NO_BOUND = -2 }; // the second stands for INT32_MAX, which as a bound of vrsu is none

// `values` stand for rd, rs1 and rs2. A global address has a register of its own, and NO_VALUE here. An sld
// has in field A the bytes by which its index is to be multiplied.
typedef struct {
    Instruction instruction;
    int values[MAX_OPERANDS];
    int global_address, layer, lag;
    int input_type, output_type; // that the last setbw must have set; NO_TYPE where any will do
    unsigned indexed; // a bit for the operand whose address is `global_address` plus the last sld's offset
} Operation;
typedef ARRAY(Operation) Operations;

// Sets the code and the layer spans of `core`, which starts `idle_cycles` late. `program` gives the widths.
void allocate_registers(Arena *arena, Operations operations, const Program *program, int idle_cycles,
                        CoreProgram *core);
