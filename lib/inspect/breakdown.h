// Where a mapped network's energy, area and time go.
#pragma once

#include "inspect/sheet.h"
#include "inspect/subject.h"

// Each gives the columns "component" or "layer", and then the figure, whose rows add up to the whole.
typedef Sheet Breakdown(Arena *arena, const Subject *subject, bool by_layer);
Breakdown break_down_energy, break_down_area, break_down_time;
