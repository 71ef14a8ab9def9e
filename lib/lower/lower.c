// Declares the host's memory, and then lowers each node's tasks by the node's method.
#include "lower/lowering.h"

static const struct {
    void (*lower_task)(Lowering *, const Box *);
    void (*finish_node)(Lowering *); // may be NULL
} methods[] = {
    [METHOD_VIEW] = {NULL, NULL},
    [METHOD_CROSSBAR] = {lower_conv_task, finish_conv},
    [METHOD_VECTOR] = {lower_vector_task, NULL},
    [METHOD_RELAY] = {lower_vector_task, NULL},
    [METHOD_VECTOR_CONV] = {lower_conv_task, finish_conv},
};

static void declare_host_tensor(Lowering *lowering, int tensor, GlobalKind kind, const char *name,
                                View layout) {
    lowering->host_globals[tensor] =
        new_global(&lowering->builder, (Global){.kind = kind,
                                                .size = VOLUME(layout),
                                                .type = lowering->mapping->typing.tensors[tensor],
                                                .name = name,
                                                .layout = layout});
}

static void declare_host_memory(Lowering *lowering) {
    const Graph *graph = &lowering->mapping->graph;
    lowering->host_globals = NEW(lowering->scratch, int, graph->tensors.count);
    for (int tensor = 0; tensor < graph->tensors.count; tensor++) {
        lowering->host_globals[tensor] = -1;
        if (graph->tensors.at[tensor].kind == TENSOR_CONSTANT)
            PUSH(lowering->builder.arena, lowering->pim->constants,
                 (Constant){tensor, VOLUME(graph->tensors.at[tensor].shape)});
    }
    for (int i = 0; i < graph->inputs.count; i++)
        declare_host_tensor(lowering, graph->inputs.at[i].tensor, GLOBAL_INPUT, graph->inputs.at[i].name,
                            lowering->mapping->layouts.at[i].view);
    EACH (input, graph->inputs)
        lowering->pim->globals.at[lowering->host_globals[input->tensor]].batch = input->batch;
    EACH (output, graph->outputs)
        declare_host_tensor(lowering, output->value.tensor, GLOBAL_OUTPUT, output->name, output->value.view);
}

void enter_layer(Lowering *lowering, const char *name, const char *operation) {
    lowering->builder.layer = intern(&lowering->layer_names, name, strlen(name));
    if (lowering->builder.layer == lowering->pim->layers.count)
        PUSH(lowering->builder.arena, lowering->pim->layers, (Layer){name, operation, 0});
}

// Lowers the tasks of the node that the next task belongs to.
static void lower_node(Lowering *lowering, int number) {
    const Mapping *mapping = lowering->mapping;
    JobBuilder *builder = &lowering->builder;
    Method method = mapping->methods.at[number].method;
    lowering->node = &mapping->graph.nodes.at[number];
    lowering->tiles = (Tiles){0};
    lowering->type = node_types(lowering)->operands;
    enter_layer(lowering, lowering->node->name, lowering->node->operation);
    lowering->pim->layers.at[builder->layer].macs += node_macs(&mapping->graph, lowering->node);
    for (; builder->task < mapping->tasks.count && mapping->tasks.at[builder->task].node == number;
         builder->task++) {
        const Task *task = &mapping->tasks.at[builder->task];
        lowering->worker = task->worker;
        methods[method].lower_task(lowering, &task->box);
        finish_job(builder, &lowering->own_job, false);
    }
    if (methods[method].finish_node)
        methods[method].finish_node(lowering);
    owner_map_set(lowering->owner_map, lowering->node->result, lowering->tiles);
}

Lowered *lower_tasks(Arena *arena, const Mapping *mapping) {
    Lowered *lowered = NEW(arena, Lowered, 1);
    Pim *pim = &lowered->graph.pim;
    *pim = (Pim){.target = mapping->target, .chip = mapping->chip, .types = mapping->typing.types};
    Arena *scratch = arena_new(arena);
    Interner empty = {.arena = scratch};
    Lowering lowering = {.builder = {arena, &lowered->graph, kernel_index(arena, &pim->kernels), 0, 0},
                         .scratch = scratch,
                         .mapping = mapping,
                         .lowered = lowered,
                         .pim = pim,
                         .owner_map = owner_map_new(scratch, &mapping->graph),
                         .layer_names = empty,
                         .band_keys = empty,
                         .contents = empty,
                         .holding_keys = empty,
                         .constant_keys = empty,
                         .state_keys = empty,
                         .weight_sets = empty,
                         .matrix_keys = empty,
                         .group_keys = empty};
    declare_host_memory(&lowering);
    const NodeBlock *next_block = mapping->blocks.at;
    while (lowering.builder.task < mapping->tasks.count) {
        int node = mapping->tasks.at[lowering.builder.task].node;
        if (uses_block(mapping->methods.at[node].method))
            lowering.block = &next_block++->block;
        lower_node(&lowering, node);
    }
    arena_free(scratch);
    return lowered;
}
