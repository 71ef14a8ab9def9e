// Reads and writes the streams from sched to pim2. What is read has been brought up to the present format,
// and verified.
#pragma once

#include "job/mapping.h"

// Each reads the document that follows a header of its stage. A mapping that has no jobs is lowered and
// scheduled anew, on the cores that its tasks name.
Mapping *mapping_read(Arena *arena, Reader *reader);
Pim *pim_read(Arena *arena, Reader *reader, Stage stage);

// All the checks that a reader of that stage makes.
void pim_verify_stage(const Pim *pim, Stage stage, const char *source);

// Writes a whole stream, with the data that `reader` still holds.
void pim_write(Arena *arena, const Pim *pim, Stage stage, Reader *reader);
