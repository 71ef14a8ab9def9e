// The options of pimcoalesce, which pimcc and pimsweep also accept and pass on.
#include "command/pimcoalesce.h"

PimcoalesceOptions pimcoalesce_options;

static const Option options[] = {
    {"no-sharing", NULL, "give every buffer addresses of its own", .flag = &pimcoalesce_options.separate},
    {0},
};

const Tool pimcoalesce_tool = {"pimcoalesce", "[FILE.pim1]", 1,
                               "Pack buffers into local memory, and spill what does not fit.", options};
