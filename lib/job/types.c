// Gives each tensor of a mapping its type, by one rule: what feeds a crossbar is narrow, and the rest is as
// wide as its layer's sums. A type that the model has stated stands.
//
// Rounding commutes with copies and maxima, so a tensor is narrowed before those on its way to the crossbar,
// and they move fewer bytes. Tensors that reach one crossbar together, as the parts of a concatenation do,
// share a scale.
//
// An input may be a small signal on a large offset, as a pressure in pascals is. So an input that a map adds
// to or subtracts from stays in float32 until that map has run.
#include "job/mapping.h"

#include "base/number.h"
#include "spat/uses.h"

// By tensor. Those that share a scale form a tree, whose root has their width and their type.
typedef struct {
    bool is_sums; // a conv's result or a view of it, whose parts have still to be added
    int parent, bits, type;
} Narrowing;

typedef struct {
    Arena *arena;
    const Mapping *mapping;
    Typing *typing;
    const TensorUses *uses;
    Narrowing *narrowings;
    bool *is_centred; // by tensor: an input from which an offset may be taken, or the result of that
    Interner shared_types;
    Ints shared_numbers;
} Typer;

// A width of the weights that the model states comes first, then the layer's own widths, then the target's.
Widths node_widths(const Mapping *mapping, const Node *node) {
    Widths widths = target_widths(&mapping->target);
    const Widths *own = &mapping->methods.at[node - mapping->graph.nodes.at].widths;
    if (own->activation > widths.activation)
        widths.sum = MAX(widths.sum, default_sum_bits(own->activation));
    int weight = node->weight_bits ? node->weight_bits : own->weight;
    return (Widths){weight ? weight : widths.weight, own->activation ? own->activation : widths.activation,
                    own->sum ? own->sum : widths.sum};
}

Widths conv_widths(const Mapping *mapping, const Node *conv) {
    const Typing *typing = &mapping->typing;
    const NodeTypes *types = &typing->nodes[conv - mapping->graph.nodes.at];
    return (Widths){typing->types.at[types->weights].bits, typing->types.at[types->operands].bits,
                    typing->types.at[typing->tensors[conv->result]].bits};
}

static bool has_one_width(const Mapping *mapping) {
    bool has_one = is_one_width(target_widths(&mapping->target));
    EACH (node, mapping->graph.nodes) {
        Widths widths = node_widths(mapping, node);
        has_one &= is_one_width(widths) && widths.sum == mapping->target.bits;
    }
    EACH (tensor, mapping->graph.tensors)
        has_one &= !tensor->type.bits;
    return has_one;
}

// Lists equal types once. Types that calibration gives a scale cannot be shared so, since each has its own.
static int shared_type(Typer *typer, ValueType type) {
    double key[] = {type.kind, type.bits, type.zero_point, type.scale};
    int number = intern(&typer->shared_types, key, sizeof key);
    if (number == typer->shared_numbers.count)
        PUSH(typer->shared_types.arena, typer->shared_numbers,
             PUSH(typer->arena, typer->typing->types, type));
    return ITEM(typer->shared_numbers, number);
}

static int sum_type(Typer *typer, Widths widths) {
    return shared_type(typer,
                       (ValueType){.kind = widths.sum > 8 ? KIND_FLOAT : KIND_FIXED, .bits = widths.sum});
}

static int calibrated_type(Typer *typer, int bits) {
    return PUSH(typer->arena, typer->typing->types, (ValueType){.kind = KIND_SIGNED, .bits = bits});
}

static bool is_integer(const Typer *typer, int type) {
    return type != NO_TYPE && is_integer_type(&ITEM(typer->typing->types, type));
}

// Only fixed-point sums that are as wide as the activations can feed a crossbar as they are.
static bool needs_narrowing(Widths widths) {
    return widths.sum > 8 || widths.activation != widths.sum;
}

static Narrowing *root_of(const Typer *typer, int tensor) {
    Narrowing *all = typer->narrowings;
    while (all[tensor].parent != tensor)
        tensor = all[tensor].parent = all[all[tensor].parent].parent;
    return &all[tensor];
}

static void share_scale(Typer *typer, int tensor, int other) {
    Narrowing *first = root_of(typer, tensor), *second = root_of(typer, other);
    first->bits = MAX(first->bits, second->bits);
    second->parent = first->parent;
}

static bool may_narrow(const Typer *typer, int tensor) {
    const Tensor *tensors = typer->mapping->graph.tensors.at;
    return tensor != ZEROS && !typer->narrowings[tensor].is_sums && tensors[tensor].kind != TENSOR_CONSTANT &&
           tensors[tensor].kind != TENSOR_STATE && !tensors[tensor].type.bits;
}

static void find_sums(Typer *typer) {
    const Mapping *mapping = typer->mapping;
    EACH (node, mapping->graph.nodes) {
        bool *is_sums = &typer->narrowings[node->result].is_sums;
        *is_sums = node->kind == NODE_CONV;
        if (mapping->methods.at[node - mapping->graph.nodes.at].method == METHOD_VIEW)
            EACH (piece, node->pieces)
                *is_sums |= piece->from.tensor != ZEROS && typer->narrowings[piece->from.tensor].is_sums;
    }
}

// Goes from the crossbars back to the tensors that feed them. Convs with the same weights may share
// crossbars, so their inputs share a scale.
static void find_narrow_tensors(Typer *typer, Arena *scratch) {
    const Graph *graph = &typer->mapping->graph;
    int *earlier_inputs = NEW(scratch, int, graph->tensors.count); // by weights: a conv's input, plus one
    for (int number = graph->nodes.count - 1; number >= 0; number--) {
        const Node *node = &graph->nodes.at[number];
        Widths widths = node_widths(typer->mapping, node);
        if (node->kind == NODE_CONV && needs_narrowing(widths) &&
            may_narrow(typer, node->inputs.at->tensor)) {
            int input = node->inputs.at->tensor, *earlier = &earlier_inputs[node->inputs.at[1].tensor];
            root_of(typer, input)->bits = MAX(root_of(typer, input)->bits, widths.activation);
            share_scale(typer, input, *earlier && !node->has_computed_weights ? *earlier - 1 : input);
            *earlier = input + 1;
        }
        if (node->has_computed_weights && needs_narrowing(widths) &&
            may_narrow(typer, node->inputs.at[1].tensor)) {
            Narrowing *weights = root_of(typer, node->inputs.at[1].tensor);
            weights->bits = MAX(weights->bits, widths.weight);
        }
        for (int i = 0;
             node_only_selects(node) && root_of(typer, node->result)->bits && i < node_operand_count(node);
             i++) {
            int source = node_operand(node, i)->tensor;
            if (may_narrow(typer, source) && (node->kind == NODE_COPY || typer->uses[source].readers == 1))
                share_scale(typer, node->result, source);
        }
    }
}

static bool adds_or_subtracts(const Node *node) {
    bool does = false;
    EACH (step, node->steps)
        does |= step->op == STEP_ADD || step->op == STEP_SUB;
    return node->kind == NODE_MAP && does;
}

static void find_centred_inputs(Typer *typer, Arena *scratch) {
    const Graph *graph = &typer->mapping->graph;
    enum { ONLY_CONSTANTS = -1, COMPUTED = -2 };
    int *origins = NEW(scratch, int, graph->tensors.count); // by tensor: the input that it is a copy of
    for (int tensor = 0; tensor < graph->tensors.count; tensor++)
        origins[tensor] = graph->tensors.at[tensor].kind == TENSOR_INPUT ? tensor : ONLY_CONSTANTS;
    EACH (state, graph->states)
        origins[state->tensor] = COMPUTED;
    EACH (node, graph->nodes) {
        int origin = ONLY_CONSTANTS;
        for (int i = 0; i < node_operand_count(node); i++) {
            int tensor = node_operand(node, i)->tensor;
            if (tensor != ZEROS && origins[tensor] != ONLY_CONSTANTS)
                origin = origin == ONLY_CONSTANTS || origin == origins[tensor] ? origins[tensor] : COMPUTED;
        }
        if (origin >= 0 && adds_or_subtracts(node))
            typer->is_centred[origin] = typer->is_centred[node->result] = true;
        origins[node->result] = node->kind == NODE_COPY ? origin : COMPUTED;
    }
}

// The sums' widths, but for float32 in place of the 16-bit float.
static Widths in_full_precision(Widths widths) {
    widths.sum = widths.sum == 16 ? 32 : widths.sum;
    return widths;
}

// The type in which a new tensor is stored.
static int stored_type(Typer *typer, int tensor, Widths widths) {
    const ValueType *stated = &typer->mapping->graph.tensors.at[tensor].type;
    if (stated->bits)
        return shared_type(typer, *stated);
    Narrowing *root = root_of(typer, tensor);
    if (root->bits && root->type == NO_TYPE)
        root->type = calibrated_type(typer, root->bits);
    return root->bits ? root->type : sum_type(typer, widths);
}

// The type that the node's operands have in common, or `otherwise`. It is NO_TYPE if all are constants.
static int common_type(const Typer *typer, const Node *node, int otherwise) {
    int common = NO_TYPE;
    for (int i = 0; i < node_operand_count(node); i++) {
        int tensor = node_operand(node, i)->tensor,
            type = tensor == ZEROS ? NO_TYPE : typer->typing->tensors[tensor];
        if (type != NO_TYPE && common != NO_TYPE && type != common)
            return otherwise;
        common = type == NO_TYPE ? common : type;
    }
    return common;
}

// Whether a crossbar can take the type as it is, where `bits` are asked for. The model's own types stand.
static bool serves_as(const Typer *typer, int type, int bits) {
    return is_integer(typer, type) &&
           (ITEM(typer->typing->types, type).scale != 0 || ITEM(typer->typing->types, type).bits == bits);
}

static void type_conv(Typer *typer, const Node *conv, Widths widths, NodeTypes *types) {
    int input = typer->typing->tensors[conv->inputs.at->tensor];
    if (serves_as(typer, input, widths.activation))
        types->operands = input;
    else if (needs_narrowing(widths))
        types->operands = calibrated_type(typer, widths.activation);
    int weights = typer->typing->tensors[conv->inputs.at[1].tensor];
    if (!conv->has_computed_weights)
        types->weights = shared_type(typer, (ValueType){.kind = KIND_SIGNED, .bits = widths.weight});
    else if (serves_as(typer, weights, widths.weight))
        types->weights = weights;
    else
        types->weights = calibrated_type(typer, widths.weight);
    typer->typing->tensors[conv->result] = sum_type(typer, widths);
}

static void type_node(Typer *typer, int number) {
    const Node *node = &typer->mapping->graph.nodes.at[number];
    Widths widths = node_widths(typer->mapping, node);
    NodeTypes *types = &typer->typing->nodes[number];
    int *result = &typer->typing->tensors[node->result];
    *types = (NodeTypes){
        sum_type(typer, typer->is_centred[node->result] ? in_full_precision(widths) : widths), NO_TYPE};
    if (node->kind == NODE_CONV) {
        type_conv(typer, node, widths, types);
        return;
    }
    *result = stored_type(typer, node->result, widths);
    int common = common_type(typer, node, *result);
    bool is_view = typer->mapping->methods.at[number].method == METHOD_VIEW;
    if (node->kind == NODE_SCATTER && node_reads_state(&typer->mapping->graph, node))
        *result = types->operands = typer->typing->tensors[node->inputs.at[TABLE].tensor];
    else if (is_view || (node_only_selects(node) && is_integer(typer, common)))
        *result = types->operands = common;
    else if (is_index_tensor(&typer->mapping->graph.tensors.at[node->result]))
        types->operands = *result;
    else if (node->kind == NODE_MAP && !node->steps.count && common != NO_TYPE) // it only converts
        types->operands = common;
    else if (node->kind == NODE_COPY)
        types->operands = *result = is_integer(typer, *result) || common == NO_TYPE ? *result : common;
}

void assign_types(Arena *arena, Mapping *mapping) {
    const Graph *graph = &mapping->graph;
    Typing *typing = &mapping->typing;
    *typing = (Typing){.tensors = NEW(arena, int, graph->tensors.count),
                       .nodes = NEW(arena, NodeTypes, graph->nodes.count)};
    if (has_one_width(mapping)) {
        PUSH(arena, typing->types, (ValueType){.kind = KIND_SIGNED, .bits = mapping->target.bits});
        return;
    }
    Arena *scratch = arena_new(arena);
    Typer typer = {arena,
                   mapping,
                   typing,
                   graph_count_uses(scratch, graph),
                   NEW(scratch, Narrowing, graph->tensors.count),
                   NEW(scratch, bool, graph->tensors.count),
                   .shared_types = {.arena = scratch}};
    for (int tensor = 0; tensor < graph->tensors.count; tensor++) {
        typer.narrowings[tensor] = (Narrowing){.parent = tensor, .type = NO_TYPE};
        typing->tensors[tensor] = NO_TYPE;
    }
    find_sums(&typer);
    find_narrow_tensors(&typer, scratch);
    find_centred_inputs(&typer, scratch);
    Widths widths = target_widths(&mapping->target);
    EACH (input, graph->inputs)
        typing->tensors[input->tensor] = stored_type(
            &typer, input->tensor, typer.is_centred[input->tensor] ? in_full_precision(widths) : widths);
    EACH (state, graph->states)
        typing->tensors[state->tensor] = stored_type(&typer, state->tensor, widths);
    for (int number = 0; number < graph->nodes.count; number++)
        type_node(&typer, number);
    arena_free(scratch);
}
