// Multiplies a row of a conv's patches by weights in local memory, on the vector unit. An mvmul takes the
// same time however few of its cells hold weights, so this is faster for a conv that would leave most of them
// empty.
#include "lower/conv.h"

#include "base/number.h"

// The task's share of weights_by_group.
static Operand weights_share(const BlockRow *self) {
    Operand weights = weights_by_group(self->node);
    Box share = box_of(weights.view.rank, self->box->size + AT_TAP_ROW);
    memcpy(share.start, self->box->start + AT_TAP_ROW, share.rank * sizeof(int));
    weights.view = view_crop(weights.view, &share);
    return weights;
}

// Weights are fetched by a job of their own, which need not wait for the input.
static MemRef fetch_weights(Lowering *lowering, const Operand *weights, int run) {
    Calls task_so_far = lowering->own_job;
    lowering->own_job = (Calls){0};
    MemRef fetched = fetch_broadcast(lowering, weights, run);
    finish_job(&lowering->builder, &lowering->own_job, false);
    lowering->own_job = task_so_far;
    return fetched;
}

// [tap rows][tap columns][blocks][channels]. If the pixels under one tap lie side by side, its weights are
// repeated to match, so that one instruction takes them all.
static MemRef fetch_depthwise_weights(const BlockRow *self) {
    const Positions *columns = &self->footprint.columns.reads;
    int repeats = columns->advance == positions_grain(columns) ? self->blocks : 1;
    Operand weights = weights_share(self);
    weights.view = view_insert_axis(view_remove_axis(view_remove_axis(weights.view, 4), 3), 2, repeats, 0);
    MemRef fetched = fetch_weights(self->lowering, &weights, LONG_RUN);
    fetched.view.stride[2] *= repeats > 1;
    fetched.view.size[2] = self->blocks;
    return fetched;
}

// The tap columns from `first` up to `end` are those that any of the blocks has inside the input.
static void find_useful_columns(const BlockRow *self, int *first, int *end) {
    const Positions *columns = &self->footprint.columns.reads;
    int spread = (self->blocks - 1) * columns->advance;
    window_taps(&(Window){columns->count, columns->advance, columns->pitch, -columns->first - spread},
                self->box->start[AT_BLOCK_COLUMN], self->input.view.size[1] + spread, first, end);
}

static MemRef row_of(MemRef memref, int row) {
    return (MemRef){memref.value, view_remove_axis(view_slice(memref.view, 0, row, 1, 1), 0)};
}

static MemRef apply(Lowering *lowering, Opcode op, MemRef a, MemRef b) {
    MemRef result = new_value(lowering, a.view.rank, a.view.size);
    ADD(lowering, &lowering->own_job, op, result, a, b);
    return result;
}

// Multiplies element by element. The rows of taps are added up first, since those are the longest runs.
static int multiply_depthwise(const BlockRow *self) {
    Lowering *lowering = self->lowering;
    int first, end;
    find_useful_columns(self, &first, &end);
    MemRef weights = fetch_depthwise_weights(self), sums = {.value = -1};
    for (int row = 0; row < self->footprint.rows.reads.count && first < end; row++) {
        if (!is_inside(self, row))
            continue;
        MemRef pixels = fetch_patch_rows(self, row, 1);
        pixels.view = view_permute(view_remove_axis(pixels.view, 1), (int[]){1, 0, 2});
        MemRef products = apply(lowering, OP_VVMUL, memref_slice(pixels, 0, first, end - first),
                                memref_slice(row_of(weights, row), 0, first, end - first));
        sums = sums.value < 0 ? products : apply(lowering, OP_VVADD, sums, products);
    }
    if (sums.value < 0) {
        sums = new_value(lowering, 2, (int[]){self->blocks, self->footprint.outputs});
        ADD(lowering, &lowering->own_job, OP_LLDI, sums);
        return sums.value;
    }
    MemRef total = row_of(sums, 0);
    for (int column = 1; column < end - first; column++)
        total = apply(lowering, OP_VVADD, total, row_of(sums, column));
    return total.value;
}

// [blocks][groups][the patch of one group]
static MemRef fetch_group_patches(const BlockRow *self) {
    Lowering *lowering = self->lowering;
    int groups = self->box->size[AT_GROUP], inputs = self->box->size[AT_INPUT];
    int taps = self->footprint.patch / self->footprint.inputs;
    MemRef patches = fetch_patches(self);
    if (groups > 1 && taps > 1) {
        MemRef by_tap = {patches.value, view_dense(4, (int[]){self->blocks, taps, groups, inputs})};
        by_tap.view = view_permute(by_tap.view, (int[]){0, 2, 1, 3});
        by_tap.view.offset = patches.view.offset;
        patches = new_value(lowering, 4, by_tap.view.size);
        ADD(lowering, &lowering->own_job, OP_LMV, patches, by_tap);
    }
    View by_group = view_dense(3, (int[]){self->blocks, groups, taps * inputs});
    by_group.offset = patches.view.offset;
    return (MemRef){patches.value, by_group};
}

// One dot product for each output. Both factors have the axes block, group, output and patch.
static int multiply_by_dots(const BlockRow *self) {
    Lowering *lowering = self->lowering;
    Operand share = weights_share(self);
    share.view = view_permute(share.view, (int[]){2, 4, 0, 1, 3});
    MemRef weights = fetch_weights(lowering, &share, INT_MAX), patches = fetch_group_patches(self);
    patches.view = view_insert_axis(patches.view, 2, self->box->size[AT_OUTPUT], 0);
    View dense = view_insert_axis(view_dense(3, patches.view.size + 1), 0, self->blocks, 0);
    dense.offset = weights.view.offset;
    return add_dot_products(lowering, new_value(lowering, 3, patches.view.size), patches,
                            (MemRef){weights.value, dense})
        .value;
}

// Both factors have the type of the sums, since an instruction has only one type for its sources.
int multiply_on_vector_unit(const BlockRow *self) {
    self->lowering->type = result_type(self->lowering);
    return is_depthwise(self->node) ? multiply_depthwise(self) : multiply_by_dots(self);
}
