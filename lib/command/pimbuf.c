// pimbuf has no options; pimcc and pimsweep would accept any that were listed here.
#include "command/pimbuf.h"

const Tool pimbuf_tool = {"pimbuf", "[FILE.pim0]", 1,
                          "Turn copies into views, work in place and drop what nothing reads.", NULL};
