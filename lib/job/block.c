// The geometry of blocks.
#include "job/block.h"

#include "base/number.h"
#include "tuning/tuning.h"

AxisAccess block_access(BlockAxis axis, const Window *window, int first_tap, int taps) {
    int advance = axis.step * window->stride, spread = (taps - 1) * window->dilation;
    if (!axis.scatters) {
        int pitch = MAX(gcd(axis.step > 1 ? window->stride : 0, taps > 1 ? window->dilation : 0), 1);
        int count = (advance - window->stride + spread) / pitch + 1;
        return (AxisAccess){{first_tap * window->dilation - window->pad, count, pitch, advance},
                            {0, axis.step, 1, axis.step}};
    }
    int first = (int)ceil_div(window->pad - spread, window->stride);
    int last = (int)floor_div((int64_t)advance - 1 + window->pad, window->stride);
    int pitch = advance == 1 ? window->dilation : 1;
    return (AxisAccess){{0, advance, 1, advance}, {first, (last - first) / pitch + 1, pitch, axis.step}};
}

int block_count(BlockAxis axis, const Window *window, int inputs, int outputs) {
    if (!axis.scatters)
        return (int)ceil_div(outputs, axis.step);
    int64_t needed = (int64_t)(outputs - 1) * window->stride - window->pad + window_extent(window);
    return (int)ceil_div(MAX(MIN(inputs, needed), 1), (int64_t)axis.step * window->stride);
}

bool block_is_possible(BlockAxis axis, const Window *window, int inputs, int outputs) {
    if (axis.step < 1 || axis.step > outputs)
        return false;
    if (!axis.scatters)
        return true;
    Positions writes = block_access(axis, window, 0, window->size).writes;
    int blocks = block_count(axis, window, inputs, outputs);
    return writes.first <= 0 && blocks >= writes.pitch &&
           (int64_t)writes.first + positions_extent(&writes, blocks) >= outputs;
}

Shape conv_space(const Graph *graph, const Node *node, const Block *block) {
    const int *input = node->inputs.at[0].view.size, *output = result_shape(graph, node)->size;
    const Conv *conv = &node->conv;
    return (Shape){MAX_RANK,
                   {input[0], block_count(block->rows, &conv->rows, input[1], output[1]),
                    block_count(block->columns, &conv->columns, input[2], output[2]), conv->rows.size,
                    conv->columns.size, conv->groups, input[3] / conv->groups, output[3] / conv->groups}};
}

// The writes that see any of the reads from `first_read` to `last_read`.
static void writes_fed(const AxisAccess *access, const Window *window, int first_read, int last_read,
                       int *first, int *count) {
    const Positions *reads = &access->reads, *writes = &access->writes;
    int64_t origin = (int64_t)reads->first + window->pad - (int64_t)writes->first * window->stride;
    int64_t apart = (int64_t)window->stride * writes->pitch;
    int64_t low = ceil_div(origin + (int64_t)first_read * reads->pitch - (window_extent(window) - 1), apart);
    int64_t high = floor_div(origin + (int64_t)last_read * reads->pitch, apart);
    *first = (int)MIN(MAX(low, 0), writes->count - 1);
    *count = (int)MAX(MIN(high + 1, writes->count) - *first, 1);
}

Slice block_slice(const Node *node, const Footprint *footprint, int number) {
    int per_line = (int)ceil_div(footprint->line, footprint->height),
        offset = number % per_line * footprint->height;
    Slice slice = {.first = number / per_line * footprint->line + offset,
                   .length = MIN(footprint->height, footprint->line - offset),
                   .rows = footprint->rows.writes.count,
                   .columns = footprint->columns.writes.count};
    if (number == footprint->lead)
        return slice;
    int across = footprint->columns.reads.count;
    int first = slice.first / footprint->inputs, last = (slice.first + slice.length - 1) / footprint->inputs;
    writes_fed(&footprint->rows, &node->conv.rows, first / across, last / across, &slice.first_row,
               &slice.rows);
    if (first / across == last / across)
        writes_fed(&footprint->columns, &node->conv.columns, first % across, last % across,
                   &slice.first_column, &slice.columns);
    return slice;
}

Footprint block_footprint(const Node *node, const Block *block, const Box *box, int crossbar_rows) {
    Footprint footprint = {
        .rows = block_access(block->rows, &node->conv.rows, box->start[AT_TAP_ROW], box->size[AT_TAP_ROW]),
        .columns = block_access(block->columns, &node->conv.columns, box->start[AT_TAP_COLUMN],
                                box->size[AT_TAP_COLUMN]),
        .inputs = box->size[AT_GROUP] * box->size[AT_INPUT],
        .outputs = box->size[AT_GROUP] * box->size[AT_OUTPUT],
        .lead = -1,
        .height = crossbar_rows,
    };
    int lines = footprint.rows.reads.count;
    int line = checked_int((int64_t)footprint.columns.reads.count * footprint.inputs, "a block's patch");
    footprint.patch = checked_int((int64_t)lines * line, "a block's patch");
    footprint.slices = (int)ceil_div(footprint.patch, crossbar_rows);
    footprint.line = lines * ceil_div(line, crossbar_rows) == footprint.slices ? line : footprint.patch;

    int lead = 0, most = 0,
        all = checked_int((int64_t)footprint.rows.writes.count * footprint.columns.writes.count,
                          "a block's writes");
    for (int number = 0; number < footprint.slices && most < all && footprint.slices > 1; number++) {
        Slice slice = block_slice(node, &footprint, number);
        lead = slice.rows * slice.columns > most ? number : lead;
        most = MAX(most, slice.rows * slice.columns);
    }
    footprint.lead = lead;
    return footprint;
}

int overlapped_slices(int rob_size, int slices) {
    return MIN(MIN(rob_size, MOST_OVERLAPPED_SLICES), slices);
}

int64_t block_crossbars(const Node *node, const Footprint *footprint, int crossbar_columns, int limit) {
    int64_t crossbars = 0;
    for (int number = 0; number < footprint->slices && crossbars <= limit; number++) {
        Slice slice = block_slice(node, footprint, number);
        crossbars += ceil_div(slice_width(footprint, &slice), crossbar_columns);
    }
    return crossbars;
}

bool reads_in_place(const Footprint *footprint) {
    const Positions *columns = &footprint->columns.reads;
    return footprint->line == columns->count * footprint->inputs &&
           (columns->count == 1 || columns->pitch == positions_grain(columns));
}

int positions_grain(const Positions *positions) {
    return positions->count > 1 ? gcd(positions->pitch, positions->advance) : positions->advance;
}

const char *block_axis_text(Arena *arena, BlockAxis axis) {
    return arena_printf(arena, "%s %d", axis.scatters ? "scatter" : "gather", axis.step);
}
