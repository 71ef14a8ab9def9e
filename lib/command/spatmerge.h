// The command line of spatmerge.
#pragma once

#include "base/options.h"
#include "command/chip_options.h"
#include "search/map.h"

typedef struct {
    ChipOptions sizes;
    Request request;
    int width, goal, scheduler;
    bool base_isa, reports, lists_chips, prints_chip;
    const char *plan_path;
} SpatmergeOptions;

extern const Tool spatmerge_tool;
extern SpatmergeOptions spatmerge_options; // filled in by parse_options
