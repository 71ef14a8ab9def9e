// What the cores do over time. Work is summed into a fixed number of columns, so that the picture's size
// does not depend on the program's.
#include "base/number.h"
#include "inspect/plot.h"
#include "inspect/text.h"

#include <math.h>

enum {
    COLUMNS = 450,
    WIDTH = 2 * COLUMNS,
    LEFT = 270,
    RIGHT = 70,
    MOST_ROWS = 288,
    SHADES = 4,
    LOAD_HEIGHT = 90,
    MOST_COMPACT_ROWS = 64,
    COMPACT_HEIGHT = 180,
    COMPACT_LEFT = 48
};

// The layer is the one with the majority of the work, if any has it, by Boyer and Moore's vote. Layers
// without a number count for little, so that they do not hide a short one that was picked.
typedef struct {
    float work, lead; // in columns
    int layer;
} Pixel;

typedef struct {
    Scale columns; // from microseconds
    int cores_per_row, rows;
    const Palette *palette;
    Pixel (*cores)[COLUMNS];
    double (*layers)[COLUMNS]; // by number in the palette
    double activities[ACTIVITY_COUNT][COLUMNS];
} TimelinePlot;

static void vote(Pixel *pixel, int layer, float work, float votes) {
    pixel->work += work;
    pixel->lead += layer == pixel->layer ? votes : -votes;
    if (pixel->lead < 0)
        *pixel = (Pixel){pixel->work, -pixel->lead, layer};
}

static void spread(TimelinePlot *timeline, const TimedSpan *span, Activity activity, Time from, Time to) {
    double start = fmin(fmax(scale_at(&timeline->columns, us_of(from)), 0), COLUMNS);
    double end = fmin(scale_at(&timeline->columns, us_of(to)), COLUMNS);
    for (int column = (int)start; column < end; column++) {
        double work = fmin(end, column + 1) - fmax(start, column);
        timeline->activities[activity][column] += work;
        if (activity == ACTIVITY_WAITING)
            continue;
        int number = timeline->palette->numbers[span->layer];
        vote(&timeline->cores[span->core / timeline->cores_per_row][column], span->layer, (float)work,
             (float)(number ? work : work / 100));
        timeline->layers[number][column] += work;
    }
}

static void add_span(void *timeline, const TimedSpan *span) {
    spread(timeline, span, ACTIVITY_WAITING, span->start, span->ready);
    spread(timeline, span, span->activity, span->ready, span->end);
}

// One row, with neighbouring columns of one colour and shade joined. `loads` are from 0 to 1.
static void draw_row(Frame row, const char *const *colours, const double *loads, FILE *out) {
    double step = row.width / COLUMNS;
    for (int column = 0, end; column < COLUMNS; column = end) {
        int shade = (int)ceil(loads[column] * SHADES - 0.05);
        for (end = column + 1; end < COLUMNS && colours[end] == colours[column] &&
                               (int)ceil(loads[end] * SHADES - 0.05) == shade;)
            end++;
        if (shade > 0)
            fprintf(out, "<path d=\"M%.5g %.5gh%.4gv%.4gh-%.4gz\" fill=\"%s\" opacity=\"%g\"/>\n",
                    row.x + step * column, row.y, step * (end - column), row.height, step * (end - column),
                    colours[column], (MIN(shade, SHADES) + 1.0) / (SHADES + 1));
    }
}

static const char *const activity_colours[ACTIVITY_COUNT] = {[ACTIVITY_MATRIX] = "#12407f",
                                                             [ACTIVITY_VECTOR] = "#e0a82e",
                                                             [ACTIVITY_TRANSFER] = "#bb5060",
                                                             [ACTIVITY_WAITING] = "#e4e4e4"};

static Legend activity_legend(Arena *arena) {
    Legend legend = {0};
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (activity_colours[activity])
            PUSH(arena, legend,
                 (Key){{MARK_SWATCH, 0, activity_colours[activity]}, activity_names[activity]});
    return legend;
}

static void draw_load(const TimelinePlot *timeline, Frame frame, int cores, FILE *out) {
    Scale scale = {0, 100, frame.y + frame.height, .to = frame.y};
    double below[COLUMNS] = {0}, step = frame.width / COLUMNS;
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (!activity_colours[activity])
            continue;
        fprintf(out, "<path fill=\"%s\" d=\"", activity_colours[activity]);
        for (int column = 0; column < COLUMNS; column++) {
            double bottom = scale_at(&scale, below[column]);
            below[column] += percent(timeline->activities[activity][column], cores);
            fprintf(out, "M%.5g %.1fh%.4gV%.1fh-%.4gz", frame.x + step * column, bottom, step,
                    scale_at(&scale, below[column]), step);
        }
        fputs("\"/>\n", out);
    }
    svg_y_axis(out, frame, &scale, "Cores (%)");
}

static void draw_cores(const TimelinePlot *timeline, Frame frame, FILE *out) {
    double height = frame.height / timeline->rows;
    for (int row = 0; row < timeline->rows; row++) {
        const char *colours[COLUMNS];
        double loads[COLUMNS];
        for (int column = 0; column < COLUMNS; column++) {
            const Pixel *pixel = &timeline->cores[row][column];
            colours[column] = timeline->palette->colours[pixel->work > 0 ? pixel->layer : NO_LAYER];
            loads[column] = (double)pixel->work / timeline->cores_per_row;
        }
        draw_row((Frame){frame.x, frame.y + row * height, frame.width, height - (height > 6)}, colours, loads,
                 out);
    }
    int cores = timeline->rows * timeline->cores_per_row;
    double half = frame.height / cores / 2;
    svg_y_axis(out, frame, &(Scale){0, cores - 1, frame.y + half, frame.y + frame.height - half, false, true},
               "Core");
}

static void draw_layers(Arena *arena, const TimelinePlot *timeline, const Census *census, Frame frame,
                        FILE *out) {
    const Palette *palette = timeline->palette;
    svg_text(out, frame.x + frame.width + RIGHT - SVG_MARGIN, frame.y - 4, "end faint", "work");
    EACH (layer, palette->main) {
        const double *work = timeline->layers[palette->numbers[*layer]];
        const char *colours[COLUMNS];
        double loads[COLUMNS], most = 0, y = frame.y + (palette->numbers[*layer] - 1) * SVG_LINE;
        for (int column = 0; column < COLUMNS; column++)
            most = fmax(most, work[column]);
        for (int column = 0; column < COLUMNS; column++) {
            colours[column] = palette->colours[*layer];
            loads[column] = percent(work[column], most) / 100;
        }
        draw_row((Frame){frame.x, y, frame.width, SVG_LINE - 2}, colours, loads, out);
        svg_text(out, frame.x - 6, y + 10, "end", "%s", text_shortened(arena, census->names[*layer], 40));
        svg_text(out, frame.x + frame.width + RIGHT - SVG_MARGIN, y + 10, "end", "%.1f%%",
                 percent((double)usage_working(&census->timing->layers[*layer]),
                         (double)usage_working(&census->timing->total)));
    }
}

// The two panels of cores at a figure's size, which does not depend on the number of cores or layers.
static void draw_compact(Arena *arena, const TimelinePlot *timeline, const Census *census,
                         const FigureOptions *figure, FILE *out) {
    double width = figure_width(figure) - COMPACT_LEFT - SVG_LINE;
    Frame keys = {COMPACT_LEFT, figure_top(arena, figure), width + SVG_LINE, 0};
    double top = keys.y + draw_legend(arena, activity_legend(arena), keys, NULL) + FIGURE_MARGIN;
    double room = figure_room(figure, top + SVG_LINE + SVG_AXIS_HEIGHT + RAMP_HEIGHT, COMPACT_HEIGHT);
    Frame load = {COMPACT_LEFT, top, width, room / 3};
    Frame rows = {COMPACT_LEFT, top + load.height + SVG_LINE, width, room - load.height};
    Frame ramp = {COMPACT_LEFT, rows.y + rows.height + SVG_AXIS_HEIGHT, width, RAMP_HEIGHT};
    figure_begin(arena, figure, ramp.y + ramp.height, out);
    draw_legend(arena, activity_legend(arena), keys, out);
    draw_load(timeline, load, census->used_cores, out);
    draw_cores(timeline, rows, out);
    Scale time = {timeline->columns.low, timeline->columns.high, load.x, .to = load.x + width};
    svg_x_axis(out, load, &time, NULL);
    svg_x_axis(out, rows, &time, figure->x_label ? figure->x_label : "Time (µs)");
    plot_ramp(arena, ramp, census, timeline->palette, out);
    svg_end(out);
}

void plot_timeline(Arena *arena, const Inspected *inspected, const PlotOptions *options, FILE *out) {
    Census census = census_take(arena, inspected);
    Palette palette = palette_of(arena, inspected, &census, options);
    double end = options->to_us > 0 ? options->to_us : fmax(us_of(census.timing->latency), 1e-3);
    REQUIRE(options->from_us < end, "the picture would start at %g us, but end at %g us", options->from_us,
            end);
    int cores = census.shares.count ? LAST(census.shares).core + 1 : 1;
    TimelinePlot *timeline = NEW(arena, TimelinePlot, 1);
    timeline->columns = (Scale){options->from_us, end, 0, .to = COLUMNS};
    timeline->cores_per_row = (int)ceil_div(cores, options->is_compact ? MOST_COMPACT_ROWS : MOST_ROWS);
    timeline->rows = (int)ceil_div(cores, timeline->cores_per_row);
    timeline->palette = &palette;
    timeline->cores = arena_alloc(arena, timeline->rows, sizeof *timeline->cores);
    timeline->layers = arena_alloc(arena, palette.main.count + 1, sizeof *timeline->layers);
    inspected_time(arena, inspected, add_span, timeline);
    if (options->is_compact) {
        draw_compact(arena, timeline, &census, &options->figure, out);
        return;
    }

    int row_height = MIN(MAX(2 * MOST_ROWS / timeline->rows, 2), 32);
    Frame load = {LEFT, SVG_TOP + SVG_LINE, WIDTH, LOAD_HEIGHT};
    Frame rows = {LEFT, load.y + load.height + SVG_LINE, WIDTH, timeline->rows * row_height};
    Frame layers = {LEFT, rows.y + rows.height + 3 * SVG_LINE, WIDTH, palette.main.count * SVG_LINE};
    svg_begin(out, LEFT + WIDTH + RIGHT, layers.y + layers.height + 2 * SVG_MARGIN, "Timeline",
              plot_subtitle(arena, inspected, &census));
    draw_legend(arena, activity_legend(arena), (Frame){LEFT, SVG_TOP - FIGURE_MARGIN, WIDTH, 0}, out);
    draw_load(timeline, load, census.used_cores, out);
    draw_cores(timeline, rows, out);
    Scale time = {options->from_us, end, LEFT, .to = LEFT + WIDTH};
    svg_x_axis(out, load, &time, NULL);
    svg_x_axis(out, rows, &time, "Time (µs)");
    if (palette.main.count) {
        draw_layers(arena, timeline, &census, layers, out);
        svg_x_axis(out, layers, &time, "Time (µs)");
    }
    svg_end(out);
}
