// The records of a mapping, and their checks.
#include "job/mapping.h"

#include "base/boxtree.h"
#include "base/number.h"
#include "pim/verify.h"
#include "stream/stream.h"

const char *const goal_names[] = {"latency", "throughput", "energy", NULL};

const char *const method_names[] = {"view", "crossbar", "vector", "relay", "vector_conv", NULL};

// The kinds of node that each method can run, as bits.
static const unsigned suited_kinds[] = {
    [METHOD_VIEW] = 1 << NODE_COPY,
    [METHOD_CROSSBAR] = 1 << NODE_CONV,
    [METHOD_VECTOR] = 1 << NODE_MATMUL | 1 << NODE_MAP | 1 << NODE_REDUCE | 1 << NODE_COPY |
                      1 << NODE_GATHER | 1 << NODE_SCATTER,
    [METHOD_RELAY] = 1 << NODE_COPY,
    [METHOD_VECTOR_CONV] = 1 << NODE_CONV,
};

static const Schema method_schema =
    SCHEMA(NodeMethod, FIELD(NodeMethod, method, "method", FIELD_CHOICE, .names = method_names),
           FIELD(NodeMethod, widths.weight, "weight_bits", FIELD_INT, .optional = true),
           FIELD(NodeMethod, widths.activation, "activation_bits", FIELD_INT, .optional = true),
           FIELD(NodeMethod, widths.sum, "sum_bits", FIELD_INT, .optional = true));

static const Schema forecast_schema =
    SCHEMA(Forecast, FIELD(Forecast, goal, "goal", FIELD_CHOICE, .names = goal_names),
           FIELD(Forecast, predicted_ns, "predicted_ns", FIELD_REAL));

static const Schema routing_schema =
    SCHEMA(Routing, FIELD(Routing, relays, "relays", FIELD_BOOL), FIELD(Routing, posts, "posts", FIELD_BOOL));

static const Schema layout_schema =
    SCHEMA(Layout, FIELD(Layout, view, "", FIELD_INLINE, .schema = &view_schema));

static const Schema block_axis_schema = SCHEMA(BlockAxis, FIELD(BlockAxis, scatters, "scatters", FIELD_BOOL),
                                               FIELD(BlockAxis, step, "step", FIELD_INT));

static const Schema block_schema =
    SCHEMA(NodeBlock, FIELD(NodeBlock, node, "node", FIELD_INT),
           FIELD(NodeBlock, block.rows, "rows", FIELD_RECORD, .schema = &block_axis_schema),
           FIELD(NodeBlock, block.columns, "columns", FIELD_RECORD, .schema = &block_axis_schema),
           FIELD(NodeBlock, block.input_band, "input_band", FIELD_INT),
           FIELD(NodeBlock, block.band, "band", FIELD_INT),
           FIELD(NodeBlock, block.duplicates, "duplicates", FIELD_INT, .optional = true));

static const Schema task_schema = SCHEMA(
    Task, FIELD(Task, node, "node", FIELD_INT), FIELD(Task, worker, "worker", FIELD_INT, .optional = true),
    FIELD(Task, core, "core", FIELD_INT), FIELD(Task, box, "", FIELD_INLINE, .schema = &box_schema));

// What the jobs are lowered from.
static const Schema work_schema =
    SCHEMA(Mapping, FIELD(Mapping, target, "target", FIELD_RECORD, .schema = &target_schema),
           FIELD(Mapping, routing, "routing", FIELD_RECORD, .schema = &routing_schema),
           FIELD(Mapping, graph, "", FIELD_INLINE, .schema = &graph_schema),
           FIELD(Mapping, layouts, "layout", FIELD_LIST, .schema = &layout_schema),
           FIELD(Mapping, methods, "method", FIELD_LIST, .schema = &method_schema, .numbered = true),
           FIELD(Mapping, blocks, "block", FIELD_LIST, .schema = &block_schema),
           FIELD(Mapping, tasks, "task", FIELD_LIST, .schema = &task_schema, .numbered = true));

const Schema mapping_tasks_schema =
    SCHEMA(Mapping, FIELD(Mapping, forecast, "forecast", FIELD_RECORD, .schema = &forecast_schema),
           FIELD(Mapping, chip, "", FIELD_INLINE, .schema = &chip_schema), WHOLE_FIELD(Mapping, work_schema));

static const Schema lowered_from_schema =
    SCHEMA(LoweredFrom, FIELD(LoweredFrom, checksum, "checksum", FIELD_LONG));

const Schema mapping_schema =
    SCHEMA(Mapping, WHOLE_FIELD(Mapping, mapping_tasks_schema),
           FIELD(Mapping, lowered_from, "lowered_from", FIELD_RECORD, .schema = &lowered_from_schema),
           FIELD(Mapping, jobs, "", FIELD_INLINE, .schema = &job_graph_schema),
           FIELD(Mapping, turns, "turn", FIELD_LIST, .schema = &turn_schema));

int64_t mapping_work_checksum(const Mapping *mapping) {
    msgpack_sbuffer packed = {0};
    record_pack(&packed, &work_schema, mapping, NULL, -1);
    int64_t checksum = chunk_checksum(packed.data, packed.size);
    msgpack_sbuffer_destroy(&packed);
    return checksum;
}

static void check_conv_tasks(const Mapping *mapping, const Node *node, const Block *block, Tasks tasks,
                             const char *source) {
    Shape space = conv_space(&mapping->graph, node, block);
    int columns = chip_columns(&mapping->chip, conv_widths(mapping, node).weight);
    EACH (task, tasks) {
        for (int axis = AT_TAP_ROW; axis < MAX_RANK; axis++)
            REQUIRE(task->box.size[axis] == space.size[axis] || block_may_split(block, task->box.size, axis),
                    "%s: task %td splits the taps of a scattering axis, or the outputs of several groups",
                    source, task - mapping->tasks.at);
        Footprint footprint = block_footprint(node, block, &task->box, mapping->chip.crossbar_rows);
        REQUIRE(columns > 0 && block_crossbars(node, &footprint, columns, mapping->chip.crossbars) <=
                                   mapping->chip.crossbars / (1 + block->duplicates),
                "%s: task %td needs more crossbars than a core has", source, task - mapping->tasks.at);
    }
}

static const Block *checked_block(const Mapping *mapping, int number, int index, const char *source) {
    const Node *node = &mapping->graph.nodes.at[number];
    REQUIRE(index < mapping->blocks.count && mapping->blocks.at[index].node == number,
            "%s: conv '%s' has no block, or blocks are out of order", source, node->name);
    const Block *block = &mapping->blocks.at[index].block;
    const int *input = node->inputs.at[0].view.size, *output = result_shape(&mapping->graph, node)->size;
    REQUIRE(block_is_possible(block->rows, &node->conv.rows, input[1], output[1]) &&
                block_is_possible(block->columns, &node->conv.columns, input[2], output[2]),
            "%s: conv '%s' has a block that does not suit its windows", source, node->name);
    REQUIRE(mapping->methods.at[number].method == METHOD_CROSSBAR || is_im2col(block),
            "%s: conv '%s' runs on the vector unit, so its block must gather one output", source, node->name);
    REQUIRE(MIN(block->band, block->input_band) > 0 && MAX(block->band, block->input_band) <= TALLEST_BAND,
            "%s: conv '%s' needs bands of 1 to %d rows", source, node->name, TALLEST_BAND);
    REQUIRE(block->duplicates >= 0 && block->duplicates <= MOST_DUPLICATES,
            "%s: conv '%s' needs 0 to %d duplicates", source, node->name, MOST_DUPLICATES);
    return block;
}

static void check_tasks(const Mapping *mapping, bool *runs, const char *source) {
    const Graph *graph = &mapping->graph;
    int next = 0, blocks = 0;
    for (int number = 0; number < graph->nodes.count; number++) {
        const Node *node = &graph->nodes.at[number];
        int first = next;
        for (; next < mapping->tasks.count && mapping->tasks.at[next].node == number; next++) {
            const Task *task = &mapping->tasks.at[next];
            REQUIRE(task->core >= 0 && task->core < mapping->chip.cores,
                    "%s: task %d is on a core that the chip lacks", source, next);
            REQUIRE(task->worker >= 0 && task->worker < MAX_TASKS, "%s: task %d has no valid worker", source,
                    next);
        }
        Method method = mapping->methods.at[number].method;
        REQUIRE(suited_kinds[method] >> node->kind & 1 && (method != METHOD_VIEW || next == first),
                "%s: %s '%s' cannot have the method %s, or has tasks though it is a view", source,
                node_kind_names[node->kind], node->name, method_names[method]);
        runs[node->result] = method != METHOD_VIEW;
        if (method == METHOD_VIEW)
            continue;
        const Block *block = uses_block(method) ? checked_block(mapping, number, blocks++, source) : NULL;
        Shape space = block ? conv_space(graph, node, block) : *result_shape(graph, node);
        REQUIRE(next > first && boxes_tile(&mapping->tasks.at[first].box, next - first, sizeof(Task), &space),
                "%s: the tasks of %s '%s' do not tile it, or are out of order", source,
                node_kind_names[node->kind], node->name);
        if (method == METHOD_CROSSBAR)
            check_conv_tasks(mapping, node, block, (Tasks){mapping->tasks.at + first, next - first, 0},
                             source);
    }
    REQUIRE(next == mapping->tasks.count, "%s: task %d names no node, or is out of order", source, next);
    REQUIRE(blocks == mapping->blocks.count, "%s: block %d belongs to no conv", source, blocks);
}

void mapping_verify_tasks(Arena *arena, Mapping *mapping, const char *source) {
    const Graph *graph = &mapping->graph;
    target_verify(&mapping->target, source);
    chip_verify(&mapping->chip, source);
    graph_verify(graph, source);
    REQUIRE(mapping->tasks.count <= MAX_TASKS, "%s: %d tasks are over the limit of %d", source,
            mapping->tasks.count, MAX_TASKS);
    REQUIRE(mapping->methods.count == graph->nodes.count, "%s: each node needs one method", source);
    EACH (node, graph->nodes) {
        Widths widths = node_widths(mapping, node);
        target_verify(&(Target){widths.activation, widths.weight, widths.sum}, source);
    }
    assign_types(arena, mapping);
    bool *runs = NEW(arena, bool, graph->tensors.count);
    check_tasks(mapping, runs, source);
    REQUIRE(mapping->layouts.count == graph->inputs.count, "%s: each input needs one layout", source);
    for (int i = 0; i < graph->inputs.count; i++)
        REQUIRE(view_permutes(&mapping->layouts.at[i].view,
                              VOLUME(graph->tensors.at[graph->inputs.at[i].tensor].shape)),
                "%s: the layout of input '%s' does more than permute it", source, graph->inputs.at[i].name);
    EACH (output, graph->outputs) {
        int tensor = output->value.tensor;
        REQUIRE(runs[tensor] && view_permutes(&output->value.view, VOLUME(graph->tensors.at[tensor].shape)),
                "%s: output '%s' is not the whole of a result of its own that has tasks", source,
                output->name);
        runs[tensor] = false;
    }
    arena_release(runs);
}

void mapping_verify_jobs(Mapping *mapping, const char *source) {
    JobGraph *graph = &mapping->jobs;
    graph->pim.target = mapping->target;
    graph->pim.chip = mapping->chip;
    job_graph_verify(graph, source);
    for (int number = 0; number < graph->jobs.count; number++) {
        const Job *job = &graph->jobs.at[number];
        REQUIRE(job->task >= (number ? job[-1].task : 0) && job->task < mapping->tasks.count,
                "%s: job %d names no task, or is out of order", source, number);
    }
    EACH (turn, mapping->turns)
        REQUIRE(turn->job >= 0 && turn->job < graph->jobs.count && turn->iterations >= 0,
                "%s: turn %td names no job, or has a negative number", source, turn - mapping->turns.at);
}
