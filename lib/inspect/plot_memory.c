// Local memory over time: what the whole chip holds, by layer, and where one core keeps its buffers.
#include "base/number.h"
#include "inspect/plot.h"
#include "memory/liveness.h"
#include "pim/lag.h"

#include <math.h>

enum {
    COLUMNS = 480,
    WIDTH = 2 * COLUMNS,
    LEFT = 84,
    CHIP_HEIGHT = 220,
    CORE_HEIGHT = 360,
    COMPACT_LEFT = 60,
    COMPACT_HEIGHT = 190
};

typedef struct {
    double start, end; // in columns
    int layer;         // that writes it first
} Lifetime;

typedef struct {
    const Pim *pim;
    Liveness liveness;
    Scale columns;       // from microseconds
    Lifetime *lifetimes; // by buffer
} MemoryHistory;

static void note_span(void *context, const TimedSpan *span) {
    MemoryHistory *history = context;
    const Call *call = &history->pim->calls.at[span->index];
    EACH_LOCAL (i, history->pim, call) {
        int buffer = call->value[i];
        if (history->pim->buffers.at[buffer].core != span->core)
            continue;
        Lifetime *lifetime = &history->lifetimes[buffer];
        if (first_access(&history->liveness, buffer).call == span->index)
            *lifetime = (Lifetime){scale_at(&history->columns, us_of(span->ready)), 0, span->layer};
        lifetime->end = fmin(scale_at(&history->columns, us_of(span->end)), COLUMNS);
    }
}

static double kibibytes(const Pim *pim, const Buffer *buffer) {
    return (double)buffer_bytes(pim, buffer) / 1024;
}

// Adds a buffer to the changes from column to column of the mean that each holds.
static void add_lifetime(double *changes, const Lifetime *lifetime, double size) {
    const double edges[] = {fmin(lifetime->start, lifetime->end), lifetime->end};
    for (int i = 0; i < 2; i++) {
        int column = (int)edges[i];
        double change = i ? -size : size;
        changes[column] += change * (column + 1 - edges[i]);
        changes[column + 1] += change * (edges[i] - column);
    }
}

typedef double LayerCurve[COLUMNS + 2];

// For each of the palette's numbers, the top of its band. A lesser layer counts with the main one before it.
static LayerCurve *stack_layers(Arena *arena, const MemoryHistory *history, const Palette *palette,
                                int core) {
    const Pim *pim = history->pim;
    int *bands = NEW(arena, int, pim->layers.count);
    for (int layer = 0, band = 0; layer < pim->layers.count; layer++) {
        band = MAX(band, palette->numbers[layer]);
        bands[layer] =
            band && palette->colours[layer] == palette->colours[palette->main.at[band - 1]] ? band : 0;
    }
    LayerCurve *tops = NEW(arena, LayerCurve, palette->main.count + 1);
    for (int i = 0; i < pim->buffers.count; i++)
        if (is_touched(&history->liveness, i) && (core < 0 || pim->buffers.at[i].core == core))
            add_lifetime(tops[bands[history->lifetimes[i].layer]], &history->lifetimes[i],
                         kibibytes(pim, &pim->buffers.at[i]));
    for (int band = 0; band <= palette->main.count; band++) {
        double held = 0;
        for (int column = 0; column < COLUMNS; column++) {
            held += tops[band][column];
            tops[band][column] = held + (band ? tops[band - 1][column] : 0);
        }
    }
    return tops;
}

static void draw_stack(Arena *arena, const MemoryHistory *history, const Palette *palette, int core,
                       Frame frame, FILE *out) {
    LayerCurve *tops = stack_layers(arena, history, palette, core);
    Scale scale = {0, 1e-3, frame.y + frame.height, .to = frame.y};
    for (int column = 0; column < COLUMNS; column++)
        scale.high = fmax(scale.high, tops[palette->main.count][column]);
    for (int band = palette->main.count; band >= 0; band--) {
        fprintf(out, "<path fill=\"%s\" d=\"M%.0f %.0f",
                band ? palette->colours[palette->main.at[band - 1]] : "#d8d8d8", frame.x, scale.from);
        for (int column = 0; column < COLUMNS; column++)
            fprintf(out, "V%.1fh%.4g", scale_at(&scale, tops[band][column]), frame.width / COLUMNS);
        fprintf(out, "V%.0fz\"/>\n", scale.from);
    }
    svg_y_axis(out, frame, &scale, "KiB in use");
}

static void draw_addresses(Arena *arena, const MemoryHistory *history, const Census *census,
                           const Palette *palette, int core, Frame frame, Scale scale, FILE *out) {
    double step = frame.width / COLUMNS;
    const Pim *pim = history->pim;
    Interner drawn = {.arena = arena}; // many small buffers fall on the same pixels
    for (int i = 0; i < pim->buffers.count; i++) {
        const Buffer *buffer = &pim->buffers.at[i];
        const Lifetime *lifetime = &history->lifetimes[i];
        if (buffer->core != core || !is_touched(&history->liveness, i))
            continue;
        double bottom = scale_at(&scale, buffer->address / 1024.0);
        double top = scale_at(&scale, buffer->address / 1024.0 + kibibytes(pim, buffer));
        int pixels[] = {(int)lifetime->start, (int)lifetime->end, (int)top, (int)bottom}, known = drawn.count;
        if (intern(&drawn, pixels, sizeof pixels) == known)
            svg_rect(out,
                     (Frame){frame.x + step * lifetime->start, top,
                             fmax(step * (lifetime->end - lifetime->start), 0.6),
                             fmax(bottom - top - 0.5, 0.6)},
                     palette->colours[lifetime->layer],
                     arena_printf(arena, "b%d: %lld bytes for %s", i, (long long)buffer_bytes(pim, buffer),
                                  census->names[lifetime->layer]));
    }
}

// By core: its highest address, or before there are addresses, the sum of its buffers times their lives.
static double *core_sizes(Arena *arena, const MemoryHistory *history, bool placed) {
    const Pim *pim = history->pim;
    double *sizes = NEW(arena, double, pim->chip.cores);
    for (int i = 0; i < pim->buffers.count; i++) {
        const Buffer *buffer = &pim->buffers.at[i];
        double *size = &sizes[buffer->core], own = kibibytes(pim, buffer);
        *size = placed ? fmax(*size, buffer->address / 1024.0 + own)
                       : *size + own * (history->lifetimes[i].end - history->lifetimes[i].start);
    }
    return sizes;
}

typedef struct {
    Frame chip, one, legend;
} Panels;

static Panels full_panels(void) {
    Frame chip = {LEFT, SVG_TOP + SVG_LINE, WIDTH, CHIP_HEIGHT};
    Frame one = {LEFT, chip.y + chip.height + 4 * SVG_LINE, WIDTH, CORE_HEIGHT};
    return (Panels){chip, one, {SVG_MARGIN, one.y + one.height + 3 * SVG_LINE, LEFT + WIDTH - SVG_MARGIN, 0}};
}

static Panels compact_panels(Arena *arena, const FigureOptions *figure) {
    double width = figure_width(figure) - COMPACT_LEFT - SVG_LINE, top = figure_top(arena, figure) + SVG_LINE;
    double room = figure_room(figure, top + 2 * SVG_LINE + SVG_AXIS_HEIGHT + RAMP_HEIGHT, COMPACT_HEIGHT);
    Frame chip = {COMPACT_LEFT, top, width, 0.4 * room};
    Frame one = {COMPACT_LEFT, top + chip.height + 2 * SVG_LINE, width, 0.6 * room};
    return (Panels){chip, one, {COMPACT_LEFT, one.y + one.height + SVG_AXIS_HEIGHT, width, RAMP_HEIGHT}};
}

void plot_memory(Arena *arena, const Inspected *inspected, const PlotOptions *options, FILE *out) {
    const Pim *pim = inspected->pim;
    REQUIRE(options->core < inspected->cores, "%s has no core %d", inspected->source, options->core);
    Census census = census_take(arena, inspected);
    Palette palette = palette_of(arena, inspected, &census, options);
    Scale time = {0, fmax(us_of(census.timing->latency), 1e-3), 0, .to = 0};
    MemoryHistory history = {pim,
                             find_liveness(arena, pim),
                             {0, time.high, 0, .to = COLUMNS},
                             NEW(arena, Lifetime, pim->buffers.count)};
    inspected_time(arena, inspected, note_span, &history);
    const bool *is_carried = find_carried_buffers(arena, pim);
    for (int i = 0; i < pim->buffers.count; i++)
        if (is_carried[i])
            history.lifetimes[i] = (Lifetime){0, COLUMNS, history.lifetimes[i].layer};
    bool placed = inspected->stage == STAGE_PIM2;
    const double *sizes = core_sizes(arena, &history, placed);
    int core = MAX(options->core, 0);
    for (int other = 0; options->core == FULLEST_CORE && other < inspected->cores; other++)
        core = sizes[other] > sizes[core] ? other : core;

    const char **notes = NEW(arena, const char *, inspected->layers.count);
    EACH (layer, palette.main)
        notes[*layer] = "";
    Panels panels = options->is_compact ? compact_panels(arena, &options->figure) : full_panels();
    Frame chip = panels.chip, one = panels.one, legend = panels.legend;
    if (options->is_compact)
        figure_begin(arena, &options->figure, legend.y + RAMP_HEIGHT, out);
    else
        svg_begin(out, LEFT + WIDTH + SVG_MARGIN,
                  legend.y + plot_legend(arena, legend, &census, &palette, notes, NULL) + SVG_MARGIN,
                  "Local memory", plot_subtitle(arena, inspected, &census));
    svg_text(out, chip.x, chip.y - 6, "bold", "All cores");
    draw_stack(arena, &history, &palette, -1, chip, out);
    svg_text(out, one.x, one.y - 6, "bold", "Core %d%s, of %g KiB", core,
             options->core == FULLEST_CORE ? ", the fullest" : "", (double)pim->chip.local_bytes / 1024);
    if (placed) {
        Scale addresses = {0, fmax(sizes[core], 1e-3), one.y + one.height, .to = one.y};
        draw_addresses(arena, &history, &census, &palette, core, one, addresses, out);
        svg_y_axis(out, one, &addresses, "Address (KiB)");
    } else {
        draw_stack(arena, &history, &palette, core, one, out);
    }
    time = (Scale){0, time.high, chip.x, .to = chip.x + chip.width};
    svg_x_axis(out, chip, &time, options->is_compact ? NULL : "Time (µs)");
    svg_x_axis(out, one, &time, options->figure.x_label ? options->figure.x_label : "Time (µs)");
    if (options->is_compact)
        plot_ramp(arena, legend, &census, &palette, out);
    else
        plot_legend(arena, legend, &census, &palette, notes, out);
    svg_end(out);
}
