// Reads and prints JSON with Jansson. json_scan.c reads what is too large for a tree.
#include "base/json.h"

#include "base/number.h"

#include <math.h>
#include <string.h>

size_t byte_order_mark_size(const void *text, size_t size) {
    return size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
}

const json_t *json_parse(const char *source, const char *text, size_t size) {
    static json_t *tree; // kept here, so that no error path has to free it
    json_decref(tree);
    json_error_t error;
    size_t mark = byte_order_mark_size(text, size);
    tree = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    REQUIRE(tree, "%s: line %d: not valid JSON: %s", source, error.line, error.text);
    return tree;
}

bool json_whole(const json_t *value, int64_t least, int64_t most, int64_t *number) {
    double real = json_number_value(value);
    if (!json_is_number(value) || real != floor(real) || real < (double)least || real > (double)most)
        return false;
    *number = (int64_t)real;
    return true;
}

void json_print_text(FILE *file, const char *text) {
    json_t *string = json_string(text);
    if (!string) {
        Arena *arena = arena_new(NULL);
        ARRAY(char) repaired = {0};
        for (; *text; text++)
            for (const char *part = *text & 0x80 ? "\xef\xbf\xbd" : (char[]){*text, '\0'}; *part; part++)
                PUSH(arena, repaired, *part);
        string = json_stringn(repaired.at, repaired.count);
        arena_free(arena);
    }
    json_dumpf(string, file, JSON_ENCODE_ANY);
    json_decref(string);
}

void json_print_real(FILE *file, double value) {
    char text[32] = "null";
    if (fabs(value) < INT_MAX && value == (int)value)
        snprintf(text, sizeof text, "%d", (int)value);
    else if (isfinite(value) && snprintf(text, sizeof text, "%.15g", value) && strtod(text, NULL) != value)
        snprintf(text, sizeof text, "%.17g", value);
    fputs(text, file);
}

void json_print_text_member(FILE *file, const char *before, const char *key, const char *text) {
    fprintf(file, "%s\"%s\": ", before, key);
    json_print_text(file, text);
}

void json_print_real_member(FILE *file, const char *before, const char *key, double value) {
    fprintf(file, "%s\"%s\": ", before, key);
    json_print_real(file, value);
}
