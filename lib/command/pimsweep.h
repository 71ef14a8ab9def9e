// The command line of pimsweep, which pimgrid parses for it.
#pragma once

#include "base/options.h"

typedef struct {
    Strings axes; // each NAME=A,B,...
    Strings limits;
    const char *folder, *pareto, *best;
    int budget, search_seed; // a budget of 0 is the whole grid
    bool restart;
    int format; // a SheetFormat
    int rounds;
    double timeout;

    // For GNU parallel.
    const char *jobs;
    Strings logins, parallel;
    bool progress;
} PimsweepOptions;

extern const Option pimsweep_own_options[];
extern PimsweepOptions pimsweep_options; // filled in by parse_options
