// Branches, loops and sequences, all of which are resolved at compile time.
#include "onnx/operators/operators.h"

#include "onnx/model/traversal.h"
#include "tensor/proto.h"

static TensorRef *values_new(const OperatorCall *call, int count) {
    return NEW(call->builder->arena, TensorRef, count);
}

static const Onnx__Graph *subgraph(const OperatorCall *call, const char *name, int inputs, int outputs) {
    const Onnx__Attribute *found = attribute(call, name);
    REQUIRE(found, "attribute %s is missing", name);
    charge_work(call->builder, (int64_t)found->g.len);
    const Onnx__Graph *graph =
        proto_unpack(call->builder->arena, &onnx__graph__descriptor, found->g.data, found->g.len);
    REQUIRE(graph && graph->n_input == (size_t)inputs && graph->n_output >= (size_t)outputs,
            "attribute %s is not a graph of %d inputs and %d outputs", name, inputs, outputs);
    return graph;
}

static bool holds(TensorRef condition) {
    REQUIRE(is_uniform(condition),
            "the condition must be known at compile time; --fix makes an input a constant");
    require_data(condition, "the condition");
    return constant_at(condition, 0) != 0;
}

TensorRef op_if(OperatorCall *call) {
    const char *branch = holds(input(call, 0)) ? "then_branch" : "else_branch";
    traversal_subgraph(call, subgraph(call, branch, 0, call->outputs.count), NULL, call->outputs.at,
                       call->outputs.count);
    return call->outputs.at[0];
}

// Joins values along a new axis.
static TensorRef stack(TensorRefs values, int axis, bool backwards) {
    REQUIRE(values.count, "stacks no values");
    axis = wrap_position(axis, values.at[0].view.rank + 1, "axis");
    TensorRef *parts = NEW(values.at[0].builder->arena, TensorRef, values.count);
    for (int i = 0; i < values.count; i++) {
        TensorRef part = require_tensor(values.at[i]);
        REQUIRE(has_shape(part, shape_of(values.at[0])), "stacks shapes %s and %s", shape_text(values.at[0]),
                shape_text(part));
        parts[backwards ? values.count - 1 - i : i] = unsqueeze(part, axis);
    }
    return concat(parts, values.count, axis);
}

// The body takes the iteration, the condition and the carried values, and yields the condition, the
// carried values and values to collect.
TensorRef op_loop(OperatorCall *call) {
    GraphBuilder *builder = call->builder;
    Ints trips = int_elements(optional_input(call, 0), "the trip count");
    int carried = MAX(call->inputs.count - 2, 0), outputs = MAX(call->outputs.count, carried);
    const Onnx__Graph *body = subgraph(call, "body", 2 + carried, 1 + outputs);
    bool conditional = is_present(optional_input(call, 1));
    TensorRef *given = values_new(call, 2 + carried), *results = values_new(call, 1 + outputs);
    TensorRefs *collected = NEW(builder->arena, TensorRefs, outputs);
    given[1] = conditional ? input(call, 1) : with_type(number(builder, 1), BOOLEAN);
    for (int i = 0; i < carried; i++)
        given[2 + i] = input(call, 2 + i);
    for (int trip = 0; (!trips.count || trip < trips.at[0]) && (!conditional || holds(given[1])); trip++) {
        REQUIRE(trip < MAX_UNROLLED_STEPS, "runs for more than the limit of %d steps", MAX_UNROLLED_STEPS);
        given[0] = with_type(number(builder, trip), INT64);
        traversal_subgraph(call, body, given, results, 1 + outputs);
        memcpy(given + 1, results, (1 + carried) * sizeof *given);
        for (int i = carried; i < outputs; i++)
            PUSH(builder->arena, collected[i], results[1 + i]);
    }
    for (int i = 0; i < call->outputs.count; i++)
        set_output(call, i, i < carried ? given[2 + i] : stack(collected[i], 0, false));
    return call->outputs.at[0];
}

static int item_or_zero(const OperatorCall *call, const char *name, int index) {
    Ints list = int_list(call, name, NO_INPUT);
    return index < list.count ? list.at[index] : 0;
}

TensorRef op_scan(OperatorCall *call) {
    int scanned = int_attribute(call, "num_scan_inputs", 0);
    REQUIRE(call->opset > 8, "is supported from opset 9");
    REQUIRE(scanned > 0 && scanned <= call->inputs.count, "num_scan_inputs does not suit the inputs");
    int carried = call->inputs.count - scanned, outputs = MAX(call->outputs.count, carried), steps = 0;
    const Onnx__Graph *body = subgraph(call, "body", call->inputs.count, outputs);
    TensorRef *series = values_new(call, scanned), *given = values_new(call, carried + scanned),
              *results = values_new(call, outputs);
    TensorRefs *collected = NEW(call->builder->arena, TensorRefs, outputs);
    for (int i = 0; i < carried; i++)
        given[i] = input(call, i);
    for (int i = 0; i < scanned; i++) {
        TensorRef x = input(call, carried + i);
        x = move_axis(x, wrap_position(item_or_zero(call, "scan_input_axes", i), x.view.rank, "axis"), 0);
        REQUIRE(!i || x.view.size[0] == steps, "scans inputs of different lengths");
        steps = x.view.size[0];
        series[i] = item_or_zero(call, "scan_input_directions", i) ? slice(x, 0, steps - 1, steps, -1) : x;
    }
    REQUIRE(steps <= MAX_UNROLLED_STEPS, "%d steps are over the limit of %d", steps, MAX_UNROLLED_STEPS);
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < scanned; i++)
            given[carried + i] = pick(series[i], 0, step);
        traversal_subgraph(call, body, given, results, outputs);
        memcpy(given, results, carried * sizeof *given);
        for (int i = carried; i < outputs; i++)
            PUSH(call->builder->arena, collected[i], results[i]);
    }
    for (int i = 0; i < call->outputs.count; i++)
        set_output(call, i,
                   i < carried ? given[i]
                               : stack(collected[i], item_or_zero(call, "scan_output_axes", i - carried),
                                       item_or_zero(call, "scan_output_directions", i - carried)));
    return call->outputs.at[0];
}

// ---- Sequences

static TensorRef sequence_of(GraphBuilder *builder, const TensorRef *items, int count) {
    charge_work(builder, 32 * (int64_t)count);
    for (int i = 0; i < count; i++)
        require_tensor(items[i]);
    TensorRef sequence = constant_new(builder, &sequence_type, SHAPE(count));
    info_of(sequence)->items = arena_copy(builder->arena, items, count * sizeof *items);
    return sequence;
}

static TensorRefs items_of(const OperatorCall *call) {
    TensorRef sequence = input(call, 0);
    REQUIRE(sequence.type == &sequence_type, "input 0 is no sequence");
    return (TensorRefs){.at = info_of(sequence)->items, .count = sequence.view.size[0]};
}

static int position_input(const OperatorCall *call, int index, int fallback) {
    Ints position = int_elements(optional_input(call, index), "the position");
    return position.count ? position.at[0] : fallback;
}

TensorRef op_sequence_construct(OperatorCall *call) {
    for (int i = 0; i < call->inputs.count; i++)
        input(call, i);
    return sequence_of(call->builder, call->inputs.at, call->inputs.count);
}

TensorRef op_sequence_insert(OperatorCall *call) {
    TensorRefs old = items_of(call);
    int position = position_input(call, 2, old.count);
    position = position == old.count ? position : wrap_position(position, old.count, "position");
    TensorRef *items = values_new(call, old.count + 1);
    for (int i = 0; i <= old.count; i++)
        items[i] = i == position ? input(call, 1) : old.at[i - (i > position)];
    TensorRef sequence = sequence_of(call->builder, items, old.count + 1);
    arena_release(items);
    return sequence;
}

TensorRef op_sequence_at(OperatorCall *call) {
    TensorRefs items = items_of(call);
    return items.at[wrap_position(position_input(call, 1, items.count), items.count, "position")];
}

TensorRef op_sequence_length(OperatorCall *call) {
    return number(call->builder, items_of(call).count);
}

TensorRef op_concat_from_sequence(OperatorCall *call) {
    TensorRefs items = items_of(call);
    if (int_attribute(call, "new_axis", 0) || !items.count)
        return stack(items, int_attribute(call, "axis", 0), false);
    return concat(items.at, items.count,
                  axis_attribute(call, 0, main_value(items.at, items.count)->view.rank));
}

// The sizes are listed, or one number stands for them all.
TensorRef op_split_to_sequence(OperatorCall *call) {
    TensorRef x = input(call, 0), split = optional_input(call, 1);
    Ints sizes = int_elements(split, "split");
    int axis = axis_attribute(call, 0, x.view.rank), length = x.view.size[axis], start = 0;
    bool listed = is_present(split) && split.view.rank,
         drops = !is_present(split) && !int_attribute(call, "keepdims", 1);
    TensorRefs items = {0};
    while (listed ? items.count < sizes.count : start < length) {
        int size = listed ? sizes.at[items.count] : MIN(sizes.count ? sizes.at[0] : 1, length - start);
        REQUIRE(size >= !listed && size <= length - start, "split does not suit the %d positions of axis %d",
                length, axis);
        REQUIRE(items.count < MAX_UNROLLED_STEPS, "makes more than the limit of %d items",
                MAX_UNROLLED_STEPS);
        PUSH(call->builder->arena, items, drops ? pick(x, axis, start) : slice(x, axis, start, size, 1));
        start += size;
    }
    REQUIRE(start == length, "split does not add up to the %d positions of axis %d", length, axis);
    return sequence_of(call->builder, items.at, items.count);
}
