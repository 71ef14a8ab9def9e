// A struct that users fill from a JSON file or by KEY=VALUE. One table of keys gives the defaults, the
// checks, the spelling suggestions and the printed file.
#pragma once

#include "base/json.h"

typedef enum { SETTING_INT, SETTING_LONG, SETTING_BOOL, SETTING_REAL, SETTING_TEXT } SettingType;

typedef struct {
    const char *path; // "a.b" is key b of object a, and "a.0" is the first item of array a
    SettingType type;
    size_t offset;
    double fallback, least, most; // the fallback may lie outside the range, to mean "not stated"
} Setting;

// Keys of one object are neighbours in the table.
typedef struct {
    const Setting *keys;
    int count;
} Settings;

// A file that is compiled into the tools.
typedef struct {
    const char *name, *text;
} BuiltIn;

// The text of the built-in file of that name, or else of the file at that path. `built_ins` ends with an
// unnamed one, and `kind` is what errors call the file.
const char *settings_text(Arena *arena, const char *file_or_name, const BuiltIn *built_ins, const char *kind);
void settings_list(FILE *file, const BuiltIn *built_ins); // names, and each one's "description"

// Sets every key, from the JSON text or to its fallback. Returns, for each key, whether the text has it.
const bool *settings_parse(Arena *arena, const Settings *settings, void *record, const char *source,
                           const char *text);

// KEY may leave out leading parts of the path, and 64x32 stands for [64, 32]. Returns the key.
const Setting *settings_assign(Arena *arena, const Settings *settings, void *record, const char *assignment);

// One key's value. The first two are not for texts.
double setting_number(const Setting *key, const void *record);
void setting_store(const Setting *key, void *record, double number);
bool setting_is_stated(const Setting *key, const void *record); // in its range, or not empty

void settings_check(const Settings *settings, const void *record, const char *source);

// Leaves out the keys that are not stated.
void settings_print(const Settings *settings, const void *record, FILE *file);
