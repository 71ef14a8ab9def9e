// Reads the right class of each sample.
#pragma once

#include "isa/program.h"
#include "tensor/dense.h"

// `argument` names a tensor or a text file, of class numbers or of one-hot rows. Returns class numbers, the
// same count for each sample. They index the last axes of the program's first output.
Dense labels_read(Arena *arena, const char *argument, const Program *program, int samples);
