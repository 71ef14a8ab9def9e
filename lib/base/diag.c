// Diagnostics: one line on standard error, under the tool's name.
#include "base/diag.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *tool_name = "pimutils";
void (*die_handler)(const char *message);

#define FORMAT_INTO(message, format)                      \
    do {                                                  \
        va_list arguments;                                \
        va_start(arguments, format);                      \
        if (vasprintf(&(message), format, arguments) < 0) \
            abort();                                      \
        va_end(arguments);                                \
    } while (0)

void die(const char *format, ...) {
    static char *message; // static, so that a handler which jumps away leaks nothing
    free(message);
    FORMAT_INTO(message, format);
    if (die_handler)
        die_handler(message);
    notice("%s", message);
    exit(1);
}

static jmp_buf *catcher; // the innermost
static const char *caught_message;

static void jump_to_catcher(const char *message) {
    caught_message = message;
    longjmp(*catcher, 1);
}

const char *die_caught(void (*action)(void *context), void *context) {
    jmp_buf here, *outer_catcher = catcher;
    void (*outer_handler)(const char *) = die_handler;
    catcher = &here;
    die_handler = jump_to_catcher;
    if (!setjmp(here)) {
        action(context);
        caught_message = NULL;
    }
    die_handler = outer_handler;
    catcher = outer_catcher;
    return caught_message;
}

void die_errno(const char *format, ...) {
    static char *message;
    const char *cause = strerror(errno);
    free(message);
    FORMAT_INTO(message, format);
    die("%s: %s", message, cause);
}

void die_usage(const char *format, ...) {
    static char *message;
    FORMAT_INTO(message, format);
    notice("%s\nTry '%s --help'.", message, tool_name);
    exit(2);
}

void notice(const char *format, ...) {
    char *message;
    FORMAT_INTO(message, format);
    fprintf(stderr, "%s: %s\n", tool_name, message);
    free(message);
}

char *format_text(const char *format, va_list arguments) {
    char *text;
    REQUIRE(vasprintf(&text, format, arguments) >= 0, "out of memory");
    return text;
}
