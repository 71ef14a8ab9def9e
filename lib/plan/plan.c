// What choosing and tiling both need to know about a node.
#include "plan/plan.h"

#include "base/number.h"

double vector_work_ns(const Sched *sched, const Node *node) {
    enum { TYPICAL_RUN = 256 };
    double elements = VOLUME(*result_shape(&sched->graph, node)), ns = 0;
    const Chip *chip = &sched->chip;
    int bits = sched->target.bits;
    if (node->kind == NODE_MATMUL)
        return elements *
               cost_vector(chip, bits, node->inputs.at->view.size[node->inputs.at->view.rank - 1], 2).ns;
    if (node->kind == NODE_REDUCE)
        ns = MAX(node->reduce.window.size - 1, 1) * cost_vector(chip, bits, TYPICAL_RUN, 2).ns;
    for (int i = 0; i < node->steps.count && node->kind == NODE_MAP; i++)
        ns += node->steps.at[i].arity ? cost_vector(chip, bits, TYPICAL_RUN, node->steps.at[i].arity).ns : 0;
    return elements * ns / TYPICAL_RUN;
}

static int distinct_elements(const View *view) {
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

double input_port_ns(const Sched *sched) {
    double ns = 0;
    EACH (layout, sched->layouts)
        ns += global_port_ns(&sched->chip, (int64_t)VOLUME(layout->view) * (sched->target.bits / 8), false);
    return ns;
}

int largest_tile(const Sched *sched) {
    enum { LARGEST = 8192, PER_MEMORY = 32 };
    return (int)MIN(MAX(local_elements(sched) / PER_MEMORY, 1), LARGEST);
}
