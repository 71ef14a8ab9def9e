// The chip that a command line asks for: a file or a built-in one, with overrides.
#include "command/chip_options.h"

Chip *chip_from_options(Arena *arena, const ChipOptions *options, int bits) {
    Chip *chip = chip_load_for(arena, options->name, options->assignments);
    int cores = chip->cores;
    chip_resize(arena, chip, options->cores, options->crossbar_size, options->crossbars);
    EACH (assignment, options->assignments)
        chip_set(arena, chip, *assignment);
    if (options->crossbar_size)
        chip_fit_columns(chip, options->crossbar_size, bits);
    chip->grows = !options->name && !options->cores && chip->cores == cores;
    return chip;
}
