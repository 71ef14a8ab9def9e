// spat2pim has no options; pimcc and pimsweep would accept any that were listed here.
#include "command/spat2pim.h"

const Tool spat2pim_tool = {"spat2pim", "[FILE.sched]", 1,
                            "Lower a schedule to operations on each core's values.", NULL};
