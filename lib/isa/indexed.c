// Checks that a core uses values in its addresses only in the way that indexed.h can follow.
#include "isa/indexed.h"

static bool may_read_index(const IndexedRegisters *indexed, const Instruction *instruction) {
    int op = instruction->op;
    bool at_one_end =
        (indexed->registers >> instruction->rd & 1) != (indexed->registers >> instruction->rs1 & 1);
    return op == OP_SADDI || op == OP_SMULI || ((op == OP_LD || op == OP_ST || op == OP_LMV) && at_one_end);
}

bool only_indexes_transfers(const CoreProgram *core) {
    const Instruction *end = core->code + core->length, *first = core->code;
    while (first != end && first->op != OP_SLD)
        first++;
    IndexedRegisters indexed = {0};
    uint32_t stale = 0; // follow an earlier index
    // The second pass finds a register that is left over from the round before.
    for (int pass = 0; pass < 2 && first != end; pass++) {
        for (const Instruction *at = pass ? core->code : first; at != end; at++) {
            if ((at->op == OP_SLD && !is_index_load(at)) || stale & registers_read(at) ||
                (uses_index(&indexed, at) && !may_read_index(&indexed, at)))
                return false;
            stale |= at->op == OP_SLD ? indexed.registers : 0;
            stale &= ~((uint32_t)writes_register(at->op) << at->rd);
            follow_index(&indexed, at);
        }
        stale |= indexed.registers;
        indexed.registers = 0;
    }
    return true;
}
