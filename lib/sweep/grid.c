// Builds a grid from a command line, numbers its points, and saves it for the machines that run them.
#include "sweep/grid.h"

#include "base/files.h"
#include "base/intern.h"
#include "inspect/text.h"
#include "tensor/bytes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

// ---- Building

// A file's own name, or its folder's if it is model.onnx.
static const char *model_name(Arena *arena, const char *path) {
    char real[PATH_MAX];
    if (!strcmp(basename(path), "model.onnx")) {
        path = parent_of(arena, path);
        if (!basename(path)[strspn(basename(path), ".")] && realpath(path, real))
            path = real;
    }
    const char *name = basename(path), *suffix = strrchr(name, '.');
    return arena_copy(arena, name,
                      suffix && !strcmp(suffix, ".onnx") ? (size_t)(suffix - name) : strlen(name));
}

// If two models have one name, all are labelled by their paths.
static Axis model_axis(Arena *arena, Strings paths) {
    if (!paths.count)
        die_usage("name at least one model");
    Axis axis = {.name = "model"};
    Interner names = {.arena = arena};
    EACH (path, paths) {
        const char *name = model_name(arena, *path);
        intern(&names, name, strlen(name));
        PUSH(arena, axis.levels, (Level){name, *path});
    }
    EACH (level, axis.levels)
        level->label = plain_text(arena, names.count < paths.count ? level->value : level->label);
    return axis;
}

static Axis fixed_axis(Arena *arena, Argument argument) {
    Axis axis = {.name = "", .option = argument.option};
    PUSH(arena, axis.levels, argument.value ? (Level){"", argument.value} : (Level){"yes", ""});
    return axis;
}

static Axis varied_axis(Arena *arena, const Option *options, const char *text) {
    static const char name_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    size_t length = strspn(text, name_letters);
    if (!length || text[length] != '=')
        die_usage("--vary is '%s', but must be NAME=A,B,...", text);
    Axis axis = {.name = arena_copy(arena, text, length)};
    const char *key = NULL;
    if (!(axis.option = find_option(options, axis.name))) {
        bool is_device_key = !strncmp(axis.name, "device.", strlen("device."));
        axis.option = find_option(options, is_device_key ? "device-set" : "set");
        key = axis.name + (is_device_key ? strlen("device.") : 0);
    }
    if (receiver_of(axis.option) == TOOL_DRIVER)
        die_usage("%s cannot vary", axis.name);
    for (char *rest = arena_printf(arena, "%s", text + length + 1), *value; (value = strsep(&rest, ","));) {
        if (!*value)
            die_usage("--vary is '%s', but must be NAME=A,B,...", text);
        if (axis.option->flag && strcmp(value, "yes") != 0 && strcmp(value, "no") != 0)
            die_usage("--%s takes no argument, so its values are yes and no", axis.name);
        PUSH(arena, axis.levels,
             (Level){plain_text(arena, value), key ? arena_printf(arena, "%s=%s", key, value) : value});
    }
    return axis;
}

static const char *axis_text(Arena *arena, const Axis *axis) {
    return *axis->name ? arena_printf(arena, "--vary %s", axis->name)
                       : arena_printf(arena, "--%s%s%s", axis->option->name, axis->option->flag ? "" : " ",
                                      ITEM(axis->levels, 0).value);
}

// Only the tools know which different options set the same thing; prepare.c asks them.
static bool axes_clash(Arena *arena, const Axis *a, const Axis *b) {
    if (a->option != b->option || (!*a->name && !*b->name))
        return false;
    if (!a->option->texts || !strcmp(a->name, b->name))
        return true;
    return !strcmp(a->option->argument, "KEY=VALUE") &&
           keys_overlap(arena, ITEM(a->levels, 0).value, ITEM(b->levels, 0).value);
}

static bool has_option(const Grid *grid, int tool, const char *name) {
    EACH (axis, grid->axes)
        if (axis->option && receiver_of(axis->option) == tool && !strcmp(axis->option->name, name))
            return true;
    return false;
}

bool measures_accuracy(const Grid *grid) {
    return has_option(grid, TOOL_SIMULATOR, "labels");
}

static void require_sound_axis(Arena *arena, const Grid *grid, const Axis *axis) {
    const Option *option = axis->option;
    if (option->writes)
        die_usage("--%s cannot go with a sweep, because every point would write the same file", option->name);
    if (option->query || !strcmp(option->name, "json"))
        die_usage("--%s cannot go with a sweep, which prints its own table", option->name);
    if (receiver_of(option) == TOOL_SIMULATOR && !option->timing &&
        !(measures_accuracy(grid) && has_option(grid, TOOL_SIMULATOR, "input")))
        die_usage("accuracy needs -i and --labels, and --%s is for accuracy", option->name);
    for (const Axis *earlier = grid->axes.at; earlier < axis; earlier++)
        if (axes_clash(arena, earlier, axis))
            die_usage("%s clashes with %s", axis_text(arena, earlier), axis_text(arena, axis));
}

Grid grid_from_command_line(Arena *arena, const Option *options, const PimsweepOptions *own,
                            CommandLine line) {
    if (own->timeout < 0)
        die_usage("--timeout cannot be negative");
    Grid grid = {.rounds = own->rounds, .timeout = own->timeout};
    PUSH(arena, grid.axes, model_axis(arena, line.operands));
    EACH (argument, line.arguments)
        if (receiver_of(argument->option) != TOOL_DRIVER)
            PUSH(arena, grid.axes, fixed_axis(arena, *argument));
    EACH (text, own->axes)
        PUSH(arena, grid.axes, varied_axis(arena, options, *text));
    double points = 1;
    EACH (axis, grid.axes) {
        points *= axis->levels.count;
        if (axis->option)
            require_sound_axis(arena, &grid, axis);
    }
    REQUIRE(points <= MAX_POINTS, "the grid has %.0f points, over the limit of %d", points, MAX_POINTS);
    return grid;
}

// ---- Points

int grid_stride(const Grid *grid, const Axis *axis) {
    int stride = 1;
    while (++axis < grid->axes.at + grid->axes.count)
        stride *= axis->levels.count;
    return stride;
}

int grid_models(const Grid *grid) {
    return ITEM(grid->axes, MODEL_AXIS).levels.count;
}

int grid_designs(const Grid *grid) {
    return grid_stride(grid, &ITEM(grid->axes, MODEL_AXIS));
}

int grid_points(const Grid *grid) {
    return grid_models(grid) * grid_designs(grid);
}

const Level *point_level(const Grid *grid, int point, const Axis *axis) {
    return &ITEM(axis->levels, point / grid_stride(grid, axis) % axis->levels.count);
}

Arguments point_arguments(Arena *arena, const Grid *grid, int point) {
    Arguments arguments = {0};
    EACH (axis, grid->axes) {
        const Level *level = point_level(grid, point, axis);
        if (axis->option && !axis->option->flag)
            PUSH(arena, arguments, (Argument){axis->option, level->value});
        else if (axis->option && !strcmp(level->label, "yes"))
            PUSH(arena, arguments, (Argument){axis->option, NULL});
    }
    return arguments;
}

int point_variant(const Grid *grid, int point, Stage stage) {
    int variant = 0;
    EACH (axis, grid->axes)
        if (!axis->option || receiver_of(axis->option) <= (int)stage)
            variant = variant * axis->levels.count + (int)(point_level(grid, point, axis) - axis->levels.at);
    return variant;
}

// ---- The saved form: fields that each end in a NUL, since a value may hold any other byte

void grid_write(const Grid *grid, const char *fingerprint, FILE *file) {
    fprintf(file, "%s%c%s%c%d%c%.17g%c", VERSION, 0, fingerprint, 0, grid->rounds, 0, grid->timeout, 0);
    EACH (axis, grid->axes) {
        fprintf(file, "%s%c%s%c%d%c", axis->name, 0, axis->option ? axis->option->name : "", 0,
                axis->levels.count, 0);
        EACH (level, axis->levels)
            fprintf(file, "%s%c%s%c", level->label, 0, axis->option ? level->value : "", 0);
    }
}

// Takes the field off the front of `rest`.
static const char *next_field(Bytes *rest) {
    const uint8_t *field = rest->at, *end = rest->size ? memchr(field, 0, rest->size) : NULL;
    REQUIRE(end, "%s is cut short", rest->name);
    rest->size -= end + 1 - field;
    rest->at = end + 1;
    return (const char *)field;
}

Grid grid_read(Arena *arena, const char *path) {
    const Option *options = with_passed_options(arena, pimsweep_own_options);
    Bytes rest = bytes_load(arena, path, INT_MAX);
    const char *version = next_field(&rest);
    REQUIRE(!strcmp(version, VERSION), "the sweep is of pimutils %s, but this machine has %s", version,
            VERSION);
    next_field(&rest); // the fingerprint
    Grid grid = {.rounds = (int)strtol(next_field(&rest), NULL, 10)};
    grid.timeout = strtod(next_field(&rest), NULL);
    double points = 1;
    do {
        Axis axis = {.name = next_field(&rest)};
        const char *option = next_field(&rest);
        axis.option = find_option(options, option);
        for (long count = strtol(next_field(&rest), NULL, 10); count > 0; count--) {
            const char *label = next_field(&rest);
            PUSH(arena, axis.levels, (Level){label, next_field(&rest)});
        }
        points *= axis.levels.count;
        REQUIRE(axis.option || !grid.axes.count, "%s: no tool on this machine takes --%s", path, option);
        REQUIRE(points >= 1 && points <= MAX_POINTS, "%s is damaged", path);
        PUSH(arena, grid.axes, axis);
    } while (rest.size);
    return grid;
}
