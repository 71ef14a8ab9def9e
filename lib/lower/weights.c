// Describes the matrix of a block as pieces of constants, and gives a worker one group for each of its
// slices.
#include "lower/lowering.h"

#include "base/number.h"

// The taps through which one written position sees the patch, and the patch position of the first.
typedef struct {
    int first, count, read, read_step;
} TapRange;

static TapRange taps_of(const AxisAccess *access, const Window *window, int write, int first_tap, int taps) {
    int output = access->writes.first + write * access->writes.pitch, first, end;
    Window in_patch = {window->size, window->stride, window->dilation, window->pad + access->reads.first};
    window_taps(&in_patch, output, positions_extent(&access->reads, 1), &first, &end);
    first = MAX(first, first_tap);
    int position = output * window->stride - in_patch.pad + first * window->dilation;
    return (TapRange){first, MIN(end, first_tap + taps) - first, position / access->reads.pitch,
                      window->dilation / access->reads.pitch};
}

Operand weights_by_group(const Node *conv) {
    Operand weights = conv->inputs.at[1];
    int groups = conv->conv.groups, per_group = weights.view.size[3] /= groups;
    weights.view =
        view_insert_axis(weights.view, 2, groups, groups > 1 ? per_group * weights.view.stride[3] : 0);
    return weights;
}

static void place_weights(Lowering *lowering, Matrix *matrix, const Node *node, const Footprint *footprint,
                          const Box *box, const Slice *slice, int write_row, int write_column) {
    const int *start = box->start, *size = box->size;
    TapRange y = taps_of(&footprint->rows, &node->conv.rows, slice->first_row + write_row, start[AT_TAP_ROW],
                         size[AT_TAP_ROW]);
    TapRange x = taps_of(&footprint->columns, &node->conv.columns, slice->first_column + write_column,
                         start[AT_TAP_COLUMN], size[AT_TAP_COLUMN]);
    if (y.count <= 0 || x.count <= 0)
        return;
    // Both views have the axes tap row, tap column, group, input, output.
    Operand weights = weights_by_group(node);
    Box taken = {5,
                 {y.first, x.first, start[AT_GROUP], start[AT_INPUT], start[AT_OUTPUT]},
                 {y.count, x.count, size[AT_GROUP], size[AT_INPUT], size[AT_OUTPUT]}};
    weights.view = view_crop(weights.view, &taken);

    int pixel = footprint->inputs * matrix->columns, line = footprint->columns.reads.count * pixel;
    View to = weights.view;
    to.offset =
        y.read * line + x.read * pixel + (write_row * slice->columns + write_column) * footprint->outputs;
    memcpy(to.stride,
           (int[]){y.count > 1 ? y.read_step * line : 0, x.count > 1 ? x.read_step * pixel : 0,
                   size[AT_GROUP] > 1 ? size[AT_INPUT] * matrix->columns + size[AT_OUTPUT] : 0,
                   matrix->columns, 1},
           to.rank * sizeof(int));
    Parts parts = owner_map_find(lowering->owner_map, &weights, to);
    EACH (part, parts) {
        if (part->tensor == ZEROS)
            continue;
        REQUIRE(!part->tile, "conv '%s' reads its weights from a copy that has tasks", node->name);
        PUSH(lowering->builder.arena, matrix->pieces,
             (MatrixPiece){part->move.to, {part->tensor, part->move.from}});
    }
}

// A matrix has the rows of the whole patch, and the columns of one slice.
static int matrix_of(Lowering *lowering, const Footprint *footprint, const Box *box, const Slice *slice,
                     int weight_set) {
    int key[] = {weight_set, slice->first_row, slice->rows, slice->first_column, slice->columns};
    int number = intern(&lowering->matrix_keys, key, sizeof key);
    if (number < lowering->pim->matrices.count)
        return number;
    int64_t width = slice_width(footprint, slice);
    checked_int(checked_mul(footprint->patch, width, "a block's matrix"), "a block's matrix");
    Matrix matrix = {
        .rows = footprint->patch, .columns = (int)width, .is_computed = lowering->node->has_computed_weights};
    for (int y = 0; y < slice->rows && !matrix.is_computed; y++)
        for (int x = 0; x < slice->columns; x++)
            place_weights(lowering, &matrix, lowering->node, footprint, box, slice, y, x);
    return PUSH(lowering->builder.arena, lowering->pim->matrices, matrix);
}

// Tasks have the same weights if they differ only in their sample, row and columns, even in different convs.
static int weight_set_of(Lowering *lowering, const Box *box) {
    const Block *block = lowering->block;
    struct {
        Operand weights;
        Conv conv;
        int block[4], type;
        Box box;
    } key = {lowering->node->inputs.at[1],
             lowering->node->conv,
             {block->rows.scatters, block->rows.step, block->columns.scatters, block->columns.step},
             node_types(lowering)->weights,
             *box};
    for (int axis = 0; axis < AT_TAP_ROW; axis++)
        key.box.start[axis] = key.box.size[axis] = 0;
    return intern(&lowering->weight_sets, &key, sizeof key);
}

// Fetches a slice of computed weights, and writes it into the newest group. The write is a job of its own,
// which the allocator of crossbars moves to where the group is needed.
static void write_computed_weights(Lowering *lowering, const Box *box, const Slice *slice) {
    REQUIRE(is_im2col(lowering->block), "'%s' computes its weights, so its block must gather one output",
            lowering->node->name);
    Operand weights = lowering->node->inputs.at[1];
    weights.view =
        view_crop(weights.view, &(Box){4,
                                       {0, 0, box->start[AT_INPUT] + slice->first, box->start[AT_OUTPUT]},
                                       {1, 1, slice->length, box->size[AT_OUTPUT]}});
    lowering->type = node_types(lowering)->weights;
    MemRef rows = fetch(lowering, &weights);
    lowering->type = node_types(lowering)->operands;
    finish_job(&lowering->builder, &lowering->own_job, false);
    MemRef group = {lowering->pim->groups.count - 1, view_dense(rows.view.rank, rows.view.size)};
    add_copy_job(&lowering->builder, OP_MVWR, group, rows);
}

int weight_groups(Lowering *lowering, const Footprint *footprint, const Box *box) {
    int weight_set = weight_set_of(lowering, box);
    int held = intern(&lowering->group_keys, (int[]){lowering->worker, weight_set}, 2 * sizeof(int));
    if (held < lowering->first_groups.count)
        return lowering->first_groups.at[held];
    PUSH(lowering->scratch, lowering->first_groups, lowering->pim->groups.count);
    for (int number = 0; number < footprint->slices * (1 + lowering->block->duplicates); number++) {
        Slice slice = block_slice(lowering->node, footprint, number % footprint->slices);
        int matrix = matrix_of(lowering, footprint, box, &slice, weight_set);
        PUSH(lowering->builder.arena, lowering->pim->groups,
             (Group){.core = lowering->worker,
                     .matrix = matrix,
                     .first_row = slice.first,
                     .rows = slice.length,
                     .type = node_types(lowering)->weights});
        if (lowering->node->has_computed_weights)
            write_computed_weights(lowering, box, &slice);
    }
    return LAST(lowering->first_groups);
}
