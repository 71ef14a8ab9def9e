// Lists the faults of a traversal, and finds the values at which the model can be cut so that it compiles.
#include "onnx/model/faults.h"

#include "base/shell.h"

typedef struct {
    Interner names;
    const char *option, *text;
} CutOptions;

static void add_option(CutOptions *cuts, const char *name) {
    Arena *arena = cuts->names.arena;
    int known = cuts->names.count;
    if (intern(&cuts->names, name, strlen(name)) == known)
        cuts->text = arena_printf(arena, "%s %s %s", cuts->text, cuts->option, shell_word(arena, name));
}

static bool is_computed(const Traversal *traversal, const char *name) {
    TensorRef value = traversal_known_value(traversal, name);
    if (!is_present(value) || is_constant(value))
        return false;
    return producer_of(value);
}

static bool has_failed(const Traversal *traversal, const Onnx__Node *node) {
    for (size_t i = 0; i < node->n_output; i++)
        if (traversal_has_failed(traversal, node->output[i]))
            return true;
    return false;
}

// The outputs that compiled, and the computed values that the failed nodes read.
static const char *tail_options(const Traversal *traversal, Strings outputs) {
    enum { MOST_OPTIONS = 256 };
    const Onnx__Graph *graph = traversal->model->graph;
    CutOptions cuts = {.names.arena = traversal->builder->arena, .option = "--output", .text = ""};
    for (int i = 0; i < outputs.count && cuts.names.count < MOST_OPTIONS; i++)
        if (is_computed(traversal, outputs.at[i]))
            add_option(&cuts, outputs.at[i]);
    for (size_t n = 0; n < graph->n_node; n++) {
        const Onnx__Node *node = graph->node[n];
        size_t inputs = has_failed(traversal, node) ? node->n_input : 0;
        for (size_t i = 0; i < inputs && cuts.names.count < MOST_OPTIONS; i++)
            if (is_computed(traversal, node->input[i]))
                add_option(&cuts, node->input[i]);
    }
    return cuts.text;
}

static bool is_first_layer(const Traversal *traversal, const Onnx__Node *node) {
    for (size_t i = 0; i < node->n_input; i++)
        if (traversal_has_failed(traversal, node->input[i]) || is_computed(traversal, node->input[i]))
            return false;
    return true;
}

static bool contains(Strings names, const char *name) {
    EACH (other, names)
        if (!strcmp(*other, name))
            return true;
    return false;
}

// Whether --input can cut the faulty node off: it comes after no computation, and yields no output.
static bool is_in_head(const Traversal *traversal, const Onnx__Node *node, Strings outputs) {
    if (!node || !is_first_layer(traversal, node))
        return false;
    for (size_t i = 0; i < node->n_output; i++)
        if (contains(outputs, node->output[i]))
            return false;
    return true;
}

static bool states_shape(const Onnx__Graph *graph, const char *name) {
    const Onnx__ValueInfo *info = find_info(graph->value_info, graph->n_value_info, name);
    return info && info->type && info->type->tensor_type && info->type->tensor_type->shape;
}

// The results of a node of the head. It has failed, so only the model or the user can know their shapes.
static void add_head_options(CutOptions *cuts, const Traversal *traversal, const Onnx__Node *node) {
    Arena *arena = cuts->names.arena;
    for (size_t i = 0; i < node->n_output; i++) {
        const char *name = node->output[i];
        if (!traversal_has_failed(traversal, name))
            continue;
        add_option(cuts, name);
        if (!states_shape(traversal->model->graph, name))
            cuts->text = arena_printf(arena, "%s --shape %s=SIZES", cuts->text, shell_word(arena, name));
    }
}

static const char *list_faults(const Traversal *traversal) {
    Arena *arena = traversal->builder->arena;
    int count = traversal->faults.count;
    if (count == 1)
        return traversal->faults.at[0].text;
    const char *text = arena_printf(arena, "%d nodes cannot be compiled:", count);
    for (int i = 0; i < MIN(count, MAX_FAULTS_SHOWN); i++)
        text = arena_printf(arena, "%s\n  %s", text, traversal->faults.at[i].text);
    return count > MAX_FAULTS_SHOWN ? arena_printf(arena, "%s\n  and %d more", text, count - MAX_FAULTS_SHOWN)
                                    : text;
}

const char *describe_faults(const Traversal *traversal, Strings outputs) {
    if (!traversal->faults.count)
        return NULL;
    Arena *arena = traversal->builder->arena;
    const char *text = arena_printf(arena, "%s: %s", traversal->source, list_faults(traversal));
    CutOptions head = {.names.arena = arena, .option = "--input", .text = ""};
    bool has_tail = false;
    EACH (fault, traversal->faults) {
        if (traversal->faults.count <= MAX_FAULTS_SHOWN && is_in_head(traversal, fault->main_node, outputs))
            add_head_options(&head, traversal, fault->main_node);
        else
            has_tail = true;
    }
    if (*head.text)
        text =
            arena_printf(arena, "%s\nThese options cut off that head (pimcc calls them --input-value):\n %s",
                         text, head.text);
    const char *tail = has_tail ? tail_options(traversal, outputs) : "";
    if (*tail)
        text = arena_printf(
            arena, "%s\nThese options cut off that tail (pimcc calls them --output-value):\n %s", text, tail);
    return text;
}
