// The merge rules. Each is one pass over the nodes; forks and joins survive them all.
#include "rewrite/rewriter.h"

#include "base/number.h"
#include "spat/region.h"

#define X(id, description) description,
const char *const merge_rule_names[] = {MERGE_RULES(X)};
#undef X

static int count_computing(const Graph *graph) {
    int count = 0;
    EACH (node, graph->nodes)
        count += node->kind != NODE_COPY;
    return count;
}

static void drop_unread(Rewrite *rewrite) {
    Graph *graph = rewrite->graph;
    bool *read = NEW(rewrite->arena, bool, graph->tensors.count + 1) - ZEROS;
    EACH (output, graph->outputs)
        read[output->value.tensor] = true;
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        const Node *node = &graph->nodes.at[i];
        EACH (input, node->inputs)
            read[input->tensor] |= read[node->result];
        EACH (piece, node->pieces)
            read[piece->from.tensor] |= read[node->result];
    }
    begin_pass(rewrite);
    EACH (node, rewrite->old)
        if (read[node->result])
            keep_node(rewrite, *node);
}

static int input_number(Arena *arena, Node *map, Operand operand) {
    for (int i = 0; i < map->inputs.count; i++)
        if (!memcmp(&map->inputs.at[i], &operand, sizeof operand))
            return i;
    return PUSH(arena, map->inputs, operand);
}

// Appends `map`'s steps to `fused`, given the numbers there of its inputs. Returns that of its result.
static int append_steps(Arena *arena, Node *fused, const Node *map, Ints *numbers) {
    EACH (old, map->steps) {
        Step step = *old;
        for (int i = 0; i < step.arity; i++)
            step.of[i] = ITEM(*numbers, step.of[i]);
        PUSH(arena, *numbers, fused->inputs.count + PUSH(arena, fused->steps, step));
    }
    return LAST(*numbers);
}

// Computes `producer` inside `consumer`, which reads it as input `which` and nowhere else.
static bool fuse(Arena *arena, const Graph *graph, Node *consumer, int which, const Node *producer) {
    enum { MOST_VALUES = 64 };
    const View *view = &consumer->inputs.at[which].view;
    if (!producer->steps.count || !consumer->steps.count ||
        !view_permutes(view, VOLUME(*result_shape(graph, producer))) ||
        consumer->steps.count + consumer->inputs.count + producer->steps.count + producer->inputs.count >
            MOST_VALUES)
        return false;
    Node fused = {.kind = NODE_MAP,
                  .name = producer->name,
                  .operation = producer->operation,
                  .result = consumer->result};
    Ints inner = {0}, outer = {0};
    EACH (input, producer->inputs) {
        Operand composed = {.tensor = input->tensor};
        if (!region_compose(view, &input->view, &composed.view))
            return false;
        PUSH(arena, inner, input_number(arena, &fused, composed));
    }
    for (int i = 0; i < consumer->inputs.count; i++) {
        if (i != which && consumer->inputs.at[i].tensor == producer->result)
            return false;
        PUSH(arena, outer, i == which ? 0 : input_number(arena, &fused, consumer->inputs.at[i]));
    }
    ITEM(outer, which) = append_steps(arena, &fused, producer, &inner);
    append_steps(arena, &fused, consumer, &outer);
    *consumer = fused;
    return true;
}

// True if it merged any, which may have left other maps with one reader.
static bool merge_maps(Rewrite *rewrite) {
    int before = rewrite->merges->hits[MERGE_MAPS];
    begin_pass(rewrite);
    EACH (node, rewrite->old) {
        const Use *use = &rewrite->uses[node->result];
        Node *reader =
            use->readers == 1 && use->last < rewrite->old.count ? &rewrite->old.at[use->last] : NULL;
        bool fused = false;
        for (int i = 0; node->kind == NODE_MAP && reader && reader->kind == NODE_MAP &&
                        i < reader->inputs.count && !fused;
             i++)
            fused = reader->inputs.at[i].tensor == node->result &&
                    fuse(rewrite->arena, rewrite->graph, reader, i, node);
        rewrite->merges->hits[MERGE_MAPS] += fused;
        if (!fused)
            keep_node(rewrite, *node);
    }
    return rewrite->merges->hits[MERGE_MAPS] > before;
}

// Long reductions go in two levels, so that no core holds a whole window.
static void shorten_reductions(Rewrite *rewrite, int longest) {
    enum { MOST_ROWS = 16 };
    begin_pass(rewrite);
    EACH (node, rewrite->old) {
        while (node->kind == NODE_REDUCE) {
            Shape shape = *result_shape(rewrite->graph, node);
            const Window *window = &node->reduce.window;
            int axis = node->reduce.axis, length = node->inputs.at->view.size[axis];
            int most =
                volume(shape.rank - axis, shape.size + axis) >= MOST_ROWS ? MIN(MOST_ROWS, longest) : longest;
            if (shape.size[axis] > 1 || window->size != length || window->dilation > 1 || window->pad ||
                length <= most)
                break;
            Node first = *node;
            shape.size[axis] = (int)ceil_div(length, most);
            first.reduce.window.size = first.reduce.window.stride = (int)ceil_div(length, shape.size[axis]);
            shape.size[axis] = (int)ceil_div(length, first.reduce.window.size);
            first.result = add_tensor(rewrite, TENSOR_COMPUTED, shape.rank, shape.size);
            keep_node(rewrite, first);
            node->reduce.window = (Window){shape.size[axis], 1, 1, 0};
            node->inputs.at = NEW(rewrite->arena, Operand, 1);
            *node->inputs.at = whole_tensor(rewrite->graph, first.result);
        }
        keep_node(rewrite, *node);
    }
}

// A conv leaves partial sums. A sole reader that takes each element once adds them up itself.
static void sum_convs(Rewrite *rewrite) {
    begin_pass(rewrite);
    EACH (node, rewrite->old) {
        const Use *use = &rewrite->uses[node->result];
        Shape shape = *result_shape(rewrite->graph, node);
        const Node *reader =
            use->readers == 1 && use->last < rewrite->old.count ? &rewrite->old.at[use->last] : NULL;
        bool sums = reader && (reader->kind == NODE_MAP || reader->kind == NODE_REDUCE ||
                               rewrite->merges->roles.at[reader->result] == COPY_RUNS);
        for (int i = 0; sums && i < reader->inputs.count; i++)
            sums = reader->inputs.at[i].tensor != node->result ||
                   VOLUME(reader->inputs.at[i].view) <= VOLUME(shape);
        int result = node->result;
        if (node->kind == NODE_CONV && !sums)
            node->result = add_tensor(rewrite, TENSOR_COMPUTED, shape.rank, shape.size);
        rewrite->merges->hits[MERGE_SUMS] += node->kind == NODE_CONV && sums;
        keep_node(rewrite, *node);
        if (node->result != result)
            add_copy(rewrite, node->name, node->operation, result, whole_tensor(rewrite->graph, node->result),
                     COPY_RUNS);
    }
}

// The siblings' operands number `which`, side by side along their last axis, as a copy.
static Operand join_constants(Rewrite *rewrite, Ints siblings, int which, View joined) {
    const Node *first = &rewrite->old.at[siblings.at[0]];
    Node copy = {.kind = NODE_COPY,
                 .name = first->name,
                 .operation = first->operation,
                 .result = add_tensor(rewrite, TENSOR_COMPUTED, joined.rank, joined.size)};
    int start = 0;
    EACH (number, siblings) {
        const Node *conv = &rewrite->old.at[*number];
        int outputs = conv->inputs.at[1].view.size[3];
        Piece piece = {joined.rank,
                       {0},
                       which < conv->inputs.count ? conv->inputs.at[which]
                                                  : (Operand){ZEROS, view_dense(1, &outputs)}};
        piece.start[joined.rank - 1] = start;
        start += outputs;
        PUSH(rewrite->arena, copy.pieces, piece);
    }
    keep_node(rewrite, copy);
    return whole_tensor(rewrite->graph, copy.result);
}

static void join_siblings(Rewrite *rewrite, Ints siblings) {
    Node joined = rewrite->old.at[siblings.at[0]];
    Shape shape = *result_shape(rewrite->graph, &joined);
    View weights = joined.inputs.at[1].view;
    int operands = 2, outputs = 0;
    EACH (number, siblings) {
        operands = MAX(operands, rewrite->old.at[*number].inputs.count);
        outputs += rewrite->old.at[*number].inputs.at[1].view.size[3];
    }
    shape.size[3] = weights.size[3] = outputs;
    Operand inputs[] = {joined.inputs.at[0], join_constants(rewrite, siblings, 1, weights),
                        operands > 2 ? join_constants(rewrite, siblings, 2, view_dense(1, &outputs))
                                     : (Operand){0}};
    joined.inputs.at = arena_copy(rewrite->arena, inputs, sizeof inputs);
    joined.inputs.count = joined.inputs.capacity = operands;
    joined.result = add_tensor(rewrite, TENSOR_COMPUTED, shape.rank, shape.size);
    keep_node(rewrite, joined);
    Operand share = whole_tensor(rewrite->graph, joined.result);
    EACH (number, siblings) {
        const Node *conv = &rewrite->old.at[*number];
        share.view.size[3] = conv->inputs.at[1].view.size[3];
        add_copy(rewrite, conv->name, conv->operation, conv->result, share, COPY_VIEW);
        share.view.offset += share.view.size[3];
    }
    rewrite->merges->hits[MERGE_SIBLINGS] += siblings.count - 1;
}

// Convs that share their weights with others keep them, and so keep sharing crossbars.
static bool may_join(const Rewrite *rewrite, const Node *node) {
    if (node->kind != NODE_CONV || node->conv.groups > 1 ||
        rewrite->uses[node->inputs.at[1].tensor].readers > 1)
        return false;
    for (int i = 1; i < node->inputs.count; i++)
        if (rewrite->graph->tensors.at[node->inputs.at[i].tensor].kind != TENSOR_CONSTANT)
            return false;
    return true;
}

static void merge_siblings(Rewrite *rewrite) {
    enum { MOST_ELEMENTS = 1 << 28 };
    begin_pass(rewrite);
    Interner keys = {.arena = rewrite->arena};
    Ints *families = NEW(rewrite->arena, Ints, rewrite->old.count);
    int64_t *elements = NEW(rewrite->arena, int64_t, rewrite->old.count);
    const Ints **family_of = NEW(rewrite->arena, const Ints *, rewrite->old.count);
    for (int i = 0; i < rewrite->old.count; i++) {
        const Node *node = &rewrite->old.at[i];
        if (!may_join(rewrite, node))
            continue;
        const Shape *shape = result_shape(rewrite->graph, node);
        struct {
            Operand input;
            Conv conv;
            int rows, columns;
        } key = {node->inputs.at[0], node->conv, shape->size[1], shape->size[2]};
        int family = intern(&keys, &key, sizeof key);
        elements[family] += MAX(VOLUME(*shape), VOLUME(node->inputs.at[1].view));
        if (elements[family] <= MOST_ELEMENTS) {
            PUSH(rewrite->arena, families[family], i);
            family_of[i] = &families[family];
        }
    }
    for (int i = 0; i < rewrite->old.count; i++)
        if (!family_of[i] || family_of[i]->count == 1)
            keep_node(rewrite, rewrite->old.at[i]);
        else if (family_of[i]->at[0] == i)
            join_siblings(rewrite, *family_of[i]);
}

Merges merge_graph(Arena *arena, const Graph *graph, int longest_window, Sched *sched) {
    enum { MOST_ROUNDS = 8 };
    Merges merges = {.nodes_before = count_computing(graph)};
    for (int i = 0; i < graph->tensors.count; i++)
        PUSH(arena, merges.roles, COPY_VIEW);
    sched->graph = *graph;
    Rewrite rewrite = {.arena = arena, .graph = &sched->graph, .merges = &merges};
    drop_unread(&rewrite);
    for (int round = 0; round < MOST_ROUNDS && merge_maps(&rewrite); round++)
        continue;
    add_ports(&rewrite, sched);
    sum_convs(&rewrite);
    merge_siblings(&rewrite);
    merges.nodes_after = count_computing(&sched->graph);
    shorten_reductions(&rewrite, longest_window);
    return merges;
}
