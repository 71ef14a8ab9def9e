// Follows each table's indices back to the inputs that they are computed from.
#include "spat/random_inputs.h"

#include "base/number.h"
#include "spat/uses.h"

#include <math.h>

static void limit_to(int *limit, int rows) {
    *limit = *limit && (!rows || *limit < rows) ? *limit : rows;
}

// By tensor: the rows of the shortest table whose indices depend on it, or 0.
static int *find_limits(Arena *arena, const Graph *graph) {
    int *limits = NEW(arena, int, graph->tensors.count);
    for (int n = graph->nodes.count - 1; n >= 0; n--) {
        const Node *node = &graph->nodes.at[n];
        for (int i = 0; i < node_operand_count(node); i++) {
            int tensor = node_operand(node, i)->tensor;
            if (tensor != ZEROS && is_index_tensor(&graph->tensors.at[tensor]))
                limit_to(&limits[tensor],
                         node_is_indexed(node) && i == INDICES ? table_rows(node) : limits[node->result]);
        }
    }
    return limits;
}

void fit_random_inputs(Arena *arena, const Graph *graph, const Samples *samples, int halvings) {
    const int *limits = find_limits(arena, graph);
    bool has_indices = graph_has_indices(graph);
    for (int number = 0; number < graph->inputs.count; number++) {
        const Input *input = &graph->inputs.at[number];
        bool is_whole = has_indices && is_index_tensor(&graph->tensors.at[input->tensor]);
        // Integers that index nothing are most often a mask.
        int count = limits[input->tensor] ? MAX(limits[input->tensor] >> halvings, 1) : 2;
        Dense *tensor = &samples->tensors[number];
        for (int i = 0; (input->is_boolean || is_whole) && i < VOLUME(*tensor); i++)
            tensor->at[i] = (float)MIN(floor((tensor->at[i] + 1.0) / 2 * count), count - 1);
    }
}
