// Scheduled IR: a graph, the chip, the graph's work cut into tasks on cores, and their order.
#pragma once

#include "job/block.h"
#include "pim/pim.h"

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

// One per conv, in the nodes' order.
typedef struct {
    int node;
    Block block;
} NodeBlock;

// Computes a box of a node's result, or for a conv, of its `conv_space`. Tasks come in the nodes'
// order, and tile each node. A copy runs only if it has tasks, as those of outputs do.
typedef struct {
    int node, core;
    Box box;
} Task;

// A task is lowered to jobs: the transfers and sums that bring its operands, and last its own work.
// A turn runs `steps` outermost loop steps of a job, or with 0 all that is left. Whatever a job needs
// is run before it, and what is never named is run at the end: any list of turns is a right program.
typedef struct {
    int task, job, steps;
} Turn;

typedef ARRAY(Task) Tasks;
typedef ARRAY(Turn) Turns;

typedef struct {
    Target target;
    Forecast forecast;
    Routing routing;
    Chip chip;
    Graph graph;
    ARRAY(Layout) layouts;
    ARRAY(NodeBlock) blocks;
    Tasks tasks;
    Turns turns;
} Mapping;

extern const Schema mapping_schema;

// Reads and verifies the document that follows a sched header.
Mapping *mapping_read(Arena *arena, Reader *reader);
