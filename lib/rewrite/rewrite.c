// The order of the rewrites.
#include "rewrite/rewriter.h"

#include "base/number.h"
#include "tuning/tuning.h"

#define X(id, description) description,
const char *const merge_rule_names[] = {MERGE_RULES(X)};
#undef X

static int count_computing(const Graph *graph) {
    int count = 0;
    EACH (node, graph->nodes)
        count += node->kind != NODE_COPY;
    return count;
}

static Method method_for(const Rewriter *rewriter, const Node *node) {
    if (node->kind == NODE_COPY)
        return ITEM(rewriter->copy_methods, node->result);
    return node->kind == NODE_CONV ? METHOD_CROSSBAR : METHOD_VECTOR;
}

Merges rewrite_graph(Arena *arena, const Graph *graph, int longest_window, MatmulUnit matmuls,
                     Mapping *mapping) {
    Merges merges = {.nodes_before = count_computing(graph)};
    mapping->graph = *graph;
    Rewriter rewriter = {.arena = arena, .graph = &mapping->graph, .merges = &merges};
    for (int i = 0; i < graph->tensors.count; i++)
        PUSH(arena, rewriter.copy_methods, METHOD_VIEW);
    DETACH(arena, mapping->graph.nodes);
    DETACH(arena, mapping->graph.tensors);
    DETACH(arena, mapping->graph.inputs);
    DETACH(arena, mapping->graph.outputs);
    EACH (node, mapping->graph.nodes) {
        DETACH(arena, node->inputs);
        DETACH(arena, node->steps);
        DETACH(arena, node->origins);
        DETACH(arena, node->pieces);
    }
    DETACH(arena, mapping->graph.states);
    graph_remove_dead_nodes(arena, &mapping->graph);
    for (int pass = 0; pass < MOST_MERGE_PASSES && merge_maps(&rewriter); pass++)
        continue;
    quantize_on_host(&rewriter);
    add_host_tensors(&rewriter, mapping);
    add_state_copies(&rewriter);
    if (matmuls == MATMULS_CROSSBAR)
        move_matmuls_to_crossbars(&rewriter);
    sum_convs(&rewriter);
    merge_siblings(&rewriter);
    merges.nodes_after = count_computing(&mapping->graph);
    shorten_reductions(&rewriter, longest_window);
    EACH (node, mapping->graph.nodes)
        PUSH(arena, mapping->methods, (NodeMethod){.method = method_for(&rewriter, node)});
    return merges;
}
