// What the mapper is asked, and what it decides before there are tasks. pimutils(7) defines the terms.
#pragma once

#include "chip/cost.h"
#include "memory/budget.h"
#include "rewrite/rewrite.h"

// How one conv is cut among workers. Each replica of the weights serves one strip of one lane, and each of
// its workers holds one share of those weights. Lanes take turns at the samples, and at the rows of blocks.
typedef struct {
    Method method;
    Block block;
    int sample_lanes, row_lanes, strips;
    int share[MAX_RANK]; // the size of a share along each axis of the conv's space, from AT_TAP_ROW on
} Choice;

static inline int64_t replica_count(const Choice *choice) {
    return (int64_t)choice->sample_lanes * choice->row_lanes * choice->strips;
}

// What the user's plan file has fixed for one node.
typedef struct {
    const char *place; // in that file; NULL if nothing is fixed
    Choice choice;
    Ints cores; // of its workers, or empty
} Constraint;

typedef enum { OPTIONAL_UNSET, OPTIONAL_FALSE, OPTIONAL_TRUE } OptionalBool;

// How a network that does not fit shares the crossbars of each core.
typedef struct {
    int crossbars; // that one phase may take
    int ring;      // that are rewritten, which is at least as many; 0 if the network does not run in phases
    Ints cuts;     // the nodes at which the segments after the first begin
} Phasing;

// The network and the chip. Convs with the same weights and sizes, such as the steps of an LSTM, share one
// set of workers. The first of them represents the others in every choice.
typedef struct {
    Mapping mapping; // with no tasks yet
    Budget budget;
    Merges merges;
    int *representatives;    // per node: the first conv that shares its workers, or -1 if it has no block
    int *sharers;            // per representative: how many convs it stands for, itself included
    Constraint *constraints; // per node
    OptionalBool relays, posts;
    MatmulUnit matmuls;  // that the graph was rewritten for
    Phasing phasing;     // as the plan file states it
    bool only_crossbars; // no conv may run on the vector unit
    bool only_im2col;
} Problem;

typedef struct {
    Choice *choices; // per node; only a representative's counts
    double ideal_ns; // see choose.h
    Routing routing;
    int bands; // the fewest that a layer's rows are grouped into
    Phasing phasing;
    Ints cores; // per worker; empty until placed
} Plan;

static inline bool has_block(const Problem *problem, int node) {
    return problem->mapping.methods.at[node].method == METHOD_CROSSBAR;
}

// A product without crossbars is too much work for the workers that hold its input.
static inline bool has_own_vector_workers(const Problem *problem, int node) {
    NodeKind kind = problem->mapping.graph.nodes.at[node].kind;
    return (kind == NODE_MATMUL || kind == NODE_CONV) && !has_block(problem, node);
}

// The elements that one access to local memory, or one step of the vector unit, takes.
static inline int word_elements(const Chip *chip, int bits) {
    return MAX(chip->local.word_bytes / element_width(bits), chip->vector_width);
}

// A dense layer's tokens are one row of pixels, and so have no rows to overlap the layers by. Its strips take
// turns instead, each at this many blocks, so that the tokens pass through all layers in order. 0 for other
// convs.
int blocks_per_turn(const Node *conv, const int *space, int strips);

// The time of such a node, which no choice of blocks changes; otherwise 0.
double fixed_work_ns(const Problem *problem, int node);

// Sets the problem's `representatives` and `sharers`.
void find_weight_sharing(Arena *arena, Problem *problem);

// By tensor: the conv on whose workers it will lie, since each node between them follows its input; or -1.
int *find_origins(Arena *arena, const Problem *problem);

// The work of the maps and reductions that follow no conv. The latency model leaves it out.
double unattached_work_ns(const Problem *problem);

// The least time in which the global port can deliver the inputs.
double input_port_ns(const Mapping *mapping);

// The same for the weights of the depthwise convs, if those run on the vector unit and each strip loads its
// own.
double weights_port_ns(const Mapping *mapping);

// A rough time for all of a node that runs on the vector unit, and 0 for a conv or a copy.
double vector_work_ns(const Mapping *mapping, const Node *node);

int distinct_elements(const View *view); // a broadcast one counts once

// The input whose tiles a node's tasks follow, or NULL: its largest one, the latest if several are.
const Operand *main_input(const Graph *graph, const Node *node);
