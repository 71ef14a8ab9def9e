// pimplot's pictures. pimplot(1) explains how to read them.
#pragma once

#include "inspect/census.h"
#include "inspect/figure.h"
#include "inspect/sheet.h"

enum { FULLEST_CORE = -1 };

typedef struct {
    Strings layers;        // shell patterns; if there are any, all other layers are grey
    double from_us, to_us; // of a timeline; 0 and 0 is the whole run
    int core;              // of the memory picture
    bool is_compact;       // a figure for a paper, with one ramp of colours in place of a key for each layer
    FigureOptions figure;  // if it is
} PlotOptions;

typedef void Plotter(Arena *arena, const Inspected *inspected, const PlotOptions *options, FILE *out);
Plotter plot_graph, plot_floorplan, plot_timeline, plot_memory;

typedef struct {
    const char *x, *y;               // columns
    const char *by, *marker, *error; // columns, or NULL
    bool lines, as_shares;
    bool is_by_layer; // a bar's parts are layers in their order, and then what belongs to none
    bool log_x, log_y, linear_x, linear_y; // with neither, an axis is logarithmic if its values span 30 to 1
    FigureOptions figure;
} ChartOptions;
void plot_bars(Arena *arena, const Sheet *sheet, const ChartOptions *options, FILE *out);
void plot_chart(Arena *arena, const Sheet *sheet, const ChartOptions *options, FILE *out);
bool chart_is_possible(const Sheet *sheet,
                       const ChartOptions *options); // plot_chart would find points to draw

// Hue follows the order of the layers. Only the main ones, by work or by crossbars, get a number and a
// colour of their own; the others take the colour of the main layer before them.
typedef struct {
    const char **colours; // by layer, from NO_LAYER
    int *numbers;         // likewise; from 1, or 0 for none
    Ints main;
} Palette;
Palette palette_of(Arena *arena, const Inspected *inspected, const Census *census,
                   const PlotOptions *options);

// Which of the names the options' patterns pick; all, if there are none. Dies if a pattern picks none.
bool *pick_layers(Arena *arena, const char *const *names, int count, const PlotOptions *options);

// The main layers in columns, each with its `note`, or without those whose note is NULL. With no `out` it
// only measures. Returns the height.
double plot_legend(Arena *arena, Frame frame, const Census *census, const Palette *palette,
                   const char *const *notes, FILE *out);

// The legend of a compact picture: the main layers' colours in a row, between the first name and the last.
enum { RAMP_HEIGHT = 2 * SVG_LINE };
void plot_ramp(Arena *arena, Frame frame, const Census *census, const Palette *palette, FILE *out);

const char *plot_subtitle(Arena *arena, const Inspected *inspected, const Census *census);
