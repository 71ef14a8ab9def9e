// Settings are read by flattening the JSON tree into dotted paths, and printed by nesting them again.
#include "base/settings.h"

#include "base/number.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 20, MAX_KEY_BYTES = 128, MAX_UNKNOWN_NAMED = 100 };

const char *settings_text(Arena *arena, const char *file_or_name, const BuiltIn *built_ins,
                          const char *kind) {
    const char *names = "";
    for (const BuiltIn *built_in = built_ins; built_in->name; built_in++) {
        if (!strcmp(built_in->name, file_or_name))
            return built_in->text;
        names = arena_printf(arena, "%s%s%s", names, *names ? ", " : "", built_in->name);
    }
    FILE *file = fopen(file_or_name, "rb");
    REQUIRE(file || errno != ENOENT || !*names, "%s is neither a file nor a built-in %s (%s)", file_or_name,
            kind, names);
    char *text = NEW(arena, char, MAX_FILE_BYTES + 1);
    size_t size = file ? fread(text, 1, MAX_FILE_BYTES, file) : 0;
    if (!file || ferror(file))
        die_errno("%s", file_or_name);
    fclose(file);
    REQUIRE(size < MAX_FILE_BYTES && size == strlen(text),
            "%s is not a %s file: it is binary or over %d bytes", file_or_name, kind, MAX_FILE_BYTES);
    return text;
}

void settings_list(FILE *file, const BuiltIn *built_ins) {
    for (; built_ins->name; built_ins++) {
        const json_t *tree = json_parse(built_ins->name, built_ins->text, strlen(built_ins->text));
        fprintf(file, "%-10s %s\n", built_ins->name, json_string_value(json_object_get(tree, "description")));
    }
}

double setting_number(const Setting *key, const void *record) {
    const void *member = (const char *)record + key->offset;
    return key->type == SETTING_INT    ? *(const int *)member
           : key->type == SETTING_LONG ? (double)*(const int64_t *)member
           : key->type == SETTING_BOOL ? *(const bool *)member
                                       : *(const double *)member;
}

static const char *text_of(const Setting *key, const void *record) {
    return *(const char *const *)((const char *)record + key->offset);
}

static void store(const Setting *key, void *record, double number, const char *text) {
    void *member = (char *)record + key->offset;
    if (key->type == SETTING_INT)
        *(int *)member = (int)number;
    else if (key->type == SETTING_LONG)
        *(int64_t *)member = (int64_t)number;
    else if (key->type == SETTING_BOOL)
        *(bool *)member = number != 0;
    else if (key->type == SETTING_REAL)
        *(double *)member = number;
    else
        *(const char **)member = text;
}

void setting_store(const Setting *key, void *record, double number) {
    assert(key->type != SETTING_TEXT);
    store(key, record, number, NULL);
}

static bool in_range(const Setting *key, double number) {
    return number >= key->least && number <= key->most &&
           (key->type == SETTING_REAL || number == floor(number));
}

static _Noreturn void die_of_range(const Setting *key, const char *source, double number) {
    die("%s: %s is %.15g, but must be a %snumber from %.15g to %.15g", source, key->path, number,
        key->type == SETTING_REAL ? "" : "whole ", key->least, key->most);
}

static int edit_distance(const char *a, const char *b) {
    int row[MAX_KEY_BYTES + 1], length = (int)strnlen(b, MAX_KEY_BYTES);
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (int i = 0; a[i] && i < MAX_KEY_BYTES; i++) {
        int diagonal = row[0]++;
        for (int j = 0; j < length; j++) {
            int best = MIN(diagonal + (tolower((unsigned char)a[i]) != b[j]), MIN(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    return row[length];
}

static const char *last_part(const char *path) {
    return strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
}

// Names an unknown key, and the nearest of all keys and objects: first by the last part of the path, then by
// the whole.
static const char *unknown_key(Arena *arena, const Settings *settings, const char *path) {
    const char *nearest = "";
    int least = INT_MAX;
    for (const Setting *key = settings->keys; key < settings->keys + settings->count; key++) {
        for (size_t end = 1; end <= strlen(key->path); end++) {
            if (key->path[end] && key->path[end] != '.')
                continue;
            const char *known = arena_copy(arena, key->path, end);
            int distance =
                MAX_KEY_BYTES * edit_distance(last_part(path), last_part(known)) + edit_distance(path, known);
            if (distance < least && !isdigit((unsigned char)*last_part(known)))
                least = distance, nearest = known;
        }
    }
    bool is_near = least / MAX_KEY_BYTES <= (int)strlen(last_part(nearest)) / 2;
    return is_near ? arena_printf(arena, "unknown key %s; did you mean %s?", path, nearest)
                   : arena_printf(arena, "unknown key %s", path);
}

// One JSON tree on its way into a record.
typedef struct {
    Arena *arena;
    const Settings *settings;
    void *record;
    const char *source;
    bool *given;
    Strings unknown; // paths
} Filling;

static void set_value(const Filling *filling, const Setting *key, const json_t *value) {
    const char *source = filling->source;
    filling->given[key - filling->settings->keys] = true;
    if (key->type == SETTING_TEXT) {
        REQUIRE(json_is_string(value), "%s: %s must be a string", source, key->path);
        store(key, filling->record, 0,
              arena_copy(filling->arena, json_string_value(value), json_string_length(value)));
        return;
    }
    bool is_flag = key->type == SETTING_BOOL;
    REQUIRE(json_is_number(value) || (is_flag && json_is_boolean(value)), "%s: %s must be %s", source,
            key->path, is_flag ? "true or false" : "a number");
    double number = json_is_true(value) + json_number_value(value);
    if (!in_range(key, number))
        die_of_range(key, source, number);
    store(key, filling->record, number, NULL);
}

static void set_tree(Filling *filling, const char *path, const json_t *value) {
    const Settings *settings = filling->settings;
    size_t length = strlen(path), items = 0;
    bool is_object = !length;
    for (const Setting *key = settings->keys; key < settings->keys + settings->count; key++) {
        if (strncmp(key->path, path, length) != 0 || (key->path[length] && key->path[length] != '.'))
            continue;
        if (!key->path[length]) {
            set_value(filling, key, value);
            return;
        }
        if (isdigit((unsigned char)key->path[length + 1]))
            set_value(filling, key, json_is_array(value) ? json_array_get(value, items) : value), items++;
        else
            is_object = true;
    }
    if (items) {
        REQUIRE(json_array_size(value) <= items, "%s: %s must have %zu items", filling->source, path, items);
        return;
    }
    if (!is_object) {
        PUSH(filling->arena, filling->unknown, path);
        return;
    }
    REQUIRE(json_is_object(value), "%s: %s must be a JSON object", filling->source,
            length ? path : "the file");
    const char *name;
    json_t *member;
    json_object_foreach((json_t *)value, name, member)
        set_tree(filling, arena_printf(filling->arena, "%s%s%s", path, length ? "." : "", name), member);
}

// Stores the JSON `text`, which is the value at `path`. Unknown keys are reported together, a line each.
static const bool *fill(Arena *arena, const Settings *settings, void *record, const char *source,
                        const char *path, const char *text) {
    Filling filling = {arena, settings, record, source, NEW(arena, bool, settings->count), {0}};
    set_tree(&filling, path, json_parse(source, text, strlen(text)));
    int count = filling.unknown.count;
    const char *lines = "";
    for (int i = 0; i < MIN(count, MAX_UNKNOWN_NAMED); i++)
        lines = arena_printf(arena, "%s%s%s", lines, count > 1 ? "\n  " : "",
                             unknown_key(arena, settings, filling.unknown.at[i]));
    REQUIRE(count != 1, "%s: %s", source, lines);
    REQUIRE(!count, "%s has %d unknown keys:%s%s", source, count, lines,
            count > MAX_UNKNOWN_NAMED ? "\n  ..." : "");
    return filling.given;
}

const bool *settings_parse(Arena *arena, const Settings *settings, void *record, const char *source,
                           const char *text) {
    for (const Setting *key = settings->keys; key < settings->keys + settings->count; key++)
        store(key, record, key->fallback, "");
    return fill(arena, settings, record, source, "", text);
}

// The key's path, without an array index, if `name` is its tail.
static const char *path_ending_in(Arena *arena, const Setting *key, const char *name) {
    const char *index = last_part(key->path);
    bool drop_index = isdigit((unsigned char)*index) && !isdigit((unsigned char)*last_part(name));
    size_t length = drop_index ? (size_t)(index - key->path - 1) : strlen(key->path), tail = strlen(name);
    bool matches = tail <= length && !memcmp(key->path + length - tail, name, tail) &&
                   (tail == length || key->path[length - tail - 1] == '.');
    return matches ? arena_copy(arena, key->path, length) : NULL;
}

const Setting *settings_assign(Arena *arena, const Settings *settings, void *record, const char *assignment) {
    const char *equals = strchr(assignment, '=');
    if (!equals)
        die_usage("'%s' must have the form KEY=VALUE", assignment);
    const char *name = arena_copy(arena, assignment, equals - assignment), *text = equals + 1, *path = NULL;
    const Setting *found = NULL;
    for (const Setting *key = settings->keys; key < settings->keys + settings->count; key++) {
        const char *match = path_ending_in(arena, key, name);
        REQUIRE(!match || !path || !strcmp(match, path), "%s: %s could be %s or %s; give more of its path",
                assignment, name, path, match);
        if (match)
            found = key, path = match;
    }
    if (!found)
        die("%s: %s", assignment, unknown_key(arena, settings, name));
    if (found->type == SETTING_TEXT) {
        store(found, record, 0, text);
        return found;
    }
    const char *times = strchr(text, 'x');
    if (times)
        text = arena_printf(arena, "[%.*s,%s]", (int)(times - text), text, times + 1);
    fill(arena, settings, record, assignment, path, text);
    return found;
}

void settings_check(const Settings *settings, const void *record, const char *source) {
    for (const Setting *key = settings->keys; key < settings->keys + settings->count; key++)
        if (key->type != SETTING_TEXT && !in_range(key, setting_number(key, record)) &&
            setting_number(key, record) != key->fallback)
            die_of_range(key, source, setting_number(key, record));
}

bool setting_is_stated(const Setting *key, const void *record) {
    return key->type == SETTING_TEXT ? *text_of(key, record) : in_range(key, setting_number(key, record));
}

// Prints the keys from `key` on whose paths share its first `prefix` bytes. Returns the next key.
static const Setting *print_container(const Settings *settings, const void *record, const Setting *key,
                                      size_t prefix, int depth, FILE *file) {
    const char *first = key->path, *separator = "";
    bool is_array = isdigit((unsigned char)first[prefix]);
    fputc(is_array ? '[' : '{', file);
    while (key < settings->keys + settings->count && !strncmp(key->path, first, prefix)) {
        if (!setting_is_stated(key, record)) {
            key++;
            continue;
        }
        const char *name = key->path + prefix;
        size_t length = strcspn(name, ".");
        fputs(separator, file);
        separator = is_array ? ", " : ",";
        if (!is_array)
            fprintf(file, "\n%*s\"%.*s\": ", 2 * depth + 2, "", (int)length, name);
        if (name[length])
            key = print_container(settings, record, key, prefix + length + 1, depth + 1, file);
        else if (key->type == SETTING_TEXT)
            json_print_text(file, text_of(key++, record));
        else if (key->type == SETTING_BOOL)
            fputs(setting_number(key++, record) ? "true" : "false", file);
        else
            json_print_real(file, setting_number(key++, record));
    }
    fprintf(file, "%s%*s%c", is_array ? "" : "\n", is_array ? 0 : 2 * depth, "", is_array ? ']' : '}');
    return key;
}

void settings_print(const Settings *settings, const void *record, FILE *file) {
    print_container(settings, record, settings->keys, 0, 0, file);
    fputc('\n', file);
}
