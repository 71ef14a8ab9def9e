// Helpers for the passes that rewrite a graph.
#include "rewrite/rewriter.h"

void begin_pass(Rewriter *rewriter) {
    Graph *graph = rewriter->graph;
    rewriter->uses = graph_count_uses(rewriter->arena, graph);
    rewriter->old.at = graph->nodes.at;
    rewriter->old.count = graph->nodes.count;
    memset(&graph->nodes, 0, sizeof graph->nodes);
}

Node *sole_reader(const Rewriter *rewriter, const Node *node) {
    const TensorUses *uses = &rewriter->uses[node->result];
    return uses->readers == 1 && uses->last_reader < rewriter->old.count
               ? &rewriter->old.at[uses->last_reader]
               : NULL;
}

void keep_node(Rewriter *rewriter, Node node) {
    PUSH(rewriter->arena, rewriter->graph->nodes, node);
}

int add_tensor(Rewriter *rewriter, TensorKind kind, int rank, const int *size) {
    Tensor tensor = {kind, {.rank = rank}, {0}};
    memcpy(tensor.shape.size, size, rank * sizeof *size);
    PUSH(rewriter->arena, rewriter->copy_methods, METHOD_VIEW);
    return PUSH(rewriter->arena, rewriter->graph->tensors, tensor);
}

Operand whole_tensor(const Graph *graph, int tensor) {
    const Shape *shape = &graph->tensors.at[tensor].shape;
    return (Operand){tensor, view_dense(shape->rank, shape->size)};
}

void add_copy(Rewriter *rewriter, const char *name, const char *operation, int result, Operand from,
              Method method) {
    Node copy = {.kind = NODE_COPY, .name = name, .operation = operation, .result = result};
    PUSH(rewriter->arena, copy.pieces, (Piece){.rank = from.view.rank, .from = from});
    rewriter->copy_methods.at[result] = method;
    keep_node(rewriter, copy);
}
