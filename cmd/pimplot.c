// pimplot: pictures of any stream or program, and charts of tables.
#include "base/files.h"
#include "base/number.h"
#include "base/options.h"
#include "inspect/breakdown.h"
#include "inspect/label.h"
#include "inspect/plot.h"
#include "inspect/text.h"

#include <libgen.h>
#include <limits.h>

// A picture has one of three sources: a stream or program, a table, or a breakdown of several programs.
static const struct Picture {
    const char *name;
    Plotter *plot;
    Stage first, last;
    void (*plot_table)(Arena *arena, const Sheet *sheet, const ChartOptions *options, FILE *out);
    Breakdown *break_down;
} pictures[] = {
    {"graph", plot_graph, STAGE_SPAT, .last = STAGE_SCHED},
    {"floorplan", plot_floorplan, STAGE_SCHED, .last = STAGE_PROGRAM},
    {"timeline", plot_timeline, STAGE_SCHED, .last = STAGE_PROGRAM},
    {"memory", plot_memory, STAGE_PIM0, .last = STAGE_PIM2},
    {"chart", .plot_table = plot_chart},
    {"bars", .plot_table = plot_bars},
    {"energy", NULL, STAGE_SCHED, STAGE_PROGRAM, .break_down = break_down_energy},
    {"area", NULL, STAGE_SCHED, STAGE_PROGRAM, .break_down = break_down_area},
    {"time", NULL, STAGE_SCHED, STAGE_PROGRAM, .break_down = break_down_time},
};
#define PICTURE_NAMES "graph, floorplan, timeline, memory, chart, bars, energy, area or time"

static const struct Picture *find_picture(Strings operands) {
    for (int i = 0; operands.count && i < LENGTH(pictures); i++)
        if (!strcmp(pictures[i].name, operands.at[0]))
            return &pictures[i];
    die_usage("name a picture first: " PICTURE_NAMES);
}

static Inspected inspected_for(Arena *arena, const struct Picture *picture, const char *path,
                               const char *chip) {
    Inspected inspected = inspected_read(arena, path, chip);
    inspected_require(arena, &inspected, picture->first, picture->last, picture->name);
    return inspected;
}

// Each file's own name without ".program". If two of those are the same, all go by their paths.
static Strings bar_names(Arena *arena, Strings paths) {
    Strings names = {0};
    Interner distinct_names = {.arena = arena}, distinct_paths = {.arena = arena};
    EACH (path, paths) {
        char *name = basename(arena_printf(arena, "%s", *path)), *suffix = strrchr(name, '.');
        if (suffix && suffix > name && !strcmp(suffix, ".program"))
            *suffix = '\0';
        intern(&distinct_names, name, strlen(name));
        if (intern(&distinct_paths, *path, strlen(*path)) < PUSH(arena, names, name))
            die_usage("%s is named twice", *path);
    }
    for (int i = 0; i < names.count; i++)
        names.at[i] = plain_text(arena, distinct_names.count < paths.count ? paths.at[i] : names.at[i]);
    return names;
}

// `parts` has the names in its second column.
static void join_unpicked_layers(Arena *arena, Sheet *parts, const PlotOptions *plot) {
    int rows = sheet_rows(parts);
    const char **names = NEW(arena, const char *, rows);
    for (int row = 0; row < rows; row++)
        names[row] = sheet_row(parts, row)[1].text;
    const bool *picked = pick_layers(arena, names, rows, plot);
    for (int row = 0; row < rows; row++)
        if (!picked[row] && part_is_layer(names[row]))
            ITEM(parts->cells, row * parts->columns.count + 1) = TEXT("(other layers)");
}

static void plot_breakdown(Arena *arena, const struct Picture *picture, Strings paths, const char *chip,
                           const PlotOptions *plot, ChartOptions options, FILE *out) {
    bool by_layer = options.by && !strcmp(options.by, "layer");
    if (options.by && !by_layer && strcmp(options.by, "component") != 0)
        die_usage("--by must be component or layer for %s", picture->name);
    Strings names = bar_names(arena, paths);
    Sheet all = sheet_new(arena, "bar part value");
    for (int i = 0; i < MAX(paths.count, 1); i++) {
        Inspected inspected = inspected_for(arena, picture, paths.count ? paths.at[i] : NULL, chip);
        Sheet parts = picture->break_down(arena, &inspected, by_layer);
        options.y = all.columns.at[2] = parts.columns.at[1];
        for (int row = 0; row < sheet_rows(&parts); row++)
            ROW(&all, TEXT(names.count ? names.at[i] : ""),
                by_layer ? sheet_row(&parts, row)[0]
                         : TEXT(name_in_words(arena, sheet_row(&parts, row)[0].text)),
                sheet_row(&parts, row)[1]);
    }
    if (by_layer)
        join_unpicked_layers(arena, &all, plot);
    options.is_by_layer = by_layer && !plot->layers.count;
    options.x = "bar";
    options.by = "part";
    plot_bars(arena, &all, &options, out);
}

// Returns whether any of the options is given.
static bool settle_figure(Arena *arena, FigureOptions *figure) {
    const char **texts[] = {&figure->title, &figure->x_label, &figure->y_label};
    for (int i = 0; i < LENGTH(texts); i++)
        *texts[i] = *texts[i] ? plain_text(arena, *texts[i]) : NULL;
    return figure->title || figure->x_label || figure->y_label || figure->width_mm != 0 ||
           figure->height_mm != 0;
}

int main(int argc, char **argv) {
    PlotOptions plot = {.core = FULLEST_CORE};
    ChartOptions chart = {0};
    const char *target = "-", *chip = NULL;
    const char *names[LENGTH(pictures) + 1] = {0};
    for (int i = 0; i < LENGTH(pictures); i++)
        names[i] = pictures[i].name;
    const Option options[] = {
        {"output", "FILE", "write there, not to standard output", 'o', .text = &target, .writes = true},
        {"title", "TEXT", "a title above the figure", .text = &chart.figure.title},
        {"x-label", "TEXT", "the label of the axis across", .text = &chart.figure.x_label},
        {"y-label", "TEXT", "chart: the label of the axis up", .text = &chart.figure.y_label},
        {"width", "MM", "of the figure as it is printed (85)", .real = &chart.figure.width_mm},
        {"height", "MM", "of the figure as it is printed", .real = &chart.figure.height_mm},
        {"compact", NULL, "draw a stream or program as a figure for a paper", .flag = &plot.is_compact},
        {"layer", "PATTERN", "pick out these layers; may be repeated", 'l', .texts = &plot.layers},
        {"from", "US", "timeline: start at this microsecond", .real = &plot.from_us},
        {"to", "US", "timeline: end at this microsecond", .real = &plot.to_us},
        {"core", "N", "memory: show this core, not the fullest", .number = &plot.core},
        {"chip", "FILE|NAME", "time a program on this chip, not its own", .text = &chip},
        {"x-column", "COLUMN", "chart: across (latency_us); bars: their names", 'x', .text = &chart.x},
        {"y-column", "COLUMN", "chart: up (energy_uj); bars: their lengths", 'y', .text = &chart.y},
        {"by", "COLUMN", "a colour for each value; energy, area, time: component or layer",
         .text = &chart.by},
        {"marker", "COLUMN", "chart: a marker for each value of this column", .text = &chart.marker},
        {"error", "COLUMN", "chart: error bars of this length each way", .text = &chart.error},
        {"lines", NULL, "chart: join the points of each colour and marker", .flag = &chart.lines},
        {"log-x", NULL, "chart: a logarithmic scale across", .flag = &chart.log_x},
        {"log-y", NULL, "chart: a logarithmic scale up", .flag = &chart.log_y},
        {"linear-x", NULL, "chart: a linear scale across", .flag = &chart.linear_x},
        {"linear-y", NULL, "chart: a linear scale up", .flag = &chart.linear_y},
        {"percent", NULL, "draw each bar as shares of its own total", .flag = &chart.as_shares},
        {.choices = names},
    };
    Arena *arena = arena_new(NULL);
    const Tool tool = {"pimplot", "PICTURE [STREAM|PROGRAM|TSV]...", INT_MAX,
                       "Draw a stream, a program or a table, in SVG, or the graph in Graphviz's language.\n"
                       "PICTURE is " PICTURE_NAMES ".",
                       options};
    Strings operands = parse_options(arena, argc, argv, &tool);
    const struct Picture *picture = find_picture(operands);
    Strings paths = {operands.at + 1, operands.count - 1, 0};
    if (paths.count > 1 && !picture->break_down)
        die_usage("unexpected argument '%s'", paths.at[1]);
    if ((chart.log_x && chart.linear_x) || (chart.log_y && chart.linear_y))
        die_usage("an axis cannot be both logarithmic and linear");
    if (picture->plot_table == plot_bars && (!chart.x || !chart.y))
        die_usage("bars need -x for their names and -y for their lengths");
    plot.is_compact |= settle_figure(arena, &chart.figure);
    plot.figure = chart.figure;
    chart.x = chart.x ? chart.x : "latency_us";
    chart.y = chart.y ? chart.y : "energy_uj";

    OutputFile output = output_open(arena, target);
    if (picture->plot) {
        Inspected inspected = inspected_for(arena, picture, sole_operand(paths), chip);
        picture->plot(arena, &inspected, &plot, output.file);
    } else if (picture->plot_table) {
        const char *name = text_to_stdin(sole_operand(paths));
        Sheet sheet = sheet_read(arena, stdin, name);
        picture->plot_table(arena, &sheet, &chart, output.file);
    } else {
        plot_breakdown(arena, picture, paths, chip, &plot, chart, output.file);
    }
    output_commit(&output);
    return 0;
}
