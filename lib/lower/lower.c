// Lowers a schedule's tasks one by one, between the loads of the inputs and the stores of the outputs.
#include "lower/builder.h"

#include "base/number.h"

// Returns the global that each tensor is stored to, or -1.
static int *declare_host_memory(Builder *builder) {
    const Graph *graph = &builder->mapping->graph;
    for (int tensor = 0; tensor < graph->tensors.count; tensor++)
        if (graph->tensors.at[tensor].kind == TENSOR_CONSTANT)
            PUSH(builder->arena, builder->pim->constants,
                 (Constant){tensor, VOLUME(graph->tensors.at[tensor].shape)});
    builder->input_globals = NEW(builder->arena, int, graph->tensors.count);
    const Layout *layout = builder->mapping->layouts.at;
    EACH (input, graph->inputs) {
        builder->input_globals[input->tensor] = new_global(builder, (Global){.kind = GLOBAL_INPUT,
                                                                             .size = VOLUME(layout->view),
                                                                             .name = input->name,
                                                                             .layout = layout->view});
        layout++;
    }
    int *stores =
        memset(NEW(builder->arena, int, graph->tensors.count), -1, graph->tensors.count * sizeof(int));
    EACH (output, graph->outputs)
        stores[output->value.tensor] = new_global(builder, (Global){.kind = GLOBAL_OUTPUT,
                                                                    .size = VOLUME(output->value.view),
                                                                    .name = output->name,
                                                                    .layout = output->value.view});
    return stores;
}

static int layer_of(Builder *builder, Interner *names, const Node *node) {
    int layer = intern(names, node->name, strlen(node->name));
    if (layer == builder->pim->layers.count)
        PUSH(builder->arena, builder->pim->layers, (Layer){node->name, node->operation, 0});
    builder->pim->layers.at[layer].macs += node_macs(&builder->mapping->graph, node);
    return layer;
}

static View whole_result(const Builder *builder, const Node *node) {
    const Shape *shape = result_shape(&builder->mapping->graph, node);
    return view_dense(shape->rank, shape->size);
}

static Value lower_copy(Builder *builder, const Node *node, const Box *box) {
    return fetch(builder, &(Operand){node->result, view_crop(whole_result(builder, node), box)});
}

static void lower_tile(Builder *builder, const Node *node, const Box *box, int store) {
    static Value (*const lowerings[])(Builder *, const Node *, const Box *) = {[NODE_MATMUL] = lower_matmul,
                                                                               [NODE_MAP] = lower_map,
                                                                               [NODE_REDUCE] = lower_reduce,
                                                                               [NODE_COPY] = lower_copy};
    Value result = lowerings[node->kind](builder, node, box);
    PUSH(builder->arena, builder->tiles, (Tile){*box, result.view, result.buffer});
    if (store >= 0)
        ADD(builder, &builder->main, OP_ST, {store, view_crop(whole_result(builder, node), box)}, result);
}

// Room that is never touched is free, while growing an array copies it.
static void reserve_room(Builder *builder) {
    enum { MOST_TASKS = 1 << 17 };
    Workload *workload = builder->workload;
    size_t jobs = 4 * (size_t)MIN(builder->mapping->tasks.count, MOST_TASKS);
    RESERVE(builder->arena, workload->jobs, jobs);
    RESERVE(builder->arena, workload->pim.buffers, jobs);
    RESERVE(builder->arena, workload->pim.calls, 2 * jobs);
    RESERVE(builder->arena, workload->paces, 2 * jobs);
    RESERVE(builder->cached.arena, builder->cached.keys, 32 * jobs);
}

Workload *lower_tasks(Arena *arena, const Mapping *mapping, Lowering how) {
    Workload *workload = NEW(arena, Workload, 1);
    workload->pim = (Pim){.target = mapping->target, .chip = mapping->chip};
    Arena *scratch = arena_new(arena);
    Builder builder = {.arena = arena,
                       .mapping = mapping,
                       .how = how,
                       .workload = workload,
                       .pim = &workload->pim,
                       .owner_map = owner_map_new(scratch, &mapping->graph),
                       .kernel_numbers = {.arena = arena},
                       .cached = {.arena = scratch}};
    builder.unattended_ns = (float)unattended_ns(&mapping->chip, mapping->target.bits);
    Interner layer_names = {.arena = scratch};
    const int *stores = declare_host_memory(&builder);
    reserve_room(&builder);
    int convs = 0;
    while (builder.task < mapping->tasks.count) {
        int number = mapping->tasks.at[builder.task].node;
        const Node *node = &mapping->graph.nodes.at[number];
        builder.layer = layer_of(&builder, &layer_names, node);
        builder.tiles = (Tiles){0};
        for (; builder.task < mapping->tasks.count && mapping->tasks.at[builder.task].node == number;
             builder.task++) {
            const Task *task = &mapping->tasks.at[builder.task];
            builder.core = task->core;
            PUSH(arena, workload->first_job, workload->jobs.count);
            if (node->kind == NODE_CONV)
                lower_conv(&builder, node, &mapping->blocks.at[convs].block, &task->box);
            else
                lower_tile(&builder, node, &task->box, stores[node->result]);
            finish_job(&builder, &builder.main);
        }
        finish_conv(&builder);
        convs += node->kind == NODE_CONV;
        owner_map_set(builder.owner_map, node->result, builder.tiles);
    }
    PUSH(arena, workload->first_job, workload->jobs.count);
    arena_free(scratch);
    return workload;
}
