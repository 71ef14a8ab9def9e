// onnx_cases: turns the text on standard input into folders with an ONNX model and its tensors.
//
//     case NAME                       starts a folder
//     opset 13                        the default is 18
//     input x [N=2,3] 1 2 ...         input_K.pb; N is symbolic in the model
//     const w:int64 [2] 1 2           an initializer; float16 and bfloat16 are given as bit patterns
//     external w [2] FILE OFFSET
//     y,z = Op x _ w a=1 b=0.5 c=[1,2] d=TEXT e=$w f=@a   _ is an absent input, $w a constant or graph,
//                                     and @a an attribute of the function; "NAME: y = ..." names the node
//     output y [2,3] 1 2 ...          output_K.pb, if a shape is given
//     graph NAME INPUT...             a subgraph, up to "end"; "function" is the same for local.NAME
//     options ..., refused ...        files of those names, with the rest of the line
//
// A tensor without values gets small multiples of 1/8 that depend on its name.
#include "base/files.h"
#include "base/options.h"
#include "onnx.pb-c.h"
#include "tensor/element.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static Arena *arena;

#define MESSAGE(Type, ...) \
    ((Onnx__##Type *)arena_copy(arena, &(Onnx__##Type)__VA_ARGS__, sizeof(Onnx__##Type)))
#define APPEND(message, field, item)                                                           \
    ((message)->field =                                                                        \
         grown((message)->field, (message)->n_##field, sizeof(__typeof__(*(message)->field))), \
     (message)->field[(message)->n_##field++] = (item))

typedef struct Body {
    struct Body *outer;
    Onnx__Graph *graph;
    bool is_function;
} Body;

static const char *folder;
static Onnx__Model *model;
static Body *body;
static ARRAY(Onnx__Graph *) subgraphs;
static int fed_inputs;

// Doubles the room whenever the count reaches a power of two.
static void *grown(void *items, size_t count, size_t size) {
    if (count & (count - 1))
        return items;
    void *larger = arena_alloc(arena, 2 * count + 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

static char *word(char **line) {
    char *token = strtok_r(NULL, " \n", line);
    return token ? arena_printf(arena, "%s", token) : NULL;
}

static ProtobufCBinaryData packed(const void *message) {
    ProtobufCBinaryData data = {.data = NEW(arena, uint8_t, protobuf_c_message_get_packed_size(message))};
    data.len = protobuf_c_message_pack(message, data.data);
    return data;
}

static void save(const char *name, ProtobufCBinaryData data) {
    const char *path = arena_printf(arena, "%s/%s", folder, name);
    make_parents(arena, path);
    OutputFile output = output_open(arena, path);
    fwrite(data.data, 1, data.len, output.file);
    output_commit(&output);
}

static Onnx__ValueInfo *value_info(char *name) {
    Onnx__ValueInfo *info = MESSAGE(ValueInfo, ONNX__VALUE_INFO__INIT);
    info->name = name;
    return info;
}

// NAME[:TYPE] [SIZES]. The shape, with its symbols, also goes to `declared`.
static Onnx__Tensor *parse_head(char **line, Onnx__Shape *declared) {
    Onnx__Tensor *tensor = MESSAGE(Tensor, ONNX__TENSOR__INIT);
    char *type = word(line), *sizes = word(line), *size;
    REQUIRE(type, "%s: a tensor has no name", folder);
    tensor->name = arena_copy(arena, type, strcspn(type, ":"));
    strsep(&type, ":");
    tensor->has_data_type = sizes != NULL;
    tensor->data_type = TYPE_FLOAT;
    while (type &&
           (!element_type(tensor->data_type) || strcmp(element_type(tensor->data_type)->name, type) != 0))
        REQUIRE(++tensor->data_type < TYPE_COUNT, "%s: no type %s", folder, type);
    while (sizes && (size = strtok_r(NULL, "[,]", &sizes))) {
        Onnx__Dimension *dimension = MESSAGE(Dimension, ONNX__DIMENSION__INIT);
        dimension->dim_param = strchr(size, '=') ? strsep(&size, "=") : NULL;
        dimension->has_dim_value = !dimension->dim_param;
        APPEND(tensor, dims, strtoll(size, NULL, 10));
        dimension->dim_value = tensor->dims[tensor->n_dims - 1];
        APPEND(declared, dim, dimension);
    }
    return tensor;
}

static void parse_values(char **line, Onnx__Tensor *tensor) {
    for (char *text; (text = strtok_r(NULL, " \n", line));) {
        if (tensor->data_type == TYPE_FLOAT)
            APPEND(tensor, float_data, strtof(text, NULL));
        else if (tensor->data_type == TYPE_DOUBLE)
            APPEND(tensor, double_data, strtod(text, NULL));
        else if (tensor->data_type == TYPE_INT64)
            APPEND(tensor, int64_data, strtoll(text, NULL, 0));
        else
            APPEND(tensor, int32_data, (int32_t)strtol(text, NULL, 0));
    }
    size_t count = tensor->data_type == TYPE_FLOAT && !tensor->n_float_data, seed = 0;
    for (size_t i = 0; i < tensor->n_dims; i++)
        count *= tensor->dims[i];
    for (const char *letter = tensor->name; *letter; letter++)
        seed = seed * 31 + (unsigned char)*letter;
    for (size_t i = 0; i < count && count <= 1 << 26; i++)
        APPEND(tensor, float_data, (float)((int)((seed + 7 * i + i * i / 5) % 19) - 9) / 8);
}

static void parse_tensor(const char *keyword, char **line) {
    Onnx__TensorType *declared = MESSAGE(TensorType, ONNX__TENSOR_TYPE__INIT);
    declared->shape = MESSAGE(Shape, ONNX__SHAPE__INIT);
    Onnx__Tensor *tensor = parse_head(line, declared->shape);
    Onnx__ValueInfo *info = value_info(tensor->name);
    Onnx__Graph *graph = body->graph;
    if (!strcmp(keyword, "external")) {
        tensor->has_data_location = tensor->data_location = 1;
        for (int i = 0; i < 2; i++) {
            Onnx__Entry *entry = MESSAGE(Entry, ONNX__ENTRY__INIT);
            entry->key = i ? "offset" : "location";
            entry->value = word(line);
            APPEND(tensor, external_data, entry);
        }
    } else if (tensor->has_data_type) {
        parse_values(line, tensor);
    }
    if (!strcmp(keyword, "output")) {
        if (tensor->has_data_type)
            save(arena_printf(arena, "output_%zu.pb", graph->n_output), packed(tensor));
        APPEND(graph, output, info);
    } else if (!strcmp(keyword, "input")) {
        declared->has_elem_type = true;
        declared->elem_type = tensor->data_type;
        info->type = MESSAGE(Type, ONNX__TYPE__INIT);
        info->type->tensor_type = declared;
        APPEND(graph, input, info);
        for (size_t i = 0; i < graph->n_initializer; i++)
            if (!strcmp(graph->initializer[i]->name, tensor->name))
                return;
        save(arena_printf(arena, "input_%d.pb", fed_inputs++), packed(tensor));
    } else {
        APPEND(graph, initializer, tensor);
    }
}

static void refer(Onnx__Attribute *attribute, const char *name) {
    for (size_t i = 0; i < body->graph->n_initializer; i++)
        if (!strcmp(body->graph->initializer[i]->name, name))
            attribute->t = body->graph->initializer[i];
    EACH (graph, subgraphs)
        if (!strcmp((*graph)->name, name)) {
            attribute->has_g = true;
            attribute->g = packed(*graph);
        }
}

static Onnx__Attribute *parse_attribute(char *text) {
    enum { FLOAT = 1, INT, STRING, TENSOR, GRAPH, AS_LIST = 5 };
    Onnx__Attribute *attribute = MESSAGE(Attribute, ONNX__ATTRIBUTE__INIT);
    attribute->name = strsep(&text, "=");
    attribute->has_type = *text != '@';
    bool list = *text == '[', numeric = isdigit((unsigned char)text[list + (text[list] == '-')]);
    attribute->type = !numeric ? STRING : strchr(text, '.') ? FLOAT : INT;
    if (*text == '@') {
        attribute->ref_attr_name = text + 1;
    } else if (*text == '$') {
        refer(attribute, text + 1);
        attribute->type = attribute->t ? TENSOR : GRAPH;
    } else if (!list) {
        attribute->s = numeric ? NULL : text;
        attribute->has_f = attribute->type == FLOAT;
        attribute->has_i = attribute->type == INT;
        attribute->f = strtof(text, NULL);
        attribute->i = strtoll(text, NULL, 10);
    }
    for (char *item; list && (item = strtok_r(NULL, "[,]", &text));) {
        if (attribute->type == STRING)
            APPEND(attribute, strings, item);
        else if (attribute->type == FLOAT)
            APPEND(attribute, floats, strtof(item, NULL));
        else
            APPEND(attribute, ints, strtoll(item, NULL, 10));
    }
    attribute->type += list * AS_LIST;
    return attribute;
}

static void parse_node(char *outputs, char **line) {
    Onnx__Node *node = MESSAGE(Node, ONNX__NODE__INIT);
    if (strchr(outputs, ':')) {
        node->name = strsep(&outputs, ":");
        outputs = word(line);
    }
    for (char *name; (name = strsep(&outputs, ","));)
        APPEND(node, output, strcmp(name, "_") ? name : "");
    char *equals = word(line), *type = word(line);
    REQUIRE(type && !strcmp(equals, "="), "%s: a line is no statement", folder);
    const char *dot = strrchr(type, '.');
    node->domain = dot ? arena_copy(arena, type, dot - type) : NULL;
    node->op_type = dot ? type + (dot - type) + 1 : type;
    for (char *text; (text = word(line));) {
        if (strchr(text, '='))
            APPEND(node, attribute, parse_attribute(text));
        else
            APPEND(node, input, strcmp(text, "_") ? text : "");
    }
    APPEND(body->graph, node, node);
}

static void begin_body(char **line, bool is_function) {
    body = arena_copy(arena, &(Body){body, MESSAGE(Graph, ONNX__GRAPH__INIT), is_function}, sizeof *body);
    body->graph->name = word(line);
    for (char *name; (name = word(line));)
        APPEND(body->graph, input, value_info(name));
}

static void end_body(void) {
    Onnx__Graph *graph = body->graph;
    if (body->is_function) {
        Onnx__Function *function = MESSAGE(Function, ONNX__FUNCTION__INIT);
        function->name = graph->name;
        function->domain = "local";
        function->node = graph->node;
        function->n_node = graph->n_node;
        function->opset_import = model->opset_import;
        function->n_opset_import = model->n_opset_import;
        for (size_t i = 0; i < graph->n_input; i++)
            APPEND(function, input, graph->input[i]->name);
        for (size_t i = 0; i < graph->n_output; i++)
            APPEND(function, output, graph->output[i]->name);
        APPEND(model, functions, function);
    }
    PUSH(arena, subgraphs, graph);
    body = body->outer;
}

static void begin_case(char **line) {
    body = NULL;
    begin_body(line, false);
    folder = body->graph->name;
    fed_inputs = subgraphs.count = 0;
    model = MESSAGE(Model, ONNX__MODEL__INIT);
    model->graph = body->graph;
    model->has_ir_version = true;
    model->ir_version = 10;
    static char *const domains[] = {"", "local", "com.microsoft"};
    for (int i = 0; i < LENGTH(domains); i++) {
        Onnx__Opset *opset = MESSAGE(Opset, ONNX__OPSET__INIT);
        opset->domain = domains[i];
        opset->has_version = true;
        opset->version = i ? 1 : 18;
        APPEND(model, opset_import, opset);
    }
}

static bool is_among(const char *keyword, const char *spaced) {
    return strstr(spaced, arena_printf(arena, " %s ", keyword));
}

static void parse_statement(char *keyword, char **line) {
    REQUIRE(body, "'%s' is outside a case", keyword);
    if (!strcmp(keyword, "opset"))
        model->opset_import[0]->version = strtoll(*line, NULL, 10);
    else if (is_among(keyword, " input const external output "))
        parse_tensor(keyword, line);
    else if (is_among(keyword, " graph function "))
        begin_body(line, *keyword == 'f');
    else if (!strcmp(keyword, "end"))
        end_body();
    else if (is_among(keyword, " options refused "))
        save(keyword, (ProtobufCBinaryData){strlen(*line), (uint8_t *)*line});
    else
        parse_node(keyword, line);
}

int main(int argc, char **argv) {
    arena = arena_new(NULL);
    parse_options(arena, argc, argv,
                  &(Tool){"onnx_cases", "<TEXT", 0, "Make ONNX test cases from text.", NULL});
    char *text = NULL;
    for (size_t room = 0; getline(&text, &room, stdin) > 0;) {
        char *line = text, *keyword = word(&line);
        if (!keyword || *keyword == '#')
            continue;
        if (strcmp(keyword, "case") != 0) {
            parse_statement(keyword, &line);
            continue;
        }
        if (model)
            save("model.onnx", packed(model));
        begin_case(&line);
    }
    free(text);
    REQUIRE(model, "there is no case");
    save("model.onnx", packed(model));
    return 0;
}
