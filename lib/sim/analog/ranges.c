// Ranges are numbered in the order of their first use, so a saved file fits the program that made it.
#include "sim/analog/ranges.h"

#include "base/files.h"
#include "base/intern.h"
#include "base/json.h"
#include "base/number.h"

#include <float.h>

// NULL for instructions that only select among values which are already rounded. Products share the
// range of the sums that they feed, as fixed-point numbers must.
static const char *rounded_operation(const Instruction *instruction) {
    int op = instruction->op;
    Variant variant = instruction_variant(instruction);
    if (op == OP_VVMAX || op == OP_VRELU || op == OP_VMV || opcode_traits[op] & BOUNDED ||
        variant == VARIANT_SELECT)
        return NULL;
    return variant != VARIANT_NONE ? variant_names[variant] : opcode_names[op == OP_MVMUL ? OP_VVADD : op];
}

RangeUse **ranges_plan(Arena *arena, const Program *program, Ranges *ranges) {
    RangeUse **uses = NEW(arena, RangeUse *, program->cores.count);
    Interner converters = {.arena = arena}, results = {.arena = arena};
    for (int id = 0; id < program->cores.count; id++) {
        const CoreProgram *core = &program->cores.at[id];
        uses[id] = NEW(arena, RangeUse, core->length);
        for (int i = 0; i < core->length; i++) {
            const Instruction *instruction = &core->code[i];
            if (instruction->op < OP_MVMUL || instruction->op >= OP_LD)
                continue;
            int layer = program_layer_at(core, i);
            RangeUse use = {NO_RANGE, NO_RANGE};
            if (instruction->op == OP_MVMUL) {
                int key[] = {layer, core->groups.at[instruction->c].matrix};
                if ((use.converter = intern(&converters, key, sizeof key)) == ranges->converters.count)
                    PUSH(arena, ranges->converters, (ConverterRange){.layer = layer, .matrix = key[1]});
            }
            const char *operation = rounded_operation(instruction);
            intptr_t key[] = {layer, (intptr_t)operation};
            if (operation && (use.result = intern(&results, key, sizeof key)) == ranges->results.count)
                PUSH(arena, ranges->results, (ResultRange){.layer = layer, .operation = operation});
            uses[id][i] = use;
        }
    }
    return uses;
}

Ranges ranges_copy(Arena *arena, const Ranges *ranges) {
    Ranges copy = {.has_partials = ranges->has_partials};
    EACH (converter, ranges->converters)
        PUSH(arena, copy.converters, *converter);
    EACH (result, ranges->results)
        PUSH(arena, copy.results, *result);
    return copy;
}

static void join(Interval *interval, Interval other) {
    *interval = (Interval){MIN(interval->low, other.low), MAX(interval->high, other.high)};
}

void ranges_merge(Ranges *ranges, const Ranges *others) {
    for (int i = 0; i < ranges->converters.count; i++) {
        join(&ranges->converters.at[i].input, others->converters.at[i].input);
        join(&ranges->converters.at[i].output, others->converters.at[i].output);
        join(&ranges->converters.at[i].partial, others->converters.at[i].partial);
    }
    for (int i = 0; i < ranges->results.count; i++)
        join(&ranges->results.at[i].values, others->results.at[i].values);
}

static void begin_entry(FILE *file, bool first, const Program *program, int layer) {
    fprintf(file, "%s\n  {\"layer\": %d, \"name\": ", first ? "" : ",", layer);
    json_print_text(file, layer == NO_LAYER ? "" : program->layers.at[layer].name);
}

static void print_interval(FILE *file, const char *key, Interval interval) {
    fprintf(file, ", \"%s\": [%.9g, %.9g]", key, interval.low, interval.high);
}

void ranges_save(Arena *arena, const Ranges *ranges, const Program *program, const char *path) {
    OutputFile output = output_open(arena, path);
    FILE *file = output.file;
    fputs("{\"converters\": [", file);
    EACH (converter, ranges->converters) {
        begin_entry(file, converter == ranges->converters.at, program, converter->layer);
        fprintf(file, ", \"matrix\": %d", converter->matrix);
        print_interval(file, "input", converter->input);
        print_interval(file, "output", converter->output);
        if (ranges->has_partials)
            print_interval(file, "partial", converter->partial);
        fputc('}', file);
    }
    fputs("],\n\"results\": [", file);
    EACH (result, ranges->results) {
        begin_entry(file, result == ranges->results.at, program, result->layer);
        fprintf(file, ", \"operation\": \"%s\"", result->operation);
        print_interval(file, "values", result->values);
        fputc('}', file);
    }
    fputs("]}\n", file);
    output_commit(&output);
}

static Interval interval_at(const char *source, const json_t *entry, const char *key) {
    const json_t *pair = json_object_get(entry, key), *low = json_array_get(pair, 0),
                 *high = json_array_get(pair, 1);
    double least = json_number_value(low), most = json_number_value(high);
    REQUIRE(json_is_number(low) && json_is_number(high) && least <= 0 && least >= -FLT_MAX && most >= 0 &&
                most <= FLT_MAX,
            "%s: each \"%s\" must be [LOW, HIGH], with 0 between them", source, key);
    return (Interval){(float)least, (float)most};
}

static bool holds(const json_t *entry, const char *key, int number) {
    return json_whole(json_object_get(entry, key), number, number, &(int64_t){0});
}

void ranges_parse(Ranges *ranges, const Program *program, const char *source, const char *text, size_t size) {
    const json_t *file = json_parse(source, text, size);
    const json_t *converters = json_object_get(file, "converters"),
                 *results = json_object_get(file, "results");
    bool fits = json_is_array(converters) && (int)json_array_size(converters) == ranges->converters.count &&
                (int)json_array_size(results) == ranges->results.count;
    ranges->has_partials = json_object_get(json_array_get(converters, 0), "partial");
    for (int i = 0; fits && i < ranges->converters.count; i++) {
        ConverterRange *converter = &ranges->converters.at[i];
        const json_t *entry = json_array_get(converters, i);
        fits = holds(entry, "layer", converter->layer) && holds(entry, "matrix", converter->matrix);
        converter->input = interval_at(source, entry, "input");
        converter->output = interval_at(source, entry, "output");
        if (ranges->has_partials)
            converter->partial = interval_at(source, entry, "partial");
    }
    for (int i = 0; fits && i < ranges->results.count; i++) {
        ResultRange *result = &ranges->results.at[i];
        const json_t *entry = json_array_get(results, i);
        const char *operation = json_string_value(json_object_get(entry, "operation"));
        fits = holds(entry, "layer", result->layer) && operation && !strcmp(operation, result->operation);
        result->values = interval_at(source, entry, "values");
    }
    REQUIRE(fits, "%s does not hold the ranges of %s; make them again with --save-ranges", source,
            program->source);
}
