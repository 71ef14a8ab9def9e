// The host may permute the axes of inputs and outputs. Each input gets the order in which it is
// first read, and each output the order in which it is made, so that both move in long runs.
#include "rewrite/rewriter.h"

#include "spat/region.h"

typedef struct {
    OwnerMap *owner_map;
    const Graph *graph;
    bool *is_input; // by tensor: an input, or a copy of one
    View *strides;  // by tensor: for an input, a view whose strides order its axes as its first reader does
} Readings;

static void note_reading(Readings *readings, Operand operand) {
    if (!readings->is_input[operand.tensor])
        return;
    View *view = &operand.view;
    for (int i = 0; i < view->rank; i++)
        view->size[i] = view->stride[i] ? view->size[i] : 1;
    Parts parts = owner_map_find(readings->owner_map, &operand, view_dense(view->rank, view->size));
    EACH (part, parts)
        if (part->tensor != ZEROS && !readings->strides[part->tensor].rank)
            readings->strides[part->tensor] = carry_strides(whole_tensor(readings->graph, part->tensor).view,
                                                            &part->move.from, &part->move.to);
}

static View *first_readings(Arena *arena, const Graph *graph) {
    Readings readings = {owner_map_new(arena, graph), graph, NEW(arena, bool, graph->tensors.count),
                         NEW(arena, View, graph->tensors.count)};
    EACH (input, graph->inputs)
        readings.is_input[input->tensor] = true;
    EACH (node, graph->nodes) {
        EACH (piece, node->pieces)
            readings.is_input[node->result] |=
                piece->from.tensor != ZEROS && readings.is_input[piece->from.tensor];
        EACH (input, node->inputs)
            note_reading(&readings, *input);
    }
    EACH (output, graph->outputs) {
        int order[MAX_RANK];
        view_storage_order(&output->value.view, order);
        note_reading(&readings, (Operand){output->value.tensor, view_permute(output->value.view, order)});
    }
    return readings.strides;
}

// A new tensor with `view`'s axes in the order of its strides, and the view of it that has the old order.
static Operand add_ordered(Rewriter *rewriter, TensorKind kind, const View *view, int *order) {
    int back[MAX_RANK];
    view_storage_order(view, order);
    for (int i = 0; i < view->rank; i++)
        back[order[i]] = i;
    View ordered = view_permute(*view, order);
    int tensor = add_tensor(rewriter, kind, ordered.rank, ordered.size);
    return (Operand){tensor, view_permute(view_dense(ordered.rank, ordered.size), back)};
}

void quantize_on_host(Rewriter *rewriter) {
    Graph *graph = rewriter->graph;
    begin_pass(rewriter);
    // By tensor: the input that reaches it through copies with no other reader, plus one.
    int *inputs = NEW(rewriter->arena, int, graph->tensors.count);
    EACH (input, graph->inputs)
        inputs[input->tensor] = input->tensor + 1;
    EACH (node, rewriter->old) {
        Operand source = node_operand_count(node) == 1 ? *node_operand(node, 0) : (Operand){.tensor = ZEROS};
        int input =
            source.tensor != ZEROS && rewriter->uses[source.tensor].readers == 1 ? inputs[source.tensor] : 0;
        inputs[node->result] = node->kind == NODE_COPY ? input : 0;
        if (!input || !node_quantizer(graph, node) || node->steps.count) {
            keep_node(rewriter, *node);
            continue;
        }
        graph->tensors.at[input - 1].type = *node_quantizer(graph, node);
        graph->tensors.at[node->result].type = (ValueType){0};
        add_copy(rewriter, node->name, node->operation, node->result, source, METHOD_VIEW);
    }
}

void add_host_tensors(Rewriter *rewriter, Mapping *mapping) {
    Graph *graph = rewriter->graph;
    const View *readings = first_readings(rewriter->arena, graph);
    begin_pass(rewriter);
    int order[MAX_RANK];
    EACH (input, graph->inputs) {
        int tensor = input->tensor;
        View reading = readings[tensor].rank ? readings[tensor] : whole_tensor(graph, tensor).view;
        Operand host = add_ordered(rewriter, TENSOR_INPUT, &reading, order);
        Operand loaded = add_ordered(rewriter, TENSOR_COMPUTED, &reading, order);
        PUSH(rewriter->arena, mapping->layouts, (Layout){host.view});
        input->tensor = host.tensor;
        graph->tensors.at[host.tensor].type = graph->tensors.at[tensor].type;
        graph->tensors.at[tensor].type = (ValueType){0};
        graph->tensors.at[tensor].kind = TENSOR_COMPUTED;
        add_copy(rewriter, input->name, "Input", loaded.tensor, whole_tensor(graph, host.tensor),
                 METHOD_RELAY);
        add_copy(rewriter, input->name, "Input", tensor, loaded, METHOD_VIEW);
    }
    EACH (node, rewriter->old)
        keep_node(rewriter, *node);
    EACH (output, graph->outputs) {
        Operand value = output->value;
        output->value = add_ordered(rewriter, TENSOR_COMPUTED, &value.view, order);
        value.view = view_permute(value.view, order);
        add_copy(rewriter, output->name, "Output", output->value.tensor, value, METHOD_VECTOR);
    }
}
