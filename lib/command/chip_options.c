// The chip that a command line asks for: a file or a built-in one, with overrides. Each override must hold in
// the end, or figures would be labelled with a value that did not run.
#include "command/chip_options.h"

#include "base/number.h"
#include "base/options.h"

#include <string.h>

// The last assignment to the key, or NULL. An empty value states nothing.
static const char *assignment_to(Arena *arena, const ChipOptions *options, const char *key) {
    const char *found = NULL;
    EACH (assignment, options->assignments)
        if (keys_overlap(arena, *assignment, key) && strcspn(*assignment, "=") + 1 < strlen(*assignment))
            found = *assignment;
    return found;
}

// A mesh's costs take the place of a network file, so one of the two would be discarded.
static void require_one_network(Arena *arena, const ChipOptions *options) {
    static const char *const mesh_keys[] = {"hop_latency", "hop_energy", "global_memory_hops"};
    const char *file = assignment_to(arena, options, "net_config_file_path");
    for (int i = 0; file && i < LENGTH(mesh_keys); i++) {
        const char *mesh = assignment_to(arena, options, mesh_keys[i]);
        if (mesh)
            die_usage("--set %s clashes with --set %s", file, mesh);
    }
}

// `wanted` is 0 if the option is not given.
static void require_kept(const char *option, int wanted, bool is_kept, const char *assignment) {
    if (wanted && assignment && !is_kept)
        die_usage("--%s %d clashes with --set %s", option, wanted, assignment);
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
    require_one_network(arena, options);
    Chip *chip = chip_load_for(arena, options->name, options->assignments);
    chip_resize(arena, chip, options->cores, options->crossbar_size, options->crossbars);
    apply_assignments(arena, chip, options);
    if (options->crossbar_size) {
        int cells = chip->crossbar_cells;
        chip_fit_columns(arena, chip, options->crossbar_size, bits);
        require_kept("crossbar-size", options->crossbar_size, chip->crossbar_cells == cells,
                     assignment_to(arena, options, "xbar_size.1"));
    }
    // Fitting the columns scales the ADCs, so a stated count goes in again.
    const char *adcs = assignment_to(arena, options, "adc_count");
    if (adcs && options->crossbar_size)
        chip_set(arena, chip, adcs);
    bool counts_cores = options->cores || assignment_to(arena, options, "core_cnt") ||
                        assignment_to(arena, options, "layout");
    chip->grows = !options->name && !counts_cores;
    return chip;
}
