// Names the best design, and saves what reproduces it. If there is none, says which limit is in the way.
#include "sweep/best.h"

#include "base/shell.h"
#include "chip/components.h"
#include "chip/network.h"
#include "sweep/design.h"
#include "sweep/measure.h"

#include <math.h>

static const char *const saved_files[] = {BEST_CHIP, BEST_NETWORK, BEST_COMMANDS};

void require_room_for_best(const SweepFolder *folder) {
    for (int i = 0; i < LENGTH(saved_files); i++)
        folder_require_ours(folder, saved_files[i]);
}

void forget_best(const SweepFolder *folder) {
    for (int i = 0; i < LENGTH(saved_files); i++)
        folder_remove(folder, saved_files[i]);
}

static const char *design_text(Arena *arena, const Grid *grid, int design) {
    const char *text = "";
    EACH (axis, grid->axes)
        if (*axis->name && axis->option)
            text = arena_printf(arena, "%s %s=%s", text, axis->name, point_level(grid, design, axis)->label);
    return *text ? text + 1 : "the only design";
}

static bool runs_every_model(Results results, int design) {
    for (int model = 0; model < grid_models(results.grid); model++)
        if (!point_is_feasible(&(Criteria){0}, measurement_at(results, design, model)))
            return false;
    return true;
}

// A design that ran every model can only have grown unequally. If there is none, the model that failed most
// often is the one in the way.
static _Noreturn void die_of_failures(Arena *arena, Results results) {
    int designs = grid_designs(results.grid), most_failures = 0;
    for (int design = 0; design < designs; design++)
        REQUIRE(!runs_every_model(results, design),
                "no design runs every model on one chip; "
                "the default chip grows to fit each model, unless --chip or --core-count is given");
    const char *cause = "";
    for (int model = 0; model < grid_models(results.grid); model++) {
        for (int design = 0, failures = 0; design < designs; design++) {
            const Measurement *measurement = measurement_at(results, design, model);
            if (!measurement->cells || !*measurement->failure || ++failures <= most_failures)
                continue;
            most_failures = failures;
            cause = arena_printf(arena, "; %s fails with %s: %s",
                                 ITEM(ITEM(results.grid->axes, MODEL_AXIS).levels, model).label,
                                 design_text(arena, results.grid, design), measurement->failure);
        }
    }
    die("no design runs every model%s", cause);
}

static _Noreturn void die_of_limits(Arena *arena, Results results, const Criteria *criteria) {
    int designs = grid_designs(results.grid), working = 0, feasible = 0;
    for (int design = 0; design < designs; design++) {
        working += design_works(results, design);
        feasible += design_is_feasible(results, criteria, design);
    }
    if (!working)
        die_of_failures(arena, results);
    REQUIRE(!feasible, "no design has a figure for %s", criteria->best->name);
    EACH (limit, criteria->limits) {
        double nearest = NAN;
        for (int design = 0; design < designs; design++)
            if (design_works(results, design))
                nearest = (limit->direction == LESS_IS_BETTER ? fmin : fmax)(
                    nearest, design_worst(results, design, limit));
        REQUIRE(!isnan(nearest), "no design has a figure for %s", limit->metric->name);
        REQUIRE(limit_holds(limit, nearest), "no design that ran has %s; the nearest has %.8g", limit->text,
                nearest);
    }
    die("each limit is met by some design that ran, but none meets them all");
}

static void save_chip(Arena *arena, SweepFolder *folder, Results results, int design) {
    Grid saved = grid_read(arena, folder_path(folder, GRID_FILE));
    Chip *chip = design_chip(arena, folder, &saved, design);
    double measured_mm2 = design_mean(results, design, area_metric());
    while (chip->grows && chip_area(chip).mm2 < measured_mm2 * (1 - 1e-6)) // as the mapper grew it
        chip_resize(arena, chip, 2 * chip->cores, 0, 0);
    if (*chip->network_file) {
        FolderFile network = folder_create(folder, chip->network_file = BEST_NETWORK);
        network_print(chip, chip->link_rows.count, network.file);
        folder_commit(folder, network);
    }
    FolderFile output = folder_create(folder, BEST_CHIP);
    chip_print(chip, output.file);
    folder_commit(folder, output);
}

static void print_command(Arena *arena, Command command, const char *end, FILE *file) {
    EACH (word, command)
        fprintf(file, "%s%s", word == command.at ? "" : " ", shell_word(arena, *word));
    fputs(end, file);
}

// The commands have the user's own options and paths, so they can be edited and quoted.
static void save_commands(Arena *arena, SweepFolder *folder, const Grid *grid, int design) {
    FolderFile output = folder_create(folder, BEST_COMMANDS);
    fputs("# Reproduces the best design. Run it with sh, in the folder where pimsweep ran.\nset -e\n",
          output.file);
    Arguments arguments = point_arguments(arena, grid, design);
    EACH (model, ITEM(grid->axes, MODEL_AXIS).levels) {
        Command compiler = {0};
        ADD_WORDS(arena, &compiler, "pimcc");
        EACH (argument, arguments)
            if (receiver_of(argument->option) != TOOL_SIMULATOR)
                ADD_WORDS(arena, &compiler, arena_printf(arena, "--%s", argument->option->name),
                          argument->value);
        ADD_WORDS(arena, &compiler, as_operand(arena, model->value));
        for (RunKind run = 0; run < RUN_KINDS; run++) {
            if (!grid_needs_run(grid, run))
                continue;
            print_command(arena, compiler, " |\n    ", output.file);
            print_command(arena, simulation_command(arena, grid, arguments, run), "\n", output.file);
        }
    }
    folder_commit(folder, output);
}

void report_best(Arena *arena, SweepFolder *folder, Results results, const Criteria *criteria) {
    int design = best_design(results, criteria);
    if (design == NO_DESIGN)
        die_of_limits(arena, results, criteria);
    save_chip(arena, folder, results, design);
    save_commands(arena, folder, results.grid, design);
    const char *mean = arena_printf(arena, " as the %s mean of the models",
                                    criteria->best->has_arithmetic_mean ? "arithmetic" : "geometric");
    notice("best: %s, with %s %.8g%s", design_text(arena, results.grid, design), criteria->best->name,
           design_mean(results, design, criteria->best), grid_models(results.grid) > 1 ? mean : "");
    notice("its chip is %s, and %s reproduces it", folder_path(folder, BEST_CHIP),
           folder_path(folder, BEST_COMMANDS));
}
