// Text has one size whatever the figure's, 8 points, so a figure is drawn at the size at which it is printed.
#include "inspect/figure.h"

#include "base/number.h"
#include "inspect/text.h"

#include <math.h>

static const double pixels_per_mm = 96 / 25.4, least_mm = 60, most_mm = 2000, least_room = 40;

double figure_width(const FigureOptions *options) {
    double mm = options->width_mm != 0 ? options->width_mm : COLUMN_MM;
    if (!(mm >= least_mm && mm <= most_mm))
        die_usage("--width must be from %g to %g mm", least_mm, most_mm);
    return mm * pixels_per_mm;
}

double figure_room(const FigureOptions *options, double taken, double usual) {
    if (options->height_mm == 0)
        return usual;
    double room = options->height_mm * pixels_per_mm - taken;
    if (!(room >= least_room && options->height_mm <= most_mm))
        die_usage("--height must be from %.0f to %g mm for this picture",
                  ceil((taken + least_room) / pixels_per_mm), most_mm);
    return room;
}

const char *text_fitted(Arena *arena, const char *plain, double pixels) {
    enum { LEAST_LETTERS = 4, NARROWEST_LETTER = 3 };
    for (int letters = MAX(MIN((int)(pixels / NARROWEST_LETTER), text_width(plain)), LEAST_LETTERS);;
         letters--) {
        const char *text = text_shortened(arena, plain, letters);
        if (letters == LEAST_LETTERS || svg_text_width(text) <= pixels)
            return text;
    }
}

// Broken at spaces. Bold letters are wider.
static Strings title_lines(Arena *arena, const FigureOptions *options) {
    Strings lines = {0};
    double width = (figure_width(options) - 2 * FIGURE_MARGIN) / 1.1;
    char *rest = options->title && *options->title ? arena_printf(arena, "%s", options->title) : NULL;
    for (const char *word; (word = strsep(&rest, " "));) {
        const char *longer = lines.count ? arena_printf(arena, "%s %s", LAST(lines), word) : NULL;
        if (longer && svg_text_width(longer) <= width)
            LAST(lines) = longer;
        else
            PUSH(arena, lines, text_fitted(arena, word, width));
    }
    return lines;
}

double figure_top(Arena *arena, const FigureOptions *options) {
    int lines = title_lines(arena, options).count;
    return FIGURE_MARGIN + lines * SVG_LINE + (lines ? FIGURE_MARGIN : 0);
}

void figure_begin(Arena *arena, const FigureOptions *options, double height, FILE *out) {
    double width = figure_width(options);
    svg_open(out, width, height, 1 / pixels_per_mm, "mm");
    Strings lines = title_lines(arena, options);
    for (int i = 0; i < lines.count; i++)
        svg_text(out, width / 2, (i + 1) * SVG_LINE, "middle bold", "%s", lines.at[i]);
}

// ---- Colours

// From violet through teal to yellow. Lightness rises all the way, and red never stands against green.
const char *ramp_colour(Arena *arena, double position) {
    static const double stops[][3] = {
        {60, 10, 90}, {55, 85, 145}, {35, 145, 140}, {110, 195, 95}, {240, 215, 40}};
    double at = position * (LENGTH(stops) - 1);
    int below = MIN((int)at, LENGTH(stops) - 2);
    long rgb = 0;
    for (int i = 0; i < 3; i++)
        rgb = rgb << 8 | lround(stops[below][i] + (at - below) * (stops[below + 1][i] - stops[below][i]));
    return arena_printf(arena, "#%06lx", rgb);
}

// Dark blue, yellow, red and pale blue: four clearly different greys.
static const char *const colours[] = {"#12407f", "#e0a82e", "#bb5060", "#d4ecf7"};

const char *series_colour(Arena *arena, int series, int count) {
    return count < LENGTH(colours) ? colours[series] : ramp_colour(arena, series / (count - 1.0));
}

const char *fill_paint(Arena *arena, int fill) {
    return fill < LENGTH(colours) ? colours[fill] : arena_printf(arena, "url(#fill%d)", fill);
}

// Each colour again with stripes, and then with dots.
void define_fills(FILE *out) {
    fputs("<defs>", out);
    for (int fill = LENGTH(colours); fill < FILLS; fill++) {
        const char *ink = fill % 2 ? "#333" : "#fff";
        fprintf(out,
                "<pattern id=\"fill%d\" width=\"4\" height=\"4\" patternUnits=\"userSpaceOnUse\" "
                "patternTransform=\"rotate(45)\"><path d=\"M0 0h4v4H0z\" fill=\"%s\"/><path d=\"%s\" "
                "fill=\"%s\"/></pattern>",
                fill, colours[fill % LENGTH(colours)],
                fill < 2 * LENGTH(colours) ? "M1 0h1v4H1z" : "M1 1h1.6v1.6H1z", ink);
    }
    fputs("</defs>\n", out);
}

// ---- Marks

void draw_mark(Mark mark, double x, double y, const char *tooltip, FILE *out) {
    // Outlines from the centre: a circle, a square, a triangle, a diamond, a second triangle and a cross.
    static const char *const shapes[MARKER_SHAPES] = {"m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0z",
                                                      "m-2.7-2.7h5.4v5.4h-5.4z",
                                                      "m0-3.8l3.5 6.2h-7z",
                                                      "m0-3.8l3.4 3.8l-3.4 3.8l-3.4-3.8z",
                                                      "m0 3.8l3.5-6.2h-7z",
                                                      "m-1-3.5h2v2.5h2.5v2h-2.5v2.5h-2v-2.5h-2.5v-2h2.5z"};
    const char *outline = mark.style == MARK_RING     ? "m-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0z"
                          : mark.style == MARK_SWATCH ? "m-5-5h10v10h-10z"
                                                      : shapes[mark.shape];
    bool is_filled = mark.style == MARK_FILLED || mark.style == MARK_SWATCH;
    fprintf(out,
            "<path%s d=\"M%.1f %.1f%s\" stroke=\"%s\" stroke-width=\"%g\" fill=\"%s\" fill-opacity=\"%d\"%s>",
            tooltip ? " class=\"point\"" : "", x, y, outline, is_filled ? "#222" : mark.paint,
            is_filled ? 0.4 : 1.1, mark.paint, is_filled,
            mark.style == MARK_DOTTED ? " opacity=\".6\" stroke-dasharray=\"1 1.4\"" : "");
    if (tooltip)
        svg_tooltip(out, tooltip);
    fputs("</path>\n", out);
}

double draw_legend(Arena *arena, Legend legend, Frame frame, FILE *out) {
    enum { MARK_WIDTH = 15, GAP = 9 };
    double x = 0, y = 0;
    EACH (key, legend) {
        double indent = key->mark.style == MARK_NONE ? 0 : MARK_WIDTH;
        const char *text = text_fitted(arena, key->text, frame.width - indent);
        double width = indent + svg_text_width(text);
        if (key == legend.at || key->mark.style == MARK_NONE || x + width > frame.width) {
            x = 0;
            y += SVG_LINE;
        }
        if (out && key->mark.style != MARK_NONE)
            draw_mark(key->mark, frame.x + x + 6, frame.y + y - 7, NULL, out);
        if (out)
            svg_text(out, frame.x + x + indent, frame.y + y - 3, "", "%s", text);
        x += width > 0 ? width + GAP : 0;
    }
    return y;
}
