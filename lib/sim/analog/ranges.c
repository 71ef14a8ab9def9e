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

static json_t *pack_interval(Interval interval) {
    return json_pack("[f, f]", interval.low, interval.high);
}

// The name is only for people, so one that is not UTF-8 is left out.
static json_t *pack_name(const Program *program, int layer) {
    return json_string(layer == NO_LAYER ? "" : program->layers.at[layer].name);
}

void ranges_save(Arena *arena, const Ranges *ranges, const Program *program, const char *path) {
    OutputFile output = output_open(arena, path);
    json_t *converters = json_array(), *results = json_array();
    EACH (converter, ranges->converters)
        json_array_append_new(converters,
                              json_pack("{s:i, s:o*, s:i, s:o, s:o, s:o*}", "layer", converter->layer, "name",
                                        pack_name(program, converter->layer), "matrix", converter->matrix,
                                        "input", pack_interval(converter->input), "output",
                                        pack_interval(converter->output), "partial",
                                        ranges->has_partials ? pack_interval(converter->partial) : NULL));
    EACH (result, ranges->results)
        json_array_append_new(results, json_pack("{s:i, s:o*, s:s, s:o}", "layer", result->layer, "name",
                                                 pack_name(program, result->layer), "operation",
                                                 result->operation, "values", pack_interval(result->values)));
    json_t *file = json_pack("{s:o, s:o}", "converters", converters, "results", results);
    json_dumpf(file, output.file, JSON_INDENT(1) | JSON_REAL_PRECISION(FLT_DECIMAL_DIG));
    json_decref(file);
    fputc('\n', output.file);
    output_commit(&output);
}

// Unknown keys are refused.
static void unpack(const char *source, const json_t *value, const char *format, ...) {
    json_error_t error;
    va_list arguments;
    va_start(arguments, format);
    int failed = json_vunpack_ex((json_t *)value, &error, JSON_STRICT, format, arguments);
    va_end(arguments);
    REQUIRE(!failed, "%s is not a file of ranges: %s", source, error.text);
}

static Interval unpack_interval(const char *source, const json_t *pair) {
    double low, high;
    unpack(source, pair, "[F, F]", &low, &high);
    REQUIRE(low <= 0 && low >= -FLT_MAX && high >= 0 && high <= FLT_MAX,
            "%s: [%g, %g] must be [LOW, HIGH], with 0 between them", source, low, high);
    return (Interval){(float)low, (float)high};
}

void ranges_parse(Ranges *ranges, const Program *program, const char *source, const char *text, size_t size) {
    json_t *converters, *results;
    unpack(source, json_parse(source, text, size), "{s:o, s:o}", "converters", &converters, "results",
           &results);
    bool fits = json_is_array(converters) && (int)json_array_size(converters) == ranges->converters.count &&
                (int)json_array_size(results) == ranges->results.count;
    ranges->has_partials = true;
    double layer, matrix;
    const char *name, *operation;
    for (int i = 0; fits && i < ranges->converters.count; i++) {
        ConverterRange *converter = &ranges->converters.at[i];
        json_t *input, *output, *partial = NULL;
        unpack(source, json_array_get(converters, i), "{s:F, s?s, s:F, s:o, s:o, s?o}", "layer", &layer,
               "name", &name, "matrix", &matrix, "input", &input, "output", &output, "partial", &partial);
        fits = layer == converter->layer && matrix == converter->matrix;
        converter->input = unpack_interval(source, input);
        converter->output = unpack_interval(source, output);
        converter->partial = partial ? unpack_interval(source, partial) : (Interval){0};
        ranges->has_partials &= partial != NULL;
    }
    for (int i = 0; fits && i < ranges->results.count; i++) {
        ResultRange *result = &ranges->results.at[i];
        json_t *values;
        unpack(source, json_array_get(results, i), "{s:F, s?s, s:s, s:o}", "layer", &layer, "name", &name,
               "operation", &operation, "values", &values);
        fits = layer == result->layer && !strcmp(operation, result->operation);
        result->values = unpack_interval(source, values);
    }
    REQUIRE(fits, "%s does not hold the ranges of %s; make them again with --save-ranges", source,
            program->source);
}
