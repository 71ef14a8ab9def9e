// Lists Spatial IR and schedules.
#include "inspect/listing.h"
#include "inspect/text.h"

// A whole tensor in its own shape is just its name.
static void list_input(FILE *out, const Graph *graph, const Operand *operand) {
    const Shape *shape = operand->tensor == ZEROS ? NULL : &graph->tensors.at[operand->tensor].shape;
    const View *view = &operand->view;
    if (shape && shape->rank == view->rank && !memcmp(shape->size, view->size, sizeof shape->size) &&
        view_is_contiguous(view))
        fprintf(out, "t%d", operand->tensor);
    else
        list_operand(out, operand);
}

static void list_tensor(FILE *out, const Graph *graph, const char *role, int tensor) {
    fprintf(out, "%s t%d ", role, tensor);
    list_sizes(out, graph->tensors.at[tensor].shape.rank, graph->tensors.at[tensor].shape.size, 'x');
    const ValueType *type = &graph->tensors.at[tensor].type;
    if (type->bits)
        fprintf(out, " %s bits=%d", type_kind_names[type->kind], type->bits);
    if (type->scale != 0)
        fprintf(out, " scale=%.9g zero_point=%d", type->scale, type->zero_point);
}

static void list_attributes(FILE *out, const Node *node) {
    if (node->kind == NODE_CONV) {
        const Window *rows = &node->conv.rows, *columns = &node->conv.columns;
        fprintf(out, " window=%dx%d stride=%d,%d dilation=%d,%d pad=%d,%d groups=%d", rows->size,
                columns->size, rows->stride, columns->stride, rows->dilation, columns->dilation, rows->pad,
                columns->pad, node->conv.groups);
        if (node->weight_bits)
            fprintf(out, " weight_bits=%d", node->weight_bits);
    } else if (node->kind == NODE_REDUCE) {
        const Window *window = &node->reduce.window;
        fprintf(out, " op=%s axis=%d window=%d stride=%d dilation=%d pad=%d", step_names[node->reduce.op],
                node->reduce.axis, window->size, window->stride, window->dilation, window->pad);
    }
    if (node_is_indexed(node))
        fprintf(out, " axis=%d", node->axis);
    int value = node->inputs.count;
    EACH (step, node->steps) {
        fprintf(out, "; $%d = ", value++);
        if (step->op == STEP_NUMBER)
            fprintf(out, "%.9g", step->number);
        else
            fputs(step_names[step->op], out);
        for (int i = 0; i < step->arity; i++)
            fprintf(out, " $%d", step->of[i]);
    }
}

static void list_node(Arena *arena, const Graph *graph, const Node *node, FILE *out) {
    const char *name = plain_text(arena, node->name);
    list_tensor(out, graph, node_kind_names[node->kind], node->result);
    EACH (input, node->inputs) {
        fputs(input == node->inputs.at ? " = " : ", ", out);
        list_input(out, graph, input);
    }
    list_attributes(out, node);
    fprintf(out, "  # %s (%s)\n", name, plain_text(arena, node->operation));
    EACH (piece, node->pieces) {
        fprintf(out, "piece t%d at ", node->result);
        list_sizes(out, piece->rank, piece->start, ',');
        fputs(" = ", out);
        list_input(out, graph, &piece->from);
        fprintf(out, "  # %s\n", name);
    }
}

void list_graph(Arena *arena, const Graph *graph, FILE *out) {
    EACH (input, graph->inputs) {
        list_tensor(out, graph, "input", input->tensor);
        fprintf(out, "  # %s\n", plain_text(arena, input->name));
    }
    EACH (state, graph->states) {
        list_tensor(out, graph, "state", state->tensor);
        fputs(" next=", out);
        list_input(out, graph, &state->next);
        fprintf(out, "  # %s\n", plain_text(arena, state->name));
    }
    for (int tensor = 0; tensor < graph->tensors.count; tensor++) {
        if (graph->tensors.at[tensor].kind == TENSOR_CONSTANT) {
            list_tensor(out, graph, "constant", tensor);
            fputc('\n', out);
        }
    }
    EACH (node, graph->nodes)
        list_node(arena, graph, node, out);
    EACH (output, graph->outputs) {
        fputs("output ", out);
        list_input(out, graph, &output->value);
        fprintf(out, "  # %s\n", plain_text(arena, output->name));
    }
}

static void list_task(FILE *out, const Task *task, const Node *node) {
    static const char *const conv_axes[] = {
        "sample=", "block_row=", "block_column=", "tap_row=", "tap_column=", "group=", "input=", "output="};
    fprintf(out, " core %d t%d [", task->core, node->result);
    for (int axis = 0; axis < task->box.rank; axis++)
        fprintf(out, "%s%s%d:%d", axis ? " " : "",
                task->box.rank == MAX_RANK && node->kind == NODE_CONV ? conv_axes[axis] : "",
                task->box.start[axis], task->box.start[axis] + task->box.size[axis]);
    fprintf(out, "] worker=%d", task->worker);
}

void list_mapping(Arena *arena, const Mapping *mapping, FILE *out) {
    const Graph *graph = &mapping->graph;
    const char **names = NEW(arena, const char *, graph->nodes.count);
    for (int i = 0; i < graph->nodes.count; i++)
        names[i] = plain_text(arena, graph->nodes.at[i].name);
    fprintf(out, "goal %s predicted_ns=%.0f\n", goal_names[mapping->forecast.goal],
            mapping->forecast.predicted_ns);
    fprintf(out, "routing relays=%d posts=%d\n", mapping->routing.relays, mapping->routing.posts);
    list_graph(arena, graph, out);
    for (int i = 0; i < mapping->layouts.count; i++) {
        fputs("layout ", out);
        list_operand(out, &(Operand){graph->inputs.at[i].tensor, mapping->layouts.at[i].view});
        fputc('\n', out);
    }
    for (int i = 0; i < graph->nodes.count; i++)
        fprintf(out, "method t%d %s  # %s\n", graph->nodes.at[i].result,
                method_names[mapping->methods.at[i].method], names[i]);
    EACH (chosen, mapping->blocks) {
        const Block *block = &chosen->block;
        fprintf(out, "block t%d rows %s %d, columns %s %d, input_band=%d band=%d  # %s\n",
                graph->nodes.at[chosen->node].result, block->rows.scatters ? "scatter" : "gather",
                block->rows.step, block->columns.scatters ? "scatter" : "gather", block->columns.step,
                block->input_band, block->band, names[chosen->node]);
    }
    EACH (task, mapping->tasks) {
        fprintf(out, "task %td", task - mapping->tasks.at);
        list_task(out, task, &graph->nodes.at[task->node]);
        fprintf(out, "  # %s\n", names[task->node]);
    }
}
