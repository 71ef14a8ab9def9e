// Where a mapped network's energy, area and time go.
#pragma once

#include "inspect/inspected.h"
#include "inspect/sheet.h"

// Each gives the columns "component" or "layer", and then the figure, whose rows add up to the whole.
// Energy and time are those of one sample, as in a sweep.
typedef Sheet Breakdown(Arena *arena, const Inspected *inspected, bool by_layer);
Breakdown break_down_energy, break_down_area, break_down_time;

// In a breakdown by layer, any other part has its name in parentheses.
static inline bool part_is_layer(const char *name) {
    return *name != '(';
}
