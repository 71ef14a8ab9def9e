// What the parts of the lowering share: values, and jobs under construction.
#pragma once

#include "lower/lower.h"
#include "spat/region.h"

// Some elements of a buffer, or of a global.
typedef struct {
    int buffer;
    View view;
} Value;

// A job whose calls are still being added.
typedef struct {
    ARRAY(Call) calls;
} Draft;

// Where a core keeps a dense value.
typedef struct {
    int buffer, offset;
} Holding;

// Some rows of a conv's partial sums, and those of them that have been started.
typedef struct {
    Tile tile;
    unsigned started;
} Band;

// The jobs that wrote a buffer, as a linked list.
typedef struct {
    int job, next;
} Writing;

typedef struct {
    int writers;   // the head of the list, or -1
    int toucher;   // the last job, plus one
    bool embedded; // pimbuf is expected to keep it inside another buffer
} BufferState;

typedef struct {
    Arena *arena;
    const Mapping *mapping;
    Lowering how;
    Workload *workload;
    Pim *pim;
    OwnerMap *owner_map;

    int task, core, layer; // being lowered
    Draft main, side;      // the task's own job, and one that it waits for
    ARRAY(Band) bands;     // of the conv being lowered
    Tiles tiles;           // of the node being lowered

    ARRAY(Writing) writers;
    ARRAY(BufferState) buffers;
    Ints global_writers;
    Ints waited_by;      // per job: the last job that listed it as a need
    float unattended_ns; // see Pace
    Interner kernel_numbers;
    ARRAY(Cost) kernel_costs; // of one instruction

    Interner cached; // what cores already hold, by any key
    Ints cached_numbers;
    ARRAY(Holding) holdings;
    int *input_globals; // by tensor
} Builder;

// Keys of the cache start with one of these.
typedef enum {
    KEY_FETCH,
    KEY_SPREAD,
    KEY_NUMBER,
    KEY_GLOBAL,
    KEY_KEEPER,
    KEY_ASKED,
    KEY_PACKED,
    KEY_POST,
    KEY_POSTER,
    KEY_POSTERS,
    KEY_SUMS,
    KEY_WEIGHTS,
    KEY_MATRIX,
    KEY_GROUP
} KeyKind;

// The number stored under a key: -1 at first, for the caller to set before it next uses the cache.
int *cached(Builder *builder, const void *key, size_t bytes);
#define CACHED(builder, ...) cached(builder, (const int[]){__VA_ARGS__}, sizeof((const int[]){__VA_ARGS__}))

enum { VIEW_KEY = 1 + 2 * MAX_RANK };

// Appends a view to a key, and returns the key's new end.
static inline int *append_view(int *key, const View *view) {
    *key++ = view->offset;
    for (int i = 0; i < view->rank; i++) {
        *key++ = view->size[i];
        *key++ = view->stride[i];
    }
    return key;
}

Value new_value(Builder *builder, int core, int rank, const int *size);
int new_global(Builder *builder, Global global);

static inline Value value_slice(Value value, int axis, int start, int count) {
    return (Value){value.buffer, view_slice(value.view, axis, start, count, 1)};
}

// `values` are the destination, then the sources.
void add_kernel(Builder *builder, Draft *draft, const Kernel *kernel, const Value *values, int group);
void add_over(Builder *builder, Draft *draft, Opcode op, Variant variant, const Value *values);
#define ADD(builder, draft, op, ...) add_over(builder, draft, op, VARIANT_NONE, (const Value[]){__VA_ARGS__})

// Makes a job of the draft, unless it is empty.
void finish_job(Builder *builder, Draft *draft);

// For a job that adds into `sum`: it waits only for the writers in `base`, so such jobs may come in any
// order.
void finish_addition(Builder *builder, Draft *draft, int sum, int base);

// What a kernel over these values would take on `core`, and a message between two cores.
double price_over(const Builder *builder, int core, Opcode op, Value to, Value from);
MessageCost price_message(const Builder *builder, int from, int to, int elements);

// Copies between cores, by the cheapest of the ways that there are. See route.c.
void route(Builder *builder, Value to, Value from);

// The positions start + i * step of `axis`, for i below `count`; those outside the operand are zeros.
typedef struct {
    int axis, start, count, step;
} Stretch;

// These bring an operand to the task's core, or find it there, and return it dense. See fetch.c.
Value fetch_stretches(Builder *builder, const Operand *operand, const Stretch *stretches, int count);

static inline Value fetch(Builder *builder, const Operand *operand) {
    return fetch_stretches(builder, operand, NULL, 0);
}

// These keep an axis broadcast if that leaves runs of at least `run` elements.
enum { LONG_RUN = 256 };
Value fetch_broadcast(Builder *builder, const Operand *operand, int run);
Value fetch_number(Builder *builder, double number, int rank, const int *size);

// Each lowers one task. The vector kinds return their result.
void lower_conv(Builder *builder, const Node *node, const Block *block, const Box *box);
void finish_conv(Builder *builder); // after its last task
Value lower_map(Builder *builder, const Node *node, const Box *box);
Value lower_reduce(Builder *builder, const Node *node, const Box *box);
Value lower_matmul(Builder *builder, const Node *node, const Box *box);

// The first of the groups that hold the weights of a conv's box on the task's core.
int resident_groups(Builder *builder, const Node *node, const Block *block, const Footprint *footprint,
                    const Box *box);
