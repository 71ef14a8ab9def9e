// A table of numbers as text, as numpy.savetxt, a spreadsheet or an editor saves it.
#pragma once

#include "tensor/dense.h"

// Whether there are no control characters but white space. Every binary tensor format has some.
bool is_plain_text(const Bytes *bytes);

// Returns a matrix with a row for each line that has numbers. Numbers are parted by white space, commas or
// semicolons. Empty lines, comments after '#' and headings above the first number are skipped.
Dense text_parse(Arena *arena, const Bytes *bytes);
