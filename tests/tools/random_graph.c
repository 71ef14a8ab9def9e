// random_graph [--indices] [--state] SEED [NODES]: writes a small random stream of Spatial IR, for property
// tests.
//
// It uses every kind of node, and views that the importer would seldom make. Values stay near 1 and
// depend smoothly on the inputs, so that any order of summing gives nearly the same result.
#include "base/number.h"
#include "base/options.h"
#include "spat/spat.h"

#include <math.h>

enum { MOST_AXES = 4, MOST_ELEMENTS = 3000 };

static Arena *arena;
static Graph graph;
static ARRAY(float *) constants; // by tensor
static Ints run_time;            // the inputs and results so far
static uint64_t state;
static bool has_indices, has_state;

static int between(int least, int most) {
    return least + random_below(&state, most - least + 1);
}

static bool chance(int percent) {
    return random_below(&state, 100) < percent;
}

static Shape shape_of(View view) {
    Shape shape = {.rank = view.rank};
    memcpy(shape.size, view.size, sizeof shape.size);
    return shape;
}

static Operand add_tensor(TensorKind kind, Shape shape) {
    PUSH(arena, constants, NULL);
    int tensor = PUSH(arena, graph.tensors, (Tensor){kind, shape, {0}});
    if (kind != TENSOR_CONSTANT)
        PUSH(arena, run_time, tensor);
    if (kind == TENSOR_INPUT) {
        const char *name = arena_printf(arena, "x%d", graph.inputs.count);
        PUSH(arena, graph.inputs, (Input){name, .tensor = tensor});
    }
    return (Operand){tensor, view_dense(shape.rank, shape.size)};
}

static void shuffle(int count, int *order) {
    for (int i = 0; i < count; i++) {
        order[i] = i;
        int other = between(0, i);
        order[i] = order[other];
        order[other] = i;
    }
}

// A new input or constant, stored in any order of its axes.
static Operand fresh(TensorKind kind, Shape shape, double magnitude) {
    int order[MAX_RANK] = {0}, inverse[MAX_RANK] = {0};
    shuffle(shape.rank, order);
    for (int i = 0; i < shape.rank; i++)
        inverse[order[i]] = i;
    Operand operand = add_tensor(kind, shape_of(view_permute(view_dense(shape.rank, shape.size), order)));
    operand.view = view_permute(operand.view, inverse);
    if (kind == TENSOR_CONSTANT) {
        LAST(constants) = NEW(arena, float, VOLUME(shape));
        for (int i = 0; i < VOLUME(shape); i++)
            LAST(constants)[i] = (float)(magnitude * (2 * random_unit(&state) - 1));
    }
    return operand;
}

// Mostly the newest tensor, which makes chains; otherwise any, which makes forks and joins.
static Operand earlier_tensor(void) {
    int tensor = chance(60) ? LAST(run_time) : run_time.at[between(0, run_time.count - 1)];
    const Shape *shape = &graph.tensors.at[tensor].shape;
    return (Operand){tensor, view_dense(shape->rank, shape->size)};
}

// `count` positions of an axis, with any start, step and direction.
static View random_slice(View view, int axis, int count) {
    int step = count > 1 && chance(50) ? between(1, (view.size[axis] - 1) / (count - 1)) : 1;
    int reach = (count - 1) * step, start = between(0, view.size[axis] - 1 - reach);
    return chance(20) ? view_slice(view, axis, start + reach, count, -step)
                      : view_slice(view, axis, start, count, step);
}

// Moves a factor of one size to another axis, if strides can express that.
static View random_reshape(View view) {
    Shape shape = shape_of(view);
    int from = between(0, shape.rank - 1), to = between(0, shape.rank - 1);
    int factor = chance(50) ? shape.size[from] : between(2, 3);
    if (shape.size[from] % factor == 0) {
        shape.size[from] /= factor;
        shape.size[to] *= factor;
    }
    view_reshape(&view, shape.rank, shape.size, &view);
    return view;
}

// A view of an earlier tensor with `rank` axes of any sizes.
static Operand any_operand(int rank) {
    Operand operand = earlier_tensor();
    View view = operand.view;
    while (view.rank < rank) {
        int repeats = chance(15) && VOLUME(view) < 500 ? 3 : 1;
        view = view_insert_axis(view, between(0, view.rank), repeats, 0);
    }
    while (rank && chance(20))
        view = random_reshape(view);
    int order[MAX_RANK];
    shuffle(view.rank, order);
    view = chance(25) ? view_permute(view, order) : view;
    for (int axis = 0; axis < view.rank; axis++)
        if (chance(12) || VOLUME(view) > MOST_ELEMENTS)
            view = random_slice(view, axis, between((view.size[axis] + 1) / 2, view.size[axis]));
    while (view.rank > rank)
        view = view_remove_axis(random_slice(view, 0, 1), 0);
    return (Operand){operand.tensor, view};
}

// A view with exactly these sizes: of a constant, a new input, or an earlier tensor.
static Operand sized_operand(Shape shape) {
    if (chance(25)) {
        Shape stored = shape;
        for (int axis = 0; axis < shape.rank; axis++)
            stored.size[axis] = chance(40) ? 1 : shape.size[axis];
        Operand operand =
            fresh(graph.inputs.count < 3 && chance(30) ? TENSOR_INPUT : TENSOR_CONSTANT, stored, 1);
        for (int axis = 0; axis < shape.rank; axis++) {
            operand.view.stride[axis] *= stored.size[axis] > 1;
            operand.view.size[axis] = shape.size[axis];
        }
        return operand;
    }
    Operand operand = earlier_tensor();
    View whole = operand.view, view = view_dense(shape.rank, shape.size);
    if (VOLUME(shape) <= VOLUME(whole) && chance(40)) { // a run that ignores the tensor's own axes
        view.offset = between(0, VOLUME(whole) - VOLUME(shape));
        return (Operand){operand.tensor, view};
    }
    for (int axis = shape.rank - 1; axis >= 0; axis--) { // an axis that none is long enough for is broadcast
        int source = chance(70) ? whole.rank - 1 : between(-1, whole.rank - 1);
        while (source >= 0 && whole.size[source] < shape.size[axis])
            source--;
        view.stride[axis] = 0;
        if (source >= 0) {
            whole = random_slice(whole, source, shape.size[axis]);
            view.stride[axis] = whole.stride[source];
            whole = view_remove_axis(whole, source);
        }
    }
    view.offset = whole.offset;
    return (Operand){operand.tensor, view};
}

static void add_node(Node node, Shape shape) {
    node.name = arena_printf(arena, "n%d", graph.nodes.count);
    node.operation = node_kind_names[node.kind];
    node.result = add_tensor(TENSOR_COMPUTED, shape).tensor;
    PUSH(arena, graph.nodes, node);
}

static Window random_window(int size) {
    Window window = {
        .size = size, .stride = chance(65) ? 1 : between(2, 3), .dilation = chance(80) ? 1 : between(2, 3)};
    window.pad =
        chance(90) ? between(0, window_extent(&window) - 1) : between(-1, window_extent(&window) + 1);
    return window;
}

static int output_count(const Window *window, int length) {
    int slack = window->pad + length + between(0, window_extent(window) - 1) - window_extent(window);
    return MAX(slack, 0) / window->stride + 1;
}

static void finish_conv(Node node) {
    const int *size = node.inputs.at[0].view.size;
    Shape shape = {4, {size[0], 0, 0, node.inputs.at[1].view.size[3]}};
    shape.size[1] = output_count(&node.conv.rows, size[1]);
    shape.size[2] = output_count(&node.conv.columns, size[2]);
    if (chance(60)) {
        Operand bias = fresh(TENSOR_CONSTANT, (Shape){1, {shape.size[3]}}, 1);
        PUSH(arena, node.inputs, bias);
    }
    add_node(node, shape);
}

static void add_conv(void) {
    Operand x = any_operand(4);
    int channels = x.view.size[3], groups = chance(60) ? 1 : between(1, channels);
    while (channels % groups)
        groups++;
    Node node = {.kind = NODE_CONV, .conv.groups = groups};
    node.conv.rows = random_window(chance(30) ? 1 : between(1, 4));
    node.conv.columns = random_window(chance(30) ? 1 : between(1, 4));
    int most_filters = MIN(MOST_ELEMENTS / volume(3, x.view.size), chance(20) ? 40 : 10);
    Shape shape = {4, {node.conv.rows.size, node.conv.columns.size, channels / groups}};
    shape.size[3] = groups * between(1, MAX(most_filters / groups, 1));
    Operand weights = fresh(TENSOR_CONSTANT, shape, 2 / sqrt(volume(3, shape.size)));
    int axis = between(0, 3);
    weights.view = random_slice(weights.view, axis, shape.size[axis]);
    PUSH(arena, node.inputs, x);
    PUSH(arena, node.inputs, weights);
    finish_conv(node);
}

// Like an earlier conv: a sibling with the same input, or a later step with the same weights.
static void add_related_conv(void) {
    const Node *model = NULL;
    EACH (node, graph.nodes)
        model = node->kind == NODE_CONV && (!model || chance(50)) ? node : model;
    if (!model) {
        add_conv();
        return;
    }
    Node node = {.kind = NODE_CONV, .conv = model->conv};
    Operand x = model->inputs.at[0], weights = model->inputs.at[1];
    if (chance(60))
        x = sized_operand(shape_of(x.view));
    else
        weights = fresh(TENSOR_CONSTANT, shape_of(weights.view), 2 / sqrt(volume(3, weights.view.size)));
    PUSH(arena, node.inputs, x);
    PUSH(arena, node.inputs, weights);
    finish_conv(node);
}

static void add_matmul(void) {
    Operand a = any_operand(between(1, MOST_AXES - 1));
    int last = a.view.rank - 1;
    a.view = random_slice(a.view, last, MIN(a.view.size[last], 24));
    a.view = view_insert_axis(a.view, last, between(1, 5), 0);
    Operand b = sized_operand(shape_of(a.view));
    if (last && a.view.size[last] > 2) // a matrix product, in which the rows share one operand
        b.view.stride[last - 1] = 0;
    Node node = {.kind = NODE_MATMUL};
    bool swapped = chance(50);
    PUSH(arena, node.inputs, swapped ? b : a);
    PUSH(arena, node.inputs, swapped ? a : b);
    add_node(node, shape_of(view_remove_axis(a.view, last + 1)));
}

static int add_step(Node *node, StepOp op, int a, int b) {
    Step step = {.op = op, .arity = step_arity[op], .of = {a, step_arity[op] == 2 ? b : 0}};
    if (op == STEP_NUMBER)
        step.number = between(1, 8) * (a ? 0.25 : -0.25);
    step.of[0] *= op != STEP_NUMBER;
    return node->inputs.count + PUSH(arena, node->steps, step);
}

// Functions with poles or jumps get operands that keep clear of them.
static void add_random_steps(Node *node) {
    int newest = node->inputs.count + node->steps.count - 1, other = between(0, newest);
    StepOp op = chance(50) ? between(STEP_ADD, STEP_RELU) : between(STEP_ADD, STEP_ROUND);
    if (step_arity[op] == 2 && chance(30))
        other = add_step(node, STEP_NUMBER, chance(50), 0);
    if (op == STEP_EXP || op == STEP_MUL)
        newest = add_step(node, STEP_TANH, newest, 0);
    if (op == STEP_LOG || op == STEP_RECIPROCAL || op == STEP_SQRT) {
        int positive = add_step(node, STEP_RELU, newest, 0);
        newest = add_step(node, STEP_ADD, positive, add_step(node, STEP_NUMBER, true, 0));
    }
    if (op == STEP_ROUND && graph.tensors.at[node->inputs.at[0].tensor].kind == TENSOR_INPUT)
        add_step(node, STEP_ADD, newest, add_step(node, op, 0, 0));
    else if (op != STEP_ROUND)
        step_arity[op] == 1 || chance(50) ? add_step(node, op, newest, other)
                                          : add_step(node, op, other, newest);
}

static void add_map(void) {
    Node node = {.kind = NODE_MAP};
    Operand first = any_operand(chance(70) ? MOST_AXES : between(0, MOST_AXES));
    PUSH(arena, node.inputs, first);
    while (node.inputs.count < 3 && chance(45)) {
        Operand next = sized_operand(shape_of(first.view));
        PUSH(arena, node.inputs, next);
    }
    for (int i = 1, value = 0; i < node.inputs.count; i++)
        value = add_step(&node, chance(70) ? STEP_ADD : STEP_MAX, value, i);
    while (chance(65))
        add_random_steps(&node);
    add_node(node, shape_of(first.view));
}

static void add_reduce(void) {
    Operand x = any_operand(chance(70) ? MOST_AXES : between(1, MOST_AXES));
    int axis = between(0, x.view.rank - 1), length = x.view.size[axis];
    Node node = {.kind = NODE_REDUCE, .reduce = {.op = chance(50) ? STEP_ADD : STEP_MAX, .axis = axis}};
    Shape shape = shape_of(x.view);
    node.reduce.window = random_window(between(1, 4));
    shape.size[axis] = output_count(&node.reduce.window, length);
    bool whole = chance(35);
    for (int i = 0, first, end; i < shape.size[axis] && node.reduce.op == STEP_MAX; i++) {
        window_taps(&node.reduce.window, i, length, &first, &end);
        whole |= first == end;
    }
    if (whole) {
        node.reduce.window = (Window){.size = MIN(length, 64), .stride = 1, .dilation = 1};
        shape.size[axis] = 1;
    }
    PUSH(arena, node.inputs, x);
    add_node(node, shape);
}

// Cuts a box in two, again and again, and fills each part from somewhere.
static void fill_box(Node *node, Box box, int cuts) {
    int axis = between(0, box.rank - 1);
    if (cuts && box.size[axis] > 1) {
        Box rest = box;
        box.size[axis] = between(1, box.size[axis] - 1);
        rest.start[axis] += box.size[axis];
        rest.size[axis] -= box.size[axis];
        fill_box(node, box, between(0, cuts - 1));
        fill_box(node, rest, cuts - 1);
        return;
    }
    Piece piece = {.rank = box.rank, .from = {ZEROS, view_dense(box.rank, box.size)}};
    memcpy(piece.start, box.start, sizeof piece.start);
    if (chance(80))
        piece.from = sized_operand(shape_of(piece.from.view));
    PUSH(arena, node->pieces, piece);
}

static void add_copy(void) {
    Operand first = any_operand(between(1, MOST_AXES));
    Node node = {.kind = NODE_COPY};
    PUSH(arena, node.pieces, (Piece){.rank = first.view.rank, .from = first});
    Shape shape = shape_of(first.view);
    while (chance(60) && VOLUME(shape) < MOST_ELEMENTS) {
        int axis = between(0, shape.rank - 1);
        Box added = box_of(shape.rank, shape.size);
        added.start[axis] = shape.size[axis];
        added.size[axis] = between(1, MIN(shape.size[axis] + 1, 6));
        shape.size[axis] += added.size[axis];
        fill_box(&node, added, between(0, 2));
    }
    add_node(node, shape);
}

// A vector of indices into a table: an input of whole numbers, or computed exactly from one of real numbers.
// Other nodes do not read them, since they are not near 1.
static Operand add_indices(int rows) {
    int readable = run_time.count, count = chance(50) ? 1 : between(2, 5);
    Operand indices = fresh(TENSOR_INPUT, (Shape){1, {count}}, 0);
    if (chance(50)) {
        Node node = {.kind = NODE_MAP};
        PUSH(arena, node.inputs, indices);
        int half = add_step(&node, STEP_NUMBER, true, 0);
        LAST(node.steps).number = rows * 0.499;
        add_step(&node, STEP_FLOOR, add_step(&node, STEP_ADD, add_step(&node, STEP_MUL, 0, half), half), 0);
        add_node(node, shape_of(indices.view));
        indices.tensor = LAST(graph.nodes).result;
    }
    graph.tensors.at[indices.tensor].type = INDEX_TYPE;
    indices.view = random_slice(indices.view, 0, between(1, count));
    run_time.count = readable;
    return indices;
}

static void add_indexed(NodeKind kind, Operand table) {
    Node node = {.kind = kind, .axis = between(0, table.view.rank - 1)};
    Operand indices = add_indices(table.view.size[node.axis]);
    Shape rows = shape_of(table.view);
    rows.size[node.axis] = indices.view.size[0];
    PUSH(arena, node.inputs, table);
    PUSH(arena, node.inputs, indices);
    if (kind == NODE_SCATTER) {
        Operand updates = sized_operand(rows);
        PUSH(arena, node.inputs, updates);
    }
    add_node(node, kind == NODE_SCATTER ? shape_of(table.view) : rows);
}

static void add_gather_or_scatter(void) {
    Operand table = any_operand(between(1, MOST_AXES));
    table = chance(40) ? fresh(TENSOR_CONSTANT, shape_of(table.view), 1) : table;
    add_indexed(chance(65) ? NODE_GATHER : NODE_SCATTER, table);
}

// Either a cache, which a scatter updates and a matmul may read, or a state that gets its next value at the
// end.
static void add_state(void) {
    Shape shape = shape_of(any_operand(between(1, MOST_AXES - 1)).view);
    Operand whole = add_tensor(TENSOR_STATE, shape);
    State added = {arena_printf(arena, "s%d", graph.states.count), whole.tensor, {.tensor = ZEROS}};
    if (chance(60)) {
        int order[MAX_RANK] = {0}, inverse[MAX_RANK] = {0};
        shuffle(shape.rank, order);
        for (int i = 0; i < shape.rank; i++)
            inverse[order[i]] = i;
        run_time.count -= chance(80); // else its old rows may be read too
        View table = view_permute(whole.view, order);
        add_indexed(NODE_SCATTER, (Operand){whole.tensor, table});
        added.next = (Operand){LAST(run_time), view_permute(view_dense(table.rank, table.size), inverse)};
        if (chance(60))
            add_matmul();
    }
    PUSH(arena, graph.states, added);
}

static void close_states(void) {
    EACH (open, graph.states)
        if (open->next.tensor == ZEROS)
            open->next = sized_operand(graph.tensors.at[open->tensor].shape);
}

static void add_output(Operand value) {
    const char *name = arena_printf(arena, "y%d", graph.outputs.count);
    PUSH(arena, graph.outputs, (Output){name, value});
}

int main(int argc, char **argv) {
    static void (*const makers[])(void) = {add_conv,   add_conv,   add_conv, add_related_conv,
                                           add_matmul, add_map,    add_map,  add_map,
                                           add_reduce, add_reduce, add_copy, add_copy};
    arena = arena_new(NULL);
    const Option options[] = {{"indices", NULL, "add gathers and scatters", .flag = &has_indices},
                              {"state", NULL, "add caches and other states", .flag = &has_state},
                              {0}};
    Strings operands = parse_options(
        arena, argc, argv, &(Tool){"random_graph", "SEED [NODES]", 2, "Write random Spatial IR.", options});
    if (!operands.count)
        die_usage("needs a seed");
    state = strtoull(operands.at[0], NULL, 10);
    long nodes = between(1, 10);
    nodes = operands.count > 1 ? strtol(operands.at[1], NULL, 10) : nodes;

    Shape image = {4, {chance(25) ? between(2, 3) : 1}};
    for (int axis = 1; axis < image.rank; axis++)
        image.size[axis] = between(1, chance(15) ? 24 : 9);
    add_tensor(TENSOR_INPUT, image);
    while (graph.nodes.count < nodes) {
        if (has_state && (!graph.states.count || chance(20)))
            add_state();
        if (has_indices && (!graph_has_indices(&graph) || chance(30)))
            add_gather_or_scatter();
        makers[between(0, LENGTH(makers) - 1)]();
    }
    const Shape *last = &LAST(graph.tensors).shape;
    add_output((Operand){graph.tensors.count - 1, view_dense(last->rank, last->size)});
    while (chance(45))
        add_output(any_operand(between(0, MOST_AXES)));
    close_states();
    graph_verify(&graph, "the random graph");

    Writer *writer = writer_open(arena);
    write_header(writer, STAGE_SPAT);
    write_document(writer, &graph_schema, &graph);
    for (int i = 0; i < graph.tensors.count; i++)
        if (constants.at[i])
            write_blob(writer, i, constants.at[i], VOLUME(graph.tensors.at[i].shape) * sizeof(float));
    write_end(writer);
    return 0;
}
