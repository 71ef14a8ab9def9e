// Explains why cores cannot go on.
#pragma once

#include "base/arena.h"
#include "isa/isa.h"

typedef struct {
    int core, index;
    const Instruction *instruction; // a send, recv or wait; NULL if the core has ended
} BlockedCore;

// `cores` has an entry for every core. If `others_run`, those that are not blocked may yet free the rest,
// and only a cycle is fatal.
void require_no_deadlock(Arena *arena, const BlockedCore *cores, int count, bool others_run);
_Noreturn void die_of_sizes(BlockedCore sender, BlockedCore receiver);
