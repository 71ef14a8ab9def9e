// One column of a table against another, as for the results of a sweep.
#include "base/ranked.h"
#include "inspect/label.h"
#include "inspect/plot.h"

#include <math.h>

enum { MOST_KEYS = 24, RIGHT_MARGIN = 12 };
static const double logarithmic_span = 30, usual_shape = 0.55; // the plot's height, for the figure's width

typedef struct {
    int colour, shape, row; // the first two number the values of their columns
    double x, y, error;
    MarkStyle style;
} Point;

typedef struct {
    ARRAY(Point) points;
    Strings colours, shapes;
    bool has_shapes; // of their own; otherwise they repeat the colours, for greyscale
} Chart;

static int by_series_and_x(const void *a, const void *b) {
    const Point *left = a, *right = b;
    return left->colour != right->colour ? COMPARE(left->colour, right->colour)
           : left->shape != right->shape ? COMPARE(left->shape, right->shape)
           : left->x != right->x         ? COMPARE(left->x, right->x)
                                         : COMPARE(left->row, right->row);
}

// ---- Points

static bool is_drawable(const Sheet *sheet, int row, int column, bool logarithmic) {
    const Cell *cell = sheet_row(sheet, row) + column;
    REQUIRE(!cell_is_word(cell), "row %d: %s is '%s', which is no number; pimplot bars draws names", row + 1,
            sheet->columns.at[column], cell->text);
    return fabs(cell->number) < 1e100 && (!logarithmic || cell->number > 1e-100);
}

bool chart_is_possible(const Sheet *sheet, const ChartOptions *options) {
    int x = sheet_column(sheet, options->x), y = sheet_column(sheet, options->y);
    bool has_point = false;
    for (int row = 0; row < sheet_rows(sheet); row++) {
        if (cell_is_word(sheet_row(sheet, row) + x) || cell_is_word(sheet_row(sheet, row) + y))
            return false;
        has_point |= is_drawable(sheet, row, x, options->log_x) && is_drawable(sheet, row, y, options->log_y);
    }
    return has_point;
}

static int optional_column(const Sheet *sheet, const char *column) {
    return column ? sheet_column(sheet, column) : -1;
}

// Numbers a column's values in the order in which they come.
static int value_number(Arena *arena, const Cell *cells, int column, Interner *numbers, Strings *values) {
    const char *value = column < 0 ? "" : cells[column].text;
    int number = intern(numbers, value, strlen(value));
    if (number == values->count)
        PUSH(arena, *values, value);
    return number;
}

// Puts values that are all numbers in ascending order, and returns the new place of each.
static int *sort_values(Arena *arena, Strings *values) {
    Ranking ranking = {0};
    bool has_order = true;
    for (int i = 0; i < values->count; i++) {
        PUSH(arena, ranking, (Ranked){cell_from_text(values->at[i]).number, i});
        has_order &= !isnan(LAST(ranking).key);
    }
    if (has_order)
        sort_ranking(ranking);
    int *places = NEW(arena, int, values->count);
    Strings sorted = {0};
    EACH (entry, ranking)
        places[entry->item] = PUSH(arena, sorted, values->at[entry->item]);
    *values = sorted;
    return places;
}

// Whether one of pimsweep's columns of 0 and 1 is there, and has this value.
static bool is_marked(const Sheet *sheet, int row, const char *name, int value) {
    int column = sheet_find(sheet, name);
    return column >= 0 && sheet_row(sheet, row)[column].number == value;
}

static MarkStyle style_of(const Sheet *sheet, int row, const ChartOptions *options) {
    return is_marked(sheet, row, "feasible", 0)                    ? MARK_DOTTED
           : !options->lines && is_marked(sheet, row, "pareto", 0) ? MARK_OPEN
                                                                   : MARK_FILLED;
}

// Leaves out the rows that lack either number.
static Chart chart_of(Arena *arena, const Sheet *sheet, const ChartOptions *options) {
    int x = sheet_column(sheet, options->x), y = sheet_column(sheet, options->y);
    int by = optional_column(sheet, options->by), marker = optional_column(sheet, options->marker);
    int error = options->error ? sheet_column(sheet, options->error)
                               : sheet_find(sheet, deviation_column(arena, options->y));
    Interner colours = {.arena = arena}, shapes = {.arena = arena};
    Chart chart = {.has_shapes = marker >= 0};
    for (int row = 0; row < sheet_rows(sheet); row++) {
        const Cell *cells = sheet_row(sheet, row);
        if (!is_drawable(sheet, row, x, options->log_x) || !is_drawable(sheet, row, y, options->log_y))
            continue;
        Point point = {value_number(arena, cells, by, &colours, &chart.colours),
                       value_number(arena, cells, marker, &shapes, &chart.shapes),
                       row,
                       cells[x].number,
                       cells[y].number,
                       error >= 0 && is_drawable(sheet, row, error, false) ? fabs(cells[error].number) : 0,
                       style_of(sheet, row, options)};
        PUSH(arena, chart.points, point);
    }
    REQUIRE(chart.points.count, "no row has numbers to draw for both %s and %s", options->x, options->y);
    REQUIRE(chart.shapes.count <= MARKER_SHAPES, "%s has %d values, and there are only %d markers; try --by",
            options->marker, chart.shapes.count, MARKER_SHAPES);
    const int *colour_places = sort_values(arena, &chart.colours),
              *shape_places = sort_values(arena, &chart.shapes);
    EACH (point, chart.points) {
        point->colour = colour_places[point->colour];
        point->shape = shape_places[point->shape];
    }
    SORT(chart.points, by_series_and_x);
    return chart;
}

// ---- Scales

typedef struct {
    double least, most; // of the values
    double low, high;   // with their error bars
    bool has_fraction;
} Extent;

static void extend(Extent *extent, double value, double error) {
    *extent = (Extent){fmin(extent->least, value), fmax(extent->most, value),
                       fmin(extent->low, value - error), fmax(extent->high, value + error),
                       extent->has_fraction || value != floor(value) || error > 0};
}

// With a margin, so that no point lies on the edge. The caller says where it goes.
static Scale scale_around(Extent extent, bool is_log, bool is_linear) {
    double low = extent.low, high = extent.high;
    if (is_log || (!is_linear && extent.least > 1e-100 && extent.most >= logarithmic_span * extent.least)) {
        low = fmax(low, extent.least / 10); // an error bar may reach 0
        double factor = high > low ? pow(high / low, 0.06) : 2;
        return (Scale){low / factor, high * factor, .logarithmic = true};
    }
    double margin = high > low ? (high - low) * 0.06 : fmax(fabs(low) / 2, 1);
    return (Scale){low - margin, high + margin, .is_whole = !extent.has_fraction};
}

// ---- Drawing

static Mark mark_of(Arena *arena, const Chart *chart, int colour, int shape, MarkStyle style) {
    return (Mark){style, chart->has_shapes ? shape : colour % MARKER_SHAPES,
                  series_colour(arena, colour, chart->colours.count)};
}

static Key heading(Arena *arena, const char *column) {
    return (Key){.text = arena_printf(arena, "%s:", column_label(arena, column))};
}

static const Mark best_ring = {MARK_RING, 0, "#000"};

static Legend legend_of(Arena *arena, const Sheet *sheet, const Chart *chart, const ChartOptions *options) {
    Legend legend = {0};
    if (options->by)
        PUSH(arena, legend, heading(arena, options->by));
    int keys = options->by ? MIN(chart->colours.count, MOST_KEYS) : 0;
    for (int i = 0; i < keys; i++)
        PUSH(arena, legend,
             (Key){mark_of(arena, chart, i, 0, chart->has_shapes ? MARK_SWATCH : MARK_FILLED),
                   chart->colours.at[i]});
    if (keys && keys < chart->colours.count)
        PUSH(arena, legend, (Key){.text = arena_printf(arena, "and %d more", chart->colours.count - keys)});
    if (options->marker)
        PUSH(arena, legend, heading(arena, options->marker));
    for (int i = 0; options->marker && i < chart->shapes.count; i++)
        PUSH(arena, legend, (Key){{MARK_FILLED, i, "#555"}, chart->shapes.at[i]});

    bool has_open = false, has_dotted = false, has_best = false;
    EACH (point, chart->points) {
        has_open |= point->style == MARK_OPEN;
        has_dotted |= point->style == MARK_DOTTED;
        has_best |= is_marked(sheet, point->row, "best", 1);
    }
    if (has_open || has_dotted || has_best)
        PUSH(arena, legend, (Key){.text = ""});
    if (has_open) {
        PUSH(arena, legend, (Key){{MARK_FILLED, 0, "#555"}, "Pareto front"});
        PUSH(arena, legend, (Key){{MARK_OPEN, 0, "#555"}, "other"});
    }
    if (has_dotted)
        PUSH(arena, legend, (Key){{MARK_DOTTED, 0, "#555"}, "infeasible"});
    if (has_best)
        PUSH(arena, legend, (Key){best_ring, "best"});
    return legend;
}

static const char *row_text(Arena *arena, const Sheet *sheet, int row) {
    enum { MOST_CELLS = 32 };
    const char *text = "";
    for (int i = 0; i < MIN(sheet->columns.count, MOST_CELLS); i++)
        text = arena_printf(arena, "%s%s%s: %s", text, i ? "\n" : "", sheet->columns.at[i],
                            sheet_row(sheet, row)[i].text);
    return text;
}

static void draw_strokes(Arena *arena, const Chart *chart, bool lines, const Scale *x, const Scale *y,
                         FILE *out) {
    EACH (point, chart->points) {
        const char *colour = series_colour(arena, point->colour, chart->colours.count);
        double px = scale_at(x, point->x);
        if (lines && point > chart->points.at && point[-1].colour == point->colour &&
            point[-1].shape == point->shape)
            fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\" stroke-width=\"1.2\"/>\n",
                    scale_at(x, point[-1].x), scale_at(y, point[-1].y), px, scale_at(y, point->y), colour);
        if (point->error > 0)
            fprintf(
                out,
                "<path class=\"error\" d=\"M%.1f %.1fh6m-3 0V%.1fm-3 0h6\" stroke=\"%s\" fill=\"none\"/>\n",
                px - 3, scale_at(y, fmax(point->y - point->error, y->low)),
                scale_at(y, point->y + point->error), colour);
    }
}

// The points that matter most go on top.
static void draw_points(const Sheet *sheet, const Chart *chart, const Scale *x, const Scale *y, FILE *out) {
    for (MarkStyle style = MARK_DOTTED; style >= MARK_FILLED; style--) {
        EACH (point, chart->points) {
            if (point->style != style)
                continue;
            Arena *arena = arena_new(NULL);
            draw_mark(mark_of(arena, chart, point->colour, point->shape, style), scale_at(x, point->x),
                      scale_at(y, point->y), row_text(arena, sheet, point->row), out);
            arena_free(arena);
        }
    }
    EACH (point, chart->points)
        if (is_marked(sheet, point->row, "best", 1))
            draw_mark(best_ring, scale_at(x, point->x), scale_at(y, point->y), NULL, out);
}

void plot_chart(Arena *arena, const Sheet *sheet, const ChartOptions *options, FILE *out) {
    const FigureOptions *figure = &options->figure;
    Chart chart = chart_of(arena, sheet, options);
    Extent across = {INFINITY, -INFINITY, INFINITY, -INFINITY, false}, up = across;
    EACH (point, chart.points) {
        extend(&across, point->x, 0);
        extend(&up, point->y, point->error);
    }
    Scale x = scale_around(across, options->log_x, options->linear_x);
    Scale y = scale_around(up, options->log_y, options->linear_y);

    double width = figure_width(figure);
    Legend legend = legend_of(arena, sheet, &chart, options);
    // The label of a short vertical axis reaches up beside the legend.
    Frame keys = {FIGURE_MARGIN + SVG_LINE, figure_top(arena, figure), width - 2 * FIGURE_MARGIN - SVG_LINE,
                  0};
    Frame frame = {.y = keys.y + draw_legend(arena, legend, keys, NULL) + FIGURE_MARGIN};
    frame.height = figure_room(figure, frame.y + SVG_AXIS_HEIGHT, usual_shape * width);
    y.to = frame.y;
    y.from = frame.y + frame.height;
    x.from = frame.x = svg_y_axis_width(&y);
    x.to = width - RIGHT_MARGIN;
    frame.width = x.to - x.from;

    figure_begin(arena, figure, y.from + SVG_AXIS_HEIGHT, out);
    draw_legend(arena, legend, keys, out);
    const char *x_label = figure->x_label ? figure->x_label : column_label(arena, options->x);
    const char *y_label = figure->y_label ? figure->y_label : column_label(arena, options->y);
    svg_x_axis(out, frame, &x, text_fitted(arena, x_label, frame.width + 2 * RIGHT_MARGIN));
    svg_y_axis(out, frame, &y,
               text_fitted(arena, y_label,
                           frame.height + 2 * fmin(frame.y - keys.y + FIGURE_MARGIN, SVG_AXIS_HEIGHT)));
    fprintf(out, "<path d=\"M%.1f %.1fV%.1fH%.1f\" fill=\"none\" stroke=\"#222\" stroke-width=\".6\"/>\n",
            x.from, y.to, y.from, x.to);
    draw_strokes(arena, &chart, options->lines, &x, &y, out);
    draw_points(sheet, &chart, &x, &y, out);
    svg_end(out);
}
