// The options of pimemit, which pimcc and pimsweep also accept and pass on.
#include "command/pimemit.h"

PimemitOptions pimemit_options;

static const Option options[] = {
    {"output", "DIR", "write an artifact directory, not a stream", 'o',
     .text = &pimemit_options.artifact.directory, .writes = true},
    {"json", NULL, "also write each core's program as JSON", .flag = &pimemit_options.artifact.json},
    {"full-network", NULL, "write the network table even above 256 cores",
     .flag = &pimemit_options.artifact.full_network},
    {0},
};

const Tool pimemit_tool = {"pimemit", "[FILE.pim2]", 1, "Unroll each core's program and cut out the weights.",
                           options};
