// Works back from the outputs, so the order of nodes in the file does not matter, and nodes that
// nothing needs are never looked at. A node that fails is recorded, and the traversal goes on.
#include "onnx/model/traversal.h"

#include "onnx/builder/lookup.h"
enum { WORK_PER_ENTRY = 16, NO_NODE = -1 };

typedef enum { WAITING, OPEN, DONE, FAILED } LoweringState;

// A name in a scope. Once DONE, its value may still be absent, if it is an optional input of a function.
typedef struct {
    LoweringState state;
    TensorRef value;
    int node, output;
    const Onnx__Tensor *initializer;
    const Onnx__SparseTensor *sparse;
    const char *fault; // of an input that has no shape or type
} Symbol;

// A graph, one run of a subgraph, or one call of a function.
struct Scope {
    Traversal *traversal;
    Arena *arena;
    Scope *outer;               // whose names a subgraph sees
    const OperatorCall *caller; // whose attributes a function sees
    const char *prefix;         // of node names
    int opset;
    Onnx__Node **nodes;
    LoweringState *state; // by node
    Interner names;
    ARRAY(Symbol) symbols;
};

static bool is_standard(const char *domain) {
    return !domain || !*domain || !strcmp(domain, "ai.onnx");
}

static int standard_opset(const Traversal *traversal, Onnx__Opset *const *imports, size_t count,
                          int fallback) {
    for (size_t i = 0; i < count; i++)
        if (is_standard(imports[i]->domain)) {
            int64_t version = imports[i]->version;
            REQUIRE(version >= 1 && version <= NEWEST_OPSET,
                    "%s: uses opset %lld, but only 1 to %d are supported", traversal->source,
                    (long long)version, NEWEST_OPSET);
            return (int)version;
        }
    return fallback;
}

static Symbol *own_symbol(const Scope *scope, const char *name) {
    int index = intern_find(&scope->names, name, strlen(name));
    return index < 0 ? NULL : &scope->symbols.at[index];
}

static void define(Traversal *traversal, Scope *scope, const char *name, Symbol symbol) {
    if (!name || !*name)
        return;
    REQUIRE(intern(&scope->names, name, strlen(name)) == scope->symbols.count,
            "%s: value '%s' is defined twice", traversal->source, name);
    PUSH(scope->arena, scope->symbols, symbol);
}

// Loops repeat their bodies, and functions that call each other twice double the model at each level.
static void count_entries(Traversal *traversal, size_t entries) {
    charge_work(traversal->builder, WORK_PER_ENTRY * (int64_t)entries);
}

static Scope *scope_new(Traversal *traversal, Scope settings, Onnx__Node **nodes, size_t count) {
    Arena *arena = arena_new(traversal->builder->arena);
    Scope *scope = arena_copy(arena, &settings, sizeof settings);
    scope->arena = scope->names.arena = arena;
    scope->traversal = traversal;
    scope->nodes = nodes;
    scope->state = NEW(arena, LoweringState, count);
    count_entries(traversal, 16);
    for (size_t n = 0; n < count; n++) {
        count_entries(traversal, 1 + nodes[n]->n_input + nodes[n]->n_output);
        for (size_t i = 0; i < nodes[n]->n_output; i++)
            define(traversal, scope, nodes[n]->output[i], (Symbol){.node = (int)n, .output = (int)i});
    }
    return scope;
}

static Scope *graph_scope(Traversal *traversal, Scope settings, const Onnx__Graph *graph) {
    Scope *scope = scope_new(traversal, settings, graph->node, graph->n_node);
    for (size_t i = 0; i < graph->n_initializer; i++)
        define(traversal, scope, graph->initializer[i]->name,
               (Symbol){.node = NO_NODE, .initializer = graph->initializer[i]});
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        const Onnx__SparseTensor *sparse = graph->sparse_initializer[i];
        define(traversal, scope, sparse->values ? sparse->values->name : NULL,
               (Symbol){.node = NO_NODE, .sparse = sparse});
    }
    return scope;
}

static const char *node_name(const Traversal *traversal, const Scope *scope, int index) {
    const Onnx__Node *node = scope->nodes[index];
    Arena *arena = traversal->builder->arena;
    if (node->name && *node->name)
        return *scope->prefix ? arena_printf(arena, "%s%s", scope->prefix, node->name) : node->name;
    return arena_printf(arena, "%s%s_%d", scope->prefix, text_or_empty(node->op_type), index);
}

static const char *operator_name(Arena *arena, const Onnx__Node *node) {
    const char *type = text_or_empty(node->op_type);
    return is_standard(node->domain) ? type : arena_printf(arena, "%s.%s", node->domain, type);
}

static bool has_no_static_shape(const char *type) {
    return !strcmp(type, "NonMaxSuppression") || !strcmp(type, "Unique") || !strcmp(type, "Compress");
}

static void record_fault(const Scope *scope, int index, const char *fault) {
    Traversal *traversal = scope->traversal;
    Arena *arena = traversal->builder->arena;
    const Onnx__Node *node = scope->nodes[index];
    NodeFault record = {.main_node = scope == traversal->main ? node : NULL};
    if (traversal->faults.count < MAX_FAULTS_SHOWN)
        record.text = arena_printf(arena, "node '%s' (%s): %s", node_name(traversal, scope, index),
                                   operator_name(arena, node), fault);
    PUSH(arena, traversal->faults, record);
}

// ---- One node

// Shapes are known even of stand-ins. Any other constant that is made from one is a stand-in too.
static void mark_stand_ins(const OperatorCall *call, int first_new_tensor) {
    const char *file = NULL;
    EACH (operand, call->inputs)
        file = file || !is_present(*operand) ? file : info_of(*operand)->missing_file;
    if (!file || call->op->lower == op_shape || call->op->lower == op_size)
        return;
    EACH (output, call->outputs)
        if (is_present(*output) && is_constant(*output) && output->tensor >= first_new_tensor)
            info_of(*output)->missing_file = file;
}

// An operator that takes or gives indices must be exact in all of its nodes. A product of integers is not
// one.
static void mark_indices(const OperatorCall *call, int first_new_node) {
    Graph *graph = &call->builder->graph;
    bool has_indices = false;
    EACH (operand, call->inputs)
        has_indices |= is_index_value(*operand) && !call->op->moves_data;
    EACH (output, call->outputs)
        has_indices |= is_index_value(*output);
    for (int i = first_new_node; i < graph->nodes.count; i++)
        has_indices &= graph->nodes.at[i].kind != NODE_CONV;
    if (has_indices)
        keep_nodes_exact(call->builder, first_new_node);
}

static void lower_call(void *context) {
    OperatorCall *call = context;
    const Operator *op = call->op;
    GraphBuilder *builder = call->builder;
    builder->weight_bits = 0;
    EACH (operand, call->inputs) {
        if (is_present(*operand) && operand < call->inputs.at + 2) // a later one may be a bias
            builder->weight_bits = MAX(builder->weight_bits, info_of(*operand)->weight_bits);
        if (!op->takes_sequences)
            require_tensor(*operand);
        REQUIRE(!op->constants_only || !is_present(*operand) ||
                    is_constant(require_data(*operand, "an input")),
                "is supported only on values that are known at compile time");
        if (op->discontinuous)
            *operand = finish_rounding(*operand);
    }
    int first_new_tensor = builder->graph.tensors.count, first_new_node = builder->graph.nodes.count;
    call->outputs.at[0] = op->lower(call);
    mark_stand_ins(call, first_new_tensor);
    EACH (output, call->outputs)
        if (is_present(*output) && op->type != OWN_TYPE)
            output->type = op->type == FIRST_INPUT_TYPE ? call->inputs.at[0].type : &element_types[op->type];
    mark_indices(call, first_new_node);
}

static void read_attributes(const Scope *scope, Onnx__Attribute *const *given, size_t count,
                            OperatorCall *call) {
    for (size_t i = 0; i < count; i++) {
        const char *name = text_or_empty(given[i]->name), *reference = text_or_empty(given[i]->ref_attr_name);
        const Onnx__Attribute *proto = !*reference     ? given[i]
                                       : scope->caller ? attribute(scope->caller, reference)
                                                       : NULL;
        if (proto)
            PUSH(scope->arena, call->attributes, (Attribute){name, proto});
    }
}

static Symbol demand(Traversal *traversal, Scope *scope, const char *name);

static const char *function_key(Arena *arena, const char *domain, const char *name, const char *overload) {
    return arena_printf(arena, "%s\n%s\n%s", is_standard(domain) ? "" : domain, text_or_empty(name),
                        text_or_empty(overload));
}

static const Onnx__Function *find_function(const Traversal *traversal, const Scope *scope,
                                           const Onnx__Node *node) {
    if (!traversal->model->n_functions)
        return NULL;
    const char *key = function_key(scope->arena, node->domain, node->op_type, node->overload);
    int index = intern_find(&traversal->function_names, key, strlen(key));
    return index < 0 ? NULL : traversal->model->functions[index];
}

static void finish_output(Scope *scope, const Onnx__Node *node, size_t index, LoweringState state,
                          TensorRef value) {
    Symbol *symbol = own_symbol(scope, node->output[index]);
    if (symbol && symbol->node != NO_NODE) { // or else --input has replaced it
        symbol->state = state;
        symbol->value = value;
    }
}

static Scope inner_settings(Scope *scope, const char *name) {
    return (Scope){.prefix = arena_printf(scope->arena, "%.200s/", name), .opset = scope->opset};
}

// Inputs that failed go in as such, so that the function's own faults are found too.
static void call_function(const Onnx__Node *node, OperatorCall *call, const Onnx__Function *function) {
    Scope *scope = call->scope;
    Traversal *traversal = scope->traversal;
    // The defaults come after the node's own attributes, so those are found first.
    read_attributes(scope, function->attribute_proto, function->n_attribute_proto, call);
    Scope settings = inner_settings(scope, call->name);
    settings.caller = call;
    settings.opset =
        standard_opset(traversal, function->opset_import, function->n_opset_import, scope->opset);
    Scope *body = scope_new(traversal, settings, function->node, function->n_node);
    count_entries(traversal, function->n_input + function->n_attribute_proto);
    for (size_t i = 0; i < function->n_input; i++) {
        Symbol given = demand(traversal, scope, i < node->n_input ? node->input[i] : "");
        define(traversal, body, function->input[i],
               (Symbol){.state = given.state, .value = given.value, .node = NO_NODE});
    }
    for (size_t i = 0; i < MIN(node->n_output, function->n_output); i++) {
        Symbol result = demand(traversal, body, *node->output[i] ? function->output[i] : "");
        finish_output(scope, node, i, result.state, result.value);
    }
    arena_free(body->arena);
}

void traversal_subgraph(const OperatorCall *call, const Onnx__Graph *graph, const TensorRef *inputs,
                        TensorRef *outputs, int count) {
    Traversal *traversal = call->scope->traversal;
    // A malformed body is a fault of the whole model, as it is outside a subgraph.
    void (*node_handler)(const char *) = die_handler;
    die_handler = traversal->fatal_handler;
    Scope settings = inner_settings(call->scope, call->name);
    settings.outer = call->scope;
    settings.caller = call->scope->caller;
    Scope *body = graph_scope(traversal, settings, graph);
    count_entries(traversal,
                  graph->n_input + graph->n_output + graph->n_initializer + graph->n_sparse_initializer);
    for (size_t i = 0; i < graph->n_input; i++)
        define(traversal, body, graph->input[i]->name,
               (Symbol){.state = DONE, .value = inputs[i], .node = NO_NODE});
    bool complete = true;
    for (int i = 0; i < count; i++) {
        REQUIRE(*text_or_empty(graph->output[i]->name), "%s: a subgraph has an output with no name",
                traversal->source);
        Symbol result = demand(traversal, body, graph->output[i]->name);
        REQUIRE(result.state == FAILED || is_present(result.value), "%s: a subgraph yields an absent value",
                traversal->source);
        complete &= result.state == DONE;
        outputs[i] = result.value;
    }
    arena_free(body->arena);
    traversal->builder->name = call->name;
    traversal->builder->operation = call->op->name;
    die_handler = node_handler;
    REQUIRE(complete, "%s", ""); // no message, since the body's own faults have been recorded
}

static const char *call_operator(const Onnx__Node *node, OperatorCall *call) {
    Scope *scope = call->scope;
    for (size_t i = 0; i < node->n_output; i++) {
        PUSH(scope->arena, call->outputs, (TensorRef){0});
        call->named_outputs += *node->output[i] != 0;
    }
    call->builder->name = call->name;
    call->builder->operation = call->op->name;
    const char *fault = die_caught(lower_call, call);
    for (size_t i = 0; i < node->n_output && !fault; i++)
        if (is_present(call->outputs.at[i]))
            finish_output(scope, node, i, DONE, call->outputs.at[i]);
    return fault;
}

static void list_values(Traversal *traversal, const Scope *scope, const Onnx__Node *node, const char *name) {
    for (size_t i = 0; i < node->n_output && scope == traversal->main; i++) {
        const Symbol *symbol = own_symbol(scope, node->output[i]);
        if (symbol && symbol->node != NO_NODE && is_present(symbol->value) && !is_constant(symbol->value))
            PUSH(traversal->builder->arena, traversal->values,
                 (ListedValue){node->output[i], name, text_or_empty(node->op_type), shape_of(symbol->value)});
    }
}

// The nodes of this scope that make its inputs have been run.
static void run_node(Traversal *traversal, Scope *scope, int index) {
    const Onnx__Node *node = scope->nodes[index];
    const char *name = node_name(traversal, scope, index), *fault = NULL;
    REQUIRE(
        strcmp(text_or_empty(node->domain), "com.microsoft.nchwc") != 0,
        "%s: onnxruntime has reordered its weights for one kind of processor, which the file does not name; "
        "save it again with graph_optimization_level = ORT_ENABLE_EXTENDED, or use the original model",
        traversal->source);
    const Onnx__Function *function = find_function(traversal, scope, node);
    OperatorCall call = {.builder = traversal->builder,
                         .op = operator_find(operator_name(scope->arena, node)),
                         .name = name,
                         .scope = scope,
                         .opset = scope->opset,
                         .data = traversal->data};
    count_entries(traversal, node->n_attribute);
    read_attributes(scope, node->attribute, node->n_attribute, &call);
    bool ready = true;
    for (size_t i = 0; i < node->n_input; i++) {
        Symbol given = demand(traversal, scope, node->input[i]);
        ready &= given.state == DONE;
        PUSH(scope->arena, call.inputs, given.value);
    }
    if (function)
        call_function(node, &call, function);
    else if (!call.op)
        fault = has_no_static_shape(text_or_empty(node->op_type))
                    ? "the size of its result depends on the data, and a chip's tensors have static shapes; "
                      "run it on the host"
                    : "the operator is not supported";
    else if (!(fault = attribute_fault(&call)) && ready)
        fault = call_operator(node, &call);
    if (fault && *fault)
        record_fault(scope, index, fault);
    scope->state[index] = !function && (fault || !ready) ? FAILED : DONE;
    list_values(traversal, scope, node, name);
    arena_release(call.inputs.at);
    arena_release(call.outputs.at);
    arena_release(call.attributes.at);
}

// ---- The order of nodes

typedef struct {
    int node;
    size_t input; // the next to look at
} PendingNode;

// With a stack of its own, since a chain of nodes may be far deeper than the machine's.
static void run_with_dependencies(Traversal *traversal, Scope *scope, int root) {
    REQUIRE(++traversal->nesting <= MAX_NESTING,
            "%s: functions or subgraphs nest deeper than the limit of %d", traversal->source, MAX_NESTING);
    ARRAY(PendingNode) stack = {0};
    PUSH(scope->arena, stack, (PendingNode){.node = root});
    while (stack.count) {
        int index = LAST(stack).node;
        const Onnx__Node *node = scope->nodes[index];
        scope->state[index] = OPEN;
        if (LAST(stack).input == node->n_input) {
            stack.count--;
            run_node(traversal, scope, index);
            continue;
        }
        const Symbol *needed = own_symbol(scope, node->input[LAST(stack).input++]);
        if (needed && needed->node != NO_NODE && scope->state[needed->node] == WAITING)
            PUSH(scope->arena, stack, (PendingNode){.node = needed->node});
    }
    arena_release(stack.at);
    traversal->nesting--;
}

static void resolve(Traversal *traversal, Scope *scope, Symbol *symbol, const char *name) {
    REQUIRE(!symbol->fault, "%s", symbol->fault);
    if (symbol->node == NO_NODE) {
        symbol->value =
            symbol->sparse
                ? constant_from_sparse(traversal->builder, symbol->sparse, traversal->data, traversal->source)
                : constant_from(traversal->builder, symbol->initializer, traversal->data, traversal->source);
        symbol->state = DONE;
        return;
    }
    REQUIRE(scope->state[symbol->node] != OPEN, "%s: the graph has a cycle through value '%s'",
            traversal->source, name);
    if (scope->state[symbol->node] == WAITING)
        run_with_dependencies(traversal, scope, symbol->node);
    if (symbol->state != WAITING)
        return;
    symbol->state = FAILED;
    if (scope->state[symbol->node] == DONE)
        record_fault(scope, symbol->node,
                     arena_printf(scope->arena, "output %d ('%s') is not supported", symbol->output, name));
}

static Symbol demand(Traversal *traversal, Scope *scope, const char *name) {
    if (!*name)
        return (Symbol){.state = DONE};
    Symbol *symbol = NULL;
    while (scope && !(symbol = own_symbol(scope, name)))
        scope = scope->outer;
    REQUIRE(symbol, "%s: value '%s' is used, but nothing defines it", traversal->source, name);
    if (symbol->state == WAITING)
        resolve(traversal, scope, symbol, name);
    return *symbol;
}

Traversal *traversal_new(GraphBuilder *builder, const Onnx__Model *model, const char *source,
                         ExternalData *data) {
    Traversal *traversal = NEW(builder->arena, Traversal, 1);
    *traversal = (Traversal){
        builder, model, source, data, .function_names.arena = builder->arena, .fatal_handler = die_handler};
    for (size_t i = 0; i < model->n_functions; i++) {
        const Onnx__Function *function = model->functions[i];
        const char *key = function_key(builder->arena, function->domain, function->name, function->overload);
        REQUIRE(intern(&traversal->function_names, key, strlen(key)) == (int)i,
                "%s: function '%s' is defined twice", source, text_or_empty(function->name));
    }
    int opset = standard_opset(traversal, model->opset_import, model->n_opset_import, 1);
    traversal->main = graph_scope(traversal, (Scope){.prefix = "", .opset = opset}, model->graph);
    return traversal;
}

bool traversal_has_initializer(const Traversal *traversal, const char *name) {
    const Symbol *symbol = own_symbol(traversal->main, name);
    return symbol && (symbol->initializer || symbol->sparse);
}

void traversal_bind(Traversal *traversal, const char *name, TensorRef value, bool replaces) {
    Symbol bound = {.state = DONE, .value = value, .node = NO_NODE}, *old = own_symbol(traversal->main, name);
    if (old && replaces)
        *old = bound;
    else
        define(traversal, traversal->main, name, bound);
}

void traversal_bind_fault(Traversal *traversal, const char *name, const char *message) {
    const char *fault = arena_printf(traversal->builder->arena, "%s", message);
    define(traversal, traversal->main, name, (Symbol){.node = NO_NODE, .fault = fault});
}

const char *traversal_find(const Traversal *traversal, const char *name) {
    if (own_symbol(traversal->main, name))
        return name;
    for (size_t n = 0; n < traversal->model->graph->n_node; n++) {
        const Onnx__Node *node = traversal->main->nodes[n];
        if (strcmp(node_name(traversal, traversal->main, (int)n), name) != 0)
            continue;
        for (size_t i = 0; i < node->n_output; i++)
            if (*node->output[i])
                return node->output[i];
    }
    die("%s: has no value or node '%s'; --list-values shows them", traversal->source, name);
}

TensorRef traversal_demand(Traversal *traversal, const char *name) {
    return demand(traversal, traversal->main, name).value;
}

TensorRef traversal_known_value(const Traversal *traversal, const char *name) {
    const Symbol *symbol = own_symbol(traversal->main, name);
    return symbol ? symbol->value : (TensorRef){0};
}

bool traversal_has_failed(const Traversal *traversal, const char *name) {
    const Symbol *symbol = own_symbol(traversal->main, name);
    return symbol && symbol->state == FAILED;
}

const Onnx__ValueInfo *find_info(Onnx__ValueInfo *const *infos, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(text_or_empty(infos[i]->name), name))
            return infos[i];
    return NULL;
}
