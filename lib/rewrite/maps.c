// Merges each map into the map that alone reads it. A value with two readers is still computed once.
#include "rewrite/rewriter.h"

#include "base/number.h"
#include "spat/region.h"
#include "tuning/tuning.h"

static int input_number(Arena *arena, Node *map, Operand operand) {
    for (int i = 0; i < map->inputs.count; i++)
        if (!memcmp(&map->inputs.at[i], &operand, sizeof operand))
            return i;
    return PUSH(arena, map->inputs, operand);
}

// Appends `map`'s steps to `fused`, given the numbers there of its inputs. Returns that of its result.
static int append_steps(Arena *arena, Node *fused, const Node *map, Ints *numbers) {
    int first = fused->steps.count;
    if (first && strcmp(map->name, fused->origins.count ? LAST(fused->origins).name : fused->name) != 0)
        PUSH(arena, fused->origins, (StepOrigin){first, map->name, map->operation});
    EACH (origin, map->origins)
        PUSH(arena, fused->origins,
             (StepOrigin){first + origin->first_step, origin->name, origin->operation});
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
    const View *view = &consumer->inputs.at[which].view;
    const Tensor *tensors = graph->tensors.at;
    if (node_quantizer(graph, producer) ||
        is_index_tensor(&tensors[producer->result]) != is_index_tensor(&tensors[consumer->result]))
        return false;
    if (!producer->steps.count ||
        (!consumer->steps.count && (!node_quantizer(graph, consumer) || consumer->inputs.count > 1)) ||
        !view_permutes(view, VOLUME(*result_shape(graph, producer))) ||
        consumer->steps.count + consumer->inputs.count + producer->steps.count + producer->inputs.count >
            MOST_MERGED_VALUES)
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

bool merge_maps(Rewriter *rewriter) {
    int before = rewriter->merges->hits[MERGE_MAPS];
    begin_pass(rewriter);
    EACH (node, rewriter->old) {
        Node *reader = sole_reader(rewriter, node);
        bool fused = false;
        for (int i = 0; node->kind == NODE_MAP && reader && reader->kind == NODE_MAP &&
                        i < reader->inputs.count && !fused;
             i++)
            fused = reader->inputs.at[i].tensor == node->result &&
                    fuse(rewriter->arena, rewriter->graph, reader, i, node);
        rewriter->merges->hits[MERGE_MAPS] += fused;
        if (!fused)
            keep_node(rewriter, *node);
    }
    return rewriter->merges->hits[MERGE_MAPS] > before;
}
