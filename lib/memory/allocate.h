// Joins neighbouring work, and gives buffers and globals their addresses.
#pragma once

#include "pim/pim.h"

// Two calls become one if no other call comes between them on their cores, and each operand of the
// second continues that of the first.
void join_calls(Arena *arena, Pim *pim);

// With `shares`, buffers whose lives do not meet may have the same addresses. Dies if a memory is too small.
void assign_addresses(Arena *arena, Pim *pim, bool shares);
