// The records of Spatial IR.
#include "spat/spat.h"

#include "base/number.h"

#define X(id, name, arity, opcode, variant) name,
const char *const step_names[] = {STEP_OPS(X) NULL};
#undef X
#define X(id, name, arity, opcode, variant) arity,
const int step_arity[] = {STEP_OPS(X)};
#undef X
#define X(id, name, arity, opcode, variant) {OP_##opcode, VARIANT_##variant},
const StepInstruction step_instructions[] = {STEP_OPS(X)};
#undef X

const char *const node_kind_names[] = {"conv", "matmul", "map", "reduce", "copy", "gather", "scatter", NULL};
static const char *const tensor_kind_names[] = {"computed", "input", "constant", "state", NULL};

static const Schema tensor_schema =
    SCHEMA(Tensor, FIELD(Tensor, kind, "kind", FIELD_CHOICE, .names = tensor_kind_names),
           FIELD(Tensor, shape, "", FIELD_INLINE, .schema = &shape_schema),
           FIELD(Tensor, type, "type", FIELD_RECORD, .schema = &type_schema, .optional = true));

const Schema operand_schema = SCHEMA(Operand, FIELD(Operand, tensor, "tensor", FIELD_INT),
                                     FIELD(Operand, view, "", FIELD_INLINE, .schema = &view_schema));

static const Schema window_schema =
    SCHEMA(Window, FIELD(Window, size, "size", FIELD_INT), FIELD(Window, stride, "stride", FIELD_INT),
           FIELD(Window, dilation, "dilation", FIELD_INT), FIELD(Window, pad, "pad", FIELD_INT));

static const Schema conv_schema =
    SCHEMA(Conv, FIELD(Conv, rows, "rows", FIELD_RECORD, .schema = &window_schema),
           FIELD(Conv, columns, "columns", FIELD_RECORD, .schema = &window_schema),
           FIELD(Conv, groups, "groups", FIELD_INT));

static const Schema reduce_schema = SCHEMA(Reduce, FIELD(Reduce, op, "op", FIELD_CHOICE, .names = step_names),
                                           FIELD(Reduce, axis, "axis", FIELD_INT),
                                           FIELD(Reduce, window, "", FIELD_INLINE, .schema = &window_schema));

static const Schema step_schema =
    SCHEMA(Step, FIELD(Step, op, "op", FIELD_CHOICE, .names = step_names),
           VECTOR_FIELD(Step, of, "of", arity), FIELD(Step, number, "number", FIELD_REAL, .optional = true));

static const Schema piece_schema = SCHEMA(Piece, VECTOR_FIELD(Piece, start, "start", rank),
                                          FIELD(Piece, from, "", FIELD_INLINE, .schema = &operand_schema));

static const Schema origin_schema =
    SCHEMA(StepOrigin, FIELD(StepOrigin, first_step, "first_step", FIELD_INT),
           FIELD(StepOrigin, name, "name", FIELD_TEXT),
           FIELD(StepOrigin, operation, "operator", FIELD_TEXT, .optional = true));

static const Schema node_schema = SCHEMA(
    Node, FIELD(Node, kind, "kind", FIELD_CHOICE, .names = node_kind_names),
    FIELD(Node, name, "name", FIELD_TEXT), FIELD(Node, operation, "operator", FIELD_TEXT, .optional = true),
    FIELD(Node, result, "result", FIELD_INT),
    FIELD(Node, inputs, "inputs", FIELD_LIST, .schema = &operand_schema, .optional = true),
    FIELD(Node, conv, "conv", FIELD_RECORD, .schema = &conv_schema, .optional = true),
    FIELD(Node, weight_bits, "weight_bits", FIELD_INT, .optional = true),
    FIELD(Node, has_computed_weights, "computed_weights", FIELD_BOOL, .optional = true),
    FIELD(Node, reduce, "reduce", FIELD_RECORD, .schema = &reduce_schema, .optional = true),
    FIELD(Node, axis, "axis", FIELD_INT, .optional = true),
    FIELD(Node, steps, "steps", FIELD_LIST, .schema = &step_schema, .optional = true),
    FIELD(Node, origins, "origins", FIELD_LIST, .schema = &origin_schema, .optional = true),
    FIELD(Node, pieces, "pieces", FIELD_LIST, .schema = &piece_schema, .optional = true));

static const Schema input_schema =
    SCHEMA(Input, FIELD(Input, name, "name", FIELD_TEXT), FIELD(Input, tensor, "tensor", FIELD_INT),
           FIELD(Input, is_boolean, "boolean", FIELD_BOOL, .optional = true),
           FIELD(Input, batch, "batch", FIELD_INT, .optional = true));

static const Schema output_schema = SCHEMA(Output, FIELD(Output, name, "name", FIELD_TEXT),
                                           FIELD(Output, value, "", FIELD_INLINE, .schema = &operand_schema));

static const Schema state_schema =
    SCHEMA(State, FIELD(State, name, "name", FIELD_TEXT), FIELD(State, tensor, "tensor", FIELD_INT),
           FIELD(State, next, "next", FIELD_RECORD, .schema = &operand_schema));

const Schema graph_schema =
    SCHEMA(Graph, FIELD(Graph, tensors, "tensor", FIELD_LIST, .schema = &tensor_schema, .numbered = true),
           FIELD(Graph, inputs, "input", FIELD_LIST, .schema = &input_schema),
           FIELD(Graph, nodes, "node", FIELD_LIST, .schema = &node_schema),
           FIELD(Graph, outputs, "output", FIELD_LIST, .schema = &output_schema),
           FIELD(Graph, states, "state", FIELD_LIST, .schema = &state_schema, .optional = true));

Graph *graph_read(Arena *arena, Reader *reader) {
    Graph *graph = NEW(arena, Graph, 1);
    read_document(reader, &graph_schema, graph);
    graph_verify(graph, reader_name(reader));
    EACH (input, graph->inputs)
        REQUIRE(graph->tensors.at[input->tensor].type.scale == 0,
                "%s: input '%s' has a scale, which only a mapping may give it", reader_name(reader),
                input->name);
    return graph;
}

float **graph_read_constants(Arena *arena, Reader *reader, const Graph *graph) {
    int64_t *sizes = NEW(arena, int64_t, graph->tensors.count);
    for (int i = 0; i < graph->tensors.count; i++)
        if (graph->tensors.at[i].kind == TENSOR_CONSTANT)
            sizes[i] = VOLUME(graph->tensors.at[i].shape) * (int64_t)sizeof(float);
    return (float **)read_blobs(reader, graph->tensors.count, sizes);
}

void graph_write_constants(Writer *writer, const Graph *graph, LooseFloat *const *constants) {
    for (int i = 0; constants && i < graph->tensors.count; i++)
        if (graph->tensors.at[i].kind == TENSOR_CONSTANT)
            write_blob(writer, i, constants[i], VOLUME(graph->tensors.at[i].shape) * sizeof(float));
    write_end(writer);
}

bool graph_has_indices(const Graph *graph) {
    EACH (node, graph->nodes)
        if (node_is_indexed(node))
            return true;
    EACH (tensor, graph->tensors)
        if (is_index_tensor(tensor) && (tensor->kind == TENSOR_CONSTANT || tensor->kind == TENSOR_STATE))
            return true;
    return false;
}

void map_remove_unused(Arena *arena, Node *map) {
    int inputs = map->inputs.count, count = inputs + map->steps.count;
    bool *used = NEW(arena, bool, count);
    used[count - 1] = true;
    for (int value = count - 1; value >= inputs; value--)
        for (int i = 0; used[value] && i < map->steps.at[value - inputs].arity; i++)
            used[map->steps.at[value - inputs].of[i]] = true;
    int *renumbered = NEW(arena, int, count);
    map->inputs.count = map->steps.count = 0;
    for (int value = 0; value < count; value++) {
        if (!used[value])
            continue;
        renumbered[value] = map->inputs.count + map->steps.count;
        if (value < inputs) {
            map->inputs.at[map->inputs.count++] = map->inputs.at[value];
            continue;
        }
        Step step = map->steps.at[value - inputs];
        for (int i = 0; i < step.arity; i++)
            step.of[i] = renumbered[step.of[i]];
        map->steps.at[map->steps.count++] = step;
    }
    arena_release(renumbered);
    arena_release(used);
}

void window_taps(const Window *window, int position, int length, int *first, int *end) {
    int64_t origin = (int64_t)position * window->stride - window->pad;
    *first = (int)MIN(MAX(ceil_div(-origin, window->dilation), 0), window->size);
    *end = (int)MAX(MIN(ceil_div(length - origin, window->dilation), window->size), *first);
}
