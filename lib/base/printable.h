// Names from users' files, made safe to show.
#pragma once

#include "base/arena.h"

#include <ctype.h>

// A copy with nothing in it that a terminal would obey.
static inline const char *printable(Arena *arena, const char *name) {
    char *copy = arena_printf(arena, "%s", name);
    for (char *at = copy; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    return copy;
}
