// A 16-bit float stops counting in ones at 1024. That is too soon for a float that is cast to an index, and
// for a position that is multiplied into an angle, where an error of one part in a thousand is whole turns.
//
// So the index type spreads back from such casts and angles, and from a state to its next value. It stops at
// products and quantisers, whose results are rounded whatever their type.
#include "spat/exact.h"

#include "spat/uses.h"

typedef struct {
    Arena *arena;
    Graph *graph;
    const Node **producers; // by tensor
    const State **states;   // by tensor
    Ints pending;           // exact tensors whose sources have still to follow
} Spread;

static bool is_rounded(const Graph *graph, const Node *node) {
    return node->kind == NODE_CONV || node->kind == NODE_MATMUL || node_quantizer(graph, node);
}

static bool has_step(const Node *node, StepOp op) {
    EACH (step, node->steps)
        if (step->op == op)
            return true;
    return false;
}

static void keep_exact(Spread *spread, int number) {
    if (number == ZEROS)
        return;
    Tensor *tensor = &spread->graph->tensors.at[number];
    const Node *producer = spread->producers[number];
    if (tensor->kind == TENSOR_CONSTANT || tensor->type.bits ||
        (producer && is_rounded(spread->graph, producer)))
        return;
    tensor->type = INDEX_TYPE;
    PUSH(spread->arena, spread->pending, number);
}

static void find_casts_and_angles(Spread *spread) {
    const Graph *graph = spread->graph;
    bool *follows_index = NEW(spread->arena, bool, graph->tensors.count);
    for (int tensor = 0; tensor < graph->tensors.count; tensor++)
        follows_index[tensor] = is_index_tensor(&graph->tensors.at[tensor]);
    EACH (node, graph->nodes) {
        int operands = node_is_indexed(node) ? 1 : node_operand_count(node); // a row is no position
        for (int i = 0; i < operands && !is_rounded(graph, node); i++) {
            int source = node_operand(node, i)->tensor;
            follows_index[node->result] |= source != ZEROS && follows_index[source];
        }
        if (follows_index[node->result] && (has_step(node, STEP_SIN) || has_step(node, STEP_COS)))
            keep_exact(spread, node->result);
        if (is_index_tensor(&graph->tensors.at[node->result]) && has_step(node, STEP_FLOOR))
            PUSH(spread->arena, spread->pending, node->result);
    }
}

void graph_keep_positions_exact(Arena *arena, Graph *graph) {
    Arena *scratch = arena_new(arena);
    Spread spread = {scratch, graph, NEW(scratch, const Node *, graph->tensors.count),
                     .states = NEW(scratch, const State *, graph->tensors.count)};
    EACH (node, graph->nodes)
        spread.producers[node->result] = node;
    EACH (state, graph->states)
        spread.states[state->tensor] = state;
    find_casts_and_angles(&spread);
    while (spread.pending.count) {
        int tensor = spread.pending.at[--spread.pending.count];
        const Node *producer = spread.producers[tensor];
        if (spread.states[tensor])
            keep_exact(&spread, spread.states[tensor]->next.tensor);
        for (int i = 0; producer && i < node_operand_count(producer); i++)
            keep_exact(&spread, node_operand(producer, i)->tensor);
    }
    arena_free(scratch);
}
