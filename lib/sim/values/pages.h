// Zeroed arrays of floats for the kernels.
#pragma once

#include "base/arena.h"

float *floats_aligned(Arena *arena, size_t count); // to a cache line

// For an array that will be touched all over: far fewer faults, where the system has such pages.
float *floats_on_huge_pages(Arena *arena, size_t count);
