// The few pieces of SVG that pimplot's pictures are made of. Texts must be plain; see text.h.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdio.h>

// In pixels. SVG_TOP is below the title, and SVG_AXIS_HEIGHT is that of the labels under a frame.
enum { SVG_MARGIN = 24, SVG_TOP = 64, SVG_LINE = 14, SVG_AXIS_HEIGHT = 34 };

typedef struct {
    double x, y, width, height;
} Frame;

// Maps values from `low` to `high` onto the pixels from `from` to `to`.
typedef struct {
    double low, high, from, to;
    bool logarithmic;
    bool is_whole; // its values are, so its ticks are too
} Scale;

double scale_at(const Scale *scale, double value);

// One pixel is printed as `size` of the `unit`.
void svg_open(FILE *out, double width, double height, double size, const char *unit);
void svg_begin(FILE *out, double width, double height, const char *title, const char *subtitle);
void svg_end(FILE *out);

double svg_text_width(const char *plain); // in a wide font, since the viewer chooses it

// `classes` are any of: middle, end, small, bold, faint.
void svg_text(FILE *out, double x, double y, const char *classes, const char *format, ...) PRINTF_LIKE(5);
void svg_rect(FILE *out, Frame frame, const char *colour, const char *tooltip); // the tooltip may be NULL
void svg_tooltip(FILE *out, const char *text);

// Grid lines across `frame` at round values, with labels below it or to its left.
void svg_x_axis(FILE *out, Frame frame, const Scale *scale, const char *label); // no labels if NULL
void svg_y_axis(FILE *out, Frame frame, const Scale *scale, const char *label);
double svg_y_axis_width(const Scale *scale); // the least that its labels need

const char *svg_colour(Arena *arena, double hue_degrees, double saturation, double lightness);
