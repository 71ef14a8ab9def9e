// Finds whether anything carries over from one round to the next: memory or a register that is read
// first and written later, or a signal left over. If nothing does, rounds can run side by side.
#include "sim/values/machine.h"

enum { UNTOUCHED, READ_EARLY, WRITTEN };

static inline bool mark_read(Store *store, int64_t first, int64_t count, int64_t stride) {
    bool early = false;
    if (!count || !memchr(store->marks + first, UNTOUCHED, count))
        return false;
    for (int64_t i = first; i < first + count; i += stride) {
        early |= store->marks[i] == UNTOUCHED;
        store->marks[i] = MAX(store->marks[i], READ_EARLY);
    }
    store->read_early |= early;
    return early;
}

static inline void mark_written(Machine *machine, Store *store, int64_t first, int64_t count) {
    if (!count)
        return;
    machine->carries_state |= store->read_early && memchr(store->marks + first, READ_EARLY, count);
    memset(store->marks + first, WRITTEN, count);
}

// The host's regions are fresh in every round, so only the gaps between them count.
static void mark_global(Machine *machine, AddressRange bytes, bool writes) {
    const Host *host = machine->host;
    int64_t at = bytes.start / machine->width, end = bytes.end / machine->width;
    for (int index = host_region_after(host, at); at < end; index++) {
        const HostRegion *region = index < host->regions.count ? &host->regions.at[index] : NULL;
        int64_t count = MAX((region ? MIN(region->first, end) : end) - at, 0);
        if (writes)
            mark_written(machine, &machine->global, at, count);
        else
            mark_read(&machine->global, at, count, 1);
        at = region ? region->first + region->count : end;
    }
}

static inline void use_register(MachineCore *core, int number) {
    core->early_registers |= 1U << number & ~core->set_registers;
}

void survey_scalar(MachineCore *core, const Instruction *instruction) {
    if (instruction->op == OP_NOP || instruction->op == OP_SETBW)
        return;
    if (instruction->op != OP_SLDI)
        use_register(core, instruction->rs1);
    if (opcode_forms[instruction->op] == FORM_REGISTERS)
        use_register(core, instruction->a);
    core->set_registers |= 1U << instruction->rd;
}

void survey_instruction(Machine *machine, MachineCore *core, const Instruction *instruction,
                        const LocalOperands *operands) {
    int op = instruction->op, traits = opcode_traits[op];
    use_register(core, instruction->rd);
    if (op != OP_LLDI && opcode_forms[op] != FORM_MESSAGE)
        use_register(core, instruction->rs1);
    if (traits & (TWO_SOURCES | STRIDED | BOUNDED))
        use_register(core, instruction->a);

    int64_t stride = traits & STRIDED ? MAX(llabs(core->scalars.registers[instruction->a]), 1) : 1;
    const AddressRange *a = &operands->first, *b = &operands->second, *result = &operands->result;
    bool early = mark_read(&core->local, a->start, a->end - a->start, stride);
    early |= mark_read(&core->local, b->start, b->end - b->start, 1);
    if (early && !machine->early_read)
        machine->early_read =
            arena_printf(machine->arena, "core %d, instruction %d (%s)", (int)(core - machine->cores),
                         (int)(instruction - core->program->code), instruction_text(instruction));
    mark_written(machine, &core->local, result->start, result->end - result->start);
    if (opcode_forms[op] == FORM_GLOBAL)
        mark_global(machine, global_operand(&core->scalars, instruction), op == OP_ST);
}

void survey_conclude(Machine *machine) {
    for (const MachineCore *core = machine->cores; core < machine->cores + machine->program->cores.count;
         core++) {
        for (int i = 0; i < REGISTER_COUNT; i++)
            machine->carries_state |= core->early_registers >> i & 1 && core->scalars.registers[i];
        for (int i = 0; i < EVENT_COUNT; i++)
            machine->carries_state |= core->events[i] != 0;
    }
}
