// Diagnostics. Bad input exits 1 and bad usage 2, each with one message; a broken invariant aborts.
#pragma once

#include <stdarg.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

extern const char *tool_name;

// When set, `die` and REQUIRE call this in place of printing and exiting. It must not return.
extern void (*die_handler)(const char *message);

// Runs `action`, and returns NULL. If the action dies, a longjmp comes back here instead, and the message is
// returned; it lasts until the next `die`. The importer runs each ONNX node so, to report all faults at once.
// Code that may run under it must keep its memory in arenas, and use one thread.
const char *die_caught(void (*action)(void *context), void *context);

_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void die_errno(const char *format, ...) PRINTF_LIKE(1); // appends strerror(errno)
_Noreturn void die_usage(const char *format, ...) PRINTF_LIKE(1);
void notice(const char *format, ...) PRINTF_LIKE(1);

// The caller frees the text.
char *format_text(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

#define REQUIRE(condition, ...) ((condition) ? (void)0 : die(__VA_ARGS__))
