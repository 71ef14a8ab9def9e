// What choosing and tiling both need to know about a node.
#include "plan/plan.h"

#include "base/number.h"

double vector_work_ns(const Mapping *mapping, const Node *node) {
    double elements = VOLUME(*result_shape(&mapping->graph, node)), ns = 0;
    const Chip *chip = &mapping->chip;
    int bits = target_widths(&mapping->target).sum;
    if (node->kind == NODE_MATMUL)
        return elements *
               cost_vector(chip, bits, node->inputs.at->view.size[node->inputs.at->view.rank - 1], 2).ns;
    if (node->kind == NODE_REDUCE)
        ns = MAX(node->reduce.window.size - 1, 1) * cost_vector(chip, bits, TYPICAL_RUN, 2).ns;
    for (int i = 0; i < node->steps.count && node->kind == NODE_MAP; i++)
        ns += node->steps.at[i].arity ? cost_vector(chip, bits, TYPICAL_RUN, node->steps.at[i].arity).ns : 0;
    return elements * ns / TYPICAL_RUN;
}

double fixed_work_ns(const Problem *problem, int node) {
    const Mapping *mapping = &problem->mapping;
    return has_own_vector_workers(problem, node) ? vector_work_ns(mapping, &mapping->graph.nodes.at[node])
                                                 : 0;
}

int blocks_per_turn(const Node *conv, const int *space, int strips) {
    if (space[AT_SAMPLE] * space[AT_BLOCK_ROW] > 1 || window_extent(&conv->conv.columns) > 1)
        return 0;
    int blocks = 1; // a power of two, so that the turns of different layers nest
    while ((int64_t)2 * blocks * strips * TURNS_PER_STRIP <= space[AT_BLOCK_COLUMN])
        blocks *= 2;
    return blocks;
}

int distinct_elements(const View *view) {
    int elements = 1;
    for (int i = 0; i < view->rank; i++)
        elements *= view->stride[i] ? view->size[i] : 1;
    return elements;
}

const Operand *main_input(const Graph *graph, const Node *node) {
    const Operand *main = NULL;
    if (node->kind == NODE_COPY)
        return node->pieces.at->from.tensor == ZEROS ? NULL : &node->pieces.at->from;
    EACH (input, node->inputs) {
        if (graph->tensors.at[input->tensor].kind == TENSOR_CONSTANT)
            continue;
        int order = main ? COMPARE(distinct_elements(&input->view), distinct_elements(&main->view)) : 1;
        if (order > 0 || (!order && input->tensor > main->tensor))
            main = input;
    }
    return main;
}

int *find_origins(Arena *arena, const Problem *problem) {
    const Graph *graph = &problem->mapping.graph;
    int *origins = memset(NEW(arena, int, graph->tensors.count), -1, graph->tensors.count * sizeof(int));
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = &graph->nodes.at[i];
        const Operand *main = has_own_vector_workers(problem, i) ? NULL : main_input(graph, node);
        origins[node->result] = has_block(problem, i) ? i : main ? origins[main->tensor] : -1;
    }
    return origins;
}

double unattached_work_ns(const Problem *problem) {
    const Mapping *mapping = &problem->mapping;
    Arena *arena = arena_new(NULL);
    const int *origins = find_origins(arena, problem);
    double ns = 0;
    for (int i = 0; i < mapping->graph.nodes.count; i++) {
        const Node *node = &mapping->graph.nodes.at[i];
        if (origins[node->result] < 0 && !has_own_vector_workers(problem, i))
            ns += vector_work_ns(mapping, node);
    }
    arena_free(arena);
    return ns;
}

double input_port_ns(const Mapping *mapping) {
    double ns = 0;
    EACH (input, mapping->graph.inputs)
        ns += global_port_ns(&mapping->chip, tensor_bytes(mapping, input->tensor), false);
    return ns;
}

double weights_port_ns(const Mapping *mapping) {
    int64_t weights = 0;
    EACH (node, mapping->graph.nodes)
        weights += node->kind == NODE_CONV && is_depthwise(node) ? VOLUME(node->inputs.at[1].view) : 0;
    return TYPICAL_STRIPS * global_port_ns(&mapping->chip,
                                           weights * element_width(target_widths(&mapping->target).sum),
                                           false);
}

void find_weight_sharing(Arena *arena, Problem *problem) {
    const Graph *graph = &problem->mapping.graph;
    problem->representatives = NEW(arena, int, graph->nodes.count);
    problem->sharers = NEW(arena, int, graph->nodes.count);
    Interner sets = {.arena = arena};
    Ints representatives = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = &graph->nodes.at[i];
        problem->representatives[i] = -1;
        if (!has_block(problem, i))
            continue;
        struct {
            Operand weights;
            Conv conv;
            int weight_bits;
            Shape result;
            int input[MAX_RANK];
        } key = {node->inputs.at[1], node->conv, node->weight_bits, *result_shape(graph, node), {0}};
        memcpy(key.input, node->inputs.at->view.size, sizeof key.input);
        int set = intern(&sets, &key, sizeof key);
        if (set == representatives.count)
            PUSH(arena, representatives, i);
        problem->sharers[problem->representatives[i] = ITEM(representatives, set)]++;
    }
}
