// Decides how each state gets its next value. If scatters only replace some of its rows, they work in place.
// Any other state is copied out at the start of the graph, and copied back at its end.
//
// Exporters stack caches, and cut them apart again. So all of this looks through the copies that are views.
#include "rewrite/rewriter.h"

#include "spat/region.h"

typedef struct {
    Rewriter *rewriter;
    OwnerMap *owner_map;
    bool *is_state;     // by tensor: a state, or a view with a piece of one
    bool *is_copied;    // by tensor: a state whose old value is needed by more than scatters
    int64_t *scattered; // by tensor: how many of a state's elements are the tables of scatters
    Operand *tables; // by tensor: for a scatter's result, the view of a state that is its table; else ZEROS
} StateSurvey;

static Parts sources_of(const StateSurvey *survey, const Operand *operand) {
    return owner_map_find(survey->owner_map, operand, view_dense(operand->view.rank, operand->view.size));
}

static void note_reader(StateSurvey *survey, Operand operand) {
    if (operand.tensor == ZEROS || !survey->is_state[operand.tensor])
        return;
    for (int axis = 0; axis < operand.view.rank; axis++)
        operand.view.size[axis] = operand.view.stride[axis] ? operand.view.size[axis] : 1;
    Parts parts = sources_of(survey, &operand);
    EACH (part, parts)
        if (part->tensor != ZEROS)
            survey->is_copied[part->tensor] = true;
}

// False unless the scatter's table is one view of a state.
static bool note_table(StateSurvey *survey, const Node *scatter) {
    const Operand *table = &scatter->inputs.at[TABLE];
    if (!survey->is_state[table->tensor])
        return false;
    Parts parts = sources_of(survey, table);
    const Part *part = parts.at;
    View view;
    if (parts.count > 1 || part->tensor == ZEROS || !survey->is_state[part->tensor] ||
        !view_is_contiguous(&part->move.to) ||
        !view_reshape(&part->move.from, table->view.rank, table->view.size, &view))
        return false;
    survey->tables[scatter->result] = (Operand){part->tensor, view};
    survey->scattered[part->tensor] += VOLUME(view);
    return true;
}

static void note_node(StateSurvey *survey, const Node *node) {
    if (node->kind == NODE_COPY && survey->rewriter->copy_methods.at[node->result] == METHOD_VIEW) {
        EACH (piece, node->pieces)
            survey->is_state[node->result] |=
                piece->from.tensor != ZEROS && survey->is_state[piece->from.tensor];
        return;
    }
    for (int i = node->kind == NODE_SCATTER && note_table(survey, node); i < node_operand_count(node); i++)
        note_reader(survey, *node_operand(node, i));
}

// Whether each element of the next value comes from a scatter whose table has it in the same place.
static bool returns_in_place(const StateSurvey *survey, const State *state) {
    Parts parts = sources_of(survey, &state->next);
    EACH (part, parts) {
        View place;
        if (part->tensor == ZEROS || survey->tables[part->tensor].tensor != state->tensor ||
            !region_compose(&part->move.from, &survey->tables[part->tensor].view, &place) ||
            place.offset != part->move.to.offset)
            return false;
        for (int axis = 0; axis < place.rank; axis++)
            if (place.size[axis] > 1 && place.stride[axis] != part->move.to.stride[axis])
                return false;
    }
    return true;
}

static StateSurvey survey_states(Rewriter *rewriter) {
    const Graph *graph = rewriter->graph;
    Arena *arena = rewriter->arena;
    int count = graph->tensors.count;
    StateSurvey survey = {rewriter,
                          owner_map_new(arena, graph),
                          NEW(arena, bool, count),
                          NEW(arena, bool, count),
                          NEW(arena, int64_t, count),
                          NEW(arena, Operand, count)};
    for (int tensor = 0; tensor < count; tensor++) {
        survey.is_state[tensor] = graph->tensors.at[tensor].kind == TENSOR_STATE;
        survey.tables[tensor].tensor = ZEROS;
    }
    EACH (node, graph->nodes)
        note_node(&survey, node);
    EACH (state, graph->states) {
        note_reader(&survey, state->next);
        survey.is_copied[state->tensor] |=
            survey.scattered[state->tensor] != VOLUME(state->next.view) || !returns_in_place(&survey, state);
    }
    return survey;
}

// The state moves to a tensor of its own, and its readers keep the old one, which becomes a copy of that.
static void copy_out(Rewriter *rewriter, State *state) {
    Graph *graph = rewriter->graph;
    int copy = state->tensor;
    state->tensor = add_tensor(rewriter, TENSOR_STATE, state->next.view.rank, state->next.view.size);
    graph->tensors.at[state->tensor].type = graph->tensors.at[copy].type;
    graph->tensors.at[copy].kind = TENSOR_COMPUTED;
    add_copy(rewriter, state->name, "State", copy, whole_tensor(graph, state->tensor), METHOD_VECTOR);
}

// The next value becomes a copy that nothing else reads. Only one that is not a view writes the state.
static void copy_back(Rewriter *rewriter, State *state, Method method) {
    Graph *graph = rewriter->graph;
    int next = add_tensor(rewriter, TENSOR_COMPUTED, state->next.view.rank, state->next.view.size);
    graph->tensors.at[next].type = graph->tensors.at[state->tensor].type;
    add_copy(rewriter, state->name, "State", next, state->next, method);
    state->next = whole_tensor(graph, next);
}

void add_state_copies(Rewriter *rewriter) {
    Graph *graph = rewriter->graph;
    if (!graph->states.count)
        return;
    StateSurvey survey = survey_states(rewriter);
    begin_pass(rewriter);
    Method *methods = NEW(rewriter->arena, Method, graph->states.count);
    for (int i = 0; i < graph->states.count; i++) {
        methods[i] = survey.is_copied[graph->states.at[i].tensor] ? METHOD_VECTOR : METHOD_VIEW;
        if (methods[i] == METHOD_VECTOR)
            copy_out(rewriter, &graph->states.at[i]);
    }
    EACH (node, rewriter->old) {
        Operand table = survey.tables[node->result];
        if (table.tensor != ZEROS && !survey.is_copied[table.tensor]) {
            DETACH(rewriter->arena, node->inputs);
            node->inputs.at[TABLE] = table;
        }
        keep_node(rewriter, *node);
    }
    for (int i = 0; i < graph->states.count; i++)
        copy_back(rewriter, &graph->states.at[i], methods[i]);
}
