// Helpers for the passes that rewrite a graph.
#include "rewrite/rewriter.h"

static void note_use(Rewrite *rewrite, int tensor, int reader) {
    if (tensor == ZEROS)
        return;
    Use *use = &rewrite->uses[tensor];
    *use = (Use){use->readers + (!use->readers || use->last != reader), reader};
}

void begin_pass(Rewrite *rewrite) {
    Graph *graph = rewrite->graph;
    rewrite->old.at = graph->nodes.at;
    rewrite->old.count = graph->nodes.count;
    memset(&graph->nodes, 0, sizeof graph->nodes);
    rewrite->uses = NEW(rewrite->arena, Use, graph->tensors.count);
    for (int i = 0; i < rewrite->old.count; i++) {
        EACH (input, rewrite->old.at[i].inputs)
            note_use(rewrite, input->tensor, i);
        EACH (piece, rewrite->old.at[i].pieces)
            note_use(rewrite, piece->from.tensor, i);
    }
    for (int i = 0; i < graph->outputs.count; i++)
        note_use(rewrite, graph->outputs.at[i].value.tensor, rewrite->old.count + i);
}

void keep_node(Rewrite *rewrite, Node node) {
    PUSH(rewrite->arena, rewrite->graph->nodes, node);
}

int add_tensor(Rewrite *rewrite, TensorKind kind, int rank, const int *size) {
    Tensor tensor = {kind, {.rank = rank}};
    memcpy(tensor.shape.size, size, rank * sizeof *size);
    PUSH(rewrite->arena, rewrite->merges->roles, COPY_VIEW);
    return PUSH(rewrite->arena, rewrite->graph->tensors, tensor);
}

Operand whole_tensor(const Graph *graph, int tensor) {
    const Shape *shape = &graph->tensors.at[tensor].shape;
    return (Operand){tensor, view_dense(shape->rank, shape->size)};
}

void add_copy(Rewrite *rewrite, const char *name, const char *operation, int result, Operand from,
              CopyRole role) {
    Node copy = {.kind = NODE_COPY, .name = name, .operation = operation, .result = result};
    PUSH(rewrite->arena, copy.pieces, (Piece){.rank = from.view.rank, .from = from});
    rewrite->merges->roles.at[result] = role;
    keep_node(rewrite, copy);
}
