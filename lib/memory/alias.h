// Lets results share buffers, which removes copies. pimbuf(1) states the rules.
#pragma once

#include "pim/price.h"

// Drops what nothing reads, turns copies into views, and works in place. The order of calls is kept. If each
// call's buffers fitted a core before, they still do.
void bufferize(Arena *arena, Pim *pim);

// For calls that have no order yet: makes those copies free that `bufferize` removes in nearly any order.
void discount_removable_copies(const Pim *pim, CallPrice *prices);
