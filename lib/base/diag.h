// Diagnostics. Bad input exits 1 and bad usage 2, each with one message; a broken invariant aborts.
#pragma once

#include <stdarg.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

extern const char *tool_name;

// When set, `die` and REQUIRE call this in place of printing and exiting. It must not return, so it leaves by
// longjmp. The importer sets it around each ONNX node, to record that node's fault and go on to the others.
// Code that may run under it must therefore keep its memory in arenas, and hold no lock or open file.
extern void (*die_handler)(const char *message);

_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void die_errno(const char *format, ...) PRINTF_LIKE(1); // appends strerror(errno)
_Noreturn void die_usage(const char *format, ...) PRINTF_LIKE(1);
void notice(const char *format, ...) PRINTF_LIKE(1);

// The caller frees the text.
char *format_text(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

#define REQUIRE(condition, ...) ((condition) ? (void)0 : die(__VA_ARGS__))
