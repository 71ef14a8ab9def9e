// Builds a graph's next list of nodes from its last one. Shared by the passes of `rewrite_graph`.
#pragma once

#include "rewrite/rewrite.h"
#include "spat/uses.h"

typedef struct {
    Arena *arena;
    Graph *graph;
    Merges *merges;
    ARRAY(Method) copy_methods; // by tensor: the method of the copy that makes it
    ARRAY(Node) old;
    TensorUses *uses; // by tensor, in the old nodes
} Rewriter;

// Moves the nodes to `old`, for the pass to put back.
void begin_pass(Rewriter *rewriter);

// The old node that alone reads this one, or NULL.
Node *sole_reader(const Rewriter *rewriter, const Node *node);

void keep_node(Rewriter *rewriter, Node node);
int add_tensor(Rewriter *rewriter, TensorKind kind, int rank, const int *size);
Operand whole_tensor(const Graph *graph, int tensor);

// Appends a copy of one view to the tensor `result`.
void add_copy(Rewriter *rewriter, const char *name, const char *operation, int result, Operand from,
              Method method);

// ---- The passes

bool merge_maps(Rewriter *rewriter); // true if it merged any, which may have left other maps with one reader
void merge_siblings(Rewriter *rewriter);
void move_matmuls_to_crossbars(Rewriter *rewriter);

// An input that only a quantiser reads takes the quantiser's type, so that the host stores it narrow.
void quantize_on_host(Rewriter *rewriter);

// Adds the copies that load the inputs and store the outputs, and sets the mapping's layouts.
void add_host_tensors(Rewriter *rewriter, Mapping *mapping);

// Adds copies that read and write each state, unless a scatter can update it where it lies.
void add_state_copies(Rewriter *rewriter);

// A conv leaves partial sums, and whoever reads them adds them up. Unless the conv has one reader that takes
// each element once, this adds a copy to do the adding, so that it is not done twice.
void sum_convs(Rewriter *rewriter);

// Splits each reduction over more than `longest` elements into two levels, so that no core holds it whole.
void shorten_reductions(Rewriter *rewriter, int longest);
