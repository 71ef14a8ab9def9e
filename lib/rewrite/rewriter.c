// Helpers for the passes that rewriter a graph.
#include "rewrite/rewriter.h"

static void note_use(Rewriter *rewriter, int tensor, int reader) {
    if (tensor == ZEROS)
        return;
    Use *use = &rewriter->uses[tensor];
    *use = (Use){use->readers + (!use->readers || use->last != reader), reader};
}

void begin_pass(Rewriter *rewriter) {
    Graph *graph = rewriter->graph;
    rewriter->old.at = graph->nodes.at;
    rewriter->old.count = graph->nodes.count;
    memset(&graph->nodes, 0, sizeof graph->nodes);
    rewriter->uses = NEW(rewriter->arena, Use, graph->tensors.count);
    for (int i = 0; i < rewriter->old.count; i++) {
        EACH (input, rewriter->old.at[i].inputs)
            note_use(rewriter, input->tensor, i);
        EACH (piece, rewriter->old.at[i].pieces)
            note_use(rewriter, piece->from.tensor, i);
    }
    for (int i = 0; i < graph->outputs.count; i++)
        note_use(rewriter, graph->outputs.at[i].value.tensor, rewriter->old.count + i);
}

void keep_node(Rewriter *rewriter, Node node) {
    PUSH(rewriter->arena, rewriter->graph->nodes, node);
}

int add_tensor(Rewriter *rewriter, TensorKind kind, int rank, const int *size) {
    Tensor tensor = {kind, {.rank = rank}};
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
