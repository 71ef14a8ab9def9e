// Puts products of two run-time tensors on crossbars. Each matrix of a matmul's batch, such as the keys of
// one head, becomes the weights of a conv. A view then joins the convs' results.
#include "rewrite/rewriter.h"

#include "base/number.h"
#include "chip/cost.h"

const char *const matmul_unit_names[] = {"auto", "vector", "crossbar", NULL};

enum {
    MOST_ROW_AXES = 3,              // those of a conv's pixels
    MOST_MATRICES_OF_MATMUL = 1024, // since each becomes a node
};

// The axes of a matmul's result, by which operand varies along them.
typedef struct {
    const Operand *rows, *weights;
    int column_axis;
    int row_axes[MAX_RANK], row_axis_count;
    Shape batch; // the result's sizes, but 1 along the axes above
} MatmulAxes;

static bool varies(const Operand *operand, int axis) {
    return operand->view.size[axis] > 1 && operand->view.stride[axis];
}

// The weights are the operand that alone varies along the result's last axis. False unless the other one has
// several rows, which alone can repay the writing.
static bool find_axes(const Graph *graph, const Node *matmul, MatmulAxes *axes) {
    *axes = (MatmulAxes){.batch = *result_shape(graph, matmul)};
    int last = axes->batch.rank - 1;
    while (last >= 0 && axes->batch.size[last] == 1)
        last--;
    const Operand *inputs = matmul->inputs.at;
    if (last < 0 || varies(&inputs[0], last) == varies(&inputs[1], last))
        return false;
    axes->weights = &inputs[varies(&inputs[1], last)];
    axes->rows = &inputs[varies(&inputs[0], last)];
    axes->batch.size[axes->column_axis = last] = 1;
    for (int axis = 0; axis < last && axes->row_axis_count < MOST_ROW_AXES; axis++) {
        if (varies(axes->rows, axis) && !varies(axes->weights, axis)) {
            axes->row_axes[axes->row_axis_count++] = axis;
            axes->batch.size[axis] = 1;
        }
    }
    return axes->row_axis_count;
}

// Indices must stay exact, and a constant is better kept in local memory than written in every round.
static bool may_use_crossbars(const Graph *graph, const Node *matmul, const MatmulAxes *axes) {
    const Tensor *tensors = graph->tensors.at;
    return VOLUME(axes->batch) <= MOST_MATRICES_OF_MATMUL && !tensors[matmul->result].type.bits &&
           !is_index_tensor(&tensors[axes->rows->tensor]) &&
           !is_index_tensor(&tensors[axes->weights->tensor]) &&
           tensors[axes->weights->tensor].kind != TENSOR_CONSTANT &&
           tensors[axes->rows->tensor].kind != TENSOR_CONSTANT;
}

static bool can_move(const Graph *graph, const Node *node, MatmulAxes *axes) {
    return node->kind == NODE_MATMUL && find_axes(graph, node, axes) && may_use_crossbars(graph, node, axes);
}

// By how much less time the matmul keeps the cores busy on crossbars. Half of that time counts, since it can
// overlap with other work, and the vector unit also needs its operands on more cores.
static double saving_ns(const Mapping *mapping, const Node *matmul, const MatmulAxes *axes) {
    const Chip *chip = &mapping->chip;
    Widths bits = target_widths(&mapping->target);
    const Shape *shape = result_shape(&mapping->graph, matmul);
    int depth = axes->rows->view.size[shape->rank], columns = shape->size[axes->column_axis];
    double rows = (double)VOLUME(*shape) / VOLUME(axes->batch) / columns;
    int crossbars = (int)ceil_div(columns, chip_columns(chip, bits.weight));
    double groups = pieces(depth, chip->crossbar_rows) * pieces(crossbars, chip->crossbars);
    GroupShape group = {MIN(crossbars, chip->crossbars), MIN(depth, chip->crossbar_rows), 0, bits.weight};
    group.columns = MIN(columns, group.crossbars * chip_columns(chip, bits.weight));
    double ns = cost_program(chip, group).ns + rows * cost_product(chip, group, bits.activation, bits.sum).ns;
    return VOLUME(axes->batch) *
           (rows * columns * cost_vector(chip, bits.sum, depth, 2).ns - groups * ns / 2);
}

bool crossbar_matmuls_may_gain(const Mapping *mapping) {
    if (!chip_columns(&mapping->chip, target_widths(&mapping->target).weight))
        return false;
    double ns = 0;
    EACH (node, mapping->graph.nodes) {
        MatmulAxes axes;
        ns += can_move(&mapping->graph, node, &axes) ? saving_ns(mapping, node, &axes) : 0;
    }
    return ns > 0;
}

// The conv for the matrix at `index` of the batch. The row axes are its pixels.
static Node conv_at(Rewriter *rewriter, const Node *matmul, const MatmulAxes *axes, const int *index) {
    const View *a = &axes->rows->view, *b = &axes->weights->view;
    int depth_axis = a->rank - 1, depth = a->size[depth_axis], columns = b->size[axes->column_axis];
    View x = {4, view_at(a, index), {1, 1, 1, depth}, {0, 0, 0, a->stride[depth_axis]}};
    for (int i = 0; i < axes->row_axis_count; i++) {
        int to = MOST_ROW_AXES - axes->row_axis_count + i;
        x.size[to] = a->size[axes->row_axes[i]];
        x.stride[to] = a->stride[axes->row_axes[i]];
    }
    View weights = {4,
                    view_at(b, index),
                    {1, 1, depth, columns},
                    {0, 0, b->stride[depth_axis], b->stride[axes->column_axis]}};
    Window one = {.size = 1, .stride = 1, .dilation = 1};
    Node conv = {
        .kind = NODE_CONV,
        .name = matmul->name,
        .operation = matmul->operation,
        .result = add_tensor(rewriter, TENSOR_COMPUTED, 4, (int[]){x.size[0], x.size[1], x.size[2], columns}),
        .conv = {one, one, 1},
        .has_computed_weights = true};
    PUSH(rewriter->arena, conv.inputs, (Operand){axes->rows->tensor, x});
    PUSH(rewriter->arena, conv.inputs, (Operand){axes->weights->tensor, weights});
    return conv;
}

static void replace_by_convs(Rewriter *rewriter, const Node *matmul, const MatmulAxes *axes) {
    Node join = {
        .kind = NODE_COPY, .name = matmul->name, .operation = matmul->operation, .result = matmul->result};
    Shape part = *result_shape(rewriter->graph, matmul);
    for (int axis = 0; axis < part.rank; axis++)
        part.size[axis] /= axes->batch.size[axis];
    int index[MAX_RANK] = {0};
    do {
        Node conv = conv_at(rewriter, matmul, axes, index);
        keep_node(rewriter, conv);
        Piece piece = {.rank = part.rank, .from = {conv.result, view_dense(part.rank, part.size)}};
        memcpy(piece.start, index, sizeof piece.start);
        PUSH(rewriter->arena, join.pieces, piece);
    } while (next_index(part.rank, axes->batch.size, index));
    keep_node(rewriter, join);
}

void move_matmuls_to_crossbars(Rewriter *rewriter) {
    begin_pass(rewriter);
    EACH (node, rewriter->old) {
        MatmulAxes axes;
        bool moves = can_move(rewriter->graph, node, &axes);
        if (moves)
            replace_by_convs(rewriter, node, &axes);
        else
            keep_node(rewriter, *node);
        rewriter->merges->crossbar_matmuls += moves;
    }
}
