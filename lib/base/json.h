// JSON files as people save them: with a byte-order mark, CRLF or gzip, and 128.0 for 128.
#pragma once

#include "base/arena.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

// 3 if the text starts with the byte-order mark of UTF-8, and otherwise 0.
size_t byte_order_mark_size(const void *text, size_t size);

// A whole tree, for small files. It lasts until the next call.
const json_t *json_parse(const char *source, const char *text, size_t size);

// Whether the value is a whole number from `least` to `most`.
bool json_whole(const json_t *value, int64_t least, int64_t most, int64_t *number);

// What json_scan reports for each value, and for each container as it opens and closes.
typedef struct {
    enum { EVENT_NUMBER, EVENT_TEXT, EVENT_OTHER, EVENT_OBJECT, EVENT_ARRAY, EVENT_CLOSE } type;
    int depth;               // 0 for the outermost value
    const char *const *keys; // keys[d] names the value at depth d, from 1 to `depth`; "" in an array
    double number;           // also 0 or 1 for false or true
    const char *text;
} JsonEvent;

// Reads a large file in constant memory. Keys and texts are cut to 63 bytes. Closes `file`.
void json_scan(Arena *arena, const char *source, int file,
               void (*visit)(void *context, const JsonEvent *event), void *context);

void json_print_text(FILE *file, const char *text); // quoted; bytes that are not UTF-8 become U+FFFD
void json_print_real(FILE *file, double value);     // short, yet exact; null unless finite

// A member of an object, after the text `before`.
void json_print_text_member(FILE *file, const char *before, const char *key, const char *text);
void json_print_real_member(FILE *file, const char *before, const char *key, double value);
