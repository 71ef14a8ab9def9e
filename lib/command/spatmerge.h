// The command line of spatmerge.
#pragma once

#include "base/options.h"
#include "command/chip_options.h"
#include "search/map.h"

typedef struct {
    ChipOptions sizes;
    Request request;
    int bits, weight_bits, activation_bits; // 0 if they are not given
    int sum_width;                          // among the option's choices, or -1
    int goal, matmuls, scheduler;
    bool base_isa, reports, lists_chips, prints_chip;
    const char *plan_path;
} SpatmergeOptions;

#define SPATMERGE_DEFAULTS \
    { .request = {.effort = 1}, .goal = GOAL_LATENCY, .scheduler = SCHEDULER_DISPATCH, .sum_width = -1 }

extern const Tool spatmerge_tool;
extern SpatmergeOptions spatmerge_options; // filled in by parse_options

Target spatmerge_target(const SpatmergeOptions *given); // dies of a width that cannot be
