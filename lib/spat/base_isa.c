// Replaces comparisons, selections and divisions by constants with sums, products and maxima.
#include "spat/base_isa.h"

#include "base/number.h"

#include <math.h>

typedef struct {
    Arena *arena;
    Graph *graph;
    ARRAY(float *) constants; // by tensor; empty without data
    int *reciprocals;         // by tensor: the constant that holds its reciprocals, or 0
    Node map;                 // the replacement that is being built
} MapExpansion;

static int append(MapExpansion *expansion, Step step) {
    return expansion->map.inputs.count + PUSH(expansion->arena, expansion->map.steps, step);
}

static int append_number(MapExpansion *expansion, float number) {
    return append(expansion, (Step){.op = STEP_NUMBER, .number = number});
}

static int append_binary(MapExpansion *expansion, StepOp op, int a, int b) {
    return append(expansion, (Step){.op = op, .arity = 2, .of = {a, b}});
}

static int append_relu(MapExpansion *expansion, int a) {
    return append(expansion, (Step){.op = STEP_RELU, .arity = 1, .of = {a}});
}

static int negate(MapExpansion *expansion, int a) {
    return append_binary(expansion, STEP_MUL, a, append_number(expansion, -1));
}

static int one_minus(MapExpansion *expansion, int a) {
    return append_binary(expansion, STEP_SUB, append_number(expansion, 1), a);
}

// Two factors of 1e30 take the least positive float past 1, and take 1 to infinity. Zero stays zero.
static int amplify(MapExpansion *expansion, int a) {
    int factor = append_number(expansion, 1e30f);
    return append_binary(expansion, STEP_MUL, append_binary(expansion, STEP_MUL, a, factor), factor);
}

// Exactly 1 or 0, for a value that is not negative.
static int is_zero(MapExpansion *expansion, int a) {
    return append_relu(expansion, one_minus(expansion, amplify(expansion, a)));
}

static bool is_constant_input(const MapExpansion *expansion, int value) {
    const Node *map = &expansion->map;
    return value < map->inputs.count &&
           expansion->graph->tensors.at[ITEM(map->inputs, value).tensor].kind == TENSOR_CONSTANT;
}

// A constant, such as a mask's fill value, may be infinite, and infinity times 0 is NaN. So a constant is
// clamped between bounds that are infinite where it is selected and 0 elsewhere.
static int expand_select(MapExpansion *expansion, int a, int condition) {
    if (!is_constant_input(expansion, a))
        return append_binary(expansion, STEP_MUL, a, condition);
    int bound = negate(expansion, amplify(expansion, condition));
    int clamped_below = append_binary(expansion, STEP_MAX, a, bound);
    return negate(expansion, append_binary(expansion, STEP_MAX, negate(expansion, clamped_below), bound));
}

static int reciprocal_tensor(MapExpansion *expansion, int tensor) {
    if (expansion->reciprocals[tensor])
        return expansion->reciprocals[tensor];
    Tensor like = expansion->graph->tensors.at[tensor];
    if (expansion->constants.count) {
        float *elements = NEW(expansion->arena, float, VOLUME(like.shape));
        for (int i = 0; i < VOLUME(like.shape); i++)
            elements[i] = 1 / expansion->constants.at[tensor][i];
        PUSH(expansion->arena, expansion->constants, elements);
    }
    return expansion->reciprocals[tensor] = PUSH(expansion->arena, expansion->graph->tensors, like);
}

// The value that holds the divisor's reciprocal, or -1 if the divisor is only known at run time.
static int reciprocal_value(MapExpansion *expansion, int divisor) {
    Node *map = &expansion->map;
    if (is_constant_input(expansion, divisor)) {
        int twin = divisor + map->inputs.count / 2;
        map->inputs.at[twin].tensor = reciprocal_tensor(expansion, ITEM(map->inputs, divisor).tensor);
        return twin;
    }
    if (divisor < map->inputs.count || ITEM(map->steps, divisor - map->inputs.count).op != STEP_NUMBER)
        return -1;
    float reciprocal = 1 / (float)ITEM(map->steps, divisor - map->inputs.count).number;
    if (isinf(reciprocal)) // which a number step cannot hold
        return amplify(expansion, append_number(expansion, copysignf(1, reciprocal)));
    return append_number(expansion, reciprocal);
}

// The value that stands for the step, or -1 if there is none.
static int expand_step(MapExpansion *expansion, Step step) {
    int a = step.of[0], b = step.of[1];
    switch (step.op) {
    case STEP_GREATER: {
        int excess = append_relu(expansion, append_binary(expansion, STEP_SUB, a, b));
        return one_minus(expansion, is_zero(expansion, excess));
    }
    case STEP_EQUAL: {
        int above = append_binary(expansion, STEP_SUB, a, b),
            below = append_binary(expansion, STEP_SUB, b, a);
        return is_zero(expansion, append_binary(expansion, STEP_MAX, above, below));
    }
    case STEP_SELECT:
        return expand_select(expansion, a, b);
    case STEP_DIVIDE: {
        int reciprocal = reciprocal_value(expansion, b);
        return reciprocal < 0 ? -1 : append_binary(expansion, STEP_MUL, a, reciprocal);
    }
    default:
        return variant_is_extension(step_instructions[step.op].variant) ? -1 : append(expansion, step);
    }
}

static void expand_map(MapExpansion *expansion, Node *map) {
    Arena *arena = expansion->arena;
    expansion->map = (Node){.kind = NODE_MAP, map->name, map->operation, map->result};
    // Inputs are numbered before steps, so each gets a twin now, in case its reciprocal is needed.
    for (int i = 0; i < 2 * map->inputs.count; i++)
        PUSH(arena, expansion->map.inputs, map->inputs.at[i % map->inputs.count]);
    Ints renumbered = {0};
    for (int i = 0; i < map->inputs.count; i++)
        PUSH(arena, renumbered, i);
    EACH (original, map->steps) {
        Step step = *original;
        for (int i = 0; i < step.arity; i++)
            step.of[i] = ITEM(renumbered, step.of[i]);
        int value = expand_step(expansion, step);
        REQUIRE(value >= 0, "'%s' (%s) needs the extension %s, which the base ISA lacks; drop --base-isa",
                map->name, map->operation, step_names[step.op]);
        PUSH(arena, renumbered, value);
    }
    *map = expansion->map;
    map_remove_unused(arena, map);
}

static bool uses_extension(const Node *node) {
    EACH (step, node->steps)
        if (variant_is_extension(step_instructions[step->op].variant))
            return true;
    return false;
}

float **graph_restrict_to_base_isa(Arena *arena, Graph *graph, float **constants) {
    MapExpansion expansion = {arena, graph, .reciprocals = NEW(arena, int, graph->tensors.count)};
    for (int tensor = 0; constants && tensor < graph->tensors.count; tensor++)
        PUSH(arena, expansion.constants, constants[tensor]);
    EACH (node, graph->nodes)
        if (uses_extension(node))
            expand_map(&expansion, node);
    return expansion.constants.at;
}
