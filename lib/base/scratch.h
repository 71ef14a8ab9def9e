// Hidden folders for unfinished work, which do not outlast their process for long.
#pragma once

#include "base/arena.h"

// A path that does not exist yet, in this process's scratch folder inside `parent`. A NULL parent is $TMPDIR.
// The scratch folder is removed when the process exits or is told to stop. If the process is killed outright,
// the next process that needs scratch in the same parent removes it.
const char *scratch_path(Arena *arena, const char *parent);

void remove_tree(const char *path); // as far as it can; follows no link
