// Spatial IR: a network as seven kinds of node over static shapes, for no chip in particular.
//
// A tensor is dense and row-major. A node reads tensors through strided views, so transposes,
// slices, broadcasts and most reshapes are no nodes at all. Nodes come in dependency order.
#pragma once

#include "base/view.h"
#include "isa/isa.h"
#include "isa/type.h"
#include "stream/stream.h"

enum { MAX_NODES = 1 << 20, MAX_TENSORS = 1 << 22, MAX_PIECES_PER_NODE = 1 << 17 };

enum { MAX_TABLE_ROWS = 1 << 24 }; // which is as far as a float32 counts

typedef enum { TENSOR_COMPUTED, TENSOR_INPUT, TENSOR_CONSTANT, TENSOR_STATE } TensorKind;

// A constant's elements are the stream's blob with the tensor's number.
//
// The mapper chooses a tensor's type, unless the model needs one. The result of a map may have a type with a
// scale, to which it is then rounded. An index is a float32, and so is all that computes it. A constant of
// that type lists the positions along an axis.
typedef struct {
    TensorKind kind;
    Shape shape;
    ValueType type; // has 0 bits if the choice is free
} Tensor;

#define INDEX_TYPE ((ValueType){.kind = KIND_FLOAT, .bits = 32})

static inline bool is_index_tensor(const Tensor *tensor) {
    return tensor->type.kind == KIND_FLOAT;
}

typedef struct {
    int tensor;
    View view;
} Operand;

// Output position o reads the inputs at o * stride - pad + k * dilation, for k below size.
// Positions outside the input add nothing. The result's shape says how many outputs there are.
typedef struct {
    int size, stride, dilation, pad;
} Window;

// name, operands, and the opcode and variant of the one vector instruction that computes it. "number" is a
// constant. A truth value is 1 or 0: comparisons give one, and "select" takes one as its second operand.
#define STEP_OPS(X)                                   \
    X(NUMBER, "number", 0, NOP, NONE)                 \
    X(ADD, "add", 2, VVADD, NONE)                     \
    X(SUB, "sub", 2, VVSUB, NONE)                     \
    X(MUL, "mul", 2, VVMUL, NONE)                     \
    X(MAX, "max", 2, VVMAX, NONE)                     \
    X(RELU, "relu", 1, VRELU, NONE)                   \
    X(SIGMOID, "sigmoid", 1, VSIGM, NONE)             \
    X(TANH, "tanh", 1, VTANH, NONE)                   \
    X(EXP, "exp", 1, VTANH, EXP)                      \
    X(LOG, "log", 1, VTANH, LOG)                      \
    X(RECIPROCAL, "reciprocal", 1, VTANH, RECIPROCAL) \
    X(SQRT, "sqrt", 1, VTANH, SQRT)                   \
    X(ERF, "erf", 1, VTANH, ERF)                      \
    X(ROUND, "round", 1, VTANH, ROUND)                \
    X(FLOOR, "floor", 1, VTANH, FLOOR)                \
    X(SIN, "sin", 1, VTANH, SIN)                      \
    X(COS, "cos", 1, VTANH, COS)                      \
    X(LOG1P, "log1p", 1, VTANH, LOG1P)                \
    X(DIVIDE, "divide", 2, VVMUL, DIVIDE)             \
    X(SELECT, "select", 2, VVMUL, SELECT)             \
    X(GREATER, "greater", 2, VVMAX, GREATER)          \
    X(EQUAL, "equal", 2, VVMAX, EQUAL)

typedef enum {
#define X(id, name, arity, opcode, variant) STEP_##id,
    STEP_OPS(X)
#undef X
} StepOp;
extern const char *const step_names[];
extern const int step_arity[];

typedef struct {
    Opcode op;
    Variant variant;
} StepInstruction;
extern const StepInstruction step_instructions[];

// A map's values are numbered: first its inputs, then its steps. A step uses earlier values.
typedef struct {
    StepOp op;
    int arity, of[2];
    double number; // finite
} Step;

// In a map that was merged from several, the steps from `first_step` on came from this ONNX node.
typedef struct {
    int first_step;
    const char *name, *operation;
} StepOrigin;

// Fills the box of a copy's result that starts at `start` and has the view's sizes.
enum { ZEROS = -1 }; // in place of a tensor
typedef struct {
    int rank, start[MAX_RANK];
    Operand from;
} Piece;

// conv    inputs: x [N, H, W, C]; constant weights [KH, KW, C / groups, M]; optionally a constant
//         bias [M]. Result [N, OH, OW, M]. Nodes with equal weight operands share crossbars.
// matmul  two inputs with the result's sizes and one more, last, axis: result[p] is the sum over k
//         of a[p, k] * b[p, k]. Zero strides make this any batched matrix product.
// map     inputs with the result's sizes. The result is the last value.
// reduce  one input with the result's sizes except along `axis`, where `window` is summed, or its
//         maximum taken. No window of a maximum is empty.
// copy    pieces that tile the result exactly. Readers fetch from its sources, unless the mapper gives it
// tasks.
// gather  a table, and a vector of indices along its `axis`. A row is all that lies at one position of that
//         axis. The result has the table's row for each index.
// scatter a table, indices, and a row of updates for each index. The result is the table with those rows
//         replaced, in order. An index outside the table is an error in both kinds.
typedef enum { NODE_CONV, NODE_MATMUL, NODE_MAP, NODE_REDUCE, NODE_COPY, NODE_GATHER, NODE_SCATTER } NodeKind;
enum { TABLE, INDICES, UPDATES }; // the inputs of a gather or a scatter
extern const char *const node_kind_names[];

typedef struct {
    Window rows, columns;
    int groups;
} Conv;

typedef struct {
    StepOp op; // STEP_ADD or STEP_MAX
    int axis;
    Window window;
} Reduce;

typedef struct {
    NodeKind kind;
    const char *name;      // of the ONNX node that it came from; several nodes may share one
    const char *operation; // that node's operator
    int result;
    ARRAY(Operand) inputs;
    Conv conv;
    bool has_computed_weights; // only a conv of one tap and one group may, and it has no bias
    int weight_bits;           // of a conv whose weights the model has quantised; otherwise 0
    Reduce reduce;
    int axis; // of a gather or a scatter
    ARRAY(Step) steps;
    ARRAY(StepOrigin) origins; // by rising step; those before the first are the node's own
    ARRAY(Piece) pieces;
} Node;

// An input is a whole tensor, in the model's own shape. An output is any view.
typedef struct {
    const char *name;
    int tensor;
    bool is_boolean; // its elements are 1 or 0
    int batch;       // the samples that graph_add_batch has put in it, or 0
} Input;

typedef struct {
    const char *name;
    Operand value;
} Output;

// In each round, the tensor holds what `next` was in the round before. Both have the model's own shape.
typedef struct {
    const char *name;
    int tensor;
    Operand next;
} State;

typedef struct {
    ARRAY(Tensor) tensors;
    ARRAY(Input) inputs;
    ARRAY(Node) nodes;
    ARRAY(Output) outputs;
    ARRAY(State) states;
} Graph;

extern const Schema graph_schema, operand_schema;

// Dies at the first fault, naming `source` and the node. Passes trust a verified graph.
void graph_verify(const Graph *graph, const char *source);

// Reads and verifies the document that follows a spat header.
Graph *graph_read(Arena *arena, Reader *reader);

// The constants' elements by tensor, or NULL if the stream was written without data.
float **graph_read_constants(Arena *arena, Reader *reader, const Graph *graph);

// Writes them as the stream's data, and ends the stream.
void graph_write_constants(Writer *writer, const Graph *graph, LooseFloat *const *constants);

// Whether the graph finds or uses positions at run time, which a program of one width could not keep exact.
bool graph_has_indices(const Graph *graph);

// Drops the inputs and steps of a map that its result does not depend on.
void map_remove_unused(Arena *arena, Node *map);

static inline const Shape *result_shape(const Graph *graph, const Node *node) {
    return &graph->tensors.at[node->result].shape;
}

// The type to which the model rounds the node's result, or NULL.
static inline const ValueType *node_quantizer(const Graph *graph, const Node *node) {
    const ValueType *type = &graph->tensors.at[node->result].type;
    return type->scale != 0 ? type : NULL;
}

// Whether each element of the node's result is one of its operands' elements, or a zero of padding.
static inline bool node_only_selects(const Node *node) {
    return node->kind == NODE_COPY || (node->kind == NODE_REDUCE && node->reduce.op == STEP_MAX);
}

static inline bool node_is_indexed(const Node *node) {
    return node->kind == NODE_GATHER || node->kind == NODE_SCATTER;
}

static inline int table_rows(const Node *indexed) {
    return indexed->inputs.at[TABLE].view.size[indexed->axis];
}

// Whether the node takes its result from a state: it is a copy of one, or a scatter into one.
static inline bool node_reads_state(const Graph *graph, const Node *node) {
    int source = node->kind == NODE_SCATTER ? node->inputs.at[TABLE].tensor
                 : node->pieces.count == 1  ? node->pieces.at->from.tensor
                                            : ZEROS;
    return source != ZEROS && graph->tensors.at[source].kind == TENSOR_STATE;
}

// The state whose next value is the node's result, or NULL.
static inline const State *state_after(const Graph *graph, const Node *node) {
    EACH (state, graph->states)
        if (state->next.tensor == node->result)
            return state;
    return NULL;
}

// The multiply-adds of a conv or a matmul as papers count them, with the taps that fall on padding.
static inline double node_macs(const Graph *graph, const Node *node) {
    if (node->kind == NODE_CONV)
        return (double)VOLUME(*result_shape(graph, node)) * volume(3, node->inputs.at[1].view.size);
    return node->kind == NODE_MATMUL ? VOLUME(node->inputs.at[0].view) : 0;
}

static inline Box piece_box(const Piece *piece) {
    Box box = box_of(piece->rank, piece->from.view.size);
    memcpy(box.start, piece->start, sizeof box.start);
    return box;
}

static inline int window_extent(const Window *window) {
    return (window->size - 1) * window->dilation + 1;
}

// The taps from `first` up to `end` of output `position` fall inside an input of `length`.
void window_taps(const Window *window, int position, int length, int *first, int *end);
