// A plan says how each conv is cut into workers, and which core each worker has. A worker holds some
// weights, or none, and does a stream of tasks.
#pragma once

#include "lower/lower.h"
#include "rewrite/rewrite.h"

// `share` is one worker's box of the conv's space. The axes before the taps make replicas, and are
// given as the number of even parts; the weights' axes are given as sizes.
typedef struct {
    Block block;
    int sample_lanes, strips;
    int share[MAX_RANK];
} Choice;

// What a researcher has decided for one node.
typedef struct {
    const char *place; // in the plan's file; NULL if nothing is decided
    Choice choice;
    Ints cores; // of its workers, or empty
} Order;

typedef enum { UNDECIDED, NEVER, ALWAYS } Verdict;

// The network and the chip. Convs with the same weights and sizes are one family, and share workers.
typedef struct {
    Sched sched; // with no tasks yet
    Merges merges;
    int *leaders;  // per node: the first of its family, or -1 if it is no conv
    int *members;  // per leader
    Order *orders; // per node
    Verdict relays, posts;
} Problem;

const char *block_axis_text(Arena *arena, BlockAxis axis); // as in "scatter 2"

typedef struct {
    Choice *choices; // per node; only a leader's counts
    double ideal_ns;
    Routing routing;
    int bands;  // the fewest that a layer's rows are grouped into
    Ints cores; // per worker; empty until placed
} Plan;

// A filler, such as a worker of a fully connected layer, has less than this share of the mean time per
// crossbar.
#define FILLER_DENSITY 0.25

static inline int64_t local_elements(const Sched *sched) {
    return local_limit(&sched->chip) / (sched->target.bits / 8);
}

int largest_tile(const Sched *sched); // in elements

// The least time in which the global port can deliver the inputs.
double input_port_ns(const Sched *sched);

// A rough time for all of a node that runs on the vector unit, and 0 for a conv or a copy.
double vector_work_ns(const Sched *sched, const Node *node);

// The input whose tiles a node's tasks follow, or NULL: its largest one, the latest if several are.
const Operand *main_input(const Graph *graph, const Node *node);
