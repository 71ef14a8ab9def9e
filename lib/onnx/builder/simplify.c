// Passes over the whole graph, which need to know who else reads a tensor.
#include "onnx/builder/simplify.h"

#include "base/hash.h"
#include "base/intern.h"
#include "onnx/builder/arrange.h"
#include "onnx/builder/compute.h"
#include "onnx/builder/formula.h"
#include "spat/uses.h"

#include <math.h>

// Every pass starts with this, so that a node which no output needs does not count as a reader.
static TensorUses *count_live_uses(GraphBuilder *builder) {
    Graph *graph = &builder->graph;
    graph_remove_dead_nodes(builder->arena, graph);
    for (int n = 0; n < graph->nodes.count; n++)
        builder->info.at[graph->nodes.at[n].result].producer = n;
    return graph_count_uses(builder->arena, graph);
}

static TensorRef value_of(GraphBuilder *builder, Operand operand) {
    return (TensorRef){builder, FLOAT32, operand.tensor, .view = operand.view};
}

static bool reads_all_in_order(const Graph *graph, const Operand *operand) {
    return view_is_contiguous(&operand->view) &&
           VOLUME(operand->view) == VOLUME(graph->tensors.at[operand->tensor].shape);
}

// ---- Folding into convolutions

// A map's value as one finite number for each channel of a result with `channels` innermost; else absent.
static TensorRef per_channel(GraphBuilder *builder, const Node *map, int index, int channels) {
    if (index >= map->inputs.count) {
        const Step *step = &map->steps.at[index - map->inputs.count];
        return step->op == STEP_NUMBER ? broadcast(number(builder, step->number), SHAPE(channels))
                                       : (TensorRef){0};
    }
    TensorRef value = value_of(builder, map->inputs.at[index]);
    int rows[] = {VOLUME(value.view) / channels, channels};
    if (!is_constant(value) || !view_reshape(&value.view, 2, rows, &value.view) || value.view.stride[0])
        return (TensorRef){0};
    value = pick(value, 0, 0);
    return is_all(FORMULA("value - value", value), 0) ? value : (TensorRef){0};
}

// The only step that uses a value, if it uses it once.
static Step *sole_user(const Node *map, int index) {
    Step *user = NULL;
    EACH (step, map->steps)
        for (int i = 0; i < step->arity; i++)
            if (step->of[i] == index) {
                if (user)
                    return NULL;
                user = step;
            }
    return user;
}

// What must be known of a conv before a step is folded into it.
typedef struct {
    bool has_own_weights; // no other conv shares its crossbars
    bool keeps_last_bit;  // its sums can be exact, and a rounding or a comparison then depends on their last
                          // bit
} FoldLimits;

static double is_power_of_two(double x, double unused, double also_unused) {
    (void)unused, (void)also_unused;
    return fabs(frexp(x, &(int){0})) == 0.5;
}

// Scaled weights are rounded one by one, where the model rounds only their scaled sum.
static bool may_scale(FoldLimits limits, StepOp op, TensorRef factor) {
    if (!limits.has_own_weights ||
        (op == STEP_DIVIDE && !is_all(FORMULA("1 / factor - 1 / factor", factor), 0)))
        return false;
    return op == STEP_SUB || !limits.keeps_last_bit ||
           is_all(evaluate(is_power_of_two, FLOAT32, &factor, 1), 1);
}

// Makes the conv yield what `step` makes of its result, which is the map's value `index`.
static bool fold_step(GraphBuilder *builder, Node *conv, FoldLimits limits, const Node *map, const Step *step,
                      int index) {
    bool second = step->of[1] == index,
         is_scale = step->op == STEP_MUL || (step->op == STEP_DIVIDE && !second);
    if (!is_scale && step->op != STEP_ADD && step->op != STEP_SUB)
        return false;
    int channels = result_shape(&builder->graph, conv)->size[3];
    TensorRef other = per_channel(builder, map, step->of[!second], channels);
    bool negates = step->op == STEP_SUB && second;
    if (!is_present(other) || ((is_scale || negates) && !may_scale(limits, step->op, other)))
        return false;
    if (is_scale || negates) {
        TensorRef operands[] = {value_of(builder, conv->inputs.at[1]),
                                is_scale ? other : number(builder, -1)};
        Step scaling = {.op = is_scale ? step->op : STEP_MUL, .arity = 2, .of = {0, 1}};
        conv->inputs.at[1] = operand_of(map_values(operands, 2, &scaling, 1));
    }
    if (conv->inputs.count == 2 && is_scale)
        return true;
    TensorRef bias = conv->inputs.count == 3 ? value_of(builder, conv->inputs.at[2]) : number(builder, 0);
    Step on_bias = {.op = step->op, .arity = 2, .of = {second, !second}};
    Operand folded = operand_of(map_values((TensorRef[]){bias, other}, 2, &on_bias, 1));
    conv->inputs.count = 2;
    PUSH(builder->arena, conv->inputs, folded);
    return true;
}

// Replaces every use of the map's value `from` by the earlier value `to`.
static void bypass_step(Arena *arena, Node *map, int from, int to) {
    EACH (step, map->steps)
        for (int i = 0; i < step->arity; i++)
            step->of[i] = step->of[i] == from ? to : step->of[i];
    if (from == map->inputs.count + map->steps.count - 1) { // the result is now an input
        map->inputs.at[0] = map->inputs.at[to];
        map->inputs.count = 1;
        map->steps.count = 0;
    }
    map_remove_unused(arena, map);
}

// By node: whether no other conv has the same weights, which would share its crossbars.
static bool *find_own_weights(GraphBuilder *builder) {
    Graph *graph = &builder->graph;
    bool *own = NEW(builder->arena, bool, graph->nodes.count);
    Interner seen = {.arena = builder->arena};
    int *first_user = NEW(builder->arena, int, graph->nodes.count); // by weights
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = &graph->nodes.at[n];
        if (node->kind != NODE_CONV)
            continue;
        int known = seen.count, weights = intern(&seen, &node->inputs.at[1], sizeof(Operand));
        if (weights == known)
            first_user[weights] = n;
        own[first_user[weights]] = weights == known;
    }
    return own;
}

static bool is_discontinuous(const Graph *graph, const Node *node) {
    if (node_quantizer(graph, node) &&
        is_bipolar(node_quantizer(graph, node))) // its sums are often exactly 0
        return true;
    EACH (step, node->steps)
        if (step->op == STEP_ROUND || step->op == STEP_FLOOR || step->op == STEP_GREATER ||
            step->op == STEP_EQUAL)
            return true;
    return false;
}

// By tensor: whether it reaches a rounding or a comparison before it reaches a product.
static bool *find_discontinuous_uses(GraphBuilder *builder) {
    const Graph *graph = &builder->graph;
    bool *reaches = NEW(builder->arena, bool, graph->tensors.count);
    for (int n = graph->nodes.count - 1; n >= 0; n--) {
        const Node *node = &graph->nodes.at[n];
        if (node->kind == NODE_CONV || node->kind == NODE_MATMUL ||
            !(reaches[node->result] || is_discontinuous(graph, node)))
            continue;
        for (int i = 0; i < node_operand_count(node); i++)
            if (node_operand(node, i)->tensor != ZEROS)
                reaches[node_operand(node, i)->tensor] = true;
    }
    return reaches;
}

// Quantised and whole weights have few digits, so their sums can be exact. Trained floats fail at once.
static bool has_short_weights(GraphBuilder *builder, const Node *conv) {
    TensorRef weights = value_of(builder, conv->inputs.at[1]);
    for (int i = 0, count = VOLUME(weights.view); i < count; i++) {
        double weight = constant_at(weights, i);
        if (element_cast(&element_types[TYPE_BFLOAT16], weight) != weight)
            return false;
    }
    return true;
}

// By node.
static FoldLimits *find_fold_limits(GraphBuilder *builder) {
    const bool *own_weights = find_own_weights(builder), *discontinuous = find_discontinuous_uses(builder);
    FoldLimits *limits = NEW(builder->arena, FoldLimits, builder->graph.nodes.count);
    for (int n = 0; n < builder->graph.nodes.count; n++) {
        const Node *conv = &builder->graph.nodes.at[n];
        limits[n] = (FoldLimits){own_weights[n], own_weights[n] && discontinuous[conv->result] &&
                                                     has_short_weights(builder, conv)};
    }
    return limits;
}

static bool fold_once(GraphBuilder *builder, Node *map, const TensorUses *uses, const FoldLimits *limits) {
    Graph *graph = &builder->graph;
    for (int index = 0; index < map->inputs.count; index++) {
        Operand input = map->inputs.at[index];
        const Node *conv = producer_of(value_of(builder, input));
        if (!conv || conv->kind != NODE_CONV || uses[input.tensor].operands != 1 ||
            !reads_all_in_order(graph, &input))
            continue;
        const Step *step = sole_user(map, index);
        ptrdiff_t position = conv - graph->nodes.at;
        if (step && fold_step(builder, &graph->nodes.at[position], limits[position], map, step, index)) {
            bypass_step(builder->arena, map, map->inputs.count + (int)(step - map->steps.at), index);
            return true;
        }
    }
    return false;
}

static void fold_into_convs(GraphBuilder *builder) {
    Graph *graph = &builder->graph;
    TensorUses *uses = count_live_uses(builder);
    const FoldLimits *limits = find_fold_limits(builder);
    int *replacement =
        NEW(builder->arena, int, graph->tensors.count); // plus one, for the result of a map that is gone
    EACH (node, graph->nodes) {
        for (int i = 0; i < node_operand_count(node); i++) {
            int *tensor = &node_operand(node, i)->tensor;
            *tensor = *tensor != ZEROS && replacement[*tensor] ? replacement[*tensor] - 1 : *tensor;
        }
        if (node->kind != NODE_MAP || !node->steps.count)
            continue;
        builder->name = node->name;
        while (fold_once(builder, node, uses, limits))
            continue;
        if (!node->steps.count) {
            replacement[node->result] = node->inputs.at[0].tensor + 1;
            uses[node->inputs.at[0].tensor] = uses[node->result];
        }
    }
    EACH (output, graph->outputs)
        if (replacement[output->value.tensor])
            output->value.tensor = replacement[output->value.tensor] - 1;
    EACH (state, graph->states)
        if (replacement[state->next.tensor])
            state->next.tensor = replacement[state->next.tensor] - 1;
}

// ---- A copy that shuffles a conv's channels, as a pixel shuffle does, reads runs once the filters
// are in its order.

// The axes of a view that count channels, if they count each once; their strides become row-major.
static bool take_channel_axes(View *view, int channels, View *taken) {
    View reordered = *view;
    *taken = (View){0};
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        if (view->stride[axis] < 0 || (view->size[axis] > 1 && !view->stride[axis]))
            return false;
        if (view->size[axis] > 1 && view->stride[axis] < channels) {
            reordered.stride[axis] = VOLUME(*taken);
            *taken = view_insert_axis(*taken, 0, view->size[axis], view->stride[axis]);
        } else if (view->size[axis] > 1 && view->stride[axis] % channels) {
            return false;
        }
    }
    int order[MAX_RANK];
    view_storage_order(taken, order);
    View sorted = view_permute(*taken, order);
    if (view->offset || VOLUME(sorted) != channels || !view_is_contiguous(&sorted) ||
        view_is_contiguous(taken))
        return false;
    *view = reordered;
    return true;
}

static void shuffle_filters(GraphBuilder *builder) {
    const TensorUses *uses = count_live_uses(builder);
    const bool *own_weights = find_own_weights(builder);
    EACH (copy, builder->graph.nodes) {
        if (copy->pieces.count != 1)
            continue;
        Operand *source = &copy->pieces.at[0].from;
        const Node *conv = producer_of(value_of(builder, *source));
        View channels;
        if (!conv || conv->kind != NODE_CONV || conv->conv.groups > 1 || uses[source->tensor].operands != 1 ||
            !own_weights[conv - builder->graph.nodes.at] ||
            !take_channel_axes(&source->view, conv->inputs.at[1].view.size[3], &channels))
            continue;
        Ints filters = positions_new(builder, VOLUME(channels));
        for (int i = 0, index[MAX_RANK] = {0}; i < filters.count;
             i++, next_index(channels.rank, channels.size, index))
            filters.at[i] = view_at(&channels, index);
        for (Operand *input = conv->inputs.at + 1; input < conv->inputs.at + conv->inputs.count; input++)
            *input = operand_of(take(value_of(builder, *input), input->view.rank - 1, filters));
    }
}

// ---- A Relu or a quantiser commutes with a maximum, and after pooling there are fewer elements.

static bool is_relu_or_quantizer(const Graph *graph, const Node *node) {
    return node && node->kind == NODE_MAP && node->inputs.count == 1 &&
           (node->steps.count ? node->steps.count == 1 && node->steps.at[0].op == STEP_RELU
                              : node_quantizer(graph, node) != NULL);
}

static void pool_before_relu(GraphBuilder *builder) {
    Graph *graph = &builder->graph;
    const TensorUses *uses = count_live_uses(builder);
    EACH (pool, graph->nodes) {
        if (pool->kind != NODE_REDUCE || pool->reduce.op != STEP_MAX)
            continue;
        int between = pool->inputs.at[0].tensor;
        Node *relu = (Node *)producer_of(value_of(builder, pool->inputs.at[0]));
        Shape shape = *result_shape(graph, pool);
        if (!is_relu_or_quantizer(graph, relu) || uses[between].operands != 1 ||
            !reads_all_in_order(graph, &relu->inputs.at[0]) ||
            VOLUME(shape) >= VOLUME(relu->inputs.at[0].view))
            continue;
        Node first = *pool, second = *relu;
        first.inputs.at[0].tensor = second.inputs.at[0].tensor;
        second.inputs.at[0] = (Operand){between, view_dense(shape.rank, shape.size)};
        second.result = first.result;
        first.result = between;
        graph->tensors.at[between].shape = shape;
        if (node_quantizer(graph, relu)) {
            graph->tensors.at[second.result].type = *node_quantizer(graph, relu);
            graph->tensors.at[between].type = (ValueType){0};
        }
        *relu = first;
        *pool = second;
    }
}

// ---- Dropping and sharing

// The tensor's new number, which equal constants share.
static int keep_tensor(GraphBuilder *builder, int tensor, Interner *kept, Graph *graph,
                       LooseFloat **constants) {
    Tensor record = builder->graph.tensors.at[tensor];
    struct {
        XXH128_hash_t content;
        int64_t elements, identity;
    } key = {.elements = VOLUME(record.shape),
             .identity = record.kind == TENSOR_CONSTANT ? -1 - is_index_tensor(&record) : tensor};
    LooseFloat *elements = record.kind == TENSOR_CONSTANT ? tensor_floats(builder, tensor) : NULL;
    if (elements)
        key.content = XXH3_128bits(elements, key.elements * sizeof *elements);
    int number = intern(kept, &key, sizeof key);
    if (number == graph->tensors.count)
        constants[PUSH(builder->arena, graph->tensors, record)] = elements;
    return number;
}

void remove_unread_inputs(GraphBuilder *builder) {
    const TensorUses *uses = count_live_uses(builder);
    Graph *graph = &builder->graph;
    int kept = 0;
    EACH (input, graph->inputs)
        if (uses[input->tensor].readers)
            graph->inputs.at[kept++] = *input;
    graph->inputs.count = kept;
}

static LooseFloat **compact(GraphBuilder *builder) {
    TensorUses *uses = count_live_uses(builder);
    EACH (input, builder->graph.inputs) // the host writes it even if nothing reads it
        uses[input->tensor].operands++;
    EACH (state, builder->graph.states)
        uses[state->tensor].operands++;
    Graph *old = &builder->graph,
          graph = {
              .inputs = old->inputs, .nodes = old->nodes, .outputs = old->outputs, .states = old->states};
    LooseFloat **constants = NEW(builder->arena, LooseFloat *, old->tensors.count);
    int *renumbered = NEW(builder->arena, int, old->tensors.count + 1) + 1;
    renumbered[ZEROS] = ZEROS;
    Interner kept = {.arena = builder->arena};
    for (int tensor = 0; tensor < old->tensors.count; tensor++)
        if (uses[tensor].operands)
            renumbered[tensor] = keep_tensor(builder, tensor, &kept, &graph, constants);
    EACH (node, graph.nodes) {
        node->result = renumbered[node->result];
        for (int i = 0; i < node_operand_count(node); i++)
            node_operand(node, i)->tensor = renumbered[node_operand(node, i)->tensor];
    }
    EACH (input, graph.inputs)
        input->tensor = renumbered[input->tensor];
    EACH (output, graph.outputs)
        output->value.tensor = renumbered[output->value.tensor];
    EACH (state, graph.states) {
        state->tensor = renumbered[state->tensor];
        state->next.tensor = renumbered[state->next.tensor];
    }
    *old = graph;
    return constants;
}

LooseFloat **simplify(GraphBuilder *builder) {
    fold_into_convs(builder);
    shuffle_filters(builder);
    pool_before_relu(builder);
    return compact(builder);
}
