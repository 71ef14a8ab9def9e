// Runs nodes one by one, each over its whole result.
#include "spat/interpret.h"

#include "base/number.h"
#include "spat/uses.h"

#include <math.h>

typedef struct {
    Arena *arena; // freed after the node
    const Node *node;
    const Shape *shape;
    float *const *data;
    float *result;
    int sample; // for errors
} NodeRun;

static void copy_out(float *dense, const Operand *operand, float *const *data) {
    view_copy(dense, view_dense(operand->view.rank, operand->view.size), data[operand->tensor],
              operand->view);
}

static const float *dense_input(const NodeRun *run, int index) {
    const Operand *input = &run->node->inputs.at[index];
    if (view_is_contiguous(&input->view))
        return run->data[input->tensor] + input->view.offset;
    float *dense = NEW(run->arena, float, VOLUME(input->view));
    copy_out(dense, input, run->data);
    return dense;
}

// Groups of a fixed length are what compilers turn into vector code at -O2.
static void add_scaled(float *restrict sums, const float *restrict terms, float factor, int count) {
    enum { LANES = 8 };
    for (; count >= LANES; count -= LANES, sums += LANES, terms += LANES)
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += factor * terms[lane];
    for (int i = 0; i < count; i++)
        sums[i] += factor * terms[i];
}

static int64_t tap_position(const Window *window, int output, int tap) {
    return (int64_t)output * window->stride - window->pad + (int64_t)tap * window->dilation;
}

// Adds what one row of the kernel makes of one row of the input to one row of the result.
static void convolve_row(const NodeRun *run, const float *row, const float *weights, float *sums) {
    const Conv *conv = &run->node->conv;
    const int *size = run->node->inputs.at[0].view.size;
    ptrdiff_t width = size[2], channels = size[3], filters = run->shape->size[3];
    ptrdiff_t group_channels = channels / conv->groups, group_filters = filters / conv->groups;
    for (int tap = 0; tap < conv->columns.size; tap++)
        for (int channel = 0; channel < channels; channel++) {
            ptrdiff_t first_filter = channel / group_channels * group_filters;
            const float *terms = weights + (tap * group_channels + channel % group_channels) * filters;
            for (int output = 0; output < run->shape->size[2]; output++) {
                int64_t column = tap_position(&conv->columns, output, tap);
                if (column >= 0 && column < width && row[column * channels + channel] != 0)
                    add_scaled(sums + output * filters + first_filter, terms + first_filter,
                               row[column * channels + channel], (int)group_filters);
            }
        }
}

static void run_conv(const NodeRun *run) {
    const Node *node = run->node;
    const int *size = node->inputs.at[0].view.size, *outputs = run->shape->size;
    const float *x = dense_input(run, 0), *weights = dense_input(run, 1);
    if (node->inputs.count == 3) {
        Operand bias = node->inputs.at[2];
        bias.view = view_insert_axis(bias.view, 0, volume(3, outputs), 0);
        copy_out(run->result, &bias, run->data);
    }
    ptrdiff_t input_row = volume(2, size + 2), kernel_row = volume(3, node->inputs.at[1].view.size + 1);
    float *sums = run->result;
    for (ptrdiff_t image = 0; image < size[0]; image++)
        for (int row = 0, tap, end; row < outputs[1]; row++, sums += volume(2, outputs + 2))
            for (window_taps(&node->conv.rows, row, size[1], &tap, &end); tap < end; tap++)
                convolve_row(run,
                             x + (image * size[1] + tap_position(&node->conv.rows, row, tap)) * input_row,
                             weights + tap * kernel_row, sums);
}

static void run_matmul(const NodeRun *run) {
    const Operand *a = &run->node->inputs.at[0], *b = a + 1;
    int last = run->shape->rank, index[MAX_RANK] = {0};
    float *result = run->result;
    do {
        const float *left = run->data[a->tensor] + view_at(&a->view, index);
        const float *right = run->data[b->tensor] + view_at(&b->view, index);
        double sum = 0;
        for (ptrdiff_t k = 0; k < a->view.size[last]; k++)
            sum += (double)left[k * a->view.stride[last]] * right[k * b->view.stride[last]];
        *result++ = (float)sum;
    } while (next_index(last, run->shape->size, index));
}

static float maximum(float a, float b) {
    return a > b || isnan(a) ? a : b;
}

enum { MAP_BATCH = 64 }; // elements of a map that pass through its steps together
typedef float StepValues[MAP_BATCH];

static void run_step(const Step *step, const float *a, const float *b, float *restrict result) {
#define MEANS(op, expression)               \
    case STEP_##op:                         \
        for (int i = 0; i < MAP_BATCH; i++) \
            result[i] = (expression);       \
        break
    switch (step->op) {
        MEANS(NUMBER, (float)step->number);
        MEANS(ADD, a[i] + b[i]);
        MEANS(SUB, a[i] - b[i]);
        MEANS(MUL, a[i] * b[i]);
        MEANS(MAX, maximum(a[i], b[i]));
        MEANS(RELU, maximum(a[i], 0));
        MEANS(SIGMOID, 1 / (1 + expf(-a[i])));
        MEANS(TANH, tanhf(a[i]));
        MEANS(EXP, expf(a[i]));
        MEANS(LOG, logf(a[i]));
        MEANS(RECIPROCAL, 1 / a[i]);
        MEANS(SQRT, sqrtf(a[i]));
        MEANS(ERF, erff(a[i]));
        MEANS(ROUND, rintf(a[i]));
        MEANS(FLOOR, floorf(a[i]));
        MEANS(SIN, sinf(a[i]));
        MEANS(COS, cosf(a[i]));
        MEANS(LOG1P, log1pf(a[i]));
        MEANS(DIVIDE, a[i] / b[i]);
        MEANS(SELECT, b[i] != 0 ? a[i] : 0);
        MEANS(GREATER, a[i] > b[i]);
        MEANS(EQUAL, a[i] == b[i]);
    }
#undef MEANS
}

// Walks a view in row-major order.
typedef struct {
    const float *elements;
    View view;
    int index[MAX_RANK], column;
} ViewCursor;

static void cursor_read(ViewCursor *cursor, float *to, int count) {
    int last = cursor->view.rank - 1, length = cursor->view.size[last];
    ptrdiff_t stride = cursor->view.stride[last];
    for (int taken; count; count -= taken, to += taken) {
        const float *from =
            cursor->elements + view_at(&cursor->view, cursor->index) + cursor->column * stride;
        taken = MIN(count, length - cursor->column);
        for (int i = 0; i < taken; i++)
            to[i] = from[i * stride];
        cursor->column = (cursor->column + taken) % length;
        if (!cursor->column)
            next_index(last, cursor->view.size, cursor->index);
    }
}

static void run_map(const NodeRun *run) {
    const Node *node = run->node;
    int inputs = node->inputs.count, count = inputs + node->steps.count;
    StepValues *values = NEW(run->arena, StepValues, count);
    ViewCursor *cursors = NEW(run->arena, ViewCursor, inputs);
    for (int i = 0; i < inputs; i++) {
        cursors[i] = (ViewCursor){.elements = run->data[node->inputs.at[i].tensor], node->inputs.at[i].view};
        views_collapse(&cursors[i].view, 1);
        if (!cursors[i].view.rank)
            cursors[i].view = view_insert_axis(cursors[i].view, 0, 1, 0);
    }
    for (int64_t done = 0, total = VOLUME(*run->shape); done < total; done += MAP_BATCH) {
        int length = (int)MIN(MAP_BATCH, total - done), next = 0;
        for (; next < inputs; next++)
            cursor_read(&cursors[next], values[next], length);
        EACH (step, node->steps)
            run_step(step, values[step->of[0]], values[step->of[1]], values[next++]);
        memcpy(run->result + done, values[count - 1], length * sizeof(float));
    }
}

static void run_reduce(const NodeRun *run) {
    const Reduce *reduce = &run->node->reduce;
    const Operand *input = &run->node->inputs.at[0];
    View line_starts = input->view;
    line_starts.stride[reduce->axis] = 0;
    int index[MAX_RANK] = {0}, tap, end;
    float *result = run->result;
    do {
        const float *line = run->data[input->tensor] + view_at(&line_starts, index);
        int position = index[reduce->axis];
        double total = reduce->op == STEP_ADD ? 0 : -INFINITY;
        for (window_taps(&reduce->window, position, input->view.size[reduce->axis], &tap, &end); tap < end;
             tap++) {
            float term =
                line[tap_position(&reduce->window, position, tap) * input->view.stride[reduce->axis]];
            total = reduce->op == STEP_ADD ? total + term : maximum((float)total, term);
        }
        *result++ = (float)total;
    } while (next_index(run->shape->rank, run->shape->size, index));
}

static void run_copy(const NodeRun *run) {
    EACH (piece, run->node->pieces) {
        if (piece->from.tensor == ZEROS)
            continue;
        View to = view_dense(run->shape->rank, run->shape->size);
        for (int axis = 0; axis < to.rank; axis++)
            to = view_slice(to, axis, piece->start[axis], piece->from.view.size[axis], 1);
        view_copy(run->result, to, run->data[piece->from.tensor], piece->from.view);
    }
}

static int checked_index(const NodeRun *run, float index) {
    int rows = table_rows(run->node);
    if (!is_row_number(index, rows))
        die("sample %d: '%s' (%s) %s", run->sample, run->node->name, run->node->operation,
            index_fault(run->arena, index, rows));
    return (int)index;
}

static void run_indexed(const NodeRun *run) {
    const Node *node = run->node;
    bool scatters = node->kind == NODE_SCATTER;
    const Operand *source = &node->inputs.at[scatters ? UPDATES : TABLE];
    const float *indices = dense_input(run, INDICES);
    View result = view_dense(run->shape->rank, run->shape->size);
    if (scatters)
        copy_out(run->result, &node->inputs.at[TABLE], run->data);
    for (int i = 0; i < node->inputs.at[INDICES].view.size[0]; i++) {
        int row = checked_index(run, indices[i]);
        view_copy(run->result, view_slice(result, node->axis, scatters ? row : i, 1, 1),
                  run->data[source->tensor], view_slice(source->view, node->axis, scatters ? i : row, 1, 1));
    }
}

static void run_node(NodeRun run) {
    static void (*const runs[])(const NodeRun *) = {
        [NODE_CONV] = run_conv,       [NODE_MATMUL] = run_matmul, [NODE_MAP] = run_map,
        [NODE_REDUCE] = run_reduce,   [NODE_COPY] = run_copy,     [NODE_GATHER] = run_indexed,
        [NODE_SCATTER] = run_indexed,
    };
    run.arena = arena_new(run.arena);
    runs[run.node->kind](&run);
    arena_free(run.arena);
}

void interpret_node(Arena *arena, const Node *node, const Shape *shape, float *const *data, float *result) {
    run_node((NodeRun){arena, node, shape, data, result, 0});
}

// Frees the results that node `n` is the last to read, and its own if nothing reads that.
static void release_results(const Graph *graph, const TensorUses *uses, int n, float **data) {
    const Node *node = &graph->nodes.at[n];
    for (int i = 0; i < node_operand_count(node); i++) {
        int tensor = node_operand(node, i)->tensor;
        if (tensor != ZEROS && graph->tensors.at[tensor].kind == TENSOR_COMPUTED &&
            uses[tensor].last_reader == n) {
            arena_release(data[tensor]);
            data[tensor] = NULL;
        }
    }
    if (!uses[node->result].readers)
        arena_release(data[node->result]);
}

static void quantize_values(const ValueType *type, float *values, int count) {
    float scale = (float)type->scale, least = (float)type_least(type), greatest = (float)type_greatest(type);
    for (int i = 0; i < count; i++)
        values[i] = scale * (is_bipolar(type) ? values[i] >= 0 ? 1 : -1
                                              : rintf(fminf(fmaxf(values[i] / scale, least), greatest)));
}

// One state's next value may be a view of another state, so all are read before any is written.
static void advance_states(Arena *arena, const Graph *graph, float *const *data) {
    float **next = NEW(arena, float *, graph->states.count);
    for (int i = 0; i < graph->states.count; i++) {
        next[i] = NEW(arena, float, VOLUME(graph->states.at[i].next.view));
        copy_out(next[i], &graph->states.at[i].next, data);
    }
    for (int i = 0; i < graph->states.count; i++)
        memcpy(data[graph->states.at[i].tensor], next[i],
               VOLUME(graph->states.at[i].next.view) * sizeof(float));
}

void interpret_graph(Arena *parent, const Graph *graph, float *const *constants, const GraphRound *round) {
    Arena *arena = arena_new(parent);
    float **data = NEW(arena, float *, graph->tensors.count);
    for (int i = 0; i < graph->tensors.count; i++)
        if (graph->tensors.at[i].kind == TENSOR_CONSTANT)
            data[i] = constants[i];
    for (int i = 0; i < graph->inputs.count; i++)
        data[graph->inputs.at[i].tensor] = (float *)round->inputs[i];
    for (int i = 0; i < graph->states.count; i++)
        data[graph->states.at[i].tensor] = round->states[i];
    const TensorUses *uses = graph_count_uses(arena, graph);
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = &graph->nodes.at[n];
        const Shape *shape = result_shape(graph, node);
        data[node->result] = NEW(arena, float, VOLUME(*shape));
        run_node((NodeRun){arena, node, shape, data, data[node->result], round->sample});
        if (node_quantizer(graph, node))
            quantize_values(node_quantizer(graph, node), data[node->result], VOLUME(*shape));
        release_results(graph, uses, n, data);
    }
    for (int i = 0; i < graph->outputs.count; i++)
        copy_out(round->outputs[i], &graph->outputs.at[i].value, data);
    advance_states(arena, graph, data);
    arena_free(arena);
}
