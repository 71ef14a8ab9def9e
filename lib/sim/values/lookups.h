// Executes the instructions that load an index or use one.
#pragma once

#include "sim/values/machine.h"

// An sld. An index outside its table becomes the fault of the machine, which is the context.
void execute_load_scalar(void *context, CoreCursor *core, const Instruction *instruction);

// An ld or lmv whose lanes each have a row of their own.
void move_by_lane(Machine *machine, const CoreCursor *core, const Instruction *instruction);
