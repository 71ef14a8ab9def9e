// Gives every input a type and a shape, and makes it a run-time tensor or a constant.
#include "onnx/model/inputs.h"

#include "base/shell.h"
#include "tensor/dense.h"

#include <ctype.h>
#include <math.h>

// One of the model's inputs, or a value that --input makes one.
typedef struct {
    const char *name;
    const Onnx__TensorType *declared; // may be NULL
    const ElementType *type;          // NULL if it is not known, or is no type of real numbers
    Shape shape;
    bool has_shape, is_cut;
    Dense fixed; // its `at` is NULL unless --fix gives it a value
} InputPlan;

typedef struct {
    Arena *arena;
    const char *source;
    ARRAY(InputPlan) inputs;
    Interner symbols;  // the names of the dimensions that an option has sized
    Ints symbol_sizes; // by symbol
} InputPlans;

// ---- Shapes

static const Onnx__Shape *declared_shape(const InputPlan *input) {
    return input->declared ? input->declared->shape : NULL;
}

// As "1x3x<height>x?". For an option, a symbol is ? too, and an open first dimension is 1.
static const char *declared_text(Arena *arena, const Onnx__Shape *declared, bool as_option) {
    const char *text = "";
    for (size_t i = 0; i < declared->n_dim; i++) {
        const char *symbol = text_or_empty(declared->dim[i]->dim_param), *size = "?";
        if (declared->dim[i]->dim_value > 0 || (as_option && !i))
            size = arena_printf(arena, "%lld", (long long)MAX(declared->dim[i]->dim_value, 1));
        else if (!as_option && *symbol && strcmp(symbol, "?") != 0)
            size = arena_printf(arena, "<%s>", symbol);
        text = arena_printf(arena, "%s%s%s", text, i ? "x" : "", size);
    }
    return declared->n_dim ? text : "scalar";
}

static Shape parse_shape(const char *option) {
    Shape shape = {0};
    for (char *at = strrchr(option, '='); *at && strcmp(at, "=scalar") != 0;) {
        long long size = isdigit((unsigned char)at[1]) ? strtoll(at + 1, &at, 10) : 0;
        if (size < 1 || (*at && *at != 'x' && *at != ','))
            die_usage("--shape is '%s', but must be like NAME=1x3x224x224", option);
        shape_append(&shape, size);
    }
    return shape;
}

static bool suits(const Onnx__Shape *declared, const Shape *shape) {
    if (declared->n_dim != (size_t)shape->rank)
        return false;
    for (int axis = 0; axis < shape->rank; axis++)
        if (declared->dim[axis]->dim_value > 0 && declared->dim[axis]->dim_value != shape->size[axis])
            return false;
    return true;
}

// A named dimension that one input is given has that size in the others too.
static void set_shape(InputPlans *plans, InputPlan *input, Shape shape, const char *option) {
    input->shape = shape;
    input->has_shape = true;
    const Onnx__Shape *declared = declared_shape(input);
    if (!declared || input->is_cut) // what a model says of its inner values is only a hint
        return;
    REQUIRE(suits(declared, &shape), "%s: %s gives input '%s' the shape %s, but the model fixes it as %s",
            plans->source, option, input->name, sizes_text(plans->arena, shape.rank, shape.size),
            declared_text(plans->arena, declared, false));
    for (int axis = 0; axis < shape.rank; axis++) {
        const char *symbol = text_or_empty(declared->dim[axis]->dim_param);
        if (*symbol && strcmp(symbol, "?") != 0 &&
            intern(&plans->symbols, symbol, strlen(symbol)) == plans->symbol_sizes.count)
            PUSH(plans->arena, plans->symbol_sizes, shape.size[axis]);
    }
}

static Shape input_shape(const InputPlans *plans, const InputPlan *input) {
    if (input->has_shape)
        return input->shape;
    Arena *arena = plans->arena;
    const Onnx__Shape *declared = declared_shape(input);
    REQUIRE(declared, "%s: input '%s' has no shape; give one, as in --shape %s=1x3x224x224", plans->source,
            input->name, shell_word(arena, input->name));
    REQUIRE(declared->n_dim <= MAX_RANK, "%s: input '%s' has more than the limit of %d axes", plans->source,
            input->name, MAX_RANK);
    int64_t sizes[MAX_RANK];
    for (size_t axis = 0; axis < declared->n_dim; axis++) {
        const char *symbol = text_or_empty(declared->dim[axis]->dim_param);
        int sized = intern_find(&plans->symbols, symbol, strlen(symbol));
        int64_t stated = declared->dim[axis]->dim_value;
        sizes[axis] = stated > 0 ? stated : sized >= 0 ? plans->symbol_sizes.at[sized] : !axis;
        REQUIRE(sizes[axis], "%s: input '%s' has the open shape %s; add --shape %s=%s with a size for each ?",
                plans->source, input->name, declared_text(arena, declared, false),
                shell_word(arena, input->name), declared_text(arena, declared, true));
    }
    Shape shape = {.rank = (int)declared->n_dim};
    dense_sizes(shape.rank, sizes, shape.size,
                arena_printf(arena, "%s: input '%s'", plans->source, input->name));
    return shape;
}

// ---- Options

// What follows NAME= in an option's argument, or NULL if it begins otherwise. A name may have = in it.
static const char *value_for(const char *argument, const char *name) {
    size_t length = strlen(name);
    return !strncmp(argument, name, length) && argument[length] == '=' ? argument + length + 1 : NULL;
}

static InputPlan *input_named_by(const InputPlans *plans, const char *option, const char *argument,
                                 const char *example) {
    enum { MOST_NAMES_SHOWN = 8 };
    if (!strchr(argument, '='))
        die_usage("%s is '%s', but must be like %s", option, argument, example);
    InputPlan *found = NULL;
    EACH (input, plans->inputs)
        if (value_for(argument, input->name) && (!found || strlen(input->name) > strlen(found->name)))
            found = input;
    if (found)
        return found;
    const char *names = plans->inputs.count ? "" : "none";
    for (int i = 0; i < MIN(plans->inputs.count, MOST_NAMES_SHOWN); i++)
        names = arena_printf(plans->arena, "%s%s'%s'", names, i ? ", " : "", plans->inputs.at[i].name);
    die("%s: %s names '%.*s', which is no input; the model has %s", plans->source, option,
        (int)(strrchr(argument, '=') - argument), argument, names);
}

// A number fills the input's shape, and so does a file of one element.
static void fix_input(InputPlans *plans, const char *argument) {
    InputPlan *input = input_named_by(plans, "--fix", argument, "NAME=16000 or NAME=FILE");
    const char *text = value_for(argument, input->name);
    if (!*text || input->fixed.at)
        die_usage("--fix must give '%s' one value", input->name);
    char *end;
    double *number = NEW(plans->arena, double, 1);
    *number = strtod(text, &end);
    if (*end)
        input->fixed = dense_read(plans->arena, text);
    else
        dense_fill(plans->arena, &input->fixed, FLOAT64, number);
    Shape shape = {0};
    for (int axis = 0; axis < input->fixed.rank; axis++)
        shape_append(&shape, input->fixed.size[axis]);
    const Onnx__Shape *declared = declared_shape(input);
    bool states_shape =
        *end && (VOLUME(shape) != 1 || (!input->has_shape && declared && suits(declared, &shape)));
    REQUIRE(!states_shape || !input->has_shape || !memcmp(&shape, &input->shape, sizeof shape),
            "%s: --shape and --fix give input '%s' different shapes", plans->source, input->name);
    if (states_shape || (!declared && !input->has_shape && !input->is_cut))
        set_shape(plans, input, shape, "--fix");
}

static InputPlan *plan_of(InputPlans *plans, const char *name) {
    EACH (input, plans->inputs)
        if (!strcmp(input->name, name))
            return input;
    return NULL;
}

static void add_plan(InputPlans *plans, const char *name, const Onnx__ValueInfo *info, bool is_cut) {
    const Onnx__TensorType *declared = info && info->type ? info->type->tensor_type : NULL;
    const ElementType *type = declared ? element_type(declared->elem_type) : is_cut ? FLOAT32 : NULL;
    PUSH(plans->arena, plans->inputs, (InputPlan){name, declared, type, .is_cut = is_cut});
}

static void add_cut(InputPlans *plans, const Traversal *traversal, const char *wanted) {
    const Onnx__Graph *graph = traversal->model->graph;
    const Onnx__ValueInfo *own = find_info(graph->input, graph->n_input, wanted);
    if (own && !traversal_has_initializer(traversal, wanted))
        return;
    const char *name = traversal_find(traversal, wanted);
    const Onnx__ValueInfo *info = find_info(graph->value_info, graph->n_value_info, name);
    if (!plan_of(plans, name))
        add_plan(plans, name, info ? info : find_info(graph->output, graph->n_output, name), true);
}

// An input that has an initializer is a constant, whose value only --fix changes.
static void add_own_inputs(InputPlans *plans, const Traversal *traversal, Strings fixes) {
    const Onnx__Graph *graph = traversal->model->graph;
    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = text_or_empty(graph->input[i]->name);
        REQUIRE(*name, "%s: input %zu has no name", plans->source, i);
        bool is_fixed = false;
        EACH (argument, fixes)
            is_fixed |= value_for(*argument, name) != NULL;
        if (!traversal_has_initializer(traversal, name) || (is_fixed && !plan_of(plans, name)))
            add_plan(plans, name, graph->input[i], false);
    }
}

// ---- Binding

static TensorRef fixed_constant(GraphBuilder *builder, const InputPlans *plans, const InputPlan *input,
                                Shape shape) {
    const Dense *fixed = &input->fixed;
    int count = VOLUME(*fixed);
    grant_work(builder, count * sizeof(float));
    TensorRef constant = constant_new(builder, input->type, count == 1 ? (Shape){0} : shape);
    for (int i = 0; i < count; i++) {
        double given = fixed->exact ? element_at(fixed->exact_type, fixed->exact, i) : fixed->at[i];
        double held = element_cast(input->type, given);
        REQUIRE(input->type->kind == 'f' || (held == given && given >= element_least(input->type) &&
                                             given <= element_greatest(input->type)),
                "%s: --fix gives input '%s' the value %.17g, which is no %s", plans->source, input->name,
                given, input->type->name);
        constant_set(constant, i, held);
    }
    return broadcast(constant, shape);
}

static bool is_among(const char *type, const char *types) {
    size_t length = strlen(type);
    for (const char *at = types; length && (at = strstr(at, type)); at++)
        if ((at == types || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

// Names of the values that reach an operator on feature maps with their axes as they are.
static Interner find_feature_maps(Arena *arena, const Onnx__Graph *graph) {
    Interner names = {.arena = arena};
    for (size_t n = graph->n_node; n-- > 0;) {
        const Onnx__Node *node = graph->node[n];
        const char *type = text_or_empty(node->op_type);
        bool reads_maps =
            is_among(type, "Conv FusedConv ConvTranspose ConvInteger QLinearConv MaxPool AveragePool "
                           "Resize Upsample DepthToSpace SpaceToDepth");
        bool moves_axes =
            is_among(type, "Transpose Reshape Flatten Squeeze Unsqueeze MatMul FusedMatMul Gemm "
                           "FusedGemm Einsum Shape");
        bool passes_on = node->n_output && intern_find(&names, node->output[0], strlen(node->output[0])) >= 0;
        for (size_t i = 0; i < node->n_input && (reads_maps ? i == 0 : passes_on && !moves_axes); i++)
            intern(&names, node->input[i], strlen(node->input[i]));
    }
    return names;
}

// The arguments of the functions that run under die_caught.
typedef struct {
    Traversal *traversal;
    InputPlans *plans;
    const InputPlan *input;
    Interner feature_maps;
} InputBinding;

static void bind_input(void *context) {
    const InputBinding *binding = context;
    const InputPlan *input = binding->input;
    GraphBuilder *builder = binding->traversal->builder;
    REQUIRE(input->type, "%s: input '%s' is not a tensor of real numbers", binding->plans->source,
            input->name);
    Shape shape = input_shape(binding->plans, input);
    TensorRef value;
    if (input->fixed.at) {
        value = fixed_constant(builder, binding->plans, input, shape);
    } else {
        value = tensor_new(builder, TENSOR_INPUT, input->type, shape);
        if (is_index_value(value))
            builder->graph.tensors.at[value.tensor].type = INDEX_TYPE;
        info_of(value)->channels_first =
            shape.rank > 2 && intern_find(&binding->feature_maps, input->name, strlen(input->name)) >= 0;
        PUSH(builder->arena, builder->graph.inputs,
             (Input){.name = input->name, .tensor = value.tensor, .is_boolean = input->type == BOOLEAN});
    }
    traversal_bind(binding->traversal, input->name, value, input->is_cut || input->fixed.at);
}

// Once a head is cut off, the model's own inputs may not be needed, so their faults wait until they are.
static void bind_or_defer(InputBinding *binding) {
    const char *fault = die_caught(bind_input, binding);
    if (fault)
        traversal_bind_fault(binding->traversal, binding->input->name, fault);
}

// Compiles the head only to learn the types and shapes of the values at which it is cut off.
static void measure_head(void *context) {
    InputBinding *binding = context;
    EACH (input, binding->plans->inputs) {
        binding->input = input;
        if (!input->is_cut)
            bind_or_defer(binding);
    }
    EACH (input, binding->plans->inputs) {
        TensorRef value = input->is_cut ? traversal_demand(binding->traversal, input->name) : (TensorRef){0};
        if (!is_present(value) || !VOLUME(value.view))
            continue;
        input->type = value.type == &sequence_type ? NULL : value.type;
        input->shape = input->has_shape ? input->shape : shape_of(value);
        input->has_shape = true;
    }
}

// Where the head cannot be compiled, the shapes come from the model's hints or from --shape.
static void try_measuring_head(const InputBinding *binding) {
    const Traversal *main = binding->traversal;
    Arena *scratch = arena_new(binding->plans->arena);
    GraphBuilder *builder = builder_new(scratch, main->builder->work_budget);
    InputBinding trial = *binding;
    ExternalData data = *main->data;
    data.allows_stand_ins = true;
    trial.traversal = traversal_new(builder, main->model, main->source, &data);
    die_caught(measure_head, &trial);
    arena_free(scratch);
}

void bind_inputs(Traversal *traversal, const ImportOptions *options) {
    Arena *arena = traversal->builder->arena;
    InputPlans plans = {arena, traversal->source, .symbols.arena = arena};
    EACH (wanted, options->inputs)
        add_cut(&plans, traversal, *wanted);
    bool cuts_head = plans.inputs.count;
    add_own_inputs(&plans, traversal, options->fixes);
    EACH (argument, options->shapes) {
        InputPlan *input = input_named_by(&plans, "--shape", *argument, "NAME=1x3x224x224");
        set_shape(&plans, input, parse_shape(*argument), "--shape");
    }
    EACH (argument, options->fixes)
        fix_input(&plans, *argument);

    InputBinding binding = {traversal, &plans,
                            .feature_maps = find_feature_maps(arena, traversal->model->graph)};
    if (cuts_head)
        try_measuring_head(&binding);
    EACH (input, plans.inputs) {
        binding.input = input;
        if (cuts_head && !input->is_cut && !input->fixed.at)
            bind_or_defer(&binding);
        else
            bind_input(&binding);
    }
}
