// Picks the options that shape the chip out of a design's arguments, and counts the weights that it must
// hold.
#include "sweep/design.h"

#include "chip/cost.h"
#include "command/chip_options.h"
#include "inspect/inspected.h"
#include "plan/candidates.h"
#include "sweep/measure.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_WEIGHT_BITS = 32 };

// "" for a flag, and NULL if the option is not given.
static const char *value_of(Arguments arguments, const char *name) {
    EACH (argument, arguments)
        if (!strcmp(argument->option->name, name))
            return argument->value ? argument->value : "";
    return NULL;
}

static int number_or(Arguments arguments, const char *name, int otherwise) {
    const char *value = value_of(arguments, name);
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

static int weight_bits_of(Arguments arguments) {
    return number_or(arguments, "weight-bits", number_or(arguments, "bits", 8));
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
    return chip_from_options(arena, &options, weight_bits_of(arguments));
}

// Only those that are sure to be on crossbars, by the bits that the model states, or else at 0.
static double *count_weights(Arena *arena, const Graph *graph, int bits) {
    double *counts = NEW(arena, double, MOST_WEIGHT_BITS + 1);
    Interner matrices = {.arena = arena};
    EACH (node, graph->nodes) {
        if (node->kind != NODE_CONV || may_use_vector_unit(graph, node, bits))
            continue;
        const Operand *weights = &node->inputs.at[1];
        int known = matrices.count;
        if (intern(&matrices, weights, sizeof *weights) == known)
            counts[node->weight_bits] += (double)VOLUME(weights->view);
    }
    return counts;
}

static const double *weights_at(ModelWeights *models, const SweepFolder *folder, const Grid *saved, int point,
                                int bits) {
    Arena *arena = models->variants.arena;
    int key[] = {point_variant(saved, point, STAGE_SPAT), bits};
    int number = intern(&models->variants, key, sizeof key);
    if (number == models->counts.count) {
        const char *path = folder_path(folder, imported_path(arena, saved, point));
        Inspected model = inspected_read(arena, path, NULL);
        inspected_require(arena, &model, STAGE_SPAT, STAGE_SPAT, "a sweep");
        PUSH(arena, models->counts, count_weights(arena, model.graph, bits));
    }
    return ITEM(models->counts, number);
}

// A plan may narrow any layer, so a design with one is never ruled out.
bool design_is_too_small(ModelWeights *models, const SweepFolder *folder, const Grid *saved, int design,
                         const Chip *chip) {
    Arguments arguments = point_arguments(models->variants.arena, saved, design);
    if (chip->grows || value_of(arguments, "plan") ||
        (can_write_crossbars(chip) && !value_of(arguments, "resident")))
        return false;
    for (int point = design; point < grid_points(saved); point += grid_designs(saved)) {
        const double *counts = weights_at(models, folder, saved, point, weight_bits_of(arguments));
        double rows = 0;
        for (int bits = 0; bits <= MOST_WEIGHT_BITS; bits++)
            if (counts[bits] > 0)
                rows += counts[bits] / chip_columns(chip, bits ? bits : weight_bits_of(arguments));
        if (floor(rows) > (double)chip->cores * chip->crossbars * chip->crossbar_rows)
            return true;
    }
    return false;
}
