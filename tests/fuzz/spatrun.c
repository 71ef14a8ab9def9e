// Fuzzes the reference interpreter: whatever the verifier accepts, it must run within bounds.
#include "harness.h"
#include "spat/interpret.h"

enum { MOST_ELEMENTS = 1 << 13 };

static bool is_small(const Graph *graph) {
    bool small = true;
    EACH (tensor, graph->tensors)
        small &= VOLUME(tensor->shape) <= MOST_ELEMENTS;
    EACH (node, graph->nodes)
        EACH (input, node->inputs)
            small &= VOLUME(input->view) <= MOST_ELEMENTS;
    EACH (output, graph->outputs)
        small &= VOLUME(output->value.view) <= MOST_ELEMENTS;
    return small;
}

static void fuzz(Arena *arena, const uint8_t *bytes, size_t size) {
    Reader *reader = reader_from_memory(arena, "stream", bytes, size);
    read_header(reader);
    const Graph *graph = graph_read(arena, reader);
    if (!is_small(graph))
        return;
    float **data = NEW(arena, float *, graph->tensors.count),
          **outputs = NEW(arena, float *, graph->outputs.count);
    const float **inputs = NEW(arena, const float *, graph->inputs.count);
    for (int tensor = 0; tensor < graph->tensors.count; tensor++) {
        int count = VOLUME(graph->tensors.at[tensor].shape);
        data[tensor] = NEW(arena, float, count);
        for (int i = 0; i < count; i++)
            data[tensor][i] = 1;
    }
    for (int i = 0; i < graph->inputs.count; i++)
        inputs[i] = data[graph->inputs.at[i].tensor];
    for (int i = 0; i < graph->outputs.count; i++)
        outputs[i] = NEW(arena, float, VOLUME(graph->outputs.at[i].value.view));
    float **states = NEW(arena, float *, graph->states.count);
    for (int i = 0; i < graph->states.count; i++)
        states[i] = data[graph->states.at[i].tensor];
    interpret_graph(arena, graph, data, &(GraphRound){0, inputs, outputs, states});
}
