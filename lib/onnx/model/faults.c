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
    EACH (input, traversal->builder->graph.inputs)
        if (input->tensor == value.tensor)
            return false;
    return true;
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

// The results of the faulty nodes, if none of those comes after any computation or yields an output.
static const char *head_options(const Traversal *traversal, Strings outputs) {
    CutOptions cuts = {.names.arena = traversal->builder->arena, .option = "--input", .text = ""};
    if (traversal->faults.count > MAX_FAULTS_SHOWN)
        return "";
    EACH (fault, traversal->faults) {
        if (!fault->main_node || !is_first_layer(traversal, fault->main_node))
            return "";
        for (size_t i = 0; i < fault->main_node->n_output; i++) {
            const char *name = fault->main_node->output[i];
            if (contains(outputs, name))
                return "";
            if (traversal_has_failed(traversal, name))
                add_option(&cuts, name);
        }
    }
    return cuts.text;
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
    const char *head = head_options(traversal, outputs),
               *tail = *head ? "" : tail_options(traversal, outputs);
    if (*head)
        return arena_printf(
            arena, "%s\nThese options cut off that head (pimcc calls them --input-value):\n %s", text, head);
    if (*tail)
        return arena_printf(
            arena, "%s\nThese options cut off that tail (pimcc calls them --output-value):\n %s", text, tail);
    return text;
}
