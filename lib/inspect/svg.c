// Writes SVG 1.1 that needs no script and no particular font.
#include "inspect/svg.h"

#include "inspect/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TICKS = 64, DIGIT_WIDTH = 7, Y_SPACING = 24, LABEL_DISTANCE = 64, WIDEST_SPACING = 200 };

static void print_escaped(FILE *out, const char *text) {
    for (; *text; text++) {
        if (strchr("<>&", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

void svg_open(FILE *out, double width, double height, double size, const char *unit) {
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.5g%s\" height=\"%.5g%s\" viewBox=\"0 0 %.5g "
            "%.5g\" "
            "font-family=\"sans-serif\" font-size=\"11\">\n"
            "<style>text{fill:#222;pointer-events:none} .middle{text-anchor:middle} .end{text-anchor:end} "
            ".small{font-size:9px} .bold{font-weight:bold} .faint{fill:#666} .title{font-size:16px} "
            ".grid{stroke:#000;stroke-opacity:.12}</style>\n",
            width * size, unit, height * size, unit, width, height);
    svg_rect(out, (Frame){0, 0, width, height}, "#fff", NULL);
}

void svg_begin(FILE *out, double width, double height, const char *title, const char *subtitle) {
    svg_open(out, width, height, 1, "");
    svg_text(out, SVG_MARGIN, 28, "title bold", "%s", title);
    svg_text(out, SVG_MARGIN, 45, "faint", "%s", subtitle);
}

void svg_end(FILE *out) {
    fputs("</svg>\n", out);
}

double svg_text_width(const char *plain) {
    double width = 6.9 * text_width(plain);
    for (; *plain; plain++)
        width += strchr("ijlI.,:' /|", *plain)          ? -3.4
                 : strchr("frt()[]-_", *plain)          ? -2.2
                 : strchr("mwMW%@", *plain)             ? 3.6
                 : strchr("ABCDGHNOQRUV&#+<=>", *plain) ? 1.5
                                                        : 0;
    return width;
}

void svg_text(FILE *out, double x, double y, const char *classes, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(format, arguments);
    va_end(arguments);
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" class=\"%s\">", x, y, classes);
    print_escaped(out, text);
    fputs("</text>\n", out);
    free(text);
}

void svg_tooltip(FILE *out, const char *text) {
    fputs("<title>", out);
    print_escaped(out, text);
    fputs("</title>", out);
}

void svg_rect(FILE *out, Frame frame, const char *colour, const char *tooltip) {
    fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\">", frame.x, frame.y,
            frame.width, frame.height, colour);
    if (tooltip)
        svg_tooltip(out, tooltip);
    fputs("</rect>\n", out);
}

double scale_at(const Scale *scale, double value) {
    double part = scale->logarithmic ? log(value / scale->low) / log(scale->high / scale->low)
                                     : (value - scale->low) / (scale->high - scale->low);
    return scale->from + (isfinite(part) ? part : 0) * (scale->to - scale->from);
}

// Values of 1, 2 or 5 times a power of ten, at least `spacing` pixels apart. Returns their count.
static int round_values(const Scale *scale, double spacing, double *values) {
    static const double mantissas[] = {1, 2, 5};
    double pixels = fabs(scale->to - scale->from), least = (scale->high - scale->low) * spacing / pixels;
    int count = 0;
    if (scale->logarithmic && scale->high > 10 * scale->low) {
        double decade = pixels / log10(scale->high / scale->low);
        int kinds = decade * log10(2) >= spacing / 2 ? 3 : 1, skip = (int)fmax(1, ceil(spacing / 2 / decade));
        for (int power = (int)floor(log10(scale->low)); pow(10, power) <= scale->high; power += skip)
            for (int i = 0; i < kinds && count < MOST_TICKS; i++)
                if (mantissas[i] * pow(10, power) >= scale->low &&
                    mantissas[i] * pow(10, power) <= scale->high)
                    values[count++] = mantissas[i] * pow(10, power);
        return count;
    }
    least *= scale->logarithmic ? sqrt(scale->high / scale->low) : 1; // its ticks crowd at the top
    least = scale->is_whole ? fmax(least, 1) : least;
    double unit = pow(10, floor(log10(least))), step = 10 * unit;
    for (int i = LENGTH(mantissas) - 1; i >= 0; i--)
        step = mantissas[i] * unit >= least ? mantissas[i] * unit : step;
    for (double first = ceil(scale->low / step); count < MOST_TICKS && (first + count) * step <= scale->high;
         count++)
        values[count] = (first + count) * step;
    return count;
}

static void grid_line(FILE *out, Frame line) {
    fprintf(out, "<path class=\"grid\" d=\"M%.1f %.1fl%.1f %.1f\"/>\n", line.x, line.y, line.width,
            line.height);
}

// Valid until the next call. If an axis reaches far, it counts in thousands, millions or billions.
static const char *tick_text(const Scale *scale, double value) {
    static const char *const prefixes[] = {"", "k", "M", "G"};
    static char text[32];
    int thousands = 0;
    while (scale->high >= 2e4 && scale->high < 1e12 && fabs(value) >= 1000 &&
           thousands < LENGTH(prefixes) - 1) {
        value /= 1000;
        thousands++;
    }
    snprintf(text, sizeof text, "%.7g%s", value, prefixes[thousands]);
    return text;
}

static double widest_tick(const Scale *scale, const double *values, int count) {
    double widest = 0;
    for (int i = 0; i < count; i++)
        widest = fmax(widest, DIGIT_WIDTH * (double)strlen(tick_text(scale, values[i])));
    return widest;
}

// Ticks are spread until their labels fit between them.
static int x_ticks(const Scale *scale, double *values) {
    for (int spacing = fabs(scale->to - scale->from) > 500 ? 70 : 30;; spacing += 10) {
        int count = round_values(scale, spacing, values);
        double least_gap = INFINITY;
        for (int i = 1; i < count; i++)
            least_gap = fmin(least_gap, scale_at(scale, values[i]) - scale_at(scale, values[i - 1]));
        if (least_gap >= widest_tick(scale, values, count) + DIGIT_WIDTH || spacing > WIDEST_SPACING)
            return count;
    }
}

void svg_x_axis(FILE *out, Frame frame, const Scale *scale, const char *label) {
    double values[MOST_TICKS];
    for (int i = x_ticks(scale, values) - 1; i >= 0; i--) {
        double x = scale_at(scale, values[i]);
        grid_line(out, (Frame){x, frame.y, 0, frame.height});
        if (label)
            svg_text(out, x, frame.y + frame.height + SVG_LINE, "middle faint", "%s",
                     tick_text(scale, values[i]));
    }
    if (label)
        svg_text(out, frame.x + frame.width / 2, frame.y + frame.height + 2 * SVG_LINE + 1, "middle", "%s",
                 label);
}

double svg_y_axis_width(const Scale *scale) {
    double values[MOST_TICKS];
    return SVG_LINE + 8 + widest_tick(scale, values, round_values(scale, Y_SPACING, values));
}

void svg_y_axis(FILE *out, Frame frame, const Scale *scale, const char *label) {
    double values[MOST_TICKS];
    for (int i = round_values(scale, Y_SPACING, values) - 1; i >= 0; i--) {
        double y = scale_at(scale, values[i]);
        grid_line(out, (Frame){frame.x, y, frame.width, 0});
        svg_text(out, frame.x - 4, y + 4, "end faint", "%s", tick_text(scale, values[i]));
    }
    fprintf(out, "<g transform=\"translate(%.1f %.1f) rotate(-90)\">",
            fmax(frame.x - LABEL_DISTANCE, SVG_LINE - 1), frame.y + frame.height / 2);
    svg_text(out, 0, 0, "middle", "%s", label);
    fputs("</g>\n", out);
}

// Not every renderer knows hsl().
const char *svg_colour(Arena *arena, double hue_degrees, double saturation, double lightness) {
    static const int phases[] = {0, 8, 4};
    long rgb = 0;
    for (int i = 0; i < LENGTH(phases); i++) {
        double k = fmod(phases[i] + hue_degrees / 30, 12),
               swing = saturation * fmin(lightness, 1 - lightness);
        rgb = rgb << 8 | lround(255 * (lightness - swing * fmax(-1, fmin(fmin(k - 3, 9 - k), 1))));
    }
    return arena_printf(arena, "#%06lx", rgb);
}
