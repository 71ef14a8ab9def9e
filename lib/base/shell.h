// Quotes words for commands that users copy into a shell.
#pragma once

#include "base/arena.h"

// The text itself if no shell gives any of its characters a meaning, and otherwise the text in single quotes.
const char *shell_word(Arena *arena, const char *text);
