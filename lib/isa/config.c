// config.json, in and out. pimsim-nn needs only core_cnt and array_group_map; the rest is optional.
#include "base/intern.h"
#include "base/json.h"
#include "base/number.h"
#include "isa/forms.h"

typedef struct {
    Arena *arena;
    const char *source;
    Program *program;
    Interner files;
} ConfigParser;

static int64_t whole(const ConfigParser *parser, const json_t *value, const char *what, int64_t least,
                     int64_t most) {
    int64_t number;
    REQUIRE(json_whole(value, least, most, &number), "%s: %s must be a whole number from %lld to %lld",
            parser->source, what, (long long)least, (long long)most);
    return number;
}

static int count_at(const ConfigParser *parser, const json_t *object, const char *key, int least, int most) {
    return (int)whole(parser, json_object_get(object, key), key, least, most);
}

static int optional_count_at(const ConfigParser *parser, const json_t *object, const char *key) {
    return json_object_get(object, key) ? count_at(parser, object, key, 0, INT_MAX) : 0;
}

static const char *text_at(const ConfigParser *parser, const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    REQUIRE(json_is_string(value), "%s: %s must be a string", parser->source, key);
    return arena_copy(parser->arena, json_string_value(value), json_string_length(value));
}

static int matrix_of(ConfigParser *parser, const json_t *entry, const ArrayGroup *group) {
    if (!json_object_get(entry, "file"))
        return NO_WEIGHTS;
    const char *file = text_at(parser, entry, "file");
    int matrix = intern(&parser->files, file, strlen(file));
    if (matrix == parser->program->matrices.count)
        PUSH(parser->arena, parser->program->matrices,
             (WeightMatrix){group->rows, group->columns, file, NULL});
    return matrix;
}

static void parse_groups(ConfigParser *parser, CoreProgram *core, const json_t *config, const char *name) {
    const json_t *counts = json_object_get(json_object_get(config, "array_group_map"), name);
    const json_t *entries = json_object_get(json_object_get(config, "groups"), name);
    REQUIRE(json_is_array(counts), "%s: array_group_map has no array for %s", parser->source, name);
    REQUIRE(!json_object_get(config, "groups") || json_array_size(entries) == json_array_size(counts),
            "%s: groups and array_group_map differ in length for %s", parser->source, name);
    for (size_t i = 0; i < json_array_size(counts); i++) {
        ArrayGroup group = {.matrix = NO_WEIGHTS};
        group.crossbars =
            (int)whole(parser, json_array_get(counts, i), "a group's crossbar count", 1, INT_MAX);
        if (entries) {
            const json_t *entry = json_array_get(entries, i);
            group.rows = count_at(parser, entry, "rows", 0, INT_MAX);
            group.columns = count_at(parser, entry, "columns", 0, INT_MAX);
            group.matrix = matrix_of(parser, entry, &group);
            group.zeros = optional_count_at(parser, entry, "zeros");
            group.type = optional_count_at(parser, entry, "type");
            group.ring.size = optional_count_at(parser, entry, "ring");
            group.ring.first = optional_count_at(parser, entry, "first_crossbar");
            group.address = optional_count_at(parser, entry, "address");
            group.is_computed = json_is_true(json_object_get(entry, "computed"));
        }
        PUSH(parser->arena, core->groups, group);
    }
}

// Reads an integer and steps past it. With strtol, the spans took a tenth of a whole timed run.
static inline int64_t take_integer(const char **text) {
    const char *at = *text;
    while (*at == ' ' || *at == '\t' || *at == '\n')
        at++;
    bool negative = *at == '-';
    int64_t number = 0;
    for (at += negative; *at >= '0' && *at <= '9' && number <= INT_MAX; *text = ++at)
        number = 10 * number + (*at - '0');
    return negative ? -number : number;
}

// "LAYER:COUNT LAYER:COUNT@LAG ...": a string is far smaller than a tree of 100,000 spans, and quicker.
static void parse_spans(const ConfigParser *parser, CoreProgram *core, const char *text) {
    int first = 0;
    // A span takes at least four characters, and growing the list would touch more fresh memory.
    RESERVE(parser->arena, core->spans, text ? strlen(text) / 4 + 1 : 0);
    for (const char *end = text; text && *text; text = end) {
        int64_t layer = take_integer(&end), count = 0, lag = 0;
        if (*end == ':') {
            end++;
            count = take_integer(&end);
        }
        if (*end == '@') {
            end++;
            lag = take_integer(&end);
        }
        REQUIRE(layer >= NO_LAYER && layer < INT_MAX && lag == (int)lag && count > 0 &&
                    count <= INT_MAX - first,
                "%s: spans must be LAYER:COUNT pairs, not '%.20s'", parser->source, text);
        if (layer != NO_LAYER)
            PUSH(parser->arena, core->spans, (LayerSpan){(int)layer, first, (int)count, (int)lag});
        first += (int)count;
    }
}

// The spans are most of a config, and Jansson would spend a sixth of a timed run on them. So those that are
// laid out as print_by_core does it are taken out of the text, which ends in a NUL. Returns them by core.
static Strings take_out_spans(Arena *arena, char *text, size_t *size) {
    static const char opening[] = "\n  \"spans\": {";
    Strings spans = {0};
    char *kept = strstr(text, opening);
    if (!kept)
        return spans;
    const char *rest = kept += strlen(opening);
    for (;;) {
        const char *key =
            arena_printf(arena, "%s\n    \"core%d\": \"", spans.count ? "\"," : "", spans.count);
        if (strncmp(rest, key, strlen(key)) != 0)
            break;
        size_t length = strspn(rest + strlen(key), "0123456789:@- ");
        if (rest[strlen(key) + length] != '"')
            break;
        PUSH(arena, spans, arena_copy(arena, rest + strlen(key), length));
        kept = mempcpy(kept, key, strlen(key));
        rest += strlen(key) + length;
    }
    memmove(kept, rest, text + *size - rest);
    *size -= rest - kept;
    return spans;
}

static void parse_tensors(const ConfigParser *parser, HostTensors *tensors, const json_t *entries) {
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const json_t *shape = json_object_get(entry, "shape"), *strides = json_object_get(entry, "strides");
        HostTensor tensor = {.name = text_at(parser, entry, "name"),
                             .type = optional_count_at(parser, entry, "type")};
        tensor.batch = optional_count_at(parser, entry, "batch");
        tensor.address = whole(parser, json_object_get(entry, "address"), "address", 0, UINT32_MAX);
        REQUIRE(json_is_array(shape) && json_array_size(shape) <= MAX_RANK &&
                    json_array_size(shape) == json_array_size(strides),
                "%s: '%s' needs a shape and strides of one length, at most %d", parser->source, tensor.name,
                MAX_RANK);
        for (View *view = &tensor.view; view->rank < (int)json_array_size(shape); view->rank++) {
            view->size[view->rank] =
                (int)whole(parser, json_array_get(shape, view->rank), "a size", 1, INT_MAX);
            view->stride[view->rank] =
                (int)whole(parser, json_array_get(strides, view->rank), "a stride", 0, INT_MAX);
        }
        PUSH(parser->arena, *tensors, tensor);
    }
}

// Returns the number of items.
static int parse_vector(const ConfigParser *parser, const json_t *entry, const char *key, int least,
                        int *items) {
    const json_t *list = json_object_get(entry, key);
    REQUIRE(json_is_array(list) && json_array_size(list) <= MAX_RANK, "%s: %s must list at most %d numbers",
            parser->source, key, MAX_RANK);
    for (size_t i = 0; i < json_array_size(list); i++)
        items[i] = (int)whole(parser, json_array_get(list, i), key, least, INT_MAX);
    return (int)json_array_size(list);
}

static void parse_states(const ConfigParser *parser, const json_t *entries) {
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        StateHome home = {.part.name = text_at(parser, entry, "name"),
                          .core = count_at(parser, entry, "core", GLOBAL_MEMORY, INT_MAX),
                          .address = count_at(parser, entry, "address", 0, INT_MAX),
                          .type = optional_count_at(parser, entry, "type")};
        View *view = &home.part.view;
        home.part.shape.rank = parse_vector(parser, entry, "shape", 1, home.part.shape.size);
        view->offset = count_at(parser, entry, "offset", 0, INT_MAX);
        view->rank = parse_vector(parser, entry, "sizes", 1, view->size);
        REQUIRE(parse_vector(parser, entry, "strides", -INT_MAX, view->stride) == view->rank,
                "%s: state '%s' needs sizes and strides of one length", parser->source, home.part.name);
        PUSH(parser->arena, parser->program->states, home);
    }
}

static void parse_types(const ConfigParser *parser, const json_t *entries) {
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i), *scale = json_object_get(entry, "scale");
        const char *kind = text_at(parser, entry, "kind");
        ValueType type = {.bits = count_at(parser, entry, "bits", 1, MAX_ELEMENT_BITS),
                          .scale = json_number_value(scale)};
        while (type_kind_names[type.kind] && strcmp(type_kind_names[type.kind], kind) != 0)
            type.kind++;
        REQUIRE(type_kind_names[type.kind] && (!scale || json_is_number(scale)),
                "%s: type %zu must be signed, unsigned, float or fixed, and its scale a number",
                parser->source, i + 1);
        if (json_object_get(entry, "zero_point"))
            type.zero_point = count_at(parser, entry, "zero_point", INT_MIN, INT_MAX);
        PUSH(parser->arena, parser->program->types, type);
    }
}

void config_parse(Arena *arena, Program *program, const char *source, const char *text, size_t size) {
    ConfigParser parser = {arena, source, program, {.arena = arena}};
    Arena *scratch = arena_new(arena);
    char *shortened = arena_copy(scratch, text, size);
    Strings spans = take_out_spans(scratch, shortened, &size);
    const json_t *config = json_parse(source, shortened, size), *layers = json_object_get(config, "layers");
    if (json_object_get(config, "format")) {
        int format = count_at(&parser, config, "format", 0, INT_MAX);
        REQUIRE(format == ONE_WIDTH_FORMAT || format == TYPED_FORMAT,
                "%s has format %d, and this version reads formats %d and %d", source, format,
                ONE_WIDTH_FORMAT, TYPED_FORMAT);
        parse_types(&parser, json_object_get(config, "types"));
        program->bits = count_at(&parser, config, "bits", 1, MAX_ELEMENT_BITS);
        program->memory_size =
            whole(&parser, json_object_get(config, "memory_size"), "memory_size", 0, UINT32_MAX);
        program->delay = optional_count_at(&parser, config, "delay");
        program->has_data = !json_is_false(json_object_get(config, "has_data"));
    }
    const json_t *chip = json_object_get(config, "chip");
    if (chip && program->chip) {
        program->chip->name = text_at(&parser, chip, "name");
        program->chip->grows = json_is_true(json_object_get(chip, "grows"));
    }
    for (int cores = count_at(&parser, config, "core_cnt", 1, MAX_CORES); program->cores.count < cores;) {
        const char *name = arena_printf(arena, "core%d", program->cores.count);
        CoreProgram core = {0};
        parse_groups(&parser, &core, config, name);
        const char *stated = json_string_value(json_object_get(json_object_get(config, "spans"), name));
        parse_spans(&parser, &core,
                    stated && program->cores.count < spans.count ? ITEM(spans, program->cores.count)
                                                                 : stated);
        PUSH(arena, program->cores, core);
    }
    const json_t *absent = json_object_get(config, "absent_cores");
    for (size_t i = 0; i < json_array_size(absent); i++)
        ITEM(program->cores,
             whole(&parser, json_array_get(absent, i), "an absent core", 0, program->cores.count - 1))
            .absent = true;
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        PUSH(arena, program->layers,
             (Layer){text_at(&parser, layer, "name"), text_at(&parser, layer, "operator"),
                     json_number_value(json_object_get(layer, "macs"))});
    }
    parse_tensors(&parser, &program->inputs, json_object_get(config, "inputs"));
    parse_tensors(&parser, &program->outputs, json_object_get(config, "outputs"));
    parse_states(&parser, json_object_get(config, "states"));
    arena_free(scratch);
}

static void print_counts(const Program *program, const CoreProgram *core, FILE *file) {
    (void)program;
    fputc('[', file);
    for (int i = 0; i < core->groups.count; i++)
        fprintf(file, "%s%d", i ? ", " : "", core->groups.at[i].crossbars);
    fputc(']', file);
}

static void print_type_number(int type, FILE *file) {
    if (type)
        fprintf(file, ", \"type\": %d", type);
}

static void print_groups(const Program *program, const CoreProgram *core, FILE *file) {
    fputc('[', file);
    EACH (group, core->groups) {
        fprintf(file, "%s{\"rows\": %d, \"columns\": %d", group > core->groups.at ? ", " : "", group->rows,
                group->columns);
        if (group->zeros)
            fprintf(file, ", \"zeros\": %d", group->zeros);
        print_type_number(group->type, file);
        if (group->ring.size)
            fprintf(file, ", \"ring\": %d, \"first_crossbar\": %d", group->ring.size, group->ring.first);
        if (is_kept_in_global(group))
            fprintf(file, ", \"address\": %d", group->address);
        if (group->is_computed)
            fputs(", \"computed\": true", file);
        if (group->matrix != NO_WEIGHTS)
            fprintf(file, ", \"file\": \"%s\"", program->matrices.at[group->matrix].file);
        fputc('}', file);
    }
    fputc(']', file);
}

static void print_spans(const Program *program, const CoreProgram *core, FILE *file) {
    (void)program;
    int next = 0;
    fputc('"', file);
    EACH (span, core->spans) {
        if (span->first > next)
            fprintf(file, "%s%d:%d", next ? " " : "", NO_LAYER, span->first - next);
        fprintf(file, "%s%d:%d", span->first ? " " : "", span->layer, span->count);
        if (span->lag)
            fprintf(file, "@%d", span->lag);
        next = span->first + span->count;
    }
    fputc('"', file);
}

static void print_by_core(const Program *program, const char *key,
                          void (*print)(const Program *, const CoreProgram *, FILE *), FILE *file) {
    fprintf(file, ",\n  \"%s\": {", key);
    for (int i = 0; i < program->cores.count; i++) {
        fprintf(file, "%s\n    \"core%d\": ", i ? "," : "", i);
        print(program, &program->cores.at[i], file);
    }
    fputs("\n  }", file);
}

static void print_ints(const char *key, const int *values, int count, FILE *file) {
    fprintf(file, ", \"%s\": [", key);
    for (int i = 0; i < count; i++)
        fprintf(file, "%s%d", i ? ", " : "", values[i]);
    fputc(']', file);
}

static void print_tensors(const char *key, const HostTensors *tensors, FILE *file) {
    fprintf(file, ",\n  \"%s\": [", key);
    EACH (tensor, *tensors) {
        fprintf(file, "%s\n    {\"name\": ", tensor > tensors->at ? "," : "");
        json_print_text(file, tensor->name);
        print_ints("shape", tensor->view.size, tensor->view.rank, file);
        fprintf(file, ", \"address\": %lld", (long long)tensor->address);
        print_ints("strides", tensor->view.stride, tensor->view.rank, file);
        print_type_number(tensor->type, file);
        if (tensor->batch)
            fprintf(file, ", \"batch\": %d", tensor->batch);
        fputc('}', file);
    }
    fputs("\n  ]", file);
}

static void print_states(const Program *program, FILE *file) {
    fputs(",\n  \"states\": [", file);
    EACH (home, program->states) {
        const StatePart *part = &home->part;
        fprintf(file, "%s\n    {\"name\": ", home > program->states.at ? "," : "");
        json_print_text(file, part->name);
        print_ints("shape", part->shape.size, part->shape.rank, file);
        fprintf(file, ", \"offset\": %d", part->view.offset);
        print_ints("sizes", part->view.size, part->view.rank, file);
        print_ints("strides", part->view.stride, part->view.rank, file);
        fprintf(file, ", \"core\": %d, \"address\": %lld", home->core, (long long)home->address);
        print_type_number(home->type, file);
        fputc('}', file);
    }
    fputs("\n  ]", file);
}

static void print_types(const ValueTypes *types, FILE *file) {
    fputs(",\n  \"types\": [", file);
    EACH (type, *types) {
        fprintf(file, "%s\n    {\"kind\": \"%s\", \"bits\": %d", type > types->at ? "," : "",
                type_kind_names[type->kind], type->bits);
        if (type->scale != 0)
            fprintf(file, ", \"scale\": %.9g, \"zero_point\": %d", type->scale, type->zero_point);
        fputc('}', file);
    }
    fputs("\n  ]", file);
}

static void print_extension(const Program *program, unsigned variants, FILE *file) {
    fprintf(file, ",\n  \"format\": %d,\n  \"bits\": %d,\n  \"has_data\": %s,\n  \"memory_size\": %lld",
            program->types.count ? TYPED_FORMAT : ONE_WIDTH_FORMAT, program->bits,
            program->has_data ? "true" : "false", (long long)program->memory_size);
    if (program->delay)
        fprintf(file, ",\n  \"delay\": %d", program->delay);
    fputs(",\n  \"variants\": [", file);
    for (int variant = VARIANT_NONE + 1, printed = 0; variant < VARIANT_COUNT; variant++)
        if (variants >> variant & 1)
            fprintf(file, "%s\"%s\"", printed++ ? ", " : "", variant_names[variant]);
    fputc(']', file);
    if (program->types.count)
        print_types(&program->types, file);
    print_tensors("inputs", &program->inputs, file);
    print_tensors("outputs", &program->outputs, file);
    if (program->states.count)
        print_states(program, file);
    fputs(",\n  \"layers\": [", file);
    EACH (layer, program->layers) {
        fprintf(file, "%s\n    {\"name\": ", layer > program->layers.at ? "," : "");
        json_print_text(file, layer->name);
        fputs(", \"operator\": ", file);
        json_print_text(file, layer->operation ? layer->operation : "");
        json_print_real_member(file, ", ", "macs", layer->macs);
        fputc('}', file);
    }
    fputs("\n  ]", file);
    print_by_core(program, "groups", print_groups, file);
    print_by_core(program, "spans", print_spans, file);
}

static void print_absent_cores(const Program *program, FILE *file) {
    int printed = 0;
    for (int id = 0; id < program->cores.count; id++)
        if (program->cores.at[id].absent)
            fprintf(file, "%s%d", printed++ ? ", " : ",\n  \"absent_cores\": [", id);
    if (printed)
        fputc(']', file);
}

void config_print(const Program *program, unsigned variants, FILE *file) {
    fprintf(file, "{\n  \"core_cnt\": %d", program->cores.count);
    if (program->chip) {
        fputs(",\n  \"chip\": {\"name\": ", file);
        json_print_text(file, program->chip->name);
        fprintf(file, ", \"grows\": %s}", program->chip->grows ? "true" : "false");
    }
    if (program->bits)
        print_extension(program, variants, file);
    print_absent_cores(program, file);
    print_by_core(program, "array_group_map", print_counts, file);
    fputs("\n}\n", file);
}
