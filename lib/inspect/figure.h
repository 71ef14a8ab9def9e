// What the pictures for a paper share: a size in millimetres, a title, a legend, and marks that can be told
// apart in greyscale and with colour blindness.
#pragma once

#include "inspect/svg.h"

enum { FIGURE_MARGIN = 4, MARKER_SHAPES = 6, FILLS = 12, COLUMN_MM = 85 };

// NULL and 0 give the usual ones: no title, the columns' labels, one column's width and a height to suit.
typedef struct {
    const char *title, *x_label, *y_label;
    double width_mm, height_mm;
} FigureOptions;

double figure_width(const FigureOptions *options);             // in pixels, as all that follows
double figure_top(Arena *arena, const FigureOptions *options); // below the title

// The height left for what is drawn, when labels and legends take `taken`. Dies if that is too little.
double figure_room(const FigureOptions *options, double taken, double usual);

void figure_begin(Arena *arena, const FigureOptions *options, double height, FILE *out);

// From dark at 0 to light at 1.
const char *ramp_colour(Arena *arena, double position);
const char *series_colour(Arena *arena, int series, int count);

// One of FILLS paints for areas. The picture must have called define_fills.
const char *fill_paint(Arena *arena, int fill);
void define_fills(FILE *out);

typedef enum { MARK_NONE, MARK_FILLED, MARK_OPEN, MARK_DOTTED, MARK_RING, MARK_SWATCH } MarkStyle;

typedef struct {
    MarkStyle style;
    int shape;
    const char *paint;
} Mark;

// A mark with a tooltip is a point of the data.
void draw_mark(Mark mark, double x, double y, const char *tooltip, FILE *out);

// A key with MARK_NONE is a heading, and starts a line.
typedef struct {
    Mark mark;
    const char *text;
} Key;
typedef ARRAY(Key) Legend;

// Keys flow in lines from the frame's top. With no `out` it only measures. Returns the height.
double draw_legend(Arena *arena, Legend legend, Frame frame, FILE *out);

const char *text_fitted(Arena *arena, const char *plain, double pixels);
