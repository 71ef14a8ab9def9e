// Spells out a quantiser as steps at the end of its map.
#include "spat/one_width.h"

static int last_value(const Node *map) {
    return map->inputs.count + map->steps.count - 1;
}

// Combines the map's last value with a number.
static void append_step(Arena *arena, Node *map, StepOp op, double number) {
    int value = last_value(map);
    PUSH(arena, map->steps, (Step){.op = STEP_NUMBER, .number = number});
    PUSH(arena, map->steps, (Step){.op = op, .arity = 2, .of = {value, value + 1}});
}

static void append_sign(Arena *arena, Node *map, double scale) {
    append_step(arena, map, STEP_MUL, -1);
    append_step(arena, map, STEP_GREATER, 0);
    append_step(arena, map, STEP_SUB, 0.5);
    append_step(arena, map, STEP_MUL, -2);
    append_step(arena, map, STEP_MUL, scale);
}

// The upper bound is applied to the negated value, since the chip has no minimum.
static void append_rounding(Arena *arena, Node *map, const ValueType *type) {
    append_step(arena, map, STEP_DIVIDE, -type->scale);
    Step round = {.op = STEP_ROUND, .arity = 1, .of = {last_value(map)}};
    PUSH(arena, map->steps, round);
    append_step(arena, map, STEP_MAX, -type_greatest(type));
    append_step(arena, map, STEP_MUL, -1);
    append_step(arena, map, STEP_MAX, type_least(type));
    append_step(arena, map, STEP_MUL, type->scale);
}

void graph_remove_types(Arena *arena, Graph *graph) {
    EACH (node, graph->nodes) {
        const ValueType *type = node_quantizer(graph, node);
        if (type && is_bipolar(type))
            append_sign(arena, node, type->scale);
        else if (type)
            append_rounding(arena, node, type);
        node->weight_bits = 0;
    }
    EACH (tensor, graph->tensors)
        tensor->type = (ValueType){0};
}
