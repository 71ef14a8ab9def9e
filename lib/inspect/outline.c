// Groups nodes by name, and keeps the tensors that pass between groups.
#include "inspect/outline.h"

#include "base/intern.h"
#include "inspect/text.h"

typedef struct {
    Arena *arena;
    Outline outline;
    int *makers; // by tensor: its vertex plus one, or 0 for a constant
    Interner edges, weights;
} Outliner;

static void add_edge(Outliner *outliner, int tensor, int to) {
    Edge edge = {tensor == ZEROS ? -1 : outliner->makers[tensor] - 1, to, tensor};
    if (edge.from >= 0 && edge.from != to &&
        intern(&outliner->edges, &edge, sizeof edge) == outliner->outline.edges.count)
        PUSH(outliner->arena, outliner->outline.edges, edge);
}

static int add_vertex(Outliner *outliner, int role, const char *name, const char *operation) {
    Arena *arena = outliner->arena;
    return PUSH(arena, outliner->outline.vertices,
                (Vertex){role, plain_text(arena, name), plain_text(arena, *operation ? operation : "-"),
                         .shape = ""});
}

static void add_source(Outliner *outliner, const Graph *graph, int tensor, const char *name,
                       const char *role) {
    const Shape *shape = &graph->tensors.at[tensor].shape;
    outliner->makers[tensor] = 1 + add_vertex(outliner, VERTEX_INPUT, name, role);
    LAST(outliner->outline.vertices).shape = sizes_text(outliner->arena, shape->rank, shape->size);
}

static void add_sink(Outliner *outliner, const Operand *value, const char *name, const char *role) {
    add_edge(outliner, value->tensor, add_vertex(outliner, VERTEX_OUTPUT, name, role));
    LAST(outliner->outline.vertices).shape = sizes_text(outliner->arena, value->view.rank, value->view.size);
}

static void count_work(Outliner *outliner, Vertex *vertex, const Graph *graph, const Node *node) {
    vertex->nodes++;
    vertex->products += node_macs(graph, node);
    if (node->kind != NODE_CONV)
        return;
    const Operand *weights = &node->inputs.at[1];
    int known = outliner->weights.count;
    if (intern(&outliner->weights, weights, sizeof *weights) == known)
        vertex->weights += VOLUME(weights->view);
}

Outline outline_graph(Arena *arena, const Graph *graph) {
    Outliner outliner = {arena, .makers = NEW(arena, int, graph->tensors.count), .edges = {.arena = arena},
                         .weights = {.arena = arena}};
    outliner.outline.vertices.capacity =
        graph->inputs.count + graph->nodes.count + graph->outputs.count + 2 * graph->states.count;
    outliner.outline.vertices.at = NEW(arena, Vertex, outliner.outline.vertices.capacity);
    EACH (input, graph->inputs)
        add_source(&outliner, graph, input->tensor, input->name, "input");
    EACH (state, graph->states)
        add_source(&outliner, graph, state->tensor, state->name, "state");
    Interner names = {.arena = arena};
    EACH (node, graph->nodes) {
        int number =
            graph->inputs.count + graph->states.count + intern(&names, node->name, strlen(node->name));
        if (number == outliner.outline.vertices.count)
            add_vertex(&outliner, VERTEX_LAYER, node->name, node->operation);
        Vertex *vertex = &outliner.outline.vertices.at[number];
        const Shape *result = result_shape(graph, node);
        vertex->shape = sizes_text(arena, result->rank, result->size);
        count_work(&outliner, vertex, graph, node);
        EACH (input, node->inputs)
            add_edge(&outliner, input->tensor, number);
        EACH (piece, node->pieces)
            add_edge(&outliner, piece->from.tensor, number);
        outliner.makers[node->result] = number + 1;
    }
    EACH (output, graph->outputs)
        add_sink(&outliner, &output->value, output->name, "output");
    EACH (state, graph->states)
        add_sink(&outliner, &state->next, state->name, "next state");
    return outliner.outline;
}
