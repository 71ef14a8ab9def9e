// The model's file, inputs and outputs, and the order of the importer's work.
#include "onnx/import.h"

#include "base/intern.h"
#include "onnx/builder/simplify.h"
#include "onnx/model/external.h"
#include "onnx/model/traversal.h"
#include "tensor/proto.h"

#include <ctype.h>

typedef struct {
    Arena *arena;
    const char *source;
    const ImportOptions *options;
    ARRAY(const Onnx__ValueInfo *) inputs; // without those that have an initializer
    Interner symbols;                      // the dimensions' names that --shape has sized
    Ints symbol_sizes;                     // has room for all
} ModelInterface;

static const Onnx__Model *unpack_model(Arena *arena, Bytes *bytes) {
    bytes_refuse_foreign(bytes, "an ONNX model");
    const Onnx__Model *model = proto_unpack(arena, &onnx__model__descriptor, bytes->at, bytes->size);
    REQUIRE(model, "%s: is not an ONNX model, or is damaged or cut short", bytes->name);
    REQUIRE(model->graph && model->has_ir_version, "%s: is not an ONNX model: it has no graph or no version",
            bytes->name);
    REQUIRE(model->n_opset_import || model->ir_version < 3, "%s: names no opset; it may be cut short",
            bytes->name);
    bytes_release(bytes);
    return model;
}

// ---- The shapes of inputs

static const Onnx__Shape *declared_shape(const Onnx__ValueInfo *info) {
    return info->type && info->type->tensor_type ? info->type->tensor_type->shape : NULL;
}

// As "1x3xheightxwidth", with `unknown` or else ? for a dimension that has no size and no name.
static const char *declared_text(Arena *arena, const Onnx__Shape *declared, bool as_option) {
    const char *text = "";
    for (size_t i = 0; i < declared->n_dim; i++) {
        const Onnx__Dimension *dimension = declared->dim[i];
        const char *symbol = as_option || !*text_or_empty(dimension->dim_param) ? "?" : dimension->dim_param;
        text =
            dimension->dim_value > 0 || (as_option && !i)
                ? arena_printf(arena, "%s%s%lld", text, i ? "x" : "", (long long)MAX(dimension->dim_value, 1))
                : arena_printf(arena, strcmp(symbol, "?") ? "%s%s<%s>" : "%s%s%s", text, i ? "x" : "",
                               symbol);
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

static int input_of_option(const ModelInterface *interface, const char *option) {
    const char *equals = strrchr(option, '='), *all = "";
    if (!equals)
        die_usage("--shape is '%s', but must be like NAME=1x3x224x224", option);
    const char *name = arena_copy(interface->arena, option, equals - option);
    for (int i = 0; i < interface->inputs.count; i++) {
        if (!strcmp(interface->inputs.at[i]->name, name))
            return i;
        all = i < 8 ? arena_printf(interface->arena, "%s%s'%s'", all, i ? ", " : "",
                                   interface->inputs.at[i]->name)
                    : all;
    }
    die("%s: --shape names '%s', which is no input; the model has %s", interface->source, name,
        *all ? all : "none");
}

// A named dimension that one input is given has that size in the others too.
static void apply_shape(ModelInterface *interface, const Onnx__ValueInfo *info, const Shape *shape) {
    const Onnx__Shape *declared = declared_shape(info);
    for (int axis = 0; declared && axis < MAX(shape->rank, 1); axis++) {
        bool same_rank = declared->n_dim == (size_t)shape->rank;
        if (same_rank && !shape->rank)
            return;
        REQUIRE(same_rank && (declared->dim[axis]->dim_value <= 0 ||
                              declared->dim[axis]->dim_value == shape->size[axis]),
                "%s: --shape gives input '%s' the shape %s, but the model fixes it as %s", interface->source,
                info->name, sizes_text(interface->arena, shape->rank, shape->size),
                declared_text(interface->arena, declared, false));
        const char *symbol = text_or_empty(declared->dim[axis]->dim_param);
        if (*symbol && strcmp(symbol, "?") != 0 &&
            intern(&interface->symbols, symbol, strlen(symbol)) == interface->symbol_sizes.count)
            interface->symbol_sizes.at[interface->symbol_sizes.count++] = shape->size[axis];
    }
}

static const char *shell_word(Arena *arena, const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:/-";
    return text[strspn(text, plain)] ? arena_printf(arena, "\"%s\"", text) : text;
}

static Shape default_shape(const ModelInterface *interface, const Onnx__ValueInfo *info) {
    Arena *arena = interface->arena;
    const Onnx__Shape *declared = declared_shape(info);
    REQUIRE(declared, "%s: input '%s' has no shape; give one, as in --shape %s=1x3x224x224",
            interface->source, info->name, shell_word(arena, info->name));
    REQUIRE(declared->n_dim <= MAX_RANK, "%s: input '%s' has more than the limit of %d axes",
            interface->source, info->name, MAX_RANK);
    int64_t sizes[MAX_RANK];
    for (size_t axis = 0; axis < declared->n_dim; axis++) {
        const char *symbol = text_or_empty(declared->dim[axis]->dim_param);
        int sized = intern_find(&interface->symbols, symbol, strlen(symbol));
        int64_t stated = declared->dim[axis]->dim_value;
        sizes[axis] = stated > 0 ? stated : sized >= 0 ? interface->symbol_sizes.at[sized] : !axis;
        REQUIRE(sizes[axis], "%s: input '%s' has the open shape %s; add --shape %s=%s with a size for each ?",
                interface->source, info->name, declared_text(arena, declared, false),
                shell_word(arena, info->name), declared_text(arena, declared, true));
    }
    Shape shape = {.rank = (int)declared->n_dim};
    dense_sizes(shape.rank, sizes, shape.size,
                arena_printf(arena, "%s: input '%s'", interface->source, info->name));
    return shape;
}

// ---- Inputs and outputs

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
            is_among(type, "Conv ConvTranspose ConvInteger QLinearConv MaxPool AveragePool Resize "
                           "Upsample DepthToSpace SpaceToDepth");
        bool moves_axes =
            is_among(type, "Transpose Reshape Flatten Squeeze Unsqueeze MatMul Gemm Einsum Shape");
        bool passes_on = node->n_output && intern_find(&names, node->output[0], strlen(node->output[0])) >= 0;
        for (size_t i = 0; i < node->n_input && (reads_maps ? i == 0 : passes_on && !moves_axes); i++)
            intern(&names, node->input[i], strlen(node->input[i]));
    }
    return names;
}

static void add_inputs(GraphBuilder *builder, Traversal *traversal, const Onnx__Graph *graph,
                       ModelInterface *interface) {
    Arena *arena = builder->arena;
    interface->inputs.at = NEW(arena, const Onnx__ValueInfo *, graph->n_input);
    for (size_t i = 0; i < graph->n_input; i++) {
        REQUIRE(*text_or_empty(graph->input[i]->name), "%s: input %zu has no name", interface->source, i);
        if (!traversal_has_initializer(traversal, graph->input[i]->name))
            interface->inputs.at[interface->inputs.count++] = graph->input[i];
    }
    interface->symbol_sizes.at = NEW(arena, int, (size_t)interface->options->shapes.count *MAX_RANK);
    const Shape **given = NEW(arena, const Shape *, interface->inputs.count);
    EACH (option, interface->options->shapes) {
        int index = input_of_option(interface, *option);
        Shape shape = parse_shape(*option);
        apply_shape(interface, interface->inputs.at[index], &shape);
        given[index] = arena_copy(arena, &shape, sizeof shape);
    }
    Interner feature_maps = find_feature_maps(arena, graph);
    for (int i = 0; i < interface->inputs.count; i++) {
        const Onnx__ValueInfo *info = interface->inputs.at[i];
        const ElementType *type =
            element_type(info->type && info->type->tensor_type ? info->type->tensor_type->elem_type : 0);
        REQUIRE(type, "%s: input '%s' is not a tensor of real numbers", interface->source, info->name);
        TensorRef value =
            tensor_new(builder, TENSOR_INPUT, type, given[i] ? *given[i] : default_shape(interface, info));
        info_of(value)->channels_first =
            value.view.rank > 2 && intern_find(&feature_maps, info->name, strlen(info->name)) >= 0;
        PUSH(arena, builder->graph.inputs, (Input){info->name, value.tensor});
        traversal_bind_input(traversal, info->name, value);
    }
}

static Strings output_names(Arena *arena, const Traversal *traversal, const Onnx__Graph *graph,
                            const ModelInterface *interface) {
    Strings names = {0};
    EACH (wanted, interface->options->outputs) {
        const char *name = traversal_find(traversal, *wanted);
        REQUIRE(name, "%s: has no value or node '%s'; --list-values shows them", interface->source, *wanted);
        PUSH(arena, names, name);
    }
    for (size_t i = 0; i < graph->n_output && !interface->options->outputs.count; i++)
        PUSH(arena, names, text_or_empty(graph->output[i]->name));
    REQUIRE(names.count, "%s: the graph has no output", interface->source);
    return names;
}

static void add_outputs(GraphBuilder *builder, Traversal *traversal, Strings names, const char *source) {
    TensorRef *values = NEW(builder->arena, TensorRef, names.count);
    for (int i = 0; i < names.count; i++)
        values[i] = traversal_demand(traversal, names.at[i]);
    traversal_report(traversal);
    for (int i = 0; i < names.count; i++) {
        REQUIRE(values[i].type != &sequence_type, "%s: output '%s' is a sequence, not a tensor", source,
                names.at[i]);
        REQUIRE(is_present(values[i]) && VOLUME(values[i].view), "%s: output '%s' has no elements", source,
                names.at[i]);
        PUSH(builder->arena, builder->graph.outputs, (Output){names.at[i], operand_of(values[i])});
    }
}

Imported onnx_import(Arena *arena, Bytes *bytes, const ImportOptions *options) {
    GraphBuilder *builder = builder_new(arena, options->work_limit);
    grant_work(builder, bytes->size);
    const Onnx__Model *model = unpack_model(arena, bytes);
    Imported imported = {0};
    ModelInterface interface = {arena, bytes->name, options, .symbols.arena = arena};
    Traversal *traversal = traversal_new(builder, model, bytes->name, options->folder, &imported);
    add_inputs(builder, traversal, model->graph, &interface);
    add_outputs(builder, traversal, output_names(arena, traversal, model->graph, &interface), bytes->name);
    imported.constants = simplify(builder);
    imported.graph = builder->graph;
    graph_verify(&imported.graph, bytes->name);
    return imported;
}

Strings onnx_data_files(Arena *arena, Bytes *bytes, const char *folder) {
    return external_files(arena, unpack_model(arena, bytes), bytes->name, folder);
}

void imported_write(Writer *writer, const Imported *imported, bool with_data) {
    const Graph *graph = &imported->graph;
    write_header(writer, STAGE_SPAT);
    write_document(writer, &graph_schema, graph);
    writer_flush(writer); // the next stage can start
    graph_write_constants(writer, graph, with_data ? imported->constants : NULL);
}
