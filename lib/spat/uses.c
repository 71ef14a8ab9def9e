// Counts the uses of tensors, and removes the nodes whose results have none.
#include "spat/uses.h"

static void count_use(TensorUses *uses, int reader) {
    uses->readers += !uses->operands || uses->last_reader != reader;
    uses->operands++;
    uses->last_reader = reader;
}

TensorUses *graph_count_uses(Arena *arena, const Graph *graph) {
    TensorUses *uses = NEW(arena, TensorUses, graph->tensors.count);
    for (int n = 0; n < graph->nodes.count; n++)
        for (int i = 0; i < node_operand_count(&graph->nodes.at[n]); i++) {
            int tensor = node_operand(&graph->nodes.at[n], i)->tensor;
            if (tensor != ZEROS)
                count_use(&uses[tensor], n);
        }
    for (int i = 0; i < graph->outputs.count; i++)
        count_use(&uses[graph->outputs.at[i].value.tensor], graph->nodes.count + i);
    for (int i = 0; i < graph->states.count; i++)
        count_use(&uses[graph->states.at[i].next.tensor], graph->nodes.count + graph->outputs.count + i);
    return uses;
}

void graph_remove_dead_nodes(Arena *arena, Graph *graph) {
    bool *needed = NEW(arena, bool, graph->tensors.count);
    EACH (output, graph->outputs)
        needed[output->value.tensor] = true;
    EACH (state, graph->states)
        needed[state->next.tensor] = true;
    for (int n = graph->nodes.count - 1; n >= 0; n--) {
        const Node *node = &graph->nodes.at[n];
        for (int i = 0; needed[node->result] && i < node_operand_count(node); i++)
            if (node_operand(node, i)->tensor != ZEROS)
                needed[node_operand(node, i)->tensor] = true;
    }
    int kept = 0;
    EACH (node, graph->nodes)
        if (needed[node->result])
            graph->nodes.at[kept++] = *node;
    graph->nodes.count = kept;
    arena_release(needed);
}
