// pimplot: pictures of any stream or program, and charts of tables.
#include "base/files.h"
#include "base/options.h"
#include "inspect/plot.h"
#include "inspect/text.h"

static const struct Picture {
    const char *name;
    Plotter *plot; // NULL for the chart, which reads a table
    Stage first, last;
} pictures[] = {
    {"graph", plot_graph, STAGE_SPAT, STAGE_SCHED},
    {"floorplan", plot_floorplan, STAGE_SCHED, STAGE_PROGRAM},
    {"timeline", plot_timeline, STAGE_SCHED, STAGE_PROGRAM},
    {"memory", plot_memory, STAGE_PIM0, STAGE_PIM2},
    {.name = "chart"},
};

static const struct Picture *find_picture(Strings operands) {
    for (int i = 0; operands.count && i < LENGTH(pictures); i++)
        if (!strcmp(pictures[i].name, operands.at[0]))
            return &pictures[i];
    die_usage("name a picture first: graph, floorplan, timeline, memory or chart");
}

int main(int argc, char **argv) {
    PlotOptions plot = {.core = FULLEST_CORE};
    ChartOptions chart = {.x = "latency_us", .y = "energy_uj"};
    const char *target = "-", *chip = NULL;
    const char *names[LENGTH(pictures) + 1] = {0};
    for (int i = 0; i < LENGTH(pictures); i++)
        names[i] = pictures[i].name;
    const Option options[] = {
        {"output", "FILE", "write there, not to standard output", 'o', .text = &target, .writes = true},
        {"layer", "PATTERN", "pick out these layers; may be repeated", 'l', .texts = &plot.layers},
        {"from", "US", "timeline: start at this microsecond", .real = &plot.from_us},
        {"to", "US", "timeline: end at this microsecond", .real = &plot.to_us},
        {"core", "N", "memory: show this core, not the fullest", .number = &plot.core},
        {"chip", "FILE|NAME", "time a program on this chip, not its own", .text = &chip},
        {"x-column", "COLUMN", "chart: across (latency_us)", 'x', .text = &chart.x},
        {"y-column", "COLUMN", "chart: up (energy_uj)", 'y', .text = &chart.y},
        {"by", "COLUMN", "chart: a colour for each value of this column", .text = &chart.by},
        {"lines", NULL, "chart: join the points of each colour", .flag = &chart.lines},
        {"log-x", NULL, "chart: a logarithmic scale across", .flag = &chart.log_x},
        {"log-y", NULL, "chart: a logarithmic scale up", .flag = &chart.log_y},
        {.choices = names},
    };
    Arena *arena = arena_new(NULL);
    const Tool tool = {"pimplot", "PICTURE [STREAM|PROGRAM|TSV]", 2,
                       "Draw a stream, a program or a table, in SVG, or the graph in Graphviz's language.\n"
                       "PICTURE is one of: graph, floorplan, timeline, memory, chart.",
                       options};
    Strings operands = parse_options(arena, argc, argv, &tool);
    const struct Picture *picture = find_picture(operands);
    const char *path = operands.count > 1 ? operands.at[1] : NULL;
    OutputFile output = output_open(arena, target);
    if (picture->plot) {
        Subject subject = subject_read(arena, path, chip);
        subject_require(arena, &subject, picture->first, picture->last, picture->name);
        picture->plot(arena, &subject, &plot, output.file);
    } else {
        const char *name = text_to_stdin(path);
        Sheet sheet = sheet_read(arena, stdin, name);
        plot_chart(arena, &sheet, &chart, output.file);
    }
    output_commit(&output);
    return 0;
}
