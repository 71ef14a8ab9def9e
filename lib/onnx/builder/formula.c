// Parses a formula into terms, simplifying as it goes, and turns the terms into a map's steps.
#include "onnx/builder/formula.h"

#include "onnx/builder/compute.h"

#include <assert.h>
#include <ctype.h>
#include <float.h>
#include <math.h>

enum { NO_STEP = -1, WORK_PER_FORMULA = 256 };

// name, operands, the step that runs it on the chip, and its value on constants.
#define FUNCTIONS(X)                               \
    X(add, 2, STEP_ADD, a + b)                     \
    X(sub, 2, STEP_SUB, a - b)                     \
    X(mul, 2, STEP_MUL, (a) * (b))                 \
    X(max, 2, STEP_MAX, a > b || isnan(a) ? a : b) \
    X(relu, 1, STEP_RELU, a < 0 ? 0 : a)           \
    X(sigmoid, 1, STEP_SIGMOID, 1 / (1 + exp(-a))) \
    X(tanh, 1, STEP_TANH, tanh(a))                 \
    X(exp, 1, STEP_EXP, exp(a))                    \
    X(log, 1, STEP_LOG, log(a))                    \
    X(reciprocal, 1, STEP_RECIPROCAL, 1 / a)       \
    X(sqrt, 1, STEP_SQRT, sqrt(a))                 \
    X(erf, 1, STEP_ERF, erf(a))                    \
    X(round, 1, STEP_ROUND, rint(a))               \
    X(floor, 1, STEP_FLOOR, floor(a))              \
    X(sin, 1, STEP_SIN, sin(a))                    \
    X(cos, 1, STEP_COS, cos(a))                    \
    X(log1p, 1, STEP_LOG1P, log1p(a))              \
    X(div, 2, STEP_DIVIDE, a / b)                  \
    X(select, 2, STEP_SELECT, b != 0 ? a : 0)      \
    X(greater, 2, STEP_GREATER, a > b)             \
    X(equal, 2, STEP_EQUAL, a == b)                \
    X(less, 2, NO_STEP, a < b)                     \
    X(not, 1, NO_STEP, a == 0)                     \
    X(where, 3, NO_STEP, a != 0 ? b : c)           \
    X(abs, 1, NO_STEP, fabs(a))                    \
    X(trunc, 1, NO_STEP, trunc(a))                 \
    X(pow, 2, NO_STEP, pow(a, b))                  \
    X(fmod, 2, NO_STEP, fmod(a, b))                \
    X(bitand, 2, NO_STEP, (double)(bits_of(a) & bits_of(b)))

static int64_t bits_of(double whole) {
    return fabs(whole) < 0x1p63 ? (int64_t)whole : whole > 0 ? INT64_MAX : INT64_MIN;
}

#define X(name, arity, step, expression)                          \
    static double evaluate_##name(double a, double b, double c) { \
        (void)b, (void)c;                                         \
        return expression;                                        \
    }
FUNCTIONS(X)
#undef X

typedef enum {
#define X(name, arity, step, expression) FUNCTION_##name,
    FUNCTIONS(X)
#undef X
        LEAF
} FunctionId;

static const struct {
    const char *name;
    int arity, step;
    ScalarFunction *function;
} functions[] = {
#define X(name, arity, step, expression) {#name, arity, step, evaluate_##name},
    FUNCTIONS(X)
#undef X
};

// What stands in at run time for a function that has no step. Truth values come only from comparisons, never
// from sums, so that they stay exactly 0 or 1 on a chip that rounds its sums.
static const char *const expansions[LEAF] = {
    [FUNCTION_less] = "greater(b, a)",
    [FUNCTION_not] = "equal(a, 0)",
    [FUNCTION_where] = "select(b, a) + select(c, not(a))",
    [FUNCTION_abs] = "max(a, -a)",
    [FUNCTION_trunc] = "floor(relu(a)) - floor(relu(-a))",
};

// A value, or a function of earlier terms at least one of which is only known at run time.
typedef struct {
    FunctionId function;
    int of[3];
    TensorRef value; // of a function, only the sizes
} FormulaTerm;

typedef struct {
    const char *name;
    size_t length;
    int term;
} FormulaBinding;

typedef struct {
    Arena *arena;
    GraphBuilder *builder;
    const char *at;
    ARRAY(FormulaTerm) terms;
    ARRAY(FormulaBinding) bindings;
} FormulaParser;

static int leaf(FormulaParser *parser, TensorRef value) {
    for (int i = 0; i < parser->terms.count; i++) {
        const FormulaTerm *term = &parser->terms.at[i];
        if (term->function == LEAF && same_value(term->value, value))
            return i;
    }
    return PUSH(parser->arena, parser->terms, (FormulaTerm){LEAF, .value = value});
}

static bool is_known(const FormulaParser *parser, int term) {
    return parser->terms.at[term].function == LEAF && is_constant(parser->terms.at[term].value);
}

static bool equals(const FormulaParser *parser, int term, double element) {
    return is_known(parser, term) && is_all(parser->terms.at[term].value, element);
}

static int parse_sum(FormulaParser *parser);
static int apply(FormulaParser *parser, FunctionId function, const int *of);
#define APPLY(parser, name, ...) apply(parser, FUNCTION_##name, (const int[3]){__VA_ARGS__})

// A term for the same function in fewer or cheaper steps, or -1.
static int simplified(FormulaParser *parser, FunctionId function, int a, int b) {
    bool commutes = function == FUNCTION_add || function == FUNCTION_mul || function == FUNCTION_max;
    if (commutes && is_known(parser, a) && !is_known(parser, b))
        return apply(parser, function, (const int[3]){b, a});
    switch (function) {
    case FUNCTION_add:
    case FUNCTION_sub:
        return equals(parser, b, 0) ? a : -1;
    case FUNCTION_mul:
        return equals(parser, b, 1) ? a : -1;
    case FUNCTION_div:
        return equals(parser, b, 1) ? a : equals(parser, a, 1) ? APPLY(parser, reciprocal, b) : -1;
    case FUNCTION_select:
        if (equals(parser, b, 1) || equals(parser, a, 0))
            return a;
        return equals(parser, b, 0) ? b : -1;
    case FUNCTION_max:
        return equals(parser, b, -INFINITY) ? a : equals(parser, b, 0) ? APPLY(parser, relu, a) : -1;
    default:
        return -1;
    }
}

static int expand(FormulaParser *parser, FunctionId function, const int *of) {
    REQUIRE(expansions[function], "is supported only on constants");
    const char *resume = parser->at;
    parser->at = expansions[function];
    PUSH(parser->arena, parser->bindings, (FormulaBinding){"a", 1, of[0]});
    PUSH(parser->arena, parser->bindings, (FormulaBinding){"b", 1, of[1]});
    PUSH(parser->arena, parser->bindings, (FormulaBinding){"c", 1, of[2]});
    int term = parse_sum(parser);
    parser->bindings.count -= 3;
    parser->at = resume;
    return term;
}

static int apply(FormulaParser *parser, FunctionId function, const int *of) {
    int arity = functions[function].arity, simpler = simplified(parser, function, of[0], of[1]);
    if (simpler >= 0)
        return simpler;
    TensorRef operands[3];
    bool known = true, wide = false;
    for (int i = 0; i < arity; i++) {
        operands[i] = parser->terms.at[of[i]].value;
        known &= is_known(parser, of[i]);
        wide |= needs_doubles(operands[i].type);
    }
    if (known)
        return leaf(parser,
                    evaluate(functions[function].function, wide ? FLOAT64 : FLOAT32, operands, arity));
    if (functions[function].step == NO_STEP)
        return expand(parser, function, of);
    Shape shape = broadcast_shape(operands, arity);
    FormulaTerm term = {
        function, {of[0], of[1]}, {parser->builder, FLOAT32, .view = view_dense(shape.rank, shape.size)}};
    for (int i = 0; i < parser->terms.count; i++)
        if (parser->terms.at[i].function == function &&
            !memcmp(parser->terms.at[i].of, term.of, sizeof term.of))
            return i;
    return PUSH(parser->arena, parser->terms, term);
}

// ---- Parsing. Formulas are the importer's own, so a malformed one is a broken invariant.

static bool consume(FormulaParser *parser, char wanted) {
    parser->at += strspn(parser->at, " ");
    return *parser->at == wanted && parser->at++;
}

static void expect(FormulaParser *parser, char wanted) {
    if (!consume(parser, wanted))
        abort();
}

static FormulaBinding parse_name(const char **at) {
    FormulaBinding binding = {.name = *at += strspn(*at, " ")};
    for (; isalnum((unsigned char)**at) || **at == '_'; ++*at)
        binding.length++;
    return binding;
}

static int parse_call(FormulaParser *parser, FormulaBinding name) {
    FunctionId function = 0;
    while (strlen(functions[function].name) != name.length ||
           strncmp(functions[function].name, name.name, name.length) != 0)
        if (++function == LEAF)
            abort();
    int of[3] = {0};
    for (int i = 0; i < functions[function].arity; i++) {
        of[i] = parse_sum(parser);
        expect(parser, i + 1 < functions[function].arity ? ',' : ')');
    }
    return apply(parser, function, of);
}

static int parse_factor(FormulaParser *parser) {
    if (consume(parser, '-')) {
        int operand = parse_factor(parser);
        return APPLY(parser, mul, operand, leaf(parser, number(parser->builder, -1)));
    }
    if (consume(parser, '(')) {
        int inner = parse_sum(parser);
        expect(parser, ')');
        return inner;
    }
    if (isdigit((unsigned char)*parser->at))
        return leaf(parser, number(parser->builder, strtod(parser->at, (char **)&parser->at)));
    FormulaBinding name = parse_name(&parser->at);
    if (consume(parser, '('))
        return parse_call(parser, name);
    for (int i = parser->bindings.count - 1; i >= 0; i--) {
        const FormulaBinding *binding = &parser->bindings.at[i];
        if (binding->length == name.length && !strncmp(binding->name, name.name, name.length))
            return binding->term;
    }
    abort();
}

static int parse_product(FormulaParser *parser) {
    int left = parse_factor(parser);
    for (bool divides; (divides = consume(parser, '/')) || consume(parser, '*');)
        left =
            apply(parser, divides ? FUNCTION_div : FUNCTION_mul, (const int[3]){left, parse_factor(parser)});
    return left;
}

static int parse_sum(FormulaParser *parser) {
    int left = parse_product(parser);
    for (bool subtracts; (subtracts = consume(parser, '-')) || consume(parser, '+');)
        left = apply(parser, subtracts ? FUNCTION_sub : FUNCTION_add,
                     (const int[3]){left, parse_product(parser)});
    return left;
}

static int parse_formula(FormulaParser *parser) {
    for (;;) {
        const char *start = parser->at;
        FormulaBinding binding = parse_name(&parser->at);
        if (!consume(parser, '=')) {
            parser->at = start;
            return parse_sum(parser);
        }
        binding.term = parse_sum(parser);
        PUSH(parser->arena, parser->bindings, binding);
        expect(parser, ';');
    }
}

// ---- From terms to a map

static bool is_number(const FormulaTerm *term) {
    return term->function == LEAF && is_uniform(term->value) && fabs(constant_at(term->value, 0)) <= FLT_MAX;
}

// The terms that `root` needs. One that is broadcast, such as a row's reciprocal, becomes a map of
// its own, so that it is computed once.
static TensorRef emit_map(FormulaParser *parser, int root);
static bool *needed_terms(FormulaParser *parser, int root) {
    FormulaTerm *terms = parser->terms.at;
    bool *needed = NEW(parser->arena, bool, root + 1);
    needed[root] = true;
    for (int i = root; i >= 0; i--) {
        if (!needed[i] || terms[i].function == LEAF)
            continue;
        if (VOLUME(terms[i].value.view) < VOLUME(terms[root].value.view))
            terms[i] = (FormulaTerm){LEAF, .value = emit_map(parser, i)};
        else
            for (int k = 0; k < functions[terms[i].function].arity; k++)
                needed[terms[i].of[k]] = true;
    }
    return needed;
}

static TensorRef emit_map(FormulaParser *parser, int root) {
    const FormulaTerm *terms = parser->terms.at;
    if (terms[root].function == LEAF)
        return terms[root].value;
    if (!VOLUME(terms[root].value.view))
        return constant_new(parser->builder, FLOAT32, shape_of(terms[root].value));
    bool *needed = needed_terms(parser, root);
    int *slot = NEW(parser->arena, int, root + 1);
    ARRAY(TensorRef) inputs = {0};
    ARRAY(Step) steps = {0};
    for (int i = 0; i <= root; i++)
        if (needed[i] && terms[i].function == LEAF && !is_number(&terms[i])) {
            slot[i] = PUSH(parser->arena, inputs, terms[i].value);
            needed[i] = false;
        }
    for (int i = 0; i <= root; i++) {
        if (!needed[i])
            continue;
        Step step = {.op =
                         terms[i].function == LEAF ? STEP_NUMBER : (StepOp)functions[terms[i].function].step};
        if (step.op == STEP_NUMBER)
            step.number = (float)constant_at(terms[i].value, 0);
        for (; step.arity < step_arity[step.op]; step.arity++)
            step.of[step.arity] = slot[terms[i].of[step.arity]];
        slot[i] = inputs.count + PUSH(parser->arena, steps, step);
    }
    assert(inputs.count);
    return map_values(inputs.at, inputs.count, steps.at, steps.count);
}

TensorRef formula(const char *text, const char *names, const TensorRef *values) {
    GraphBuilder *builder = values->builder;
    charge_work(builder, WORK_PER_FORMULA);
    FormulaParser parser = {.arena = arena_new(builder->arena), builder, text};
    ARRAY(TensorRef) present = {0};
    for (const TensorRef *value = values; *names; value++, names += *names == ',') {
        FormulaBinding binding = parse_name(&names);
        if (!is_present(*value))
            continue;
        binding.term = leaf(&parser, *value);
        PUSH(parser.arena, parser.bindings, binding);
        PUSH(parser.arena, present, *value);
    }
    // Simplification may drop the operand that gave the result its shape.
    Shape shape = broadcast_shape(present.at, present.count);
    int root = parse_formula(&parser);
    assert(!*parser.at);
    TensorRef result = broadcast(emit_map(&parser, root), shape);
    arena_free(parser.arena);
    return result;
}
