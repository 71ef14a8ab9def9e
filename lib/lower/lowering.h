// What the parts of the lowering share.
#pragma once

#include "job/builder.h"
#include "lower/lower.h"
#include "spat/region.h"
#include "tuning/tuning.h"

// A band of a conv's partial sums on one worker.
typedef struct {
    Tile tile;
    unsigned started; // a bit for each row that some block has written
} SumBand;

// Where a worker keeps something that it has fetched.
typedef struct {
    int buffer, offset;
} FetchedPlace;

typedef ARRAY(MemRef) Copies; // of one region, on different workers

// Each interner numbers the items of the array below it.
typedef struct {
    JobBuilder builder;
    Arena *scratch;
    const Mapping *mapping;
    Lowered *lowered;
    Pim *pim;
    OwnerMap *owner_map; // whose holders are buffers
    int *host_globals;   // by tensor: the global that an input is loaded from or an output stored to, or -1
    Interner layer_names;

    // The node and the task being lowered.
    const Node *node;
    const Block *block;
    Tiles tiles;
    int worker;
    int type; // of new values, and of operands as they are fetched
    Calls own_job,
        sum_job; // the calls so far of the task's own job, and of a job that adds a partial sum for it
    Interner band_keys;
    ARRAY(SumBand) bands;

    Interner contents;     // numbers whatever can be fetched
    Interner holding_keys; // a worker and such a number
    ARRAY(FetchedPlace) holdings;
    ARRAY(Copies) copies;   // by contents
    Interner constant_keys; // a view of a constant, or a number
    Ints constant_globals;

    Interner weight_sets; // numbers the distinct shares of weights
    Interner matrix_keys; // of the graph's matrices
    Interner group_keys;  // a worker and a share of weights
    Ints first_groups;
    Interner state_keys; // a view of a state
    Ints state_buffers;
    bool transposes_cache; // the present scatter's
    int long_table;        // the global that the present node's last task has stored its table in
} Lowering;

// A dense buffer on the task's worker.
static inline MemRef new_typed(Lowering *lowering, int type, int rank, const int *size) {
    return new_buffer(&lowering->builder, lowering->worker, type, rank, size);
}

static inline MemRef new_value(Lowering *lowering, int rank, const int *size) {
    return new_typed(lowering, lowering->type, rank, size);
}

static inline int type_of(const Lowering *lowering, MemRef local) {
    return lowering->pim->buffers.at[local.value].type;
}

static inline const NodeTypes *node_types(const Lowering *lowering) {
    return &lowering->mapping->typing.nodes[lowering->node - lowering->mapping->graph.nodes.at];
}

static inline int result_type(const Lowering *lowering) {
    return lowering->mapping->typing.tensors[lowering->node->result];
}

static inline void add_call(Lowering *lowering, Calls *job, Call call) {
    PUSH(lowering->scratch, *job, call);
}

// Adds an element-wise instruction or a copy, on a destination and then the sources.
#define ADD(lowering, job, op, ...) \
    add_call(                       \
        lowering, job,              \
        make_call_over(&(lowering)->builder, op, VARIANT_NONE, (const MemRef[MAX_OPERANDS]){__VA_ARGS__}))

// Makes the calls that follow belong to the layer of that name.
void enter_layer(Lowering *lowering, const char *name, const char *operation);

// ---- gather.c

// Fills `to` with an operand whose `parts` have been looked up. Overlapping parts are partial sums, and are
// added.
void gather(Lowering *lowering, MemRef to, const Operand *operand, Parts parts);
MemRef constant_in_global(Lowering *lowering, Operand constant); // dense
void load_number(Lowering *lowering, MemRef to, double number);  // `to` has one element

int part_type(const Lowering *lowering, const Part *part); // constants and zeros have the current type

static inline bool is_remote(const Lowering *lowering, const Part *part) {
    return part->tile && buffer_core(&lowering->builder, part->tile->holder) != lowering->worker;
}

// ---- fetch.c: each brings an operand to the task's worker, or finds it there, and gives it the current
// type.

// The positions start + i * step of `axis`, for i below `count`; those outside the operand are zeros.
typedef struct {
    int axis, start, count, step;
} AxisRange;

MemRef fetch_ranges(Lowering *lowering, const Operand *operand, const AxisRange *ranges, int count); // dense

MemRef fetch_ranges_as(Lowering *lowering, const Operand *operand, const AxisRange *ranges, int count,
                       int type);

static inline MemRef fetch(Lowering *lowering, const Operand *operand) {
    return fetch_ranges(lowering, operand, NULL, 0);
}

// These repeat a broadcast operand only as far as is needed for runs of `run`, or LONG_RUN, elements.
MemRef fetch_broadcast(Lowering *lowering, const Operand *operand, int run);
MemRef fetch_number(Lowering *lowering, double number, int rank, const int *size);

// ---- conv.c and vector.c: each method lowers one task at a time, and sets the node's tiles.

void lower_conv_task(Lowering *lowering, const Box *box);
void finish_conv(Lowering *lowering); // after its last task
void lower_vector_task(Lowering *lowering, const Box *box);

// Each element of `to` becomes the dot product of `a` and `b` along their one further axis.
MemRef add_dot_products(Lowering *lowering, MemRef to, MemRef a, MemRef b);

// ---- table.c: these yield a box of the node's result.

MemRef lower_gather(Lowering *lowering, const Node *node, const Box *box);
MemRef lower_scatter(Lowering *lowering, const Node *node, const Box *box);

// ---- state.c

MemRef copy_of(Lowering *lowering, MemRef value);
MemRef cache_buffer(Lowering *lowering, const Node *node,
                    Operand table); // which the scatter updates in place
MemRef read_state(Lowering *lowering, int tensor, const Box *box);
void write_state(Lowering *lowering, int tensor, const Box *box, MemRef value); // of the state's type

// ---- weights.c

Operand weights_by_group(const Node *conv); // [tap rows][tap columns][groups][inputs][outputs]

// The first of the groups that hold the weights of a conv's box on the task's worker: one for each slice,
// and as many again for each duplicate.
int weight_groups(Lowering *lowering, const Footprint *footprint, const Box *box);
