// Leaves each state with one node that reads it, and one that writes it. They are either the same scatter,
// which then works in place, or a copy at each end of the graph.
#include "rewrite/rewriter.h"

#include "spat/region.h"

// Whether the next value is the state itself with some rows replaced, and nothing else needs the old rows.
static bool is_updated_in_place(const Rewriter *rewriter, const State *state) {
    const TensorUses *uses = &rewriter->uses[state->tensor];
    if (uses->operands != 1 || uses->last_reader >= rewriter->old.count)
        return false;
    const Node *scatter = &rewriter->old.at[uses->last_reader];
    if (scatter->kind != NODE_SCATTER || state_after(rewriter->graph, scatter) != state)
        return false;
    const Operand *table = &scatter->inputs.at[TABLE];
    View round_trip;
    return table->tensor == state->tensor && view_permutes(&table->view, VOLUME(state->next.view)) &&
           region_compose(&state->next.view, &table->view, &round_trip) && !round_trip.offset &&
           view_is_contiguous(&round_trip);
}

void add_state_copies(Rewriter *rewriter) {
    Graph *graph = rewriter->graph;
    if (!graph->states.count)
        return;
    begin_pass(rewriter);
    bool *is_copied = NEW(rewriter->arena, bool, graph->states.count);
    for (int i = 0; i < graph->states.count; i++)
        is_copied[i] = !is_updated_in_place(rewriter, &graph->states.at[i]);
    EACH (state, graph->states) {
        if (!is_copied[state - graph->states.at])
            continue;
        int copy = state->tensor;
        state->tensor = add_tensor(rewriter, TENSOR_STATE, state->next.view.rank, state->next.view.size);
        graph->tensors.at[state->tensor].type = graph->tensors.at[copy].type;
        graph->tensors.at[copy].kind = TENSOR_COMPUTED;
        add_copy(rewriter, state->name, "State", copy, whole_tensor(graph, state->tensor), METHOD_VECTOR);
    }
    EACH (node, rewriter->old)
        keep_node(rewriter, *node);
    EACH (state, graph->states) {
        if (!is_copied[state - graph->states.at])
            continue;
        int next = add_tensor(rewriter, TENSOR_COMPUTED, state->next.view.rank, state->next.view.size);
        graph->tensors.at[next].type = graph->tensors.at[state->tensor].type;
        add_copy(rewriter, state->name, "State", next, state->next, METHOD_VECTOR);
        state->next = whole_tensor(graph, next);
    }
}
