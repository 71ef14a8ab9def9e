// The block is the one kernel of every conv. It reads a patch of the input and yields, in one mvmul
// per crossbar-tall slice of the patch, every partial sum that the patch feeds.
#pragma once

#include "spat/spat.h"

// Along an axis, consecutive blocks are `step` outputs apart. One that gathers reads the whole
// windows of `step` outputs. One that scatters reads step * stride new inputs, and adds into every
// output that they touch. im2col gathers with a step of 1.
typedef struct {
    bool scatters;
    int step;
} BlockAxis;

// Rows travel in bands, which makes fewer and longer transfers: the input is fetched in aligned bands
// of `input_band` rows, and the sums are kept and handed on in bands of `band`.
enum { TALLEST_BAND = 16 };

typedef struct {
    BlockAxis rows, columns;
    int input_band, band;
} Block;

// `count` positions, `pitch` apart, from `first` + `advance` * the block's number.
typedef struct {
    int first, count, pitch, advance;
} Run;

typedef struct {
    Run reads, writes;
} Reach;

// The axes of the space that a conv's tasks tile.
enum { AT_SAMPLE, AT_BLOCK_ROW, AT_BLOCK_COLUMN, AT_TAP_ROW, AT_TAP_COLUMN, AT_GROUP, AT_INPUT, AT_OUTPUT };

// For the taps from `first_tap`. Only a gathering axis may leave taps out.
Reach block_reach(BlockAxis axis, const Window *window, int first_tap, int taps);
int block_count(BlockAxis axis, const Window *window, int inputs, int outputs);

// Scattering visits only real inputs, so it needs every output to have one within reach.
bool block_is_possible(BlockAxis axis, const Window *window, int inputs, int outputs);

Shape conv_space(const Graph *graph, const Node *node, const Block *block);

// What a box of a conv's space comes to.
typedef struct {
    Reach rows, columns;
    int inputs, outputs; // channels of one pixel
    int patch;           // elements: read rows, then read columns, then channels
    int slices;          // of the patch, each at most a crossbar tall
    int line;            // no slice crosses a multiple of this
    int lead;            // the slice that has every write
    int height;          // of a crossbar
} Footprint;

Footprint block_footprint(const Node *node, const Block *block, const Box *box, int crossbar_rows);

// One group of crossbars. Its columns are the writes that its part of the patch feeds: write rows,
// then write columns, then channels.
typedef struct {
    int first, length; // in the patch
    int first_row, rows, first_column, columns;
} Slice;

Slice block_slice(const Node *node, const Footprint *footprint, int number);

static inline int64_t slice_width(const Footprint *footprint, const Slice *slice) {
    return (int64_t)slice->rows * slice->columns * footprint->outputs;
}

// Stops counting once it is past `limit`.
int64_t block_crossbars(const Node *node, const Footprint *footprint, int crossbar_columns, int limit);

static inline int run_extent(const Run *run, int blocks) {
    return (blocks - 1) * run->advance + (run->count - 1) * run->pitch + 1;
}

// The distance between the positions that any block of the run touches.
int run_grain(const Run *run);

// Whether mvmul can read the slices straight from the input's rows.
bool reads_in_place(const Footprint *footprint);
