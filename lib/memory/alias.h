// Values become buffers and views of them.
#pragma once

#include "pim/pim.h"

// Drops what nothing reads, turns copies into views, and works in place. The order of calls is kept.
void bufferize(Arena *arena, Pim *pim);
