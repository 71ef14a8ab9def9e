// Lowers a conv task: fetch the rows, run each block through its groups, and add the products into
// rows of partial sums. Those rows are the node's tiles; whoever reads them adds the tiles that overlap.
#include "lower/conv.h"

#include "base/number.h"
#include "memory/budget.h"

static int row_of(const BlockRow *self, int patch_row) {
    const Positions *rows = &self->footprint.rows.reads;
    return rows->first + self->block_row * rows->advance + patch_row * rows->pitch;
}

bool is_inside(const BlockRow *self, int patch_row) {
    int row = row_of(self, patch_row);
    return row >= 0 && row < self->input.view.size[0];
}

MemRef fetch_patch_rows(const BlockRow *self, int first, int patch_rows) {
    const Positions *columns = &self->footprint.columns.reads;
    int grain = positions_grain(columns), channels = self->footprint.inputs;
    AxisRange ranges[] = {{0, row_of(self, first), patch_rows, self->footprint.rows.reads.pitch},
                          {1, columns->first + self->box->start[AT_BLOCK_COLUMN] * columns->advance,
                           (positions_extent(columns, self->blocks) - 1) / grain + 1, grain}};
    AxisRange *rows = ranges;
    int band = self->block->input_band, skipped = rows->start % band, height = self->input.view.size[0];
    bool in_band = rows->start >= 0 && rows->step == 1 && skipped + patch_rows <= band &&
                   rows->start + patch_rows <= height;
    if (in_band)
        *rows = (AxisRange){0, rows->start - skipped, MIN(band, height - rows->start + skipped), 1};
    MemRef pixels = fetch_ranges(self->lowering, &self->input, ranges, LENGTH(ranges));
    pixels.view.offset += in_band ? skipped * pixels.view.stride[0] : 0;
    return (MemRef){
        pixels.value,
        {4,
         pixels.view.offset,
         {self->blocks, patch_rows, columns->count, channels},
         {columns->advance / grain * channels, pixels.view.stride[0], columns->pitch / grain * channels, 1}}};
}

// Rows that the next blocks down read too are fetched one by one, so that those find them.
MemRef fetch_patches(const BlockRow *self) {
    Lowering *lowering = self->lowering;
    const Footprint *footprint = &self->footprint;
    const Positions *rows = &footprint->rows.reads;
    View flat = view_dense(2, (int[]){self->blocks, footprint->patch});
    int band = self->block->input_band;
    int together =
        positions_extent(rows, 1) <= rows->advance && (band % rows->count == 0 || rows->count % band == 0)
            ? rows->count
            : 1;
    MemRef patches = {.value = -1};
    for (int patch_row = 0; patch_row < rows->count; patch_row += together) {
        bool is_read = together > 1 || is_inside(self, patch_row);
        MemRef pixels = is_read ? fetch_patch_rows(self, patch_row, together) : patches;
        if (is_read && together == rows->count && view_is_contiguous(&pixels.view)) {
            flat.offset = pixels.view.offset;
            return (MemRef){pixels.value, flat};
        }
        if (!patch_row)
            patches = new_value(
                lowering, 4,
                (int[]){self->blocks, rows->count, footprint->columns.reads.count, footprint->inputs});
        ADD(lowering, &lowering->own_job, is_read ? OP_LMV : OP_LLDI,
            memref_slice(patches, 1, patch_row, together), pixels);
    }
    return (MemRef){patches.value, flat};
}

// [blocks][slice], where it lies in its input row.
static MemRef slice_in_place(const BlockRow *self, const Slice *slice) {
    MemRef pixels = fetch_patch_rows(self, slice->first / self->footprint.line, 1);
    return (MemRef){pixels.value,
                    {2,
                     pixels.view.offset + slice->first % self->footprint.line,
                     {self->blocks, slice->length},
                     {pixels.view.stride[0], 1}}};
}

// One output row's share of the products, and where it is summed.
typedef struct {
    int products, width; // a buffer, and its elements per block
    int first_product;   // the offset that block 0's first write would have
    int sums, first_sum; // likewise
    int first_column, columns;
    bool is_fresh;
} RowSums;

static int column_of(const BlockRow *self, int block, int write) {
    const Positions *writes = &self->footprint.columns.writes;
    return writes->first + (self->box->start[AT_BLOCK_COLUMN] + block) * writes->advance +
           write * writes->pitch;
}

// Finds or starts the partial sums of an output row. A worker's tasks share them.
static bool open_sums(const BlockRow *self, int row, RowSums *sums) {
    Lowering *lowering = self->lowering;
    const int *shape = result_shape(&lowering->mapping->graph, self->node)->size;
    int last = column_of(self, self->blocks - 1, self->footprint.columns.writes.count - 1);
    sums->first_column = MAX(column_of(self, 0, 0), 0);
    sums->columns = MIN(last + 1, shape[2]) - sums->first_column;
    if (row < 0 || row >= shape[1] || sums->columns <= 0)
        return false;
    int within = row % self->block->band, top = row - within, channels = self->footprint.outputs;
    int key[] = {lowering->worker, self->sample,       top,     sums->first_column,
                 sums->columns,    self->first_output, channels};
    int number = intern(&lowering->band_keys, key, sizeof key);
    if (number == lowering->bands.count) {
        Box box = {4,
                   {self->sample, top, sums->first_column, self->first_output},
                   {1, MIN(self->block->band, shape[1] - top), sums->columns, channels}};
        MemRef buffer = new_typed(lowering, result_type(lowering), box.rank, box.size);
        PUSH(lowering->scratch, lowering->bands, (SumBand){{box, buffer.view, buffer.value}, 0});
    }
    SumBand *band = &ITEM(lowering->bands, number);
    sums->sums = band->tile.holder;
    sums->first_sum = within * band->tile.view.stride[1];
    sums->is_fresh = !(band->started >> within & 1);
    band->started |= 1U << within;
    return true;
}

// Each run of started rows in a band becomes a tile. Rows that no block of this worker feeds hold nothing.
void finish_conv(Lowering *lowering) {
    EACH (band, lowering->bands) {
        for (int first = 0, end; first < band->tile.box.size[1]; first = end + 1) {
            for (end = first; band->started >> end & 1;)
                end++;
            if (end == first)
                continue;
            Tile tile = {band->tile.box, view_slice(band->tile.view, 1, first, end - first, 1),
                         band->tile.holder};
            tile.box.start[1] += first;
            tile.box.size[1] = end - first;
            PUSH(lowering->scratch, lowering->tiles, tile);
        }
    }
    lowering->bands.count = 0;
    lowering->band_keys = (Interner){.arena = lowering->scratch};
}

static MemRef fetch_bias(const BlockRow *self, const View *like, const View *products) {
    Operand bias = self->node->inputs.at[2];
    bias.view = view_slice(bias.view, 0, self->first_output, self->footprint.outputs, 1);
    bool blocks_join = view_is_contiguous(products);
    bias.view = view_insert_axis(view_insert_axis(bias.view, 0, like->size[1], 0), 0,
                                 blocks_join ? like->size[0] : 1, 0);
    int outer = self->lowering->type;
    self->lowering->type = result_type(self->lowering);
    MemRef value = fetch_broadcast(self->lowering, &bias, LONG_RUN);
    self->lowering->type = outer;
    value.view.size[0] = like->size[0];
    value.view.stride[0] *= blocks_join;
    return value;
}

// What is done with a product besides adding it to its sum.
typedef struct {
    bool sets;     // it is the first, and takes the place of the sum
    bool is_added; // already, so that only the bias is left
    bool adds_bias;
} Combination;

static void combine(const BlockRow *self, MemRef to, MemRef products, Combination how) {
    Lowering *lowering = self->lowering;
    if (!how.sets && !how.is_added)
        ADD(lowering, &lowering->own_job, OP_VVADD, to, to, products);
    else if (!how.adds_bias)
        ADD(lowering, &lowering->own_job, OP_LMV, to, products);
    if (how.adds_bias) {
        MemRef bias = fetch_bias(self, &to.view, &products.view);
        ADD(lowering, &lowering->own_job, OP_VVADD, to, how.sets ? products : to, bias);
    }
}

// Combines the writes from `first_write` of the blocks from `first_block`, but none outside the result.
static void combine_range(const BlockRow *self, const RowSums *sums, int first_block, int end_block,
                          int first_write, int end_write, Combination how) {
    const Positions *writes = &self->footprint.columns.writes;
    int channels = self->footprint.outputs, width = sums->width;
    Window reach = {end_write - first_write, writes->advance, writes->pitch,
                    sums->first_column - column_of(self, 0, first_write)};
    for (int block = first_block, count; block < end_block && reach.size; block += count) {
        int first, end;
        window_taps(&reach, block, sums->columns, &first, &end);
        int room = sums->first_column + sums->columns - 1 - column_of(self, block, end_write - 1);
        count = end - first == reach.size ? MIN(room / writes->advance + 1, end_block - block) : 1;
        if (first == end)
            continue;
        int write = first_write + first;
        View to = {3,
                   sums->first_sum + (column_of(self, block, write) - sums->first_column) * channels,
                   {count, end - first, channels},
                   {writes->advance * channels, writes->pitch * channels, 1}};
        View from = {3,
                     sums->first_product + block * width + write * channels,
                     {count, end - first, channels},
                     {width, channels, 1}};
        combine(self, (MemRef){sums->sums, to}, (MemRef){sums->products, from}, how);
    }
}

// The products of a lone block are a whole row of sums. If they are copied whole and the bias is added
// afterwards, pimbuf removes the copy. But then all of the block's products stay in memory with that row.
static bool products_may_hold_sums(const BlockRow *self, const RowSums *sums) {
    const Pim *pim = self->lowering->pim;
    return self->blocks == 1 && self->block->band == 1 && self->footprint.columns.writes.pitch == 1 &&
           sums->width <= memory_budget(&pim->chip, &pim->target).task / KEPT_PRODUCTS_PER_TASK;
}

// Combines the products of the lead slice. Neighbouring blocks that scatter write some columns in common, and
// the first write of a column sets it and adds the bias, so that no sum has to be cleared. For a window of 3:
//
//     block 0:  o o N            N: a column that no block before has written
//     block 1:    o o N          o: a column that overlaps the blocks before, and is only added to,
//     block 2:      o o N           except in the first block, before which there is none
//
// A dilated window interleaves `pitch` such rows of blocks, so that many blocks count as first.
static void accumulate(const BlockRow *self, const RowSums *sums, bool adds_bias) {
    const Positions *writes = &self->footprint.columns.writes;
    int overlap = writes->count - writes->advance, start = self->box->start[AT_BLOCK_COLUMN];
    int first_in_task = MIN(writes->pitch, self->blocks);
    if (sums->is_fresh && first_in_task < writes->pitch) { // too few blocks to write every column
        int elements = sums->columns * self->footprint.outputs;
        ADD(self->lowering, &self->lowering->own_job, OP_LLDI,
            {sums->sums, {1, sums->first_sum, {elements}, {1}}});
    }
    Combination new_column = {.sets = sums->is_fresh, .adds_bias = adds_bias};
    bool treats_all_alike =
        (!sums->is_fresh && !adds_bias) || (self->blocks == 1 && (!adds_bias || start < writes->pitch));
    if (treats_all_alike) {
        combine_range(self, sums, 0, self->blocks, 0, writes->count, new_column);
        return;
    }
    if (sums->is_fresh && products_may_hold_sums(self, sums)) {
        combine_range(self, sums, 0, 1, 0, writes->count, (Combination){.sets = true});
        combine_range(self, sums, 0, 1, overlap, writes->count,
                      (Combination){.is_added = true, .adds_bias = true});
        return;
    }
    // Where another task's blocks lie to the left, that task adds the bias of the overlapping columns.
    int first_in_row = MIN(MAX(writes->pitch - start, 0), first_in_task);
    combine_range(self, sums, 0, self->blocks, overlap, writes->count, new_column);
    combine_range(self, sums, 0, first_in_row, 0, overlap, new_column);
    combine_range(self, sums, first_in_row, first_in_task, 0, overlap, (Combination){.sets = sums->is_fresh});
    combine_range(self, sums, first_in_task, self->blocks, 0, overlap, (Combination){0});
}

// The operands of one slice's mvmuls. The products' buffer is -1 if the slice is all padding.
typedef struct {
    int number;
    MemRef input, products; // a row for each block
} SliceProduct;

static SliceProduct prepare_slice(const BlockRow *self, MemRef patches, int number) {
    const Footprint *footprint = &self->footprint;
    Slice slice = block_slice(self->node, footprint, number);
    if (patches.value < 0 && number != footprint->lead && !is_inside(self, slice.first / footprint->line))
        return (SliceProduct){.number = number, .products.value = -1};
    MemRef input = patches.value < 0 ? slice_in_place(self, &slice)
                                     : memref_slice(patches, 1, slice.first, slice.length);
    return (SliceProduct){number, input,
                          new_typed(self->lowering, result_type(self->lowering), 2,
                                    (int[]){self->blocks, (int)slice_width(footprint, &slice)})};
}

static void multiply(const BlockRow *self, const SliceProduct *slice, int first_block, int blocks,
                     int group) {
    if (slice->products.value < 0)
        return;
    MemRef operands[] = {memref_slice(slice->products, 0, first_block, blocks),
                         memref_slice(slice->input, 0, first_block, blocks)};
    Kernel kernel = kernel_product(OP_MVMUL, (View[]){operands[0].view, operands[1].view});
    Call call = make_call(&self->lowering->builder, &kernel, operands);
    call.group = group;
    add_call(self->lowering, &self->lowering->own_job, call);
}

static void add_products(const BlockRow *self, int products, int number) {
    const Footprint *footprint = &self->footprint;
    const Positions *writes = &footprint->rows.writes;
    const int *start = self->box->start;
    Slice slice = block_slice(self->node, footprint, number);
    bool has_bias =
        self->node->inputs.count > 2 && !start[AT_TAP_ROW] && !start[AT_TAP_COLUMN] && !start[AT_INPUT];
    for (int write = slice.first_row; write < slice.first_row + slice.rows && products >= 0; write++) {
        RowSums sums = {.products = products,
                        .width = (int)slice_width(footprint, &slice),
                        .first_product = ((write - slice.first_row) * slice.columns - slice.first_column) *
                                         footprint->outputs};
        bool is_first_write = write >= writes->count - writes->advance || self->block_row < writes->pitch;
        if (!open_sums(self, writes->first + self->block_row * writes->advance + write * writes->pitch,
                       &sums))
            continue;
        if (number == footprint->lead)
            accumulate(self, &sums, has_bias && is_first_write);
        else
            combine_range(self, &sums, 0, self->blocks, slice.first_column,
                          slice.first_column + slice.columns, (Combination){0});
    }
}

// Only the products of different groups overlap. So if there are several, each block's products are issued
// together, and the blocks take turns at the duplicates.
static void lower_block_row(const BlockRow *self, int first_group) {
    const Footprint *footprint = &self->footprint;
    MemRef patches = reads_in_place(footprint) ? (MemRef){.value = -1} : fetch_patches(self);
    int sets = 1 + self->block->duplicates;
    for (int first = 0, together; first < footprint->slices; first += together) {
        SliceProduct slices[MOST_OVERLAPPED_SLICES];
        together = overlapped_slices(self->lowering->pim->chip.rob_size, footprint->slices - first);
        for (int i = 0; i < together; i++)
            slices[i] = prepare_slice(self, patches, (footprint->lead + first + i) % footprint->slices);
        int blocks = together * sets > 1 ? 1 : self->blocks; // of one call
        for (int block = 0; block < self->blocks; block += blocks) {
            int set = (int)(((int64_t)self->block_row * self->blocks + block) % sets);
            for (int i = 0; i < together; i++)
                multiply(self, &slices[i], block, blocks,
                         first_group + set * footprint->slices + slices[i].number);
        }
        for (int i = 0; i < together; i++)
            add_products(self, slices[i].products.value, slices[i].number);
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

void lower_conv_task(Lowering *lowering, const Box *box) {
    const Node *node = lowering->node;
    const Block *block = lowering->block;
    Method method = lowering->mapping->methods.at[node - lowering->mapping->graph.nodes.at].method;
    int per_group = node->inputs.at[1].view.size[3] / node->conv.groups;
    BlockRow self = {.lowering = lowering,
                     .node = node,
                     .block = block,
                     .box = box,
                     .footprint =
                         block_footprint(node, block, box, slice_height(&lowering->pim->chip, method)),
                     .blocks = box->size[AT_BLOCK_COLUMN],
                     .first_output = box->start[AT_GROUP] * per_group + box->start[AT_OUTPUT]};
    int first_group = method == METHOD_CROSSBAR ? weight_groups(lowering, &self.footprint, box) : -1;
    for (int sample = 0; sample < box->size[AT_SAMPLE]; sample++) {
        self.sample = box->start[AT_SAMPLE] + sample;
        self.input = sample_input(node, box, self.sample);
        for (int row = 0; row < box->size[AT_BLOCK_ROW]; row++) {
            self.block_row = box->start[AT_BLOCK_ROW] + row;
            if (method == METHOD_CROSSBAR)
                lower_block_row(&self, first_group);
            else
                add_products(&self, multiply_on_vector_unit(&self), 0);
        }
    }
}
