// Checks a graph once, so that passes can trust its indices, shapes and bounds.
#include "spat/spat.h"

#include "base/boxtree.h"
#include "base/number.h"

#include <float.h>
#include <math.h>

enum { MAX_WINDOW_REACH = 1 << 29 };

typedef struct {
    Arena *arena;
    const Graph *graph;
    const char *source, *kind, *name; // where a fault is
    bool *defined;
} GraphCheck;

static void expect(const GraphCheck *check, bool condition, const char *fault) {
    REQUIRE(condition, "%s: %s '%s' %s", check->source, check->kind, check->name, fault);
}

static void check_operand(const GraphCheck *check, const Operand *operand) {
    const Graph *graph = check->graph;
    expect(check,
           operand->tensor >= 0 && operand->tensor < graph->tensors.count && check->defined[operand->tensor],
           "reads a tensor that nothing before it defines");
    expect(check, view_fits(&operand->view, VOLUME(graph->tensors.at[operand->tensor].shape)),
           "has a view that is empty or leaves its tensor");
}

static void define(const GraphCheck *check, int tensor, TensorKind kind) {
    const Graph *graph = check->graph;
    expect(check, tensor >= 0 && tensor < graph->tensors.count && graph->tensors.at[tensor].kind == kind,
           "names a tensor that is missing or of the wrong kind");
    expect(check, !check->defined[tensor], "defines a tensor a second time");
    check->defined[tensor] = true;
}

static void check_window(const GraphCheck *check, const Window *window, int outputs) {
    expect(check, window->size > 0 && window->stride > 0 && window->dilation > 0,
           "has a window whose size, stride or dilation is not positive");
    int64_t reach = (int64_t)outputs * window->stride + (int64_t)window->size * window->dilation;
    expect(check, reach < INT_MAX - MAX_WINDOW_REACH && abs(window->pad) < MAX_WINDOW_REACH,
           "has a window that reaches too far");
}

static bool has_sizes(const View *view, int rank, const int *size) {
    return view->rank == rank && !memcmp(view->size, size, rank * sizeof *size);
}

static void check_conv(const GraphCheck *check, const Node *node, const Shape *result) {
    const Conv *conv = &node->conv;
    expect(check, node->inputs.count == 2 || node->inputs.count == 3,
           "needs an input, weights and at most a bias");
    const View *x = &node->inputs.at[0].view;
    expect(check, x->rank == 4 && result->rank == 4 && x->size[0] == result->size[0],
           "needs an input and a result of four axes, with one batch size");
    check_window(check, &conv->rows, result->size[1]);
    check_window(check, &conv->columns, result->size[2]);
    expect(check, conv->groups > 0 && x->size[3] % conv->groups == 0 && result->size[3] % conv->groups == 0,
           "has groups that do not divide its channels");
    int weights[] = {conv->rows.size, conv->columns.size, x->size[3] / conv->groups, result->size[3]};
    expect(check, has_sizes(&node->inputs.at[1].view, 4, weights), "has weights of the wrong sizes");
    expect(check, node->inputs.count == 2 || has_sizes(&node->inputs.at[2].view, 1, &weights[3]),
           "has a bias of the wrong size");
}

static void check_matmul(const GraphCheck *check, const Node *node, const Shape *result) {
    expect(check, node->inputs.count == 2, "needs two inputs");
    const View *a = &node->inputs.at[0].view;
    expect(check,
           a->rank == result->rank + 1 && !memcmp(a->size, result->size, result->rank * sizeof(int)) &&
               has_sizes(&node->inputs.at[1].view, a->rank, a->size),
           "needs inputs with the result's sizes and one more axis");
}

static void check_map(const GraphCheck *check, const Node *node, const Shape *result) {
    int values = node->inputs.count;
    EACH (input, node->inputs)
        expect(check, has_sizes(&input->view, result->rank, result->size),
               "has an input of other sizes than its result");
    EACH (step, node->steps) {
        expect(check, step->arity == step_arity[step->op], "has a step with the wrong number of operands");
        expect(check, fabs(step->number) <= FLT_MAX, "has a number that is not a finite float");
        for (int i = 0; i < step->arity; i++)
            expect(check, step->of[i] >= 0 && step->of[i] < values, "has a step that uses no earlier value");
        values++;
    }
    expect(check, values > 0, "has no value");
}

static void check_reduce(const GraphCheck *check, const Node *node, const Shape *result) {
    const Reduce *reduce = &node->reduce;
    expect(check, node->inputs.count == 1, "needs one input");
    expect(check, reduce->op == STEP_ADD || reduce->op == STEP_MAX, "must add or take the maximum");
    expect(check, reduce->axis >= 0 && reduce->axis < result->rank, "has no such axis");
    View view = node->inputs.at[0].view;
    int length = view.size[reduce->axis], outputs = view.size[reduce->axis] = result->size[reduce->axis];
    expect(check, has_sizes(&view, result->rank, result->size),
           "has an input of other sizes than its result");
    check_window(check, &reduce->window, outputs);
    // Unless dilation can step over the whole input, only the outermost windows can be empty.
    int step = reduce->window.dilation > length ? 1 : MAX(outputs - 1, 1);
    for (int position = 0, first, end; position < outputs && reduce->op == STEP_MAX; position += step) {
        window_taps(&reduce->window, position, length, &first, &end);
        expect(check, first < end, "takes the maximum of an empty window");
    }
}

static void check_copy(const GraphCheck *check, const Node *node, const Shape *result) {
    expect(check, node->pieces.count <= MAX_PIECES_PER_NODE, "has too many pieces");
    Box *boxes = NEW(check->arena, Box, node->pieces.count);
    for (int i = 0; i < node->pieces.count; i++) {
        const Piece *piece = &node->pieces.at[i];
        if (piece->from.tensor != ZEROS)
            check_operand(check, &piece->from);
        expect(check, piece->rank == piece->from.view.rank,
               "has a piece whose start and sizes differ in rank");
        boxes[i] = piece_box(piece);
    }
    expect(check, boxes_tile(boxes, node->pieces.count, sizeof *boxes, result),
           "has pieces that do not tile its result");
    arena_release(boxes);
}

static void check_indexed(const GraphCheck *check, const Node *node, const Shape *result) {
    bool scatters = node->kind == NODE_SCATTER;
    expect(check, node->inputs.count == 2 + scatters && node->inputs.at[INDICES].view.rank == 1,
           "needs a table, a vector of indices and, only if it scatters, updates");
    const View *table = &node->inputs.at[TABLE].view;
    expect(check, node->axis >= 0 && node->axis < table->rank, "has no such axis");
    expect(check, table_rows(node) <= MAX_TABLE_ROWS, "has more rows than an index can count");

    View rows = *table;
    rows.size[node->axis] = node->inputs.at[INDICES].view.size[0];
    expect(check,
           has_sizes(scatters ? table : &rows, result->rank, result->size) &&
               (!scatters || has_sizes(&node->inputs.at[UPDATES].view, rows.rank, rows.size)),
           "has a result or updates of the wrong sizes");
}

// Whether a tensor is a constant, or a copy of constants and zeros.
static bool is_fixed(const GraphCheck *check, const bool *fixed_copy, int tensor) {
    return tensor == ZEROS || fixed_copy[tensor] || check->graph->tensors.at[tensor].kind == TENSOR_CONSTANT;
}

static void check_node(const GraphCheck *check, const Node *node, bool *fixed_copy) {
    static void (*const checks[])(const GraphCheck *, const Node *, const Shape *) = {
        [NODE_CONV] = check_conv,       [NODE_MATMUL] = check_matmul, [NODE_MAP] = check_map,
        [NODE_REDUCE] = check_reduce,   [NODE_COPY] = check_copy,     [NODE_GATHER] = check_indexed,
        [NODE_SCATTER] = check_indexed,
    };
    EACH (input, node->inputs)
        check_operand(check, input);
    expect(check, node->kind == NODE_COPY ? !node->inputs.count : !node->pieces.count,
           "mixes inputs and pieces");
    define(check, node->result, TENSOR_COMPUTED);
    check->defined[node->result] = false; // a copy's pieces cannot read it
    checks[node->kind](check, node, result_shape(check->graph, node));
    check->defined[node->result] = true;
    expect(check, node->kind == NODE_MAP || !node_quantizer(check->graph, node),
           "is no map, so its result has no scale");
    expect(check, !node->weight_bits || (node->kind == NODE_CONV && is_width(node->weight_bits)),
           "has weight_bits that are not from 1 to 16, or 32, or is no conv");

    fixed_copy[node->result] = node->kind == NODE_COPY;
    EACH (piece, node->pieces)
        fixed_copy[node->result] &= is_fixed(check, fixed_copy, piece->from.tensor);
    const Conv *conv = &node->conv;
    expect(check,
           !node->has_computed_weights ||
               (node->kind == NODE_CONV && node->inputs.count == 2 && conv->groups == 1 &&
                conv->rows.size == 1 && conv->columns.size == 1),
           "has computed weights, but is no conv of one tap and one group without a bias");
    for (int i = 1; i < node->inputs.count && node->kind == NODE_CONV && !node->has_computed_weights; i++)
        expect(check, is_fixed(check, fixed_copy, node->inputs.at[i].tensor),
               "needs constant weights and bias");
}

void graph_verify(const Graph *graph, const char *source) {
    REQUIRE(graph->nodes.count <= MAX_NODES, "%s: %d nodes are over the limit of %d", source,
            graph->nodes.count, MAX_NODES);
    REQUIRE(graph->tensors.count <= MAX_TENSORS, "%s: %d tensors are over the limit of %d", source,
            graph->tensors.count, MAX_TENSORS);
    REQUIRE(graph->outputs.count, "%s: the graph has no output", source);
    Arena *arena = arena_new(NULL);
    GraphCheck check = {arena, graph, source, "input", NULL, NEW(arena, bool, graph->tensors.count)};
    for (int i = 0; i < graph->tensors.count; i++) {
        const Tensor *tensor = &graph->tensors.at[i];
        REQUIRE(sizes_are_valid(tensor->shape.rank, tensor->shape.size),
                "%s: tensor %d is empty, or over the limit of %d elements", source, i, INT_MAX);
        const ValueType *type = &tensor->type;
        REQUIRE(same_type(type, &(ValueType){0}) || same_type(type, &INDEX_TYPE) ||
                    (!type_fault(type) && type->scale != 0 && tensor->kind != TENSOR_CONSTANT),
                "%s: tensor %d has a type that is neither a float32 nor run-time integers with a scale",
                source, i);
        check.defined[i] = tensor->kind == TENSOR_CONSTANT;
    }
    EACH (input, graph->inputs) {
        check.name = input->name;
        define(&check, input->tensor, TENSOR_INPUT);
    }
    check.kind = "state";
    EACH (state, graph->states) {
        check.name = state->name;
        define(&check, state->tensor, TENSOR_STATE);
    }
    bool *fixed_copy = NEW(arena, bool, graph->tensors.count);
    EACH (node, graph->nodes) {
        check.kind = node_kind_names[node->kind];
        check.name = node->name;
        check_node(&check, node, fixed_copy);
    }
    check.kind = "output";
    EACH (output, graph->outputs) {
        check.name = output->name;
        check_operand(&check, &output->value);
    }
    check.kind = "state";
    EACH (state, graph->states) {
        const Tensor *tensor = &graph->tensors.at[state->tensor];
        check.name = state->name;
        check_operand(&check, &state->next);
        expect(&check,
               has_sizes(&state->next.view, tensor->shape.rank, tensor->shape.size) &&
                   tensor->type.scale == 0,
               "has a scale, or a next value of other sizes");
    }
    arena_free(arena);
}
