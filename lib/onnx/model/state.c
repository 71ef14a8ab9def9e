// Matches the patterns of --state against the inputs, and checks that each next value fits its state.
#include "onnx/model/state.h"

// Appends to `matched` what each * stands for, which is as little as it can be. Only the last * is ever tried
// again, since a longer match for an earlier one cannot help.
static bool match(Arena *arena, const char *pattern, const char *name, Strings *matched) {
    const char *star = strchrnul(pattern, '*');
    if (!*star)
        return !strcmp(pattern, name);
    if (strncmp(pattern, name, star - pattern) != 0)
        return false;
    for (name += star - pattern; *star;) {
        const char *literal = star + 1;
        star = strchrnul(literal, '*');
        size_t length = star - literal, left = strlen(name);
        size_t skipped = *star || left < length ? 0 : left - length;
        const char *found = memmem(name + skipped, left - skipped, literal, length);
        if (!found)
            return false;
        PUSH(arena, *matched, arena_copy(arena, name, found - name));
        name = found + length;
    }
    return true;
}

static const char *substitute(Arena *arena, const char *pattern, Strings matched) {
    const char *text = "";
    EACH (part, matched) {
        const char *star = strchr(pattern, '*');
        text = arena_printf(arena, "%s%.*s%s", text, (int)(star - pattern), pattern, *part);
        pattern = star + 1;
    }
    return arena_printf(arena, "%s%s", text, pattern);
}

static int count_stars(const char *text) {
    int count = 0;
    for (; (text = strchr(text, '*')); text++)
        count++;
    return count;
}

// A name may have = in it, so each = is tried as the separator. Returns NULL if the argument is not for
// `input`.
static const char *next_name(Arena *arena, const char *argument, const char *input) {
    for (const char *equals = argument; (equals = strchr(equals, '=')); equals++) {
        Strings matched = {0};
        if (!match(arena, arena_copy(arena, argument, equals - argument), input, &matched))
            continue;
        if (count_stars(equals + 1) != matched.count || !equals[1])
            die_usage("--state is '%s', but must be like h=next_h or 'past_*=present_*', with as many * on "
                      "each side",
                      argument);
        return substitute(arena, equals + 1, matched);
    }
    return NULL;
}

static void bind_argument(Traversal *traversal, const char *argument, StatePairs *pairs) {
    Arena *arena = traversal->builder->arena;
    Graph *graph = &traversal->builder->graph;
    if (!strchr(argument, '='))
        die_usage("--state is '%s', but must be like INPUT=OUTPUT", argument);
    EACH (pair, *pairs)
        REQUIRE(!next_name(arena, argument, pair->input), "%s: --state names input '%s' twice",
                traversal->source, pair->input);
    int kept = 0;
    const char *others = "";
    EACH (input, graph->inputs) {
        const char *next = next_name(arena, argument, input->name);
        if (next) {
            REQUIRE(
                strcmp(next, input->name) != 0,
                "%s: --state '%s' feeds input '%s' to itself, so it would never change; name the output that "
                "is its next value",
                traversal->source, argument, next);
            PUSH(arena, *pairs, (StatePair){input->name, traversal_find(traversal, next)});
            PUSH(arena, graph->states, (State){.name = input->name, .tensor = input->tensor});
            graph->tensors.at[input->tensor].kind = TENSOR_STATE;
            continue;
        }
        if (kept < MAX_FAULTS_SHOWN)
            others = arena_printf(arena, "%s%s'%s'", others, kept ? ", " : "", input->name);
        graph->inputs.at[kept++] = *input;
    }
    REQUIRE(kept < graph->inputs.count, "%s: --state '%s' names no run-time input; those left are %s%s",
            traversal->source, argument, kept ? others : "none", kept > MAX_FAULTS_SHOWN ? " and more" : "");
    graph->inputs.count = kept;
}

StatePairs bind_states(Traversal *traversal, Strings arguments) {
    StatePairs pairs = {0};
    EACH (argument, arguments)
        bind_argument(traversal, *argument, &pairs);
    return pairs;
}

bool feeds_state(StatePairs pairs, const char *name) {
    EACH (pair, pairs)
        if (!strcmp(pair->next, name))
            return true;
    return false;
}

static Shape without_ones(Shape shape) {
    Shape rest = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.size[axis] != 1)
            shape_append(&rest, shape.size[axis]);
    return rest;
}

static bool same_but_for_ones(Shape a, Shape b) {
    a = without_ones(a);
    b = without_ones(b);
    return a.rank == b.rank && !memcmp(a.size, b.size, a.rank * sizeof *a.size);
}

void close_states(Traversal *traversal, StatePairs pairs) {
    GraphBuilder *builder = traversal->builder;
    for (int i = 0; i < pairs.count; i++) {
        const StatePair *pair = &pairs.at[i];
        TensorRef state = traversal_demand(traversal, pair->input),
                  next = traversal_known_value(traversal, pair->next);
        REQUIRE(is_present(next) && next.type != &sequence_type, "%s: --state needs '%s' to be a tensor",
                traversal->source, pair->next);
        REQUIRE(same_but_for_ones(shape_of(next), shape_of(state)),
                "%s: --state gives '%s', of shape %s, the value '%s', of shape %s; %s", traversal->source,
                pair->input, shape_text(state), pair->next, shape_text(next),
                VOLUME(next.view) > VOLUME(state.view)
                    ? "a state cannot grow, so export a cache of fixed length that is written at a position"
                    : "the shapes may differ only in axes of size 1");
        REQUIRE(next.type->kind != 'f' || state.type->kind == 'f',
                "%s: --state gives '%s', of type %s, the value '%s', of type %s", traversal->source,
                pair->input, state.type->name, pair->next, next.type->name);
        builder->name = pair->next;
        builder->operation = "Cast";
        Operand value = operand_of(finish_rounding(reshape(next, shape_of(state))));
        ITEM(builder->graph.states, i).next = value;
    }
}
