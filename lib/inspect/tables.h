// pimstat's tables. pimstat(1) explains their columns.
#pragma once

#include "inspect/inspected.h"
#include "inspect/sheet.h"

typedef Sheet Tabulator(Arena *arena, const Inspected *inspected);

Tabulator tabulate_summary, tabulate_layers, tabulate_cores, tabulate_crossbars, tabulate_mix, tabulate_edges,
    tabulate_links;

// The memory report, from Pim IR.
Tabulator tabulate_memory, tabulate_slots, tabulate_buffers, tabulate_shared_slots, tabulate_unshared_slots;
