// The colours, legend and subtitle that the pictures of a mapped network share.
#include "base/number.h"
#include "base/ranked.h"
#include "inspect/plot.h"
#include "inspect/text.h"

#include <fnmatch.h>
#include <math.h>

enum { MOST_MAIN_LAYERS = 120 };
static const double least_main_percent = 0.5;
static const char grey[] = "#d8d8d8";

bool *pick_layers(Arena *arena, const char *const *names, int count, const PlotOptions *options) {
    bool *picked = memset(NEW(arena, bool, count), !options->layers.count, count);
    EACH (pattern, options->layers) {
        bool any = false;
        for (int i = 0; i < count; i++)
            if (!strcmp(*pattern, names[i]) || !fnmatch(*pattern, names[i], 0))
                any = picked[i] = true;
        REQUIRE(any, "no layer matches '%s'; pimstat lists their names", *pattern);
    }
    return picked;
}

static bool *main_layers(Arena *arena, const Census *census, const bool *picked, int count, bool all_picked) {
    Ranking ranked = {0};
    for (int layer = 0; layer < count; layer++) {
        const Timing *timing = census->timing;
        double work =
            percent((double)usage_working(&timing->layers[layer]), (double)usage_working(&timing->total));
        double space = percent((double)census->layers[layer].crossbars, (double)census->crossbars);
        if (picked[layer] && work + space > 0 && (!all_picked || space > 0 || work >= least_main_percent))
            PUSH(arena, ranked, (Ranked){-(work + space), layer});
    }
    sort_ranking(ranked);
    bool *is_main = NEW(arena, bool, count);
    for (int i = 0; i < MIN(ranked.count, MOST_MAIN_LAYERS); i++)
        is_main[ranked.at[i].item] = true;
    return is_main;
}

Palette palette_of(Arena *arena, const Inspected *inspected, const Census *census,
                   const PlotOptions *options) {
    static const double lightnesses[] = {0.62, 0.8, 0.7}; // so that neighbours differ
    int count = inspected->layers.count;
    const bool *picked = pick_layers(arena, census->names, count, options);
    const bool *is_main = main_layers(arena, census, picked, count, !options->layers.count);
    Palette palette = {NEW(arena, const char *, count + 1) + 1, NEW(arena, int, count + 1) + 1, {0}};
    for (int layer = 0; layer < count; layer++)
        if (is_main[layer])
            palette.numbers[layer] = 1 + PUSH(arena, palette.main, layer);
    const char *colour = palette.colours[NO_LAYER] = "#8a9bb0";
    for (int layer = 0; layer < count; layer++) {
        int index = palette.numbers[layer] - 1;
        if (is_main[layer] && options->is_compact)
            colour = ramp_colour(arena, index / fmax(palette.main.count - 1, 1));
        else if (is_main[layer])
            colour = svg_colour(arena, 310.0 * index / palette.main.count, 0.72,
                                lightnesses[index % LENGTH(lightnesses)]);
        palette.colours[layer] = picked[layer] ? colour : grey;
    }
    return palette;
}

double plot_legend(Arena *arena, Frame frame, const Census *census, const Palette *palette,
                   const char *const *notes, FILE *out) {
    enum { COLUMN_WIDTH = 340, NAME_WIDTH = 41 };
    Ints listed = {0};
    EACH (layer, palette->main)
        if (notes[*layer])
            PUSH(arena, listed, *layer);
    int columns = MAX(1, (int)frame.width / COLUMN_WIDTH), rows = (int)ceil_div(listed.count, columns);
    for (int i = 0; out && i < listed.count; i++) {
        int layer = listed.at[i], column = i / rows;
        double x = frame.x + column * COLUMN_WIDTH, y = frame.y + (i % rows + 1) * SVG_LINE;
        svg_rect(out, (Frame){x, y - 10, 22, 13}, palette->colours[layer], census->names[layer]);
        svg_text(out, x + 11, y, "middle small", "%d", palette->numbers[layer]);
        svg_text(out, x + 27, y, "", "%s", text_shortened(arena, census->names[layer], NAME_WIDTH));
        svg_text(out, x + COLUMN_WIDTH - 16, y, "end faint", "%s", notes[layer]);
    }
    return rows * SVG_LINE;
}

void plot_ramp(Arena *arena, Frame frame, const Census *census, const Palette *palette, FILE *out) {
    int count = palette->main.count;
    for (int i = 0; i < count; i++) {
        int layer = palette->main.at[i];
        svg_rect(out, (Frame){frame.x + frame.width * i / count, frame.y + 2, frame.width / count, 8},
                 palette->colours[layer], census->names[layer]);
    }
    double y = frame.y + RAMP_HEIGHT - 6, room = (frame.width - svg_text_width(" 120 layers ")) / 2;
    if (count)
        svg_text(out, frame.x, y, "", "%s", text_fitted(arena, census->names[palette->main.at[0]], room));
    if (count > 1) {
        svg_text(out, frame.x + frame.width / 2, y, "middle faint", "%d layers", count);
        svg_text(out, frame.x + frame.width, y, "end", "%s",
                 text_fitted(arena, census->names[LAST(palette->main)], room));
    }
}

const char *plot_subtitle(Arena *arena, const Inspected *inspected, const Census *census) {
    const Chip *chip = inspected->chip;
    int64_t present = (int64_t)chip->cores * chip->crossbars;
    return arena_printf(arena, "%s: %d of %d cores, %lld %s %lld crossbars, %.5g µs (%s)",
                        text_shortened(arena, plain_text(arena, inspected->source), 50), census->used_cores,
                        chip->cores, (long long)census->crossbars,
                        census->crossbars > present ? "in phases on" : "of", (long long)present,
                        us_of(census->timing->latency), inspected->program ? "simulated" : "estimated");
}
