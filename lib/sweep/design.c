// Reads a design's arguments as spatmerge does, and counts the weights that its chip must hold.
#include "sweep/design.h"

#include "chip/cost.h"
#include "command/spatmerge.h"
#include "inspect/inspected.h"
#include "plan/candidates.h"
#include "sweep/measure.h"

#include <string.h>

enum { MOST_WEIGHT_BITS = 32 };

// The table of options can only fill in spatmerge's own variable, so that starts from its defaults each time.
static SpatmergeOptions mapper_options(Arena *arena, const Grid *saved, int design) {
    spatmerge_options = (SpatmergeOptions)SPATMERGE_DEFAULTS;
    Arguments arguments = point_arguments(arena, saved, design);
    EACH (argument, arguments)
        if (argument->option->passed_to == spatmerge_tool.name)
            option_store(arena, argument->option, argument->value);
    return spatmerge_options;
}

Chip *design_chip(Arena *arena, const SweepFolder *folder, const Grid *saved, int design) {
    SpatmergeOptions options = mapper_options(arena, saved, design);
    if (options.sizes.name && strchr(options.sizes.name, '/')) // a copy in work/, and not a built-in chip
        options.sizes.name = arena_printf(arena, "%s/%s", folder->path, options.sizes.name);
    return chip_from_options(arena, &options.sizes, spatmerge_target(&options).weight_bits);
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
    SpatmergeOptions options = mapper_options(models->variants.arena, saved, design);
    if (chip->grows || options.request.plan || (can_write_crossbars(chip) && !options.request.only_resident))
        return false;
    int weight_bits = spatmerge_target(&options).weight_bits;
    for (int point = design; point < grid_points(saved); point += grid_designs(saved)) {
        const double *counts = weights_at(models, folder, saved, point, weight_bits);
        double rows = 0;
        for (int bits = 0; bits <= MOST_WEIGHT_BITS; bits++)
            if (counts[bits] > 0)
                rows += counts[bits] / chip_columns(chip, bits ? bits : weight_bits);
        if (floor(rows) > (double)chip->cores * chip->crossbars * chip->crossbar_rows)
            return true;
    }
    return false;
}
