// The chip that a command line asks for: a file or a built-in one, with overrides. Each override must hold in
// the end, or figures would be labelled with a value that did not run.
#include "command/chip_options.h"

#include "base/number.h"
#include "base/options.h"

#include <stdlib.h>
#include <string.h>

// Setting either key of a pair discards the other.
static const char *const rival_keys[][2] = {
    {"adc_latency_cycle", "adc_cycles_per_bit"},    {"adc_dynamic_power", "adc_step_energy"},
    {"net_config_file_path", "hop_latency"},        {"net_config_file_path", "hop_energy"},
    {"net_config_file_path", "global_memory_hops"},
};

// The last assignment to the key, or NULL. An empty value states nothing.
static const char *assignment_to(Arena *arena, const ChipOptions *options, const char *key) {
    const char *found = NULL;
    EACH (assignment, options->assignments)
        if (keys_overlap(arena, *assignment, key) && strcspn(*assignment, "=") + 1 < strlen(*assignment))
            found = *assignment;
    return found;
}

static void require_no_rivals(Arena *arena, const ChipOptions *options) {
    for (int i = 0; i < LENGTH(rival_keys); i++) {
        const char *first = assignment_to(arena, options, rival_keys[i][0]);
        const char *second = assignment_to(arena, options, rival_keys[i][1]);
        if (first && second)
            die_usage("--set %s clashes with --set %s", first, second);
    }
}

// `wanted` is 0 if the option is not given.
static void require_kept(const char *option, int wanted, bool is_kept, const char *assignment) {
    if (wanted && assignment && !is_kept)
        die_usage("--%s %d clashes with --set %s", option, wanted, assignment);
}

// A file's layout gives way to a larger core count, but one from the command line must not.
static void require_layout(const Chip *chip, const char *assignment) {
    const char *value = strchr(assignment, '=') + 1;
    long first = strtol(value + strspn(value, "[ "), NULL, 10);
    if (first != (strstr(assignment, ".1=") ? chip->mesh_columns : chip->mesh_rows) ||
        (strpbrk(value, "x,") && strtol(strpbrk(value, "x,") + 1, NULL, 10) != chip->mesh_columns))
        die("--set %s has no room for %d cores", assignment, chip->cores);
}

static void apply_assignments(Arena *arena, Chip *chip, const ChipOptions *options) {
    chip_set_all(arena, chip, options->assignments);
    require_kept("core-count", options->cores, chip->cores == options->cores,
                 assignment_to(arena, options, "core_cnt"));
    require_kept("crossbar-count", options->crossbars, chip->crossbars == options->crossbars,
                 assignment_to(arena, options, "xbar_array_count"));
    require_kept("crossbar-size", options->crossbar_size, chip->crossbar_rows == options->crossbar_size,
                 assignment_to(arena, options, "xbar_size.0"));
}

Chip *chip_from_options(Arena *arena, const ChipOptions *options, int bits) {
    require_no_rivals(arena, options);
    Chip *chip = chip_load_for(arena, options->name, options->assignments);
    chip_resize(arena, chip, options->cores, options->crossbar_size, options->crossbars);
    apply_assignments(arena, chip, options);
    if (options->crossbar_size) {
        int cells = chip->crossbar_cells;
        chip_fit_columns(arena, chip, options->crossbar_size, bits);
        require_kept("crossbar-size", options->crossbar_size, chip->crossbar_cells == cells,
                     assignment_to(arena, options, "xbar_size.1"));
    }
    // These two follow the chip's sizes, so the stated values go in again once the sizes are final.
    const char *adcs = assignment_to(arena, options, "adc_count"),
               *layout = assignment_to(arena, options, "layout");
    if (adcs)
        chip_set(arena, chip, adcs);
    if (layout) {
        chip_set(arena, chip, layout);
        require_layout(chip, layout);
    }
    bool counts_cores = options->cores || layout || assignment_to(arena, options, "core_cnt");
    chip->grows = !options->name && !counts_cores;
    return chip;
}
