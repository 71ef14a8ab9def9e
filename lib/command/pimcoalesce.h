// The command line of pimcoalesce.
#pragma once

#include "base/options.h"

typedef struct {
    bool separate;
} PimcoalesceOptions;

extern const Tool pimcoalesce_tool;
extern PimcoalesceOptions pimcoalesce_options; // filled in by parse_options
