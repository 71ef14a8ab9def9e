// Stacked bars of a table: a bar for each name in one column, cut into parts by another.
#include "base/intern.h"
#include "base/ranked.h"
#include "inspect/breakdown.h"
#include "inspect/label.h"
#include "inspect/plot.h"
#include "inspect/text.h"

#include <math.h>

enum { MOST_BARS = 200, USUAL_PITCH = 22, LEAST_PERCENT = 2 };
enum { LEAST_RULED = 2 }; // pixels: a line between thinner layers would hide them

typedef struct {
    const char *name;
    double parts[FILLS], total;
    bool lacks_value; // in some row, so the total is unknown
    Ints layers;      // rows of the table that come before the parts, in the colours of the ramp
} Bar;

typedef struct {
    ARRAY(Bar) bars;
    Strings parts;
    bool has_ramp;
    const Sheet *sheet;
    int by, y; // its columns
} Stacks;

static int number_of(Interner *names, const char *name) {
    return intern(names, name, strlen(name));
}

// An absent value has no length.
static double value_at(const Sheet *sheet, int row, int column) {
    const Cell *cell = sheet_row(sheet, row) + column;
    REQUIRE(!cell_is_word(cell) && !(cell->number < 0 || cell->number > 1e100),
            "row %d: %s is '%s', which is no length for a bar", row + 1, sheet->columns.at[column],
            cell->text);
    return fmax(cell->number, 0);
}

// The place of each part in the stacks, in the table's order. Parts that are too thin to see, or that there
// is no fill left for, go together into the last place.
static int *place_parts(Arena *arena, Strings names, const double *shares, Stacks *stacks) {
    Ranking ranking = {0};
    for (int part = 0; part < names.count; part++)
        if (shares[part] > 0)
            PUSH(arena, ranking, (Ranked){-shares[part], part});
    sort_ranking(ranking);
    int kept = 0;
    while (kept < MIN(ranking.count, FILLS - 1) && -ranking.at[kept].key >= LEAST_PERCENT)
        kept++;
    kept += kept == ranking.count - 1; // one part alone may as well have its name
    bool *is_kept = NEW(arena, bool, names.count);
    for (int i = 0; i < kept; i++)
        is_kept[ranking.at[i].item] = true;
    int *places = NEW(arena, int, names.count);
    for (int part = 0; part < names.count; part++)
        places[part] = is_kept[part] ? PUSH(arena, stacks->parts, names.at[part]) : MIN(kept, FILLS - 1);
    if (kept < ranking.count)
        PUSH(arena, stacks->parts, arena_printf(arena, "%d others", ranking.count - kept));
    return places;
}

static bool is_on_ramp(const Stacks *stacks, int row) {
    return stacks->has_ramp && part_is_layer(sheet_row(stacks->sheet, row)[stacks->by].text);
}

static Stacks stacks_of(Arena *arena, const Sheet *sheet, const ChartOptions *options) {
    int x = sheet_column(sheet, options->x), y = sheet_column(sheet, options->y), rows = sheet_rows(sheet);
    int by = options->by ? sheet_column(sheet, options->by) : -1;
    Interner bar_numbers = {.arena = arena}, part_numbers = {.arena = arena};
    int *bar_of = NEW(arena, int, rows), *part_of = NEW(arena, int, rows);
    Stacks stacks = {.sheet = sheet, .by = by, .y = y};
    Strings part_names = {0};
    for (int row = 0; row < rows; row++) {
        const char *bar = sheet_row(sheet, row)[x].text, *part = by < 0 ? "" : sheet_row(sheet, row)[by].text;
        if ((bar_of[row] = number_of(&bar_numbers, bar)) == stacks.bars.count)
            PUSH(arena, stacks.bars, (Bar){.name = bar});
        REQUIRE(stacks.bars.count <= MOST_BARS, "%s has more than the limit of %d bars", options->x,
                MOST_BARS);
        if ((part_of[row] = number_of(&part_numbers, part)) == part_names.count)
            PUSH(arena, part_names, part);
        ITEM(stacks.bars, bar_of[row]).total += value_at(sheet, row, y);
        ITEM(stacks.bars, bar_of[row]).lacks_value |= isnan(sheet_row(sheet, row)[y].number);
    }
    // Too many layers for a key each would nearly all be "others".
    stacks.has_ramp = options->is_by_layer && part_names.count > FILLS;
    double *shares = NEW(arena, double, part_names.count);
    for (int row = 0; row < rows; row++)
        if (!is_on_ramp(&stacks, row))
            shares[part_of[row]] = fmax(
                shares[part_of[row]], percent(value_at(sheet, row, y), ITEM(stacks.bars, bar_of[row]).total));
    const int *places = place_parts(arena, part_names, shares, &stacks);
    REQUIRE(stacks.parts.count || stacks.has_ramp, "no row has a number above 0 for %s", options->y);
    for (int row = 0; row < rows; row++) {
        Bar *bar = &ITEM(stacks.bars, bar_of[row]);
        if (is_on_ramp(&stacks, row))
            PUSH(arena, bar->layers, row);
        else
            bar->parts[places[part_of[row]]] += value_at(sheet, row, y);
    }
    return stacks;
}

// Beside shares, a total needs its own unit.
static const char *total_text(Arena *arena, const ChartOptions *options, const Bar *bar) {
    if (bar->lacks_value)
        return "-";
    double total = bar->total;
    const char *unit = options->as_shares ? column_unit(options->y) : "";
    return arena_printf(arena, total >= 100 && total < 1e7 ? "%.0f%s%s" : "%.3g%s%s", total, *unit ? " " : "",
                        unit);
}

// Beside the ramp, only fills with a pattern stand out.
static const char *part_paint(Arena *arena, const Stacks *stacks, int part) {
    return fill_paint(arena, stacks->has_ramp ? FILLS - 1 - part : part);
}

static void draw_part(const Scale *scale, Frame row, double *before, double length, const char *paint,
                      const char *tooltip, FILE *out) {
    double start = scale_at(scale, *before), end = scale_at(scale, *before += length);
    if (length > 0)
        svg_rect(out, (Frame){start, row.y, end - start, row.height}, paint, tooltip);
}

static void draw_bar(Arena *arena, const Stacks *stacks, const ChartOptions *options, const Bar *bar,
                     const Scale *scale, Frame row, FILE *out) {
    double before = 0;
    for (int i = 0; i < bar->layers.count; i++) {
        const Cell *cells = sheet_row(stacks->sheet, bar->layers.at[i]);
        double start = scale_at(scale, before), length = cells[stacks->y].number;
        const char *tooltip = arena_printf(arena, "%s: %s %.6g", bar->name, cells[stacks->by].text, length);
        draw_part(scale, row, &before, length, ramp_colour(arena, i / fmax(bar->layers.count - 1, 1)),
                  tooltip, out);
        if (i && scale_at(scale, before) - start > LEAST_RULED)
            svg_rect(out, (Frame){start, row.y, 0.4, row.height}, "#fff", NULL);
    }
    for (int part = 0; part < stacks->parts.count; part++)
        draw_part(scale, row, &before, bar->parts[part], part_paint(arena, stacks, part),
                  arena_printf(arena, "%s: %s %.6g", bar->name, stacks->parts.at[part], bar->parts[part]),
                  out);
    double baseline = row.y + row.height / 2 + 4, end = scale_at(scale, bar->total);
    fprintf(out,
            "<path d=\"M%.1f %.1fH%.1fv%.1fH%.1fz\" fill=\"none\" stroke=\"#222\" stroke-width=\".4\"/>\n",
            row.x, row.y, end, row.height, row.x);
    svg_text(out, row.x - 4, baseline, "end", "%s",
             text_fitted(arena, bar->name, row.x - 4 - FIGURE_MARGIN + 1));
    svg_text(out, end + 4, baseline, "", "%s", total_text(arena, options, bar));
}

void plot_bars(Arena *arena, const Sheet *sheet, const ChartOptions *options, FILE *out) {
    const FigureOptions *figure = &options->figure;
    Stacks stacks = stacks_of(arena, sheet, options);
    Legend legend = {0};
    static const char *const ramp_keys[] = {"first layer", "middle", "last"};
    for (int i = 0; stacks.has_ramp && i < LENGTH(ramp_keys); i++)
        PUSH(arena, legend,
             (Key){{MARK_SWATCH, 0, ramp_colour(arena, i / (LENGTH(ramp_keys) - 1.0))}, ramp_keys[i]});
    for (int part = 0; options->by && part < stacks.parts.count; part++)
        PUSH(arena, legend, (Key){{MARK_SWATCH, 0, part_paint(arena, &stacks, part)}, stacks.parts.at[part]});
    double width = figure_width(figure), names = 0, totals = 0, longest = 0;
    EACH (bar, stacks.bars) {
        names = fmax(names, fmin(svg_text_width(bar->name), width / 3));
        totals = fmax(totals, svg_text_width(total_text(arena, options, bar)));
        longest = fmax(longest, bar->total);
    }
    Frame keys = {FIGURE_MARGIN, figure_top(arena, figure), width - 2 * FIGURE_MARGIN, 0};
    Frame frame = {FIGURE_MARGIN + names + 4, keys.y + draw_legend(arena, legend, keys, NULL) + FIGURE_MARGIN,
                   0, 0};
    frame.width = width - frame.x - fmax(totals, 8) - 6 - FIGURE_MARGIN;
    frame.height = figure_room(figure, frame.y + SVG_AXIS_HEIGHT, USUAL_PITCH * stacks.bars.count);
    double pitch = frame.height / stacks.bars.count;
    if (pitch < SVG_LINE - 2)
        die_usage("--height leaves too little room for %d bars", stacks.bars.count);

    figure_begin(arena, figure, frame.y + frame.height + SVG_AXIS_HEIGHT, out);
    define_fills(out);
    draw_legend(arena, legend, keys, out);
    const char *label = column_label(arena, options->y);
    if (options->as_shares)
        label = arena_printf(arena, "Share of %s (%%)", name_in_words(arena, options->y));
    Scale scale = {0, options->as_shares ? 100 : longest, frame.x, .to = frame.x + frame.width};
    svg_x_axis(out, frame, &scale,
               text_fitted(arena, figure->x_label ? figure->x_label : label, frame.width + 2 * totals));
    EACH (bar, stacks.bars) {
        scale.high = options->as_shares && bar->total > 0 ? bar->total : longest;
        double top = frame.y + ((double)(bar - stacks.bars.at) + 0.15) * pitch;
        draw_bar(arena, &stacks, options, bar, &scale, (Frame){frame.x, top, frame.width, 0.7 * pitch}, out);
    }
    svg_end(out);
}
