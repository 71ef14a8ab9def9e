// One core's instructions, while their operands are still values and not yet registers.
#pragma once

#include "pim/pim.h"

enum { NO_VALUE = -1 };

// `values` stand for rd, rs1 and rs2. A global address has a register of its own, and NO_VALUE here.
typedef struct {
    Instruction instruction;
    int values[MAX_OPERANDS];
    int global_address, layer;
} Operation;
typedef ARRAY(Operation) Operations;

// Sets the code and the layer spans of `core`, which starts `delay` cycles late.
void allocate_registers(Arena *arena, Operations operations, int bits, int delay, CoreProgram *core);
