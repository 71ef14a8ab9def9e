// Rewrites that tiling relies on: no reduction is too long for a core, and partial sums are added once.
#include "rewrite/rewriter.h"

#include "base/number.h"
#include "tuning/tuning.h"

void shorten_reductions(Rewriter *rewriter, int longest) {
    begin_pass(rewriter);
    EACH (node, rewriter->old) {
        while (node->kind == NODE_REDUCE) {
            Shape shape = *result_shape(rewriter->graph, node);
            const Window *window = &node->reduce.window;
            int axis = node->reduce.axis, length = node->inputs.at->view.size[axis];
            int most = volume(shape.rank - axis, shape.size + axis) >= LONGEST_ROW_REDUCTION
                           ? MIN(LONGEST_ROW_REDUCTION, longest)
                           : longest;
            if (shape.size[axis] > 1 || window->size != length || window->dilation > 1 || window->pad ||
                length <= most)
                break;
            Node first = *node;
            shape.size[axis] = (int)ceil_div(length, most);
            first.reduce.window.size = first.reduce.window.stride = (int)ceil_div(length, shape.size[axis]);
            shape.size[axis] = (int)ceil_div(length, first.reduce.window.size);
            first.result = add_tensor(rewriter, TENSOR_COMPUTED, shape.rank, shape.size);
            rewriter->graph->tensors.at[first.result].type = rewriter->graph->tensors.at[node->result].type;
            keep_node(rewriter, first);
            node->reduce.window = (Window){shape.size[axis], 1, 1, 0};
            node->inputs.at = NEW(rewriter->arena, Operand, 1);
            *node->inputs.at = whole_tensor(rewriter->graph, first.result);
        }
        keep_node(rewriter, *node);
    }
}

void sum_convs(Rewriter *rewriter) {
    begin_pass(rewriter);
    EACH (node, rewriter->old) {
        Shape shape = *result_shape(rewriter->graph, node);
        const Node *reader = sole_reader(rewriter, node);
        bool sums = reader && (reader->kind == NODE_MAP || reader->kind == NODE_REDUCE ||
                               rewriter->copy_methods.at[reader->result] == METHOD_VECTOR);
        for (int i = 0; sums && i < reader->inputs.count; i++)
            sums = reader->inputs.at[i].tensor != node->result ||
                   VOLUME(reader->inputs.at[i].view) <= VOLUME(shape);
        int result = node->result;
        if (node->kind == NODE_CONV && !sums)
            node->result = add_tensor(rewriter, TENSOR_COMPUTED, shape.rank, shape.size);
        rewriter->merges->hits[MERGE_SUMS] += node->kind == NODE_CONV && sums;
        keep_node(rewriter, *node);
        if (node->result != result)
            add_copy(rewriter, node->name, node->operation, result,
                     whole_tensor(rewriter->graph, node->result), METHOD_VECTOR);
    }
}
