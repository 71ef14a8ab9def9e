// A column's name is words and then a unit, joined by underscores.
#include "inspect/label.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    const char *in_column, *in_label;
} Spelling;

static const Spelling whole_names[] = {
    {"top1_pct", "Top-1 accuracy (%)"},
    {"top1_sd_pct", "Top-1 s.d. (%)"},
    {"tops", "TOPS"},
    {"tops_per_w", "TOPS/W"},
    {"tops_per_mm2", "TOPS/mm²"},
    {"macs", "MACs"},
    {"adc_resolution", "ADC resolution (bits)"},
    {"dac_resolution", "DAC resolution (bits)"},
    {"cell_precision", "Cell precision (bits)"},
};

static const Spelling units[] = {{"_us", "µs"},       {"_ns", "ns"},   {"_uj", "µJ"}, {"_pj", "pJ"},
                                 {"_mw", "mW"},       {"_mm2", "mm²"}, {"_pct", "%"}, {"_per_s", "1/s"},
                                 {"_bytes", "bytes"}, {"_db", "dB"}};

static const char *const acronyms[] = {"adc", "dac", "io", "rob", "snr"};

static const Spelling *unit_of_column(const char *column) {
    for (int i = 0; i < LENGTH(units); i++) {
        size_t length = strlen(column), suffix = strlen(units[i].in_column);
        if (length > suffix && !strcmp(column + length - suffix, units[i].in_column))
            return &units[i];
    }
    return NULL;
}

static int stem_length(const char *column) {
    const Spelling *unit = unit_of_column(column);
    return (int)(strlen(column) - (unit ? strlen(unit->in_column) : 0));
}

static bool is_acronym(const char *word, size_t length) {
    for (int i = 0; i < LENGTH(acronyms); i++)
        if (length == strlen(acronyms[i]) && !strncmp(word, acronyms[i], length))
            return true;
    return false;
}

const char *name_in_words(Arena *arena, const char *name) {
    char *words = arena_copy(arena, name, stem_length(name));
    for (char *word = words; *word;) {
        size_t length = strcspn(word, "_-."), capitals = is_acronym(word, length) ? length : 0;
        for (size_t i = 0; i < capitals; i++)
            word[i] = (char)toupper((unsigned char)word[i]);
        word += length;
        if (*word)
            *word++ = ' ';
    }
    return words;
}

const char *column_unit(const char *column) {
    const Spelling *unit = unit_of_column(column);
    return unit ? unit->in_label : "";
}

const char *column_label(Arena *arena, const char *column) {
    for (int i = 0; i < LENGTH(whole_names); i++)
        if (!strcmp(column, whole_names[i].in_column))
            return whole_names[i].in_label;
    const char *words = name_in_words(arena, column), *unit = column_unit(column);
    char *label = *unit ? arena_printf(arena, "%s (%s)", words, unit) : arena_printf(arena, "%s", words);
    *label = (char)toupper((unsigned char)*label);
    return label;
}

const char *deviation_column(Arena *arena, const char *column) {
    int stem = stem_length(column);
    return arena_printf(arena, "%.*s_sd%s", stem, column, column + stem);
}
