// The keys of a device file.
#include "sim/analog/device.h"

#include "base/settings.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const BuiltIn built_in_devices[] = {
#include "devices.inc"
    {0}};

// clang-format off
#define KEY(type, member, ...) {#member, SETTING_##type, offsetof(Device, member), __VA_ARGS__}
#define TERM(power) {"programming_noise_curve." #power, SETTING_REAL, offsetof(Device, curve[power]), !(power), -1e3, 1e3}
// clang-format on

static const Setting keys[] = {
    KEY(TEXT, description, 0, 0, 0),
    KEY(TEXT, cells, 0, 0, 0),
    KEY(TEXT, adc, 0, 0, 0),
    KEY(REAL, adc_limit, 0, 1e-6, 1e6),
    KEY(REAL, adc_range, 1, 1e-3, 1e3),
    KEY(REAL, headroom, 1, 1e-3, 1e3),
    KEY(INT, calibration_samples, 32, 1, INT_MAX),
    KEY(BOOL, round_results, true, 0, 1),
    KEY(REAL, on_off_ratio, 0, 1.001, 1e12),
    KEY(REAL, programming_error, 0, -1, 1),
    KEY(REAL, programming_noise, 0, 0, 10),
    TERM(0),
    TERM(1),
    TERM(2),
    TERM(3),
    TERM(4),
    KEY(REAL, read_noise, 0, 0, 10),
    KEY(REAL, read_noise_proportional, 0, 0, 10),
    KEY(REAL, stuck_on, 0, 0, 1),
    KEY(REAL, stuck_off, 0, 0, 1),
    KEY(REAL, drift_exponent, 0, 0, 1),
    KEY(REAL, drift_spread, 0, 0, 1),
    KEY(REAL, drift_start, 20, 1e-9, 1e12),
    KEY(REAL, flicker_noise, 0, 0, 10),
    KEY(REAL, read_time, 250e-9, 1e-12, 1e3),
    KEY(REAL, age, 0, 0, 1e12),
    KEY(BOOL, drift_compensation, false, 0, 1),
    KEY(REAL, wire_resistance, 0, 0, 1e6),
    KEY(REAL, on_resistance, 1e5, 1, 1e12),
};
static const Settings settings = {keys, LENGTH(keys)};

// Lists of keys are parted by spaces. These keys are each a CellFigure, and so may be a table.
static const char figure_keys[] =
    "programming_error programming_noise read_noise drift_exponent drift_spread flicker_noise";

// The keys that do nothing unless another is set.
static const struct {
    const char *keys, *needed; // any one of `needed` is enough
    bool is_property;          // of the cells, which a file may state whether or not a run shows it
} dependences[] = {
    {"age drift_start drift_compensation", "drift_exponent drift_spread flicker_noise", false},
    {"drift_exponent drift_spread", "age", true},
    {"drift_start drift_compensation", "age flicker_noise", true},
    {"read_time", "flicker_noise", false},
    {"programming_noise_curve", "programming_noise", false},
    {"on_resistance", "wire_resistance", true},
    {"on_off_ratio",
     "programming_error programming_noise read_noise read_noise_proportional stuck_on stuck_off "
     "drift_exponent drift_spread flicker_noise wire_resistance cells",
     true},
};

// Whether the list holds the key, or the array that the key is an item of.
static bool lists(const char *list, const Setting *key) {
    size_t length = strcspn(key->path, ".");
    for (const char *word = list; *word; word += strcspn(word, " "), word += *word == ' ')
        if (strcspn(word, " ") == length && !strncmp(word, key->path, length))
            return true;
    return false;
}

// NULL unless the key may be a table.
static CellFigure *figure_of(const Device *device, const Setting *key) {
    return lists(figure_keys, key) ? (CellFigure *)((const char *)device + key->offset) : NULL;
}

double figure_peak(const CellFigure *figure) {
    double peak = fabs(figure->constant);
    for (int i = 0; i < figure->points; i++)
        peak = fmax(peak, fabs(figure->values[i]));
    return peak;
}

// Handles only the keys that `dependences` lists, among which are no integers, and no text but `cells`.
static bool has_default(const Device *device, const Setting *key) {
    const void *member = (const char *)device + key->offset;
    if (figure_of(device, key))
        return !figure_peak(member);
    if (key->type == SETTING_TEXT)
        return !device->offset_cells;
    return (key->type == SETTING_BOOL ? *(const bool *)member : *(const double *)member) == key->fallback;
}

// A key that is assigned counts as set even at its default, so that a sweep may start from 0.
static bool sets_any(const Device *device, const char *assigned, const char *list) {
    for (const Setting *key = keys; key < keys + LENGTH(keys); key++)
        if (lists(list, key) && (lists(assigned, key) || !has_default(device, key)))
            return true;
    return false;
}

// An assignment that has no effect is refused. Such a key in a file draws a warning, unless it is a property
// of the cells.
static void check_effects(const Device *device, const char *source, const char *assigned) {
    for (int i = 0; i < LENGTH(dependences); i++) {
        if (sets_any(device, assigned, dependences[i].needed))
            continue;
        for (const Setting *key = keys; key < keys + LENGTH(keys); key++) {
            if (!lists(dependences[i].keys, key) || has_default(device, key))
                continue;
            if (lists(assigned, key) || !dependences[i].is_property)
                (lists(assigned, key) ? die : notice)(
                    "%s: %.*s has no effect, since the device sets none of: %s", source,
                    (int)strcspn(key->path, "."), key->path, dependences[i].needed);
        }
    }
}

static void read_table(CellFigure *figure, const Setting *key, const char *source, const json_t *table) {
    enum { MAX_CONDUCTANCE = 2 }; // programming can overshoot
    REQUIRE(json_array_size(table) >= 2 && json_array_size(table) <= MAX_TABLE_POINTS,
            "%s: the table of %s must have from 2 to %d points", source, key->path, MAX_TABLE_POINTS);
    *figure = (CellFigure){.points = (int)json_array_size(table)};
    for (int i = 0; i < figure->points; i++) {
        double *conductance = &figure->conductances[i], *value = &figure->values[i];
        REQUIRE(!json_unpack(json_array_get(table, i), "[F, F!]", conductance, value),
                "%s: point %d of %s must be [CONDUCTANCE, VALUE]", source, i + 1, key->path);
        REQUIRE(*conductance >= 0 && *conductance <= MAX_CONDUCTANCE,
                "%s: point %d of %s has the conductance %g, but that must be a fraction of the greatest, "
                "from 0 to %d",
                source, i + 1, key->path, *conductance, MAX_CONDUCTANCE);
        REQUIRE(!i || *conductance >= conductance[-1] + 1e-9,
                "%s: the conductances of %s must ascend, but point %d has %g after %g", source, key->path,
                i + 1, *conductance, conductance[-1]);
        REQUIRE(*value >= key->least && *value <= key->most,
                "%s: point %d of %s has the value %g, but that must be from %g to %g", source, i + 1,
                key->path, *value, key->least, key->most);
    }
}

// Reads the tables, which a Setting cannot hold, and returns the text without them.
static const char *take_tables(Arena *arena, Device *device, const char *source, const char *text) {
    json_t *tree = (json_t *)json_parse(source, text, strlen(text));
    for (const Setting *key = keys; key < keys + LENGTH(keys); key++) {
        if (figure_of(device, key) && json_is_array(json_object_get(tree, key->path))) {
            read_table(figure_of(device, key), key, source, json_object_get(tree, key->path));
            json_object_del(tree, key->path);
        }
    }
    size_t size = json_dumpb(tree, NULL, 0, JSON_ENCODE_ANY);
    char *rest = NEW(arena, char, size + 1);
    json_dumpb(tree, rest, size, JSON_ENCODE_ANY);
    return rest;
}

// Returns the key. A number takes the place of a table, and the other way round.
static const Setting *assign(Arena *arena, Device *device, const char *assignment) {
    for (const Setting *key = keys; key < keys + LENGTH(keys); key++) {
        size_t length = strlen(key->path);
        if (figure_of(device, key) && !strncmp(assignment, key->path, length) &&
            !strncmp(assignment + length, "=[", 2)) {
            const char *text = assignment + length + 1;
            read_table(figure_of(device, key), key, "--device-set",
                       json_parse(assignment, text, strlen(text)));
            return key;
        }
    }
    const Setting *key = settings_assign(arena, &settings, device, assignment);
    if (figure_of(device, key))
        figure_of(device, key)->points = 0;
    return key;
}

// Returns whether a key of two choices has the second. The first is its default.
static bool choose(const char **text, const char *source, const char *key, const char *first,
                   const char *second) {
    *text = **text ? *text : first;
    REQUIRE(!strcmp(*text, first) || !strcmp(*text, second), "%s: %s is '%s', but must be %s or %s", source,
            key, *text, first, second);
    return !strcmp(*text, second);
}

Device *device_parse(Arena *arena, const char *name, const char *text, Strings assignments) {
    Device *device = NEW(arena, Device, 1);
    device->name = basename(name);
    settings_parse(arena, &settings, device, name, take_tables(arena, device, name, text));
    const char *assigned = "";
    EACH (assignment, assignments) {
        const char *path = assign(arena, device, *assignment)->path;
        assigned = arena_printf(arena, "%.*s %s", (int)strcspn(path, "."), path, assigned);
    }
    device->lumped_adc = choose(&device->adc, name, "adc", "exact", "lumped");
    device->offset_cells = choose(&device->cells, name, "cells", "differential", "offset");
    REQUIRE(device->stuck_on + device->stuck_off <= 1, "%s: stuck_on and stuck_off add up to more than 1",
            name);
    REQUIRE(!device->adc_limit || device->adc_range == 1,
            "%s: adc_range has no effect, since adc_limit takes the place of the range that it scales", name);
    check_effects(device, name, assigned);
    return device;
}

Device *device_load(Arena *arena, const char *file_or_name, Strings assignments) {
    return device_parse(arena, file_or_name, settings_text(arena, file_or_name, built_in_devices, "device"),
                        assignments);
}

static void print_table(const CellFigure *figure, FILE *file) {
    for (int i = 0; i < figure->points; i++) {
        fputs(i ? ", [" : "[[", file);
        json_print_real(file, figure->conductances[i]);
        fputs(", ", file);
        json_print_real(file, figure->values[i]);
        fputs(i + 1 < figure->points ? "]" : "]]", file);
    }
}

// A key with a table has the constant 0, and the table is printed in its place.
void device_print(const Device *device, FILE *file) {
    char *text, line[64];
    FILE *memory = open_memstream(&text, &(size_t){0});
    REQUIRE(memory, "out of memory");
    settings_print(&settings, device, memory);
    REQUIRE(!fclose(memory), "out of memory");
    const char *rest = text;
    for (const Setting *key = keys; key < keys + LENGTH(keys); key++) {
        if (!figure_of(device, key) || !figure_of(device, key)->points)
            continue;
        int length = snprintf(line, sizeof line, "\n  \"%s\": ", key->path);
        const char *zero = strstr(rest, line) + length;
        fwrite(rest, 1, zero - rest, file);
        print_table(figure_of(device, key), file);
        rest = zero + 1;
    }
    fputs(rest, file);
    free(text);
}

void device_list(FILE *file) {
    settings_list(file, built_in_devices);
}
