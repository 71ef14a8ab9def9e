// Rewrites a graph for the mapper: merges nodes, and adds the copies that load, sum and store.
#pragma once

#include "job/mapping.h"

#define MERGE_RULES(X)                                            \
    X(MAPS, "map into the map that alone reads it")               \
    X(SIBLINGS, "conv into a sibling with its input and windows") \
    X(SUMS, "sums of a conv into the node that alone reads them")

#define X(id, description) MERGE_##id,
typedef enum { MERGE_RULES(X) MERGE_RULE_COUNT } MergeRule;
#undef X
extern const char *const merge_rule_names[];

typedef struct {
    int nodes_before, nodes_after; // that compute
    int hits[MERGE_RULE_COUNT];
    int crossbar_matmuls; // that became convs
} Merges;

// Where matmuls run. With MATMULS_AUTO the search tries both of the others.
typedef enum { MATMULS_AUTO, MATMULS_VECTOR, MATMULS_CROSSBAR } MatmulUnit;
extern const char *const matmul_unit_names[];

// Whether the matmuls that could move to crossbars are worth a search there.
bool crossbar_matmuls_may_gain(const Mapping *mapping);

// Sets the mapping's graph, layouts and methods. `graph` stays as it is. No reduction is left
// longer than `longest_window`.
Merges rewrite_graph(Arena *arena, const Graph *graph, int longest_window, MatmulUnit matmuls,
                     Mapping *mapping);
