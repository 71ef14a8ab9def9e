// Values: typed views of the tensors of a graph under construction.
//
// Operators are written with these functions and those of arrange.h, formula.h and compute.h. Each
// works on constants and run-time tensors alike, and yields a constant if it reads only constants.
#pragma once

#include "base/number.h"
#include "spat/spat.h"
#include "tensor/element.h"

typedef struct TensorRef TensorRef;
typedef struct Negation Negation;
typedef struct WrappedIndices WrappedIndices;

// What the importer knows of a tensor beyond its record.
typedef struct {
    LooseFloat *floats;  // a constant's elements, or
    double *doubles;     // those of one whose type float32 cannot hold
    int producer;        // a computed tensor's node
    int copy_depth;      // copies that a reader fetches through
    bool channels_first; // an input whose second axis a Conv reads as channels
    ValueType grid;      // a type with a scale that holds all of a computed tensor's values, if it has bits
    int real;            // of quantised integers, plus one: the tensor that holds what they stand for
    int weight_bits;     // of a constant that the model has quantised
    TensorRef *items;    // of a sequence
    Negation *negation;  // whose result it is
    WrappedIndices *wrapped; // the last that were made of it
    const char
        *missing_file; // a constant's elements are stand-ins for those in this file, or follow from such
} TensorInfo;

typedef struct {
    Arena *arena;
    Graph graph;
    ARRAY(TensorInfo) info;       // by tensor
    const char *name, *operation; // for new nodes
    int weight_bits;              // for new convs
    int64_t work_budget;          // of compile-time work, in elements; see `charge_work`
} GraphBuilder;

// All zeros is an absent optional value. A value with no elements is always a constant.
struct TensorRef {
    GraphBuilder *builder;
    const ElementType *type; // as the model declares it; run-time arithmetic is float32
    int tensor;
    View view;
    bool unrounded; // a cast to a 16-bit float type has not rounded it yet; see `finish_rounding`
};

// A sequence of values passes for a constant of this type, with one element for each item.
extern const ElementType sequence_type;

#define FLOAT32 (&element_types[TYPE_FLOAT])
#define FLOAT64 (&element_types[TYPE_DOUBLE])
#define INT64 (&element_types[TYPE_INT64])
#define BOOLEAN (&element_types[TYPE_BOOL])

// Shapes that are built with these stay within the limits on rank and elements.
void shape_append(Shape *shape, int64_t size);
Shape shape_from(int rank, const int64_t *sizes);
Shape shape_with(Shape shape, int axis, int64_t size);
#define SHAPE(...) shape_from(LENGTH(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

Shape shape_of(TensorRef value);
const char *shape_text(TensorRef value);
bool has_shape(TensorRef value, Shape shape);

static inline bool is_present(TensorRef value) {
    return value.builder;
}

static inline TensorInfo *info_of(TensorRef value) {
    return &value.builder->info.at[value.tensor];
}

static inline bool is_constant(TensorRef value) {
    return value.builder->graph.tensors.at[value.tensor].kind == TENSOR_CONSTANT;
}

// Whether it holds run-time integers that a 16-bit float could not.
static inline bool is_index_value(TensorRef value) {
    return is_present(value) && !is_constant(value) && (value.type->kind == 'i' || value.type->kind == 'u') &&
           value.type->bits > 8;
}

static inline bool same_value(TensorRef a, TensorRef b) {
    return a.builder == b.builder && a.tensor == b.tensor && !memcmp(&a.view, &b.view, sizeof a.view);
}

static inline Operand operand_of(TensorRef value) {
    return (Operand){value.tensor, value.view};
}

static inline TensorRef with_view(TensorRef value, View view) {
    value.view = view;
    return value;
}

static inline TensorRef with_type(TensorRef value, const ElementType *type) {
    value.type = type;
    return value;
}

GraphBuilder *builder_new(Arena *arena, int64_t work_budget);

// These bound the work that a small file can ask for.
void grant_work(GraphBuilder *builder, size_t model_bytes);
void charge_work(GraphBuilder *builder, int64_t elements);

TensorRef tensor_new(GraphBuilder *builder, TensorKind kind, const ElementType *type, Shape shape);

// Adds the node, or runs it now if it reads only constants. Yields the whole result.
TensorRef node_add(GraphBuilder *builder, Node node, Shape shape);
const Node *producer_of(TensorRef value); // NULL for an input or a constant; stale after the next node

// ---- Constants

static inline bool needs_doubles(const ElementType *type) {
    return type->bits == 64 || (type->bits == 32 && type->kind != 'f');
}

// Float32 `elements` are used in place, so they must last as long as the builder.
TensorRef constant_adopt(GraphBuilder *builder, const ElementType *type, Shape shape, void *elements);
TensorRef constant_new(GraphBuilder *builder, const ElementType *type, Shape shape); // zeros
TensorRef number(GraphBuilder *builder, double value);                               // a float32 scalar

// These count positions in row-major order.
int offset_at(const View *view, int position);
double constant_at(TensorRef constant, int position);
void constant_set(TensorRef constant, int position, double element);

double stored_element(const TensorInfo *info, int offset);
void store_element(const TensorInfo *info, int offset, double element);
LooseFloat *tensor_floats(GraphBuilder *builder, int tensor);

// Whether the value is a constant whose elements are all the same, or all `element`.
bool is_uniform(TensorRef value);
bool is_all(TensorRef value, double element);
