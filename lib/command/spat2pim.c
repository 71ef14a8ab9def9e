// spat2pim has no options; pimcc and pimsweep would accept any that were listed here.
#include "command/spat2pim.h"

const Tool spat2pim_tool = {"spat2pim", "[FILE.sched]", 1,
                            "Write a schedule's jobs out as each core's calls, with their synchronisation.",
                            NULL};
