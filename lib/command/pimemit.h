// The command line of pimemit.
#pragma once

#include "base/options.h"
#include "isa/artifact.h"

typedef struct {
    ArtifactOptions artifact;
} PimemitOptions;

extern const Tool pimemit_tool;
extern PimemitOptions pimemit_options; // filled in by parse_options
