// The keys of a device file.
#include "sim/analog/device.h"

#include "base/settings.h"

#include <limits.h>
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
    KEY(TEXT, adc, 0, 0, 0),
    KEY(REAL, adc_range, 1, 1e-3, 1e3),
    KEY(REAL, headroom, 1, 1e-3, 1e3),
    KEY(INT, calibration_samples, 16, 1, INT_MAX),
    KEY(BOOL, round_results, true, 0, 1),
    KEY(REAL, on_off_ratio, 0, 1.001, 1e12),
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
    KEY(REAL, age, 0, 0, 1e12),
    KEY(BOOL, drift_compensation, false, 0, 1),
};
static const Settings settings = {keys, LENGTH(keys)};

// The keys that do nothing unless another is set. Lists are parted by spaces.
static const struct {
    const char *keys, *needed; // any one of `needed` is enough
    bool is_property;          // of the cells, which a file may state whether or not a run shows it
} dependences[] = {
    {"age drift_start drift_compensation", "drift_exponent drift_spread", false},
    {"drift_exponent drift_spread drift_start drift_compensation", "age", true},
    {"programming_noise_curve", "programming_noise", false},
    {"on_off_ratio",
     "programming_noise read_noise read_noise_proportional stuck_on stuck_off drift_exponent drift_spread",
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

static bool has_default(const Device *device, const Setting *key) {
    const void *member = (const char *)device + key->offset;
    return (key->type == SETTING_BOOL ? *(const bool *)member : *(const double *)member) == key->fallback;
}

// A key that is assigned counts as set even at its default, so that a sweep may start from 0.
static bool sets_any(const Device *device, const char *assigned, const char *list) {
    for (const Setting *key = keys; key < keys + LENGTH(keys); key++)
        if (lists(list, key) && (lists(assigned, key) || !has_default(device, key)))
            return true;
    return false;
}

// An assignment that has no effect is refused. A file that has one still opens, with a warning.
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

Device *device_parse(Arena *arena, const char *name, const char *text, Strings assignments) {
    Device *device = NEW(arena, Device, 1);
    device->name = basename(name);
    settings_parse(arena, &settings, device, name, text);
    const char *assigned = "";
    EACH (assignment, assignments) {
        const char *path = settings_assign(arena, &settings, device, *assignment)->path;
        assigned = arena_printf(arena, "%.*s %s", (int)strcspn(path, "."), path, assigned);
    }
    check_effects(device, name, assigned);
    device->adc = *device->adc ? device->adc : "lumped";
    device->exact_adc = !strcmp(device->adc, "exact");
    REQUIRE(device->exact_adc || !strcmp(device->adc, "lumped"),
            "%s: adc is '%s', but must be lumped or exact", name, device->adc);
    REQUIRE(device->stuck_on + device->stuck_off <= 1, "%s: stuck_on and stuck_off add up to more than 1",
            name);
    return device;
}

Device *device_load(Arena *arena, const char *file_or_name, Strings assignments) {
    return device_parse(arena, file_or_name, settings_text(arena, file_or_name, built_in_devices, "device"),
                        assignments);
}

void device_print(const Device *device, FILE *file) {
    settings_print(&settings, device, file);
}

void device_list(FILE *file) {
    settings_list(file, built_in_devices);
}
