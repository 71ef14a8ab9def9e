// Each lane of a batch loads an index of its own, and then moves the row that it names.
#include "sim/values/lookups.h"

#include "sim/values/slots.h"

#include <math.h>

static int32_t checked_index(Machine *machine, const CoreCursor *core, float index, int lane) {
    int rows = next_instruction(core)->d, sample = machine->sample + core->round + lane;
    if (is_row_number(index, rows))
        return (int32_t)index;
    int layer = program_layer_at(core->program, core->next);
    if (fault_precedes(&machine->fault, sample, layer))
        return 0;
    const Program *program = machine->program;
    const char *place = layer == NO_LAYER
                            ? program_place(machine->arena, program, core->id, core->next)
                            : arena_printf(machine->arena, "'%s' (%s)", program->layers.at[layer].name,
                                           program->layers.at[layer].operation);
    machine->fault = (Fault){sample, layer,
                             arena_printf(machine->arena, "sample %d: %s %s", sample, place,
                                          index_fault(machine->arena, index, rows))};
    return 0;
}

void execute_load_scalar(void *context, CoreCursor *core, const Instruction *instruction) {
    Machine *machine = context;
    AddressRange element = memory_elements(
        &machine->global, core, scalar_operand(&core->scalars, instruction, machine->global.width));
    const float *values = fetch_global(machine, element, core->round);
    int32_t *rd = &core->scalars.registers[instruction->rd];
    if (!is_index_load(instruction)) {
        *rd = isnan(*values) ? 0 : (int32_t)MAX(MIN((double)*values, INT32_MAX), INT32_MIN);
        return;
    }
    for (int lane = 0; lane < machine->lanes; lane++)
        machine->indices[core->id][lane] = checked_index(machine, core, values[lane], lane);
    *rd = machine->indices[core->id][0];
}

// The registers are those of lane 0. An ld reads the shared tables, since the dry run allows a batch no
// other.
void move_by_lane(Machine *machine, const CoreCursor *core, const Instruction *instruction) {
    const int32_t *indices = machine->indices[core->id];
    int number = core->indexed.registers >> instruction->rd & 1 ? instruction->rd : instruction->rs1;
    size_t lanes = machine->lanes, spacing = element_spacing(machine->program, instruction->flags);
    CoreCursor own = *core;
    for (size_t lane = 0; lane < lanes; lane++) {
        own.scalars.registers[number] =
            (int32_t)(core->scalars.registers[number] +
                      (int64_t)(indices[lane] - indices[0]) * core->indexed.step[number]);
        LocalVectors operands = local_vectors(machine, &own, instruction);
        float *row = scratch_for(machine, operands.result);
        const float *from = operands.first.slots + lane;
        size_t stride = lanes;
        if (instruction->op == OP_LD) {
            from = machine->program->image +
                   memory_elements(&machine->global, core, global_operand(&own.scalars, instruction)).start;
            stride = spacing;
        }
        for (size_t i = 0; i < operands.result.count; i++)
            row[i] = from[i * stride];
        for (size_t i = 0; i < operands.result.count; i++)
            operands.result.slots[i * lanes + lane] = row[i];
    }
    LocalVector result = local_vectors(machine, core, instruction).result;
    store_result(machine, core, result, result.slots);
}
