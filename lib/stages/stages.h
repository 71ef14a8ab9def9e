// Reads and writes the streams from sched to pim2. What is read has been brought up to the present format,
// and verified.
#pragma once

#include "job/mapping.h"

// Each reads the document that follows a header of its stage. A mapping whose jobs are missing or out of
// date is lowered and scheduled anew, on the cores that its tasks name.
Mapping *mapping_read(Arena *arena, Reader *reader);
Pim *pim_read(Arena *arena, Reader *reader, Stage stage);

// All the checks that a reader of that stage makes.
void pim_verify_stage(const Pim *pim, Stage stage, const char *source);

// Writes the header and the document. The data is left to the caller.
void mapping_write(Writer *writer, const Mapping *mapping);

// Writes a whole stream, with the data that `reader` still holds.
void pim_write(Arena *arena, const Pim *pim, Stage stage, Reader *reader);
