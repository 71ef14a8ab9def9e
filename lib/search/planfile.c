// Reads and writes plans.
#include "search/planfile.h"

#include "base/number.h"
#include "base/settings.h"

static const char *const share_keys[MAX_RANK] = {[AT_TAP_ROW] = "tap_rows",
                                                 [AT_TAP_COLUMN] = "tap_columns",
                                                 [AT_GROUP] = "groups",
                                                 [AT_INPUT] = "inputs",
                                                 [AT_OUTPUT] = "outputs"};

static void write_choice(Arena *arena, FILE *file, const Choice *choice) {
    fprintf(file, ",\n   \"rows\": \"%s\", \"columns\": \"%s\", \"sample_lanes\": %d, \"strips\": %d",
            block_axis_text(arena, choice->block.rows), block_axis_text(arena, choice->block.columns),
            choice->sample_lanes, choice->strips);
    for (int axis = AT_TAP_ROW; axis < MAX_RANK; axis++)
        fprintf(file, ",%s\"%s\": %d", axis == AT_TAP_ROW ? "\n   " : " ", share_keys[axis],
                choice->share[axis]);
}

void plan_write(FILE *file, const Problem *problem, const Plan *plan, const Tiling *tiling) {
    Arena *arena = arena_new(NULL);
    fprintf(file, "{\"relays\": %s, \"posts\": %s, \"layers\": [", plan->routing.relays ? "true" : "false",
            plan->routing.posts ? "true" : "false");
    for (int worker = 0; worker < tiling->workers.count;) {
        int node = tiling->workers.at[worker].node;
        fprintf(file, "%s\n  {\"node\": %d, \"name\": ", worker ? "," : "", node);
        json_print_text(file, problem->mapping.graph.nodes.at[node].name);
        if (problem->representatives[node] == node)
            write_choice(arena, file, &plan->choices[node]);
        fputs(",\n   \"cores\": [", file);
        for (int first = worker; worker < tiling->workers.count && tiling->workers.at[worker].node == node;
             worker++)
            fprintf(file, "%s%d", worker > first ? ", " : "", plan->cores.at[worker]);
        fputs("]}", file);
    }
    fputs("\n]}\n", file);
    arena_free(arena);
}

// One object of the file, whose keys are ticked off as they are read.
typedef struct {
    const char *place;
    json_t *unread;
} Object;

static const json_t *take(Object *object, const char *key) {
    const json_t *value = json_object_get(object->unread, key); // the file's tree keeps it alive
    json_object_del(object->unread, key);
    return value;
}

static Object open_object(const char *place, const json_t *value) {
    static json_t *copy; // static, so that an error leaks nothing
    REQUIRE(json_is_object(value), "%s is not an object", place);
    json_decref(copy);
    copy = json_copy((json_t *)value);
    return (Object){place, copy};
}

static void close_object(const Object *object) {
    void *left = json_object_iter(object->unread);
    REQUIRE(!left, "%s: \"%s\" is not a key here", object->place, json_object_iter_key(left));
}

static int whole(const Object *object, const char *key, const json_t *value, int least, int most) {
    int64_t number;
    REQUIRE(json_whole(value, least, most, &number), "%s: \"%s\" must be a whole number from %d to %d",
            object->place, key, least, most);
    return (int)number;
}

static int take_whole(Object *object, const char *key, int least, int most) {
    return whole(object, key, take(object, key), least, most);
}

static OptionalBool take_optional(Object *object, const char *key) {
    const json_t *value = take(object, key);
    REQUIRE(!value || json_is_boolean(value), "%s: \"%s\" must be true or false", object->place, key);
    return !value ? OPTIONAL_UNSET : json_is_true(value) ? OPTIONAL_TRUE : OPTIONAL_FALSE;
}

static BlockAxis take_axis(Object *object, const char *key, const Window *window, int inputs, int outputs) {
    const char *text = json_string_value(take(object, key)), *step = text ? strchr(text, ' ') : NULL;
    char *end = NULL;
    long number = step ? strtol(step, &end, 10) : 0;
    REQUIRE(step && !*end && number == (int)number &&
                (!strncmp(text, "gather ", 7) || !strncmp(text, "scatter ", 8)),
            "%s: \"%s\" must be like \"gather 1\" or \"scatter 2\"", object->place, key);
    BlockAxis axis = {*text == 's', (int)number};
    REQUIRE(
        block_is_possible(axis, window, inputs, outputs),
        "%s: \"%s\" cannot be \"%s\": a step is from 1 to the %d outputs, and scattering must reach them all",
        object->place, key, text, outputs);
    return axis;
}

static Choice take_choice(Object *object, const Graph *graph, const Node *node) {
    const int *input = node->inputs.at->view.size, *output = result_shape(graph, node)->size;
    Choice choice = {.block.rows = take_axis(object, "rows", &node->conv.rows, input[1], output[1])};
    choice.block.columns = take_axis(object, "columns", &node->conv.columns, input[2], output[2]);
    Shape space = conv_space(graph, node, &choice.block);
    choice.sample_lanes = take_whole(object, "sample_lanes", 1, space.size[AT_SAMPLE]);
    choice.strips = take_whole(object, "strips", 1, space.size[AT_BLOCK_COLUMN]);
    for (int axis = AT_TAP_ROW; axis < MAX_RANK; axis++) {
        bool is_whole = (axis == AT_TAP_ROW && choice.block.rows.scatters) ||
                        (axis == AT_TAP_COLUMN && choice.block.columns.scatters) ||
                        (axis == AT_OUTPUT && choice.share[AT_GROUP] > 1);
        choice.share[axis] =
            take_whole(object, share_keys[axis], is_whole ? space.size[axis] : 1, space.size[axis]);
    }
    return choice;
}

static void read_layer(Arena *arena, Object *object, Problem *problem) {
    const Graph *graph = &problem->mapping.graph;
    int number = take_whole(object, "node", 0, graph->nodes.count - 1);
    const Node *node = &graph->nodes.at[number];
    const char *name = json_string_value(take(object, "name"));
    REQUIRE(!name || !strcmp(name, node->name),
            "%s: node %d is '%s', not '%s'; is the plan for another model?", object->place, number,
            node->name, name);
    object->place = arena_printf(arena, "%s ('%s')", object->place, node->name);
    Constraint *constraint = &problem->constraints[number];
    REQUIRE(!constraint->place, "%s comes twice", object->place);
    constraint->place = object->place;
    const json_t *cores = take(object, "cores");
    REQUIRE(!cores || json_is_array(cores), "%s: \"cores\" must be an array", object->place);
    for (size_t i = 0; i < json_array_size(cores); i++)
        PUSH(arena, constraint->cores,
             whole(object, "cores", json_array_get(cores, i), 0, problem->mapping.chip.cores - 1));
    if (problem->representatives[number] == number)
        constraint->choice = take_choice(object, graph, node);
    close_object(object);
}

void plan_read(Arena *arena, const char *path, Problem *problem) {
    const char *text = settings_text(arena, path, &(BuiltIn){0}, "plan");
    Object plan = open_object(path, json_parse(path, text, strlen(text)));
    problem->relays = take_optional(&plan, "relays");
    problem->posts = take_optional(&plan, "posts");
    const json_t *layers = take(&plan, "layers");
    REQUIRE(!layers || json_is_array(layers), "%s: \"layers\" must be an array", path);
    close_object(&plan);
    for (size_t i = 0; i < json_array_size(layers); i++) {
        Object layer = open_object(arena_printf(arena, "%s: layer %zu", path, i), json_array_get(layers, i));
        read_layer(arena, &layer, problem);
    }
}
