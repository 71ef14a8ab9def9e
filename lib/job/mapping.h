// A mapping is what a sched stream holds: the graph, the chip, the graph's work cut into tasks on cores, the
// jobs that those tasks were lowered to, and their order.
#pragma once

#include "job/block.h"
#include "job/job.h"

#include <limits.h>

enum { MAX_TASKS = 1 << 22 };

typedef enum { GOAL_LATENCY, GOAL_THROUGHPUT, GOAL_ENERGY } Goal;
extern const char *const goal_names[];

typedef struct {
    Goal goal;
    double predicted_ns; // of one round; for throughput, between rounds
} Forecast;

// How data travels, besides straight from core to core.
typedef struct {
    bool relays; // inputs and constants are loaded once and sent on, which spares a slow global port
    bool posts;  // data passes through global memory where that is cheaper than sending it
} Routing;

// The host may permute an input's axes. Input i's tensor is in the chosen order, and layout i is
// the view of it that has the model's shape. Each output is such a view of a tensor of its own.
typedef struct {
    View view;
} Layout;

// The ways to run a node. A new one needs a row in each of three tables: in job/mapping.c, for the nodes that
// it suits; in tile/tile.c, for its tasks; and in lower/lower.c, for their jobs. rewrite/ gives each node its
// method.
typedef enum {
    METHOD_VIEW,     // a copy that never runs: its readers fetch from its sources
    METHOD_CROSSBAR, // a conv, by a block
    METHOD_VECTOR,   // on the vector unit; for a copy, that is collecting its pieces and adding partial sums
    METHOD_RELAY,    // a copy that loads an input once, for its readers to fetch from the cores
    METHOD_VECTOR_CONV, // a conv, by im2col on the vector unit, with its weights in local memory
} Method;
extern const char *const method_names[];

// A conv's method is the crossbar until a plan has chosen between the two.
static inline bool uses_block(Method method) {
    return method == METHOD_CROSSBAR || method == METHOD_VECTOR_CONV;
}

// The vector unit takes a patch of any length as one slice.
static inline int slice_height(const Chip *chip, Method method) {
    return method == METHOD_VECTOR_CONV ? INT_MAX : chip->crossbar_rows;
}

typedef struct {
    Method method;
    Widths widths; // that a plan has set; 0 stands for the target's
} NodeMethod;

// Indices into a list of types. A node fetches its operands as `operands`. All but a conv compute in that
// type too, and convert their result at the end.
typedef struct {
    int operands, weights;
} NodeTypes;

typedef struct {
    ValueTypes types;
    int *tensors; // NO_TYPE for constants and views of them, which take the type of their reader
    NodeTypes *nodes;
} Typing;

// One per conv, in the nodes' order.
typedef struct {
    int node;
    Block block;
} NodeBlock;

// Computes a box of a node's result, or for a conv, of its `conv_space`. Tasks come in the nodes' order, and
// tile each node that runs. Tiling gives a task its worker, and placement gives the worker its core.
typedef struct {
    int node, worker, core;
    Box box;
} Task;
typedef ARRAY(Task) Tasks;

// Only the jobs are run, so a reader must be able to tell that the graph or the tasks were edited since.
typedef struct {
    int64_t checksum; // by mapping_work_checksum
} LoweredFrom;

typedef struct {
    Target target;
    Forecast forecast;
    Routing routing;
    Chip chip;
    Graph graph;
    ARRAY(Layout) layouts;
    ARRAY(NodeMethod) methods; // per node
    ARRAY(NodeBlock) blocks;
    Tasks tasks;
    LoweredFrom lowered_from;
    JobGraph jobs; // has its own copies of the target and the chip
    Turns turns;
    Typing typing; // follows from the graph, the target and the methods, and is not in the stream
} Mapping;

// ---- types.c

void assign_types(Arena *arena, Mapping *mapping);

Widths node_widths(const Mapping *mapping, const Node *node); // as the options, the plan and the model ask
Widths conv_widths(const Mapping *mapping, const Node *conv); // of its types, once they are assigned

static inline int64_t tensor_bytes(const Mapping *mapping, int tensor) { // of one that is no constant
    return (int64_t)VOLUME(mapping->graph.tensors.at[tensor].shape) *
           element_width(mapping->typing.types.at[mapping->typing.tensors[tensor]].bits);
}

// ---- mapping.c

extern const Schema mapping_schema;
extern const Schema mapping_tasks_schema; // without the jobs and turns

// Of the target, routing, graph, layouts, methods, blocks and tasks.
int64_t mapping_work_checksum(const Mapping *mapping);

// These complete a mapping that has been read, and die at its first fault. The first leaves out jobs and
// turns.
void mapping_verify_tasks(Arena *arena, Mapping *mapping, const char *source);
void mapping_verify_jobs(Mapping *mapping, const char *source);

static inline int worker_count(Tasks tasks) {
    int workers = 0;
    EACH (task, tasks)
        workers = task->worker < workers ? workers : task->worker + 1;
    return workers;
}
