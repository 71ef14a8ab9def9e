// One column of a table against another, as for the results of a sweep.
#include "base/number.h"
#include "inspect/plot.h"
#include "inspect/text.h"

#include <math.h>

enum { LEFT = 90, WIDTH = 620, HEIGHT = 400, LEGEND_WIDTH = 200, MOST_KEYS = 24 };

typedef struct {
    int series, row;
    double x, y;
} Point;
typedef ARRAY(Point) Points;

static int by_series_and_x(const void *a, const void *b) {
    const Point *left = a, *right = b;
    return left->series != right->series ? COMPARE(left->series, right->series)
           : left->x != right->x         ? COMPARE(left->x, right->x)
                                         : COMPARE(left->row, right->row);
}

static bool is_word(const Cell *cell) {
    return isnan(cell->number) && *cell->text && strcmp(cell->text, "-") != 0;
}

static bool is_drawable(const Sheet *sheet, int row, int column, bool logarithmic) {
    const Cell *cell = sheet_row(sheet, row) + column;
    REQUIRE(!is_word(cell), "row %d: %s is '%s', which is no number", row + 1, sheet->columns.at[column],
            cell->text);
    return fabs(cell->number) < 1e100 && (!logarithmic || cell->number > 1e-100);
}

bool chart_is_possible(const Sheet *sheet, const ChartOptions *options) {
    int x = sheet_column(sheet, options->x), y = sheet_column(sheet, options->y);
    bool has_point = false;
    for (int row = 0; row < sheet_rows(sheet); row++) {
        if (is_word(sheet_row(sheet, row) + x) || is_word(sheet_row(sheet, row) + y))
            return false;
        has_point |= is_drawable(sheet, row, x, options->log_x) && is_drawable(sheet, row, y, options->log_y);
    }
    return has_point;
}

// Leaves out the rows that lack either number.
static Points points_of(Arena *arena, const Sheet *sheet, const ChartOptions *options, Strings *series) {
    int x = sheet_column(sheet, options->x), y = sheet_column(sheet, options->y);
    int by = options->by ? sheet_column(sheet, options->by) : -1;
    Interner names = {.arena = arena};
    Points points = {0};
    for (int row = 0; row < sheet_rows(sheet); row++) {
        const Cell *cells = sheet_row(sheet, row);
        if (!is_drawable(sheet, row, x, options->log_x) || !is_drawable(sheet, row, y, options->log_y))
            continue;
        const char *name = by < 0 ? "" : cells[by].text;
        int number = intern(&names, name, strlen(name));
        if (number == series->count)
            PUSH(arena, *series, name);
        PUSH(arena, points, (Point){number, row, cells[x].number, cells[y].number});
    }
    REQUIRE(points.count, "no row has numbers to draw for both %s and %s", options->x, options->y);
    SORT(points, by_series_and_x);
    return points;
}

// With a margin, so that no point lies on the edge.
static Scale scale_around(double low, double high, double from, double to, bool logarithmic) {
    if (logarithmic) {
        double factor = high > low ? pow(high / low, 0.05) : 2;
        return (Scale){low / factor, high * factor, from, to, true};
    }
    double margin = high > low ? (high - low) * 0.05 : fmax(fabs(low) / 2, 1);
    return (Scale){low - margin, high + margin, from, to, false};
}

static const char *row_text(Arena *arena, const Sheet *sheet, int row) {
    enum { MOST_CELLS = 32 };
    const char *text = "";
    for (int i = 0; i < MIN(sheet->columns.count, MOST_CELLS); i++)
        text = arena_printf(arena, "%s%s%s: %s", text, i ? "\n" : "", sheet->columns.at[i],
                            sheet_row(sheet, row)[i].text);
    return text;
}

static const char *series_colour(Arena *arena, int series) {
    return svg_colour(arena, 215 + 137.5 * series, 0.65,
                      0.45); // the golden angle keeps any number of hues apart
}

static void draw_points(const Sheet *sheet, Points points, bool lines, const Scale *x, const Scale *y,
                        FILE *out) {
    int front = sheet_find(sheet, "pareto");
    EACH (point, points) {
        Arena *arena = arena_new(NULL);
        const char *colour = series_colour(arena, point->series);
        double px = scale_at(x, point->x), py = scale_at(y, point->y);
        if (lines && point > points.at && point[-1].series == point->series)
            fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\" stroke-width=\"1.5\"/>\n",
                    scale_at(x, point[-1].x), scale_at(y, point[-1].y), px, py, colour);
        bool filled = lines || front < 0 || sheet_row(sheet, point->row)[front].number > 0;
        fprintf(out,
                "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%d\" stroke=\"%s\" fill=\"%s\" fill-opacity=\"%d\">", px,
                py, filled ? 4 : 3, colour, colour, filled);
        svg_tooltip(out, row_text(arena, sheet, point->row));
        fputs("</circle>\n", out);
        arena_free(arena);
    }
}

void plot_chart(Arena *arena, const Sheet *sheet, const ChartOptions *options, FILE *out) {
    Strings series = {0};
    Points points = points_of(arena, sheet, options, &series);
    Point low = *points.at, high = low;
    EACH (point, points) {
        low = (Point){.x = fmin(low.x, point->x), .y = fmin(low.y, point->y)};
        high = (Point){.x = fmax(high.x, point->x), .y = fmax(high.y, point->y)};
    }
    Frame frame = {LEFT, SVG_TOP, WIDTH, HEIGHT};
    Scale x = scale_around(low.x, high.x, LEFT, LEFT + WIDTH, options->log_x);
    Scale y = scale_around(low.y, high.y, SVG_TOP + HEIGHT, SVG_TOP, options->log_y);
    bool has_front = !options->lines && sheet_find(sheet, "pareto") >= 0;
    svg_begin(out, LEFT + WIDTH + (options->by ? LEGEND_WIDTH : SVG_MARGIN),
              SVG_TOP + HEIGHT + 2 * SVG_MARGIN, arena_printf(arena, "%s against %s", options->y, options->x),
              arena_printf(arena, "%d of %d rows%s", points.count, sheet_rows(sheet),
                           has_front ? "; filled points are on the Pareto front" : ""));
    svg_rect(out, frame, "#fafafa", NULL);
    svg_x_axis(out, frame, &x, options->x);
    svg_y_axis(out, frame, &y, options->y);
    draw_points(sheet, points, options->lines, &x, &y, out);
    if (options->by) {
        double left = LEFT + WIDTH + SVG_LINE;
        svg_text(out, left, SVG_TOP + 10, "bold", "%s", options->by);
        for (int i = 0; i < MIN(series.count, MOST_KEYS); i++)
            svg_key(out, left, SVG_TOP + 28 + 16 * i, series_colour(arena, i),
                    text_shortened(arena, series.at[i], 26));
    }
    svg_end(out);
}
