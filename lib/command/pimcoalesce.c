// The options of pimcoalesce, which pimcc and pimsweep also accept and pass on.
#include "command/pimcoalesce.h"

PimcoalesceOptions pimcoalesce_options;

static const Option options[] = {
    {"no-sharing", NULL, "give every buffer addresses of its own", .flag = &pimcoalesce_options.separate},
    {0},
};

const Tool pimcoalesce_tool = {"pimcoalesce", "[FILE.pim1]", 1,
                               "Join adjacent copies and transfers, and pack buffers into memory.", options};
