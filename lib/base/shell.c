// Quoting by the rules of the POSIX shell.
#include "base/shell.h"

#include <string.h>

const char *shell_word(Arena *arena, const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,:/=+-";
    if (*text && !text[strspn(text, plain)])
        return text;
    char *word = NEW(arena, char, 4 * strlen(text) + sizeof "''"), *end = word;
    *end++ = '\'';
    for (; *text; text++)
        if (*text == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *text;
    *end = '\'';
    return word;
}
