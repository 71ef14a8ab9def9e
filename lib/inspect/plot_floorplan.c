// The chip's cores on their mesh, each filled with the layers whose weights it holds.
#include "base/number.h"
#include "inspect/plot.h"

#include <math.h>

enum {
    WIDTH = 1020,
    SMALLEST_TILE = 10,
    LARGEST_TILE = 120,
    LABELLED_TILE = 48,
    LINE_HEIGHT = 10,
    DIGIT_WIDTH = 6
};

static const char tile_colour[] = "#f2f2f2", busy_colour[] = "#444";

typedef struct {
    Arena *arena;
    const Census *census;
    Palette palette;
    double fullest;   // crossbars of one core
    bool has_numbers; // of layers, which only a full legend explains
    FILE *out;
} Floor;

// Shares flow through a tile as words do through the lines of a page. `from` counts lines.
static void draw_share(const Floor *floor, const Share *share, Frame inside, double from, double to,
                       int lines) {
    const char *tooltip = arena_printf(floor->arena, "core %d: %d crossbars of %s", share->core,
                                       share->crossbars, floor->census->names[share->layer]);
    double height = inside.height / lines;
    Frame widest = {0};
    for (int line = (int)from; line < to; line++) {
        double start = fmax(from - line, 0) * inside.width, end = fmin(to - line, 1) * inside.width;
        Frame piece = {inside.x + start, inside.y + line * height, end - start, height};
        svg_rect(floor->out, piece, floor->palette.colours[share->layer], tooltip);
        widest = piece.width > widest.width ? piece : widest;
    }
    int number = floor->palette.numbers[share->layer];
    if (floor->has_numbers && number && inside.width >= LABELLED_TILE &&
        widest.width >= DIGIT_WIDTH * snprintf(NULL, 0, "%d", number))
        svg_text(floor->out, widest.x + widest.width / 2, widest.y + height / 2 + 3, "middle small", "%d",
                 number);
}

// Returns the first share of a later core.
static const Share *draw_shares(const Floor *floor, int core, const Share *share, Frame inside) {
    const Census *census = floor->census;
    int lines = (int)fmin(fmax(inside.height / LINE_HEIGHT, 1), floor->fullest);
    double taken = 0;
    for (; share < census->shares.at + census->shares.count && share->core == core; share++) {
        double from = taken * lines / floor->fullest;
        taken += share->crossbars;
        if (share->crossbars)
            draw_share(floor, share, inside, from, taken * lines / floor->fullest, lines);
    }
    return share;
}

static const Share *draw_core(const Floor *floor, int core, const Share *share, Frame tile) {
    const Timing *timing = floor->census->timing;
    double busy = percent((double)usage_working(&timing->cores[core]), (double)timing->latency);
    bool labelled = fmin(tile.width, tile.height) >= LABELLED_TILE;
    double gap = labelled ? 6 : fmin(fmin(tile.width, tile.height) / 5, 2), header = labelled ? 11 : 0,
           bar = gap / 2;
    Frame inside = {tile.x, tile.y + header, tile.width - gap,
                    tile.height - gap - header - bar - fmin(bar, 1)};
    if (labelled) {
        svg_text(floor->out, tile.x, tile.y + 9, "small bold", "%d", core);
        svg_text(floor->out, tile.x + inside.width, tile.y + 9, "small faint end", "%.0f%%", busy);
    }
    svg_rect(floor->out, inside, tile_colour, arena_printf(floor->arena, "core %d: busy %.0f%%", core, busy));
    svg_rect(floor->out,
             (Frame){inside.x, inside.y + inside.height + fmin(bar, 1), inside.width * busy / 100, bar},
             busy_colour, NULL);
    return draw_shares(floor, core, share, inside);
}

static void draw_mesh(const Floor *floor, int cores, int columns, Frame first) {
    const Share *share = floor->census->shares.at;
    for (int core = 0; core < cores; core++) {
        int row = core / columns;
        share = draw_core(floor, core, share,
                          (Frame){first.x + core % columns * first.width, first.y + row * first.height,
                                  first.width, first.height});
    }
}

static void draw_compact(const Floor *floor, int cores, int columns, const FigureOptions *figure) {
    int rows = (int)MAX(ceil_div(cores, columns), 1);
    double width = figure_width(figure) - 2 * FIGURE_MARGIN;
    Legend legend = {0};
    PUSH(floor->arena, legend,
         (Key){{MARK_SWATCH, 0, tile_colour},
               arena_printf(floor->arena, "a tile of %.0f crossbars", floor->fullest)});
    PUSH(floor->arena, legend, (Key){{MARK_SWATCH, 0, busy_colour}, "time at work"});
    Frame keys = {FIGURE_MARGIN, figure_top(floor->arena, figure), width, 0};
    double top = keys.y + draw_legend(floor->arena, legend, keys, NULL) + FIGURE_MARGIN;
    double room =
        figure_room(figure, top + RAMP_HEIGHT + FIGURE_MARGIN, rows * fmin(width / columns, LARGEST_TILE));
    Frame ramp = {FIGURE_MARGIN, top + room + FIGURE_MARGIN, width, RAMP_HEIGHT};
    figure_begin(floor->arena, figure, ramp.y + ramp.height, floor->out);
    draw_legend(floor->arena, legend, keys, floor->out);
    draw_mesh(floor, cores, columns, (Frame){FIGURE_MARGIN, top, width / columns, room / rows});
    plot_ramp(floor->arena, ramp, floor->census, &floor->palette, floor->out);
    svg_end(floor->out);
}

void plot_floorplan(Arena *arena, const Inspected *inspected, const PlotOptions *options, FILE *out) {
    Census census = census_take(arena, inspected);
    Floor floor = {arena, &census, palette_of(arena, inspected, &census, options), 1, !options->is_compact,
                   out};
    int cores = census.shares.count ? LAST(census.shares).core + 1 : 0;
    for (int core = 0; core < cores; core++)
        floor.fullest = fmax(floor.fullest, (double)census.cores[core].crossbars);
    const char **notes = NEW(arena, const char *, inspected->layers.count);
    for (int layer = 0; layer < inspected->layers.count; layer++)
        if (census.layers[layer].crossbars)
            notes[layer] = arena_printf(arena, "%lld", (long long)census.layers[layer].crossbars);

    int columns = MAX(1, MIN(inspected->chip->mesh_columns, cores)), rows = (int)ceil_div(cores, columns);
    if (options->is_compact) {
        draw_compact(&floor, cores, columns, &options->figure);
        return;
    }
    double side = MAX(SMALLEST_TILE, MIN(LARGEST_TILE, WIDTH / columns));
    Frame legend = {SVG_MARGIN, SVG_TOP + rows * side + 2 * SVG_LINE, WIDTH, 0};
    legend.height = plot_legend(arena, legend, &census, &floor.palette, notes, NULL);
    svg_begin(out, fmax(WIDTH, columns * side) + 2 * SVG_MARGIN, legend.y + legend.height + SVG_MARGIN,
              "Floor plan", plot_subtitle(arena, inspected, &census));
    draw_mesh(&floor, cores, columns, (Frame){SVG_MARGIN, SVG_TOP, side, side});
    svg_text(out, legend.x, legend.y - 6, "faint",
             "A full tile is %.0f crossbars. The bar under a core is the time that it works. Layers, with "
             "their crossbars:",
             floor.fullest);
    plot_legend(arena, legend, &census, &floor.palette, notes, out);
    svg_end(out);
}
