// Picks the options that shape the chip out of a design's arguments.
#include "sweep/design.h"

#include "command/chip_options.h"

#include <stdlib.h>
#include <string.h>

static const char *value_of(Arguments arguments, const char *name) {
    EACH (argument, arguments)
        if (!strcmp(argument->option->name, name))
            return argument->value;
    return NULL;
}

static int number_or(Arguments arguments, const char *name, int otherwise) {
    const char *value = value_of(arguments, name);
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

Chip *design_chip(Arena *arena, const SweepFolder *folder, const Grid *saved, int design) {
    Arguments arguments = point_arguments(arena, saved, design);
    ChipOptions options = {.name = value_of(arguments, "chip"),
                           .cores = number_or(arguments, "core-count", 0),
                           .crossbar_size = number_or(arguments, "crossbar-size", 0),
                           .crossbars = number_or(arguments, "crossbar-count", 0)};
    if (options.name && strchr(options.name, '/')) // a copy in work/, and not a built-in chip
        options.name = arena_printf(arena, "%s/%s", folder->path, options.name);
    EACH (argument, arguments)
        if (!strcmp(argument->option->name, "set"))
            PUSH(arena, options.assignments, argument->value);
    return chip_from_options(arena, &options,
                             number_or(arguments, "weight-bits", number_or(arguments, "bits", 8)));
}
