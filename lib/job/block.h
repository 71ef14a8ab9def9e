// The block is how every conv runs on crossbars. It reads a patch of the input and yields, in one mvmul for
// each crossbar-tall slice of the patch, every partial sum that the patch feeds.
//
//     the input, divided by columns                   the matrix of one block
//
//     | strip 0 | strip 1 |                                   columns: output position, then channel
//     +---------+---------+                                  +----------+----------+
//     | PPPP    |         |  \ a band: rows that     rows:   | crossbar | crossbar |  slice 0: one mvmul
//     | PPPP    |         |  / travel together       the     +----------+----------+
//     | PPPP -> |         |                          patch   | crossbar | crossbar |  slice 1: one mvmul
//     |    |    |         |                                  +----------+----------+
//     |    v    |         |
//
// The patch P moves right across its strip within one task, and down from one task to the next.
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
    // A worker may hold further sets of groups with the same weights. Its blocks take turns at them, so that
    // a reorder buffer can overlap their products.
    int duplicates;
} Block;

enum { MOST_DUPLICATES = 63 };

static inline bool is_im2col(const Block *block) {
    return !block->rows.scatters && !block->columns.scatters && block->rows.step == 1 &&
           block->columns.step == 1;
}

// Whether each output channel is made from the one input channel of its number.
static inline bool is_depthwise(const Node *conv) {
    return conv->conv.groups == conv->inputs.at[0].view.size[3] &&
           conv->conv.groups == conv->inputs.at[1].view.size[3] && conv->conv.groups > 1;
}

// `count` positions, `pitch` apart, from `first` + `advance` * the block's number.
typedef struct {
    int first, count, pitch, advance;
} Positions;

// The input positions that a block reads along one axis, and the output positions that it adds to.
typedef struct {
    Positions reads, writes;
} AxisAccess;

// The axes of the space that a conv's tasks tile.
enum { AT_SAMPLE, AT_BLOCK_ROW, AT_BLOCK_COLUMN, AT_TAP_ROW, AT_TAP_COLUMN, AT_GROUP, AT_INPUT, AT_OUTPUT };

// For the taps from `first_tap`. Only a gathering axis may leave taps out.
AxisAccess block_access(BlockAxis axis, const Window *window, int first_tap, int taps);
int block_count(BlockAxis axis, const Window *window, int inputs, int outputs);

// Scattering visits only real inputs, so it needs every output to have one within reach.
bool block_is_possible(BlockAxis axis, const Window *window, int inputs, int outputs);

// Whether a worker may hold only a part of this axis of the weights, given its `share` of the axes before it.
// A scattering axis needs all of its taps, and several groups need all of their outputs to lie side by side.
static inline bool block_may_split(const Block *block, const int *share, int axis) {
    return !((axis == AT_TAP_ROW && block->rows.scatters) ||
             (axis == AT_TAP_COLUMN && block->columns.scatters) ||
             (axis == AT_OUTPUT && share[AT_GROUP] > 1));
}

Shape conv_space(const Graph *graph, const Node *node, const Block *block);

// The shape of the matrix that one worker needs for a box of a conv's space.
typedef struct {
    AxisAccess rows, columns;
    int inputs, outputs; // channels of one pixel
    int patch;           // elements: read rows, then read columns, then channels
    int slices;          // of the patch, each at most a crossbar tall
    int line;   // no slice crosses a multiple of this: a row of the patch, if that takes no more slices
    int lead;   // the slice that writes every output of the block, and so runs first
    int height; // of a crossbar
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

// How many of a block's slices multiply together. Their products are all in memory at once.
int overlapped_slices(int rob_size, int slices);

// Stops counting once it is past `limit`.
int64_t block_crossbars(const Node *node, const Footprint *footprint, int crossbar_columns, int limit);

static inline int positions_extent(const Positions *positions, int blocks) {
    return (blocks - 1) * positions->advance + (positions->count - 1) * positions->pitch + 1;
}

// The distance between the positions that any block touches.
int positions_grain(const Positions *positions);

// Whether mvmul can read the slices straight from the input's rows.
bool reads_in_place(const Footprint *footprint);

const char *block_axis_text(Arena *arena, BlockAxis axis); // as in "scatter 2"
