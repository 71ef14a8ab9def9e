// The migration from stream format 1. Stages spat and program have not changed.
#pragma once

#include "job/mapping.h"

// Keeps the blocks, the tasks and their cores. The mapping has no jobs or turns yet, and is not verified.
void read_format_1_mapping(Arena *arena, Reader *reader, Mapping *mapping);

// Adds the type, and the syncs and waits. The calls keep their order.
Pim *read_format_1_pim(Arena *arena, Reader *reader);
