// Lowers a conv task: fetch the rows, run each block through its groups, and add the products into
// rows of partial sums. Those rows are the node's tiles; whoever reads them adds the tiles that overlap.
#include "lower/builder.h"

#include "base/number.h"

// One row of a task's blocks.
typedef struct {
    Builder *builder;
    const Node *node;
    const Block *block;
    const Box *box;
    Footprint footprint;
    Operand input; // [rows][columns][groups][channels] of the sample, as far as the task reads them
    int sample, block_row, blocks;
    int first_output; // channel
} Strip;

static int row_of(const Strip *strip, int line) {
    const Positions *rows = &strip->footprint.rows.reads;
    return rows->first + strip->block_row * rows->advance + line * rows->pitch;
}

static bool is_inside(const Strip *strip, int line) {
    int row = row_of(strip, line);
    return row >= 0 && row < strip->input.view.size[0];
}

// [blocks][lines][read columns][channels] of some of the rows that the blocks read.
static Value fetch_lines(const Strip *strip, int first, int lines) {
    const Positions *columns = &strip->footprint.columns.reads;
    int grain = positions_grain(columns), channels = strip->footprint.inputs;
    Stretch stretches[] = {{0, row_of(strip, first), lines, strip->footprint.rows.reads.pitch},
                           {1, columns->first + strip->box->start[AT_BLOCK_COLUMN] * columns->advance,
                            (positions_extent(columns, strip->blocks) - 1) / grain + 1, grain}};
    Stretch *rows = stretches;
    int band = strip->block->input_band, skipped = rows->start % band, height = strip->input.view.size[0];
    bool in_band =
        rows->start >= 0 && rows->step == 1 && skipped + lines <= band && rows->start + lines <= height;
    if (in_band)
        *rows = (Stretch){0, rows->start - skipped, MIN(band, height - rows->start + skipped), 1};
    Value pixels = fetch_stretches(strip->builder, &strip->input, stretches, LENGTH(stretches));
    pixels.view.offset += in_band ? skipped * pixels.view.stride[0] : 0;
    return (Value){
        pixels.buffer,
        {4,
         pixels.view.offset,
         {strip->blocks, lines, columns->count, channels},
         {columns->advance / grain * channels, pixels.view.stride[0], columns->pitch / grain * channels, 1}}};
}

// [blocks][patch], with the read rows side by side. Rows that the next blocks down read too are
// fetched one by one, so that those find them.
static Value fetch_patches(const Strip *strip) {
    Builder *builder = strip->builder;
    const Footprint *footprint = &strip->footprint;
    const Positions *rows = &footprint->rows.reads;
    View flat = view_dense(2, (int[]){strip->blocks, footprint->patch});
    int band = strip->block->input_band;
    int together =
        positions_extent(rows, 1) <= rows->advance && (band % rows->count == 0 || rows->count % band == 0)
            ? rows->count
            : 1;
    Value patches = {.buffer = -1};
    for (int line = 0; line < rows->count; line += together) {
        bool is_read = together > 1 || is_inside(strip, line);
        Value pixels = is_read ? fetch_lines(strip, line, together) : patches;
        if (is_read && together == rows->count && view_is_contiguous(&pixels.view)) {
            flat.offset = pixels.view.offset;
            return (Value){pixels.buffer, flat};
        }
        if (!line)
            patches = new_value(
                builder, builder->core, 4,
                (int[]){strip->blocks, rows->count, footprint->columns.reads.count, footprint->inputs});
        ADD(builder, &builder->main, is_read ? OP_LMV : OP_LLDI, value_slice(patches, 1, line, together),
            pixels);
    }
    return (Value){patches.buffer, flat};
}

// [blocks][slice], where it lies in its input row.
static Value slice_in_place(const Strip *strip, const Slice *slice) {
    Value pixels = fetch_lines(strip, slice->first / strip->footprint.line, 1);
    return (Value){pixels.buffer,
                   {2,
                    pixels.view.offset + slice->first % strip->footprint.line,
                    {strip->blocks, slice->length},
                    {pixels.view.stride[0], 1}}};
}

// One output row's share of the products, and where it is summed.
typedef struct {
    int products, width; // a buffer, and its elements per block
    int first_product;   // the offset that block 0's first write would have
    int sums, first_sum; // likewise
    int first_column, columns;
    bool is_fresh;
} Sums;

static int column_of(const Strip *strip, int block, int write) {
    const Positions *writes = &strip->footprint.columns.writes;
    return writes->first + (strip->box->start[AT_BLOCK_COLUMN] + block) * writes->advance +
           write * writes->pitch;
}

// Finds or starts the partial sums of an output row. Tasks on one core share them where they can.
static bool open_sums(const Strip *strip, int row, Sums *sums) {
    Builder *builder = strip->builder;
    const int *shape = result_shape(&builder->mapping->graph, strip->node)->size;
    int last = column_of(strip, strip->blocks - 1, strip->footprint.columns.writes.count - 1);
    sums->first_column = MAX(column_of(strip, 0, 0), 0);
    sums->columns = MIN(last + 1, shape[2]) - sums->first_column;
    if (row < 0 || row >= shape[1] || sums->columns <= 0)
        return false;
    int within = row % strip->block->band, top = row - within, channels = strip->footprint.outputs;
    int *held = CACHED(builder, KEY_SUMS, builder->core, strip->node->result, strip->sample, top,
                       sums->first_column, sums->columns, strip->first_output, channels);
    if (*held < 0) {
        Box box = {4,
                   {strip->sample, top, sums->first_column, strip->first_output},
                   {1, MIN(strip->block->band, shape[1] - top), sums->columns, channels}};
        Value value = new_value(builder, builder->core, box.rank, box.size);
        *held = PUSH(builder->arena, builder->bands, (Band){{box, value.view, value.buffer}, 0});
    }
    Band *band = &builder->bands.at[*held];
    sums->sums = band->tile.holder;
    sums->first_sum = within * band->tile.view.stride[1];
    sums->is_fresh = !(band->started >> within & 1);
    band->started |= 1U << within;
    return true;
}

void finish_conv(Builder *builder) {
    EACH (band, builder->bands) {
        for (unsigned rows = band->started; rows; rows &= rows + (rows & -rows)) {
            int first = __builtin_ctz(rows), count = __builtin_ctz(~(rows >> first));
            Tile tile = {band->tile.box, view_slice(band->tile.view, 1, first, count, 1), band->tile.holder};
            tile.box.start[1] += first;
            tile.box.size[1] = count;
            PUSH(builder->arena, builder->tiles, tile);
        }
    }
    builder->bands.count = 0;
}

static Value fetch_bias(const Strip *strip, const View *like, const View *products) {
    Operand bias = strip->node->inputs.at[2];
    bias.view = view_slice(bias.view, 0, strip->first_output, strip->footprint.outputs, 1);
    bool blocks_join = view_is_contiguous(products);
    bias.view = view_insert_axis(view_insert_axis(bias.view, 0, like->size[1], 0), 0,
                                 blocks_join ? like->size[0] : 1, 0);
    Value value = fetch_broadcast(strip->builder, &bias, LONG_RUN);
    value.view.size[0] = like->size[0];
    value.view.stride[0] *= blocks_join;
    return value;
}

typedef enum { SET = 1, BIASED = 2 } Manner; // or 0, to add

static void combine(const Strip *strip, Value to, Value products, Manner manner) {
    Builder *builder = strip->builder;
    if (manner == SET)
        ADD(builder, &builder->main, OP_LMV, to, products);
    if (!(manner & SET))
        ADD(builder, &builder->main, OP_VVADD, to, to, products);
    if (manner & BIASED) {
        Value bias = fetch_bias(strip, &to.view, &products.view);
        ADD(builder, &builder->main, OP_VVADD, to, manner & SET ? products : to, bias);
    }
}

// Combines the writes from `first_write` of the blocks from `first_block`, but none outside the result.
static void combine_range(const Strip *strip, const Sums *sums, int first_block, int end_block,
                          int first_write, int end_write, Manner manner) {
    const Positions *writes = &strip->footprint.columns.writes;
    int channels = strip->footprint.outputs, width = sums->width;
    Window reach = {end_write - first_write, writes->advance, writes->pitch,
                    sums->first_column - column_of(strip, 0, first_write)};
    for (int block = first_block, count; block < end_block && reach.size; block += count) {
        int first, end;
        window_taps(&reach, block, sums->columns, &first, &end);
        int room = sums->first_column + sums->columns - 1 - column_of(strip, block, end_write - 1);
        count = end - first == reach.size ? MIN(room / writes->advance + 1, end_block - block) : 1;
        if (first == end)
            continue;
        int write = first_write + first;
        View to = {3,
                   sums->first_sum + (column_of(strip, block, write) - sums->first_column) * channels,
                   {count, end - first, channels},
                   {writes->advance * channels, writes->pitch * channels, 1}};
        View from = {3,
                     sums->first_product + block * width + write * channels,
                     {count, end - first, channels},
                     {width, channels, 1}};
        combine(strip, (Value){sums->sums, to}, (Value){sums->products, from}, manner);
    }
}

// Each block's last writes are new columns, and the others overlap the blocks before it. So the first
// write of a column sets it and adds the bias, and nothing is cleared.
static void accumulate(const Strip *strip, const Sums *sums, bool biased) {
    const Positions *writes = &strip->footprint.columns.writes;
    int overlap = writes->count - writes->advance, first_block = strip->box->start[AT_BLOCK_COLUMN];
    int openers = MIN(writes->pitch, strip->blocks); // blocks whose overlapping writes are new to this strip
    if (sums->is_fresh && openers < writes->pitch) {
        int elements = sums->columns * strip->footprint.outputs;
        ADD(strip->builder, &strip->builder->main, OP_LLDI,
            {sums->sums, {1, sums->first_sum, {elements}, {1}}});
    }
    Manner set = sums->is_fresh ? SET : 0, bias = biased ? BIASED : 0;
    if (!(set | bias) || (strip->blocks == 1 && (!bias || first_block < writes->pitch))) {
        combine_range(strip, sums, 0, strip->blocks, 0, writes->count, set | bias);
        return;
    }
    int leftmost = MIN(MAX(writes->pitch - first_block, 0), openers); // and new to the whole row
    combine_range(strip, sums, 0, strip->blocks, overlap, writes->count, set | bias);
    combine_range(strip, sums, 0, leftmost, 0, overlap, set | bias);
    combine_range(strip, sums, leftmost, openers, 0, overlap, set);
    combine_range(strip, sums, openers, strip->blocks, 0, overlap, 0);
}

// Returns the products' buffer, or -1 if the slice is all padding.
static int multiply(const Strip *strip, Value patches, int number, int group) {
    const Footprint *footprint = &strip->footprint;
    Slice slice = block_slice(strip->node, footprint, number);
    if (patches.buffer < 0 && number != footprint->lead && !is_inside(strip, slice.first / footprint->line))
        return -1;
    Value input = patches.buffer < 0 ? slice_in_place(strip, &slice)
                                     : value_slice(patches, 1, slice.first, slice.length);
    Value products = new_value(strip->builder, strip->builder->core, 2,
                               (int[]){strip->blocks, (int)slice_width(footprint, &slice)});
    Kernel kernel = kernel_product(OP_MVMUL, (View[]){products.view, input.view});
    add_kernel(strip->builder, &strip->builder->main, &kernel, (Value[]){products, input}, group);
    return products.buffer;
}

static void add_products(const Strip *strip, int products, int number) {
    const Footprint *footprint = &strip->footprint;
    const Positions *writes = &footprint->rows.writes;
    const int *start = strip->box->start;
    Slice slice = block_slice(strip->node, footprint, number);
    bool has_bias =
        strip->node->inputs.count > 2 && !start[AT_TAP_ROW] && !start[AT_TAP_COLUMN] && !start[AT_INPUT];
    for (int write = slice.first_row; write < slice.first_row + slice.rows && products >= 0; write++) {
        Sums sums = {.products = products,
                     .width = (int)slice_width(footprint, &slice),
                     .first_product = ((write - slice.first_row) * slice.columns - slice.first_column) *
                                      footprint->outputs};
        bool is_first_write = write >= writes->count - writes->advance || strip->block_row < writes->pitch;
        if (!open_sums(strip, writes->first + strip->block_row * writes->advance + write * writes->pitch,
                       &sums))
            continue;
        if (number == footprint->lead)
            accumulate(strip, &sums, has_bias && is_first_write);
        else
            combine_range(strip, &sums, 0, strip->blocks, slice.first_column,
                          slice.first_column + slice.columns, 0);
    }
}

// As many groups multiply together as the reorder buffer can overlap.
static void lower_strip(const Strip *strip, int first_group) {
    enum { MOST_TOGETHER = 4 };
    const Footprint *footprint = &strip->footprint;
    Value patches = reads_in_place(footprint) ? (Value){.buffer = -1} : fetch_patches(strip);
    for (int first = 0, together; first < footprint->slices; first += together) {
        int products[MOST_TOGETHER];
        together = MIN(MIN(strip->builder->pim->chip.rob_size, MOST_TOGETHER), footprint->slices - first);
        for (int i = 0; i < together; i++) {
            int number = (footprint->lead + first + i) % footprint->slices;
            products[i] = multiply(strip, patches, number, first_group + number);
        }
        for (int i = 0; i < together; i++)
            add_products(strip, products[i], (footprint->lead + first + i) % footprint->slices);
    }
}

static Operand sample_input(const Node *node, const Box *box, int sample) {
    Operand x = node->inputs.at[0];
    x.view = view_remove_axis(view_slice(x.view, 0, sample, 1, 1), 0);
    int groups = node->conv.groups, per_group = x.view.size[2] /= groups;
    x.view = view_insert_axis(x.view, 2, groups, groups > 1 ? per_group * x.view.stride[2] : 0);
    x.view = view_slice(x.view, 2, box->start[AT_GROUP], box->size[AT_GROUP], 1);
    x.view = view_slice(x.view, 3, box->start[AT_INPUT], box->size[AT_INPUT], 1);
    return x;
}

void lower_conv(Builder *builder, const Node *node, const Block *block, const Box *box) {
    int per_group = node->inputs.at[1].view.size[3] / node->conv.groups;
    Strip strip = {.builder = builder,
                   .node = node,
                   .block = block,
                   .box = box,
                   .footprint = block_footprint(node, block, box, builder->pim->chip.crossbar_rows),
                   .blocks = box->size[AT_BLOCK_COLUMN],
                   .first_output = box->start[AT_GROUP] * per_group + box->start[AT_OUTPUT]};
    int first_group = resident_groups(builder, node, block, &strip.footprint, box);
    for (int sample = 0; sample < box->size[AT_SAMPLE]; sample++) {
        strip.sample = box->start[AT_SAMPLE] + sample;
        strip.input = sample_input(node, box, strip.sample);
        for (int row = 0; row < box->size[AT_BLOCK_ROW]; row++) {
            strip.block_row = box->start[AT_BLOCK_ROW] + row;
            lower_strip(&strip, first_group);
        }
    }
}
