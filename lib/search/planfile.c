// Reads and writes plans.
#include "search/planfile.h"

#include "base/number.h"
#include "base/settings.h"
#include "search/stated.h"

static const char *const share_keys[MAX_RANK] = {[AT_TAP_ROW] = "tap_rows",
                                                 [AT_TAP_COLUMN] = "tap_columns",
                                                 [AT_GROUP] = "groups",
                                                 [AT_INPUT] = "inputs",
                                                 [AT_OUTPUT] = "outputs"};

static json_t *pack_choice(Arena *arena, const Choice *choice) {
    json_t *object = json_pack("{ss ss si si}", "rows", block_axis_text(arena, choice->block.rows), "columns",
                               block_axis_text(arena, choice->block.columns), "sample_lanes",
                               choice->sample_lanes, "strips", choice->strips);
    if (choice->method != METHOD_CROSSBAR)
        json_object_set_new(object, "method", json_string(method_names[choice->method]));
    if (choice->row_lanes > 1)
        json_object_set_new(object, "row_lanes", json_integer(choice->row_lanes));
    if (choice->block.duplicates)
        json_object_set_new(object, "duplicates", json_integer(choice->block.duplicates));
    for (int axis = AT_TAP_ROW; axis < MAX_RANK; axis++)
        json_object_set_new(object, share_keys[axis], json_integer(choice->share[axis]));
    return object;
}

static void pack_width(json_t *layer, const char *key, int bits) {
    if (bits)
        json_object_set_new(layer, key, json_integer(bits));
}

static void pack_widths(json_t *layer, const Widths *widths) {
    pack_width(layer, "weight_bits", widths->weight);
    pack_width(layer, "activation_bits", widths->activation);
    pack_width(layer, "sum_bits", widths->sum);
}

static void print_layer(FILE *file, json_t *layer, bool is_first) {
    fputs(is_first ? "\n  " : ",\n  ", file);
    json_dumpf(layer, file, 0);
    json_decref(layer);
}

static void print_phasing(FILE *file, const Phasing *phasing) {
    fprintf(file, "\"phases\": {\"crossbars\": %d, \"ring\": %d, \"cuts\": [", phasing->crossbars,
            phasing->ring);
    EACH (cut, phasing->cuts)
        fprintf(file, "%s%d", cut > phasing->cuts.at ? ", " : "", *cut);
    fputs("]}, ", file);
}

// One layer to a line, so that plans can be compared and edited as text.
void plan_write(FILE *file, const Problem *problem, const Trial *trial) {
    const Plan *plan = &trial->plan;
    const Tiling *tiling = trial->tiling;
    Arena *arena = arena_new(NULL);
    fprintf(file, "{\"relays\": %s, \"posts\": %s, ", plan->routing.relays ? "true" : "false",
            plan->routing.posts ? "true" : "false");
    if (problem->merges.crossbar_matmuls)
        fprintf(file, "\"matmuls\": \"%s\", ", matmul_unit_names[problem->matmuls]);
    if (plan->phasing.ring)
        print_phasing(file, &plan->phasing);
    print_stated_settings(file, trial);
    fputs("\"layers\": [", file);
    for (int node = 0, worker = 0, printed = 0; node < problem->mapping.graph.nodes.count; node++) {
        const Widths *widths = &problem->mapping.methods.at[node].widths;
        bool has_workers = worker < tiling->workers.count && tiling->workers.at[worker].node == node;
        if (!has_workers && !widths->weight && !widths->activation && !widths->sum)
            continue;
        // The name is only a check, so one that is not UTF-8 is left out.
        json_t *layer = json_pack("{si so*}", "node", node, "name",
                                  json_string(problem->mapping.graph.nodes.at[node].name));
        pack_widths(layer, widths);
        if (problem->representatives[node] == node)
            json_object_update_new(layer, pack_choice(arena, &plan->choices[node]));
        if (has_workers)
            json_object_set_new(layer, "cores", json_array());
        for (; worker < tiling->workers.count && tiling->workers.at[worker].node == node; worker++)
            json_array_append_new(json_object_get(layer, "cores"), json_integer(plan->cores.at[worker]));
        print_layer(file, layer, !printed++);
    }
    fputs("\n]}\n", file);
    arena_free(arena);
}

// The members of one layer's object. Those that it leaves out are NULL.
typedef struct {
    const char *place; // for errors
    json_t *node, *cores, *sample_lanes, *row_lanes, *strips, *duplicates, *share[MAX_RANK];
    json_t *weight_bits, *activation_bits, *sum_bits;
    const char *name, *method, *rows, *columns;
} PlanLayer;

static int whole(const PlanLayer *layer, const char *key, const json_t *value, int least, int most) {
    int64_t number;
    REQUIRE(value, "%s lacks \"%s\"", layer->place, key);
    REQUIRE(json_whole(value, least, most, &number), "%s: \"%s\" must be a whole number from %d to %d",
            layer->place, key, least, most);
    return (int)number;
}

static BlockAxis parse_axis(const PlanLayer *layer, const char *key, const char *text, const Window *window,
                            int inputs, int outputs) {
    REQUIRE(text, "%s lacks \"%s\"; start from the entry that --write-plan gives", layer->place, key);
    const char *step = strchr(text, ' ');
    char *end = NULL;
    long number = step ? strtol(step, &end, 10) : 0;
    REQUIRE(step && !*end && number == (int)number &&
                (!strncmp(text, "gather ", 7) || !strncmp(text, "scatter ", 8)),
            "%s: \"%s\" must be like \"gather 1\" or \"scatter 2\"", layer->place, key);
    BlockAxis axis = {*text == 's', (int)number};
    REQUIRE(axis.step >= 1 && axis.step <= outputs,
            "%s: \"%s\" cannot be \"%s\": a step is from 1 to the %d outputs", layer->place, key, text,
            outputs);
    REQUIRE(block_is_possible(axis, window, inputs, outputs),
            "%s: \"%s\" cannot be \"%s\": with this window, such blocks would not reach every output; use "
            "\"gather %d\"",
            layer->place, key, text, axis.step);
    return axis;
}

static Method parse_method(const PlanLayer *layer) {
    if (!layer->method || !strcmp(layer->method, method_names[METHOD_CROSSBAR]))
        return METHOD_CROSSBAR;
    REQUIRE(!strcmp(layer->method, method_names[METHOD_VECTOR_CONV]),
            "%s: \"method\" must be \"%s\" or \"%s\"", layer->place, method_names[METHOD_CROSSBAR],
            method_names[METHOD_VECTOR_CONV]);
    return METHOD_VECTOR_CONV;
}

static Choice parse_choice(const PlanLayer *layer, const Graph *graph, const Node *node) {
    const int *input = node->inputs.at->view.size, *output = result_shape(graph, node)->size;
    Choice choice = {.method = parse_method(layer),
                     .block.rows =
                         parse_axis(layer, "rows", layer->rows, &node->conv.rows, input[1], output[1])};
    choice.block.columns =
        parse_axis(layer, "columns", layer->columns, &node->conv.columns, input[2], output[2]);
    REQUIRE(choice.method == METHOD_CROSSBAR || is_im2col(&choice.block),
            "%s: on the vector unit, \"rows\" and \"columns\" must be \"gather 1\"", layer->place);
    Shape space = conv_space(graph, node, &choice.block);
    choice.sample_lanes = whole(layer, "sample_lanes", layer->sample_lanes, 1, space.size[AT_SAMPLE]);
    choice.row_lanes =
        layer->row_lanes ? whole(layer, "row_lanes", layer->row_lanes, 1, space.size[AT_BLOCK_ROW]) : 1;
    if (layer->duplicates)
        choice.block.duplicates = whole(layer, "duplicates", layer->duplicates, 0, MOST_DUPLICATES);
    choice.strips = whole(layer, "strips", layer->strips, 1, space.size[AT_BLOCK_COLUMN]);
    for (int axis = AT_TAP_ROW; axis < MAX_RANK; axis++) {
        int least = block_may_split(&choice.block, choice.share, axis) ? 1 : space.size[axis];
        choice.share[axis] = whole(layer, share_keys[axis], layer->share[axis], least, space.size[axis]);
    }
    return choice;
}

static PlanLayer unpack_layer(const char *place, json_t *object) {
    PlanLayer layer = {.place = place};
    json_error_t error;
#define SHARE(axis) share_keys[axis], &layer.share[axis]
    int failed = json_unpack_ex(
        object, &error, JSON_STRICT,
        "{s?o s?o s?s s?o s?o s?o s?o s?s s?o s?s s?s s?o s?o s?o s?o s?o s?o s?o}", "row_lanes",
        &layer.row_lanes, "duplicates", &layer.duplicates, "method", &layer.method, "weight_bits",
        &layer.weight_bits, "activation_bits", &layer.activation_bits, "sum_bits", &layer.sum_bits, "node",
        &layer.node, "name", &layer.name, "cores", &layer.cores, "rows", &layer.rows, "columns",
        &layer.columns, "sample_lanes", &layer.sample_lanes, "strips", &layer.strips, SHARE(AT_TAP_ROW),
        SHARE(AT_TAP_COLUMN), SHARE(AT_GROUP), SHARE(AT_INPUT), SHARE(AT_OUTPUT));
#undef SHARE
    REQUIRE(!failed, "%s: %s", place, error.text);
    return layer;
}

static void read_width(const PlanLayer *layer, const char *key, const json_t *value, int *bits) {
    if (!value)
        return;
    int wanted = whole(layer, key, value, 1, 32);
    bool is_sum = value == layer->sum_bits;
    REQUIRE(is_sum ? is_sum_width(wanted) : is_width(wanted), "%s: \"%s\" must be %s", layer->place, key,
            is_sum ? "8, 16 or 32" : "from 1 to 16, or 32");
    REQUIRE(!*bits || *bits == wanted, "%s: \"%s\" is %d, but an earlier entry has made it %d", layer->place,
            key, wanted, *bits);
    *bits = wanted;
}

static void read_widths(const PlanLayer *layer, Problem *problem, int number) {
    Widths *widths = &problem->mapping.methods.at[number].widths;
    read_width(layer, "weight_bits", layer->weight_bits, &widths->weight);
    read_width(layer, "activation_bits", layer->activation_bits, &widths->activation);
    read_width(layer, "sum_bits", layer->sum_bits, &widths->sum);
    const Node *node = &problem->mapping.graph.nodes.at[number];
    if (widths->weight && node->weight_bits && widths->weight != node->weight_bits)
        notice("%s: '%s' keeps the %d-bit weights that the model states", layer->place, node->name,
               node->weight_bits);
    int representative = problem->representatives[number]; // its crossbars are this node's too
    if (representative >= 0)
        read_width(layer, "weight_bits", layer->weight_bits,
                   &problem->mapping.methods.at[representative].widths.weight);
}

// An entry without a node gives widths to all the nodes of a layer.
static void read_named_widths(const PlanLayer *layer, Problem *problem) {
    const Graph *graph = &problem->mapping.graph;
    bool runs = false, multiplies = false;
    for (int number = 0; number < graph->nodes.count; number++) {
        if (strcmp(graph->nodes.at[number].name, layer->name) != 0)
            continue;
        read_widths(layer, problem, number);
        runs |= problem->mapping.methods.at[number].method != METHOD_VIEW;
        multiplies |= graph->nodes.at[number].kind == NODE_CONV;
    }
    REQUIRE(runs, "%s: no layer is named '%s', or it was merged into another; --report lists the layers",
            layer->place, layer->name);
    REQUIRE(multiplies || (!layer->weight_bits && !layer->activation_bits),
            "%s: '%s' uses no crossbars, or its product was merged into another layer's, so its only width "
            "is \"sum_bits\"; --report lists the layers",
            layer->place, layer->name);
}

static void read_layer(Arena *arena, const char *place, json_t *object, Problem *problem) {
    const Graph *graph = &problem->mapping.graph;
    PlanLayer layer = unpack_layer(place, object);
    size_t widths = !!layer.weight_bits + !!layer.activation_bits + !!layer.sum_bits;
    bool has_only_widths = widths && json_object_size(object) == widths + !!layer.node + !!layer.name;
    REQUIRE(layer.node || (layer.name && has_only_widths),
            "%s needs \"node\", unless it has only \"name\" and widths", place);
    if (!layer.node) {
        read_named_widths(&layer, problem);
        return;
    }
    int number = whole(&layer, "node", layer.node, 0, graph->nodes.count - 1);
    const Node *node = &graph->nodes.at[number];
    REQUIRE(!layer.name || !strcmp(layer.name, node->name),
            "%s: node %d is '%s', not '%s'; is the plan for another model?", place, number, node->name,
            layer.name);
    layer.place = arena_printf(arena, "%s ('%s')", place, node->name);
    read_widths(&layer, problem, number);
    if (has_only_widths)
        return;
    Constraint *constraint = &problem->constraints[number];
    REQUIRE(!constraint->place, "%s comes twice", layer.place);
    constraint->place = layer.place;
    REQUIRE(!layer.cores || json_is_array(layer.cores), "%s: \"cores\" must be an array", layer.place);
    const Chip *chip = &problem->mapping.chip;
    int representative = problem->representatives[number];
    REQUIRE(!layer.cores || (problem->mapping.methods.at[number].method != METHOD_VIEW &&
                             (representative < 0 || representative == number)),
            "%s has no workers of its own, so it takes no \"cores\"", layer.place);
    for (size_t i = 0; i < json_array_size(layer.cores); i++)
        PUSH(arena, constraint->cores,
             whole(&layer, "cores", json_array_get(layer.cores, i), 0,
                   (chip->grows ? MAX_CORES : chip->cores) - 1));
    if (representative == number)
        constraint->choice = parse_choice(&layer, graph, node);
    REQUIRE(constraint->choice.method != METHOD_VECTOR_CONV || !problem->only_crossbars,
            "%s runs on the vector unit, which --crossbars-only and --im2col forbid", layer.place);
    if (representative != number)
        REQUIRE(json_object_size(object) == 1 + widths + !!layer.name + !!layer.cores,
                "%s has no block of its own, so it takes only \"node\", \"name\", \"cores\" and widths",
                layer.place);
}

static Phasing read_phasing(Arena *arena, const char *path, json_t *object, const Mapping *mapping) {
    PlanLayer place = {.place = arena_printf(arena, "%s: \"phases\"", path)};
    json_t *crossbars, *ring, *cuts;
    REQUIRE(!json_unpack_ex(object, NULL, JSON_STRICT, "{so so so}", "crossbars", &crossbars, "ring", &ring,
                            "cuts", &cuts) &&
                json_is_array(cuts),
            "%s needs \"crossbars\", \"ring\" and an array of \"cuts\", and takes nothing else", place.place);
    Phasing phasing = {.ring = whole(&place, "ring", ring, 1, mapping->chip.crossbars)};
    phasing.crossbars = whole(&place, "crossbars", crossbars, 1, phasing.ring);
    for (size_t i = 0; i < json_array_size(cuts); i++) {
        int cut = whole(&place, "cuts", json_array_get(cuts, i), i ? LAST(phasing.cuts) + 1 : 1,
                        mapping->graph.nodes.count - 1);
        PUSH(arena, phasing.cuts, cut);
    }
    return phasing;
}

static OptionalBool optional_of(int value) {
    return value < 0 ? OPTIONAL_UNSET : value ? OPTIONAL_TRUE : OPTIONAL_FALSE;
}

PlanFile plan_load(Arena *arena, const char *path, MatmulUnit asked) {
    const char *text = settings_text(arena, path, &(BuiltIn){0}, "plan");
    PlanFile file = {path, (json_t *)json_parse(path, text, strlen(text)),
                     asked == MATMULS_AUTO ? MATMULS_VECTOR : asked, NULL};
    file.settings = take_stated_settings(arena, file.json, path);
    const json_t *stated = json_object_get(file.json, "matmuls");
    if (!stated)
        return file;
    const char *name = json_is_string(stated) ? json_string_value(stated) : "";
    file.matmuls = strcmp(name, matmul_unit_names[MATMULS_CROSSBAR]) ? MATMULS_VECTOR : MATMULS_CROSSBAR;
    REQUIRE(!strcmp(name, matmul_unit_names[file.matmuls]),
            "%s: \"matmuls\" must be \"vector\" or \"crossbar\"", path);
    REQUIRE(asked == MATMULS_AUTO || asked == file.matmuls, "%s: \"matmuls\" is \"%s\", but --matmuls is %s",
            path, name, matmul_unit_names[asked]);
    json_object_del(file.json, "matmuls");
    return file;
}

void plan_read(Arena *arena, const PlanFile *file, Problem *problem) {
    const char *path = file->path;
    int relays = -1, posts = -1;
    json_t *layers = NULL, *phases = NULL;
    json_error_t error;
    REQUIRE(!json_unpack_ex(file->json, &error, JSON_STRICT, "{s?b s?b s?o s?o}", "relays", &relays, "posts",
                            &posts, "phases", &phases, "layers", &layers),
            "%s: %s; a plan has \"relays\" and \"posts\", which are true or false, \"matmuls\", \"phases\", "
            "\"settings\" and \"layers\"",
            path, error.text);
    problem->relays = optional_of(relays);
    problem->posts = optional_of(posts);
    if (phases)
        problem->phasing = read_phasing(arena, path, phases, &problem->mapping);
    REQUIRE(!layers || json_is_array(layers), "%s: \"layers\" must be an array", path);
    for (size_t i = 0; i < json_array_size(layers); i++)
        read_layer(arena, arena_printf(arena, "%s: layer %zu", path, i), json_array_get(layers, i), problem);
    NodeMethod *methods = problem->mapping.methods.at;
    for (int number = 0; number < problem->mapping.methods.count; number++)
        if (problem->representatives[number] >= 0)
            methods[number].widths.weight = methods[problem->representatives[number]].widths.weight;
}
