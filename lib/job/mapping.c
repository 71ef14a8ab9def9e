// The records of scheduled IR, and their checks.
#include "job/mapping.h"

#include "base/boxtree.h"
#include "base/number.h"

const char *const goal_names[] = {"latency", "throughput", "energy", NULL};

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
           FIELD(NodeBlock, block.band, "band", FIELD_INT));

static const Schema task_schema =
    SCHEMA(Task, FIELD(Task, node, "node", FIELD_INT), FIELD(Task, core, "core", FIELD_INT),
           FIELD(Task, box, "", FIELD_INLINE, .schema = &box_schema));

static const Schema turn_schema =
    SCHEMA(Turn, FIELD(Turn, task, "task", FIELD_INT), FIELD(Turn, job, "job", FIELD_INT),
           FIELD(Turn, steps, "steps", FIELD_INT, .optional = true));

const Schema sched_schema =
    SCHEMA(Sched, FIELD(Sched, target, "target", FIELD_RECORD, .schema = &target_schema),
           FIELD(Sched, forecast, "forecast", FIELD_RECORD, .schema = &forecast_schema),
           FIELD(Sched, routing, "routing", FIELD_RECORD, .schema = &routing_schema),
           FIELD(Sched, chip, "", FIELD_INLINE, .schema = &chip_schema),
           FIELD(Sched, graph, "", FIELD_INLINE, .schema = &graph_schema),
           FIELD(Sched, layouts, "layout", FIELD_LIST, .schema = &layout_schema),
           FIELD(Sched, blocks, "block", FIELD_LIST, .schema = &block_schema),
           FIELD(Sched, tasks, "task", FIELD_LIST, .schema = &task_schema, .numbered = true),
           FIELD(Sched, turns, "turn", FIELD_LIST, .schema = &turn_schema));

static void check_conv_tasks(const Sched *sched, const Node *node, const Block *block, Tasks tasks,
                             const char *source) {
    Shape space = conv_space(&sched->graph, node, block);
    int columns = chip_columns(&sched->chip, sched->target.bits);
    EACH (task, tasks) {
        const int *size = task->box.size;
        REQUIRE((!block->rows.scatters || size[AT_TAP_ROW] == space.size[AT_TAP_ROW]) &&
                    (!block->columns.scatters || size[AT_TAP_COLUMN] == space.size[AT_TAP_COLUMN]) &&
                    (size[AT_GROUP] == 1 || size[AT_OUTPUT] == space.size[AT_OUTPUT]),
                "%s: task %td splits the taps of a scattering axis, or the outputs of several groups", source,
                task - sched->tasks.at);
        Footprint footprint = block_footprint(node, block, &task->box, sched->chip.crossbar_rows);
        REQUIRE(columns > 0 && block_crossbars(node, &footprint, columns, sched->chip.crossbars) <=
                                   sched->chip.crossbars,
                "%s: task %td needs more crossbars than a core has", source, task - sched->tasks.at);
    }
}

static const Block *checked_block(const Sched *sched, int number, int index, const char *source) {
    const Node *node = &sched->graph.nodes.at[number];
    REQUIRE(index < sched->blocks.count && sched->blocks.at[index].node == number,
            "%s: conv '%s' has no block, or blocks are out of order", source, node->name);
    const Block *block = &sched->blocks.at[index].block;
    const int *input = node->inputs.at[0].view.size, *output = result_shape(&sched->graph, node)->size;
    REQUIRE(block_is_possible(block->rows, &node->conv.rows, input[1], output[1]) &&
                block_is_possible(block->columns, &node->conv.columns, input[2], output[2]),
            "%s: conv '%s' has a block that does not suit its windows", source, node->name);
    REQUIRE(MIN(block->band, block->input_band) > 0 && MAX(block->band, block->input_band) <= TALLEST_BAND,
            "%s: conv '%s' needs bands of 1 to %d rows", source, node->name, TALLEST_BAND);
    return block;
}

static void check_tasks(const Sched *sched, bool *runs, const char *source) {
    const Graph *graph = &sched->graph;
    int next = 0, blocks = 0;
    for (int number = 0; number < graph->nodes.count; number++) {
        const Node *node = &graph->nodes.at[number];
        int first = next;
        for (; next < sched->tasks.count && sched->tasks.at[next].node == number; next++)
            REQUIRE(sched->tasks.at[next].core >= 0 && sched->tasks.at[next].core < sched->chip.cores,
                    "%s: task %d is on a core that the chip lacks", source, next);
        runs[node->result] = next > first;
        if (node->kind == NODE_COPY && next == first)
            continue;
        const Block *block = node->kind == NODE_CONV ? checked_block(sched, number, blocks++, source) : NULL;
        Shape space = block ? conv_space(graph, node, block) : *result_shape(graph, node);
        REQUIRE(next > first && boxes_tile(&sched->tasks.at[first].box, next - first, sizeof(Task), &space),
                "%s: the tasks of %s '%s' do not tile it, or are out of order", source,
                node_kind_names[node->kind], node->name);
        if (block)
            check_conv_tasks(sched, node, block, (Tasks){sched->tasks.at + first, next - first, 0}, source);
    }
    REQUIRE(next == sched->tasks.count, "%s: task %d names no node, or is out of order", source, next);
    REQUIRE(blocks == sched->blocks.count, "%s: block %d belongs to no conv", source, blocks);
}

static void sched_verify(Arena *arena, Sched *sched, const char *source) {
    const Graph *graph = &sched->graph;
    target_verify(&sched->target, source);
    chip_verify(&sched->chip, source);
    graph_verify(graph, source);
    REQUIRE(sched->tasks.count <= MAX_TASKS, "%s: %d tasks are over the limit of %d", source,
            sched->tasks.count, MAX_TASKS);
    bool *runs = NEW(arena, bool, graph->tensors.count);
    check_tasks(sched, runs, source);
    REQUIRE(sched->layouts.count == graph->inputs.count, "%s: each input needs one layout", source);
    for (int i = 0; i < graph->inputs.count; i++)
        REQUIRE(view_permutes(&sched->layouts.at[i].view,
                              VOLUME(graph->tensors.at[graph->inputs.at[i].tensor].shape)),
                "%s: the layout of input '%s' does more than permute it", source, graph->inputs.at[i].name);
    EACH (output, graph->outputs) {
        int tensor = output->value.tensor;
        REQUIRE(runs[tensor] && view_permutes(&output->value.view, VOLUME(graph->tensors.at[tensor].shape)),
                "%s: output '%s' is not the whole of a result of its own that has tasks", source,
                output->name);
        runs[tensor] = false;
    }
    EACH (turn, sched->turns)
        REQUIRE(turn->task >= 0 && turn->task < sched->tasks.count && turn->job >= 0 && turn->steps >= 0,
                "%s: turn %td names no task, or has a negative number", source, turn - sched->turns.at);
}

Sched *sched_read(Arena *arena, Reader *reader) {
    Sched *sched = NEW(arena, Sched, 1);
    read_document(reader, &sched_schema, sched);
    sched_verify(arena, sched, reader_name(reader));
    return sched;
}
