// Entries are in the order of the dataflow's uses and values, and a hash ties the file to the weights.
#include "sim/analog/ranges.h"

#include "base/files.h"
#include "base/json.h"
#include "sim/analog/converters.h"

#include <float.h>
#include <math.h>
#include <xxhash.h>

enum { RANGES_FORMAT = 2 };

Ranges ranges_new(Arena *arena, const Dataflow *dataflow, const Codings *codings) {
    return (Ranges){.dataflow = dataflow,
                    .codings = codings,
                    .converters = NEW(arena, ConverterRanges, dataflow->uses.count),
                    .results = NEW(arena, ResultRange, dataflow->values.count)};
}

// input_quantizer multiplies every range by the headroom, so this one is divided by it first.
bool stated_input_range(const Ranges *ranges, int use, Interval *input) {
    const Codings *codings = ranges->codings;
    const ValueType *type = program_type(codings->program, ranges->dataflow->uses.at[use].input_type);
    if (!type || type->scale == 0)
        return false;
    bool has_sign = type_least(type) < 0;
    float most = most_code(use_coding(codings, use)->widths.input, has_sign);
    float limit = (float)(most * type->scale / codings->device->headroom);
    *input = (Interval){has_sign ? -limit : 0, limit};
    return true;
}

WholeMatrix code_at_range(Arena *arena, const Ranges *ranges, int use, const WeightMatrix *weights) {
    const MatrixUse *own = &ranges->dataflow->uses.at[use];
    const ValueType *type = program_type(ranges->codings->program, own->weight_type);
    double limit = 0;
    if (type && type->scale != 0) {
        limit = most_code(use_coding(ranges->codings, use)->widths.weight, true) * type->scale;
    } else if (own->weight_value != NO_RANGE) {
        Interval range = ranges->results[own->weight_value].values;
        limit = MAX(-range.low, range.high) * ranges->codings->device->headroom;
    } else {
        for (size_t i = 0; i < (size_t)weights->rows * weights->columns; i++)
            limit = fmax(limit, fabsf(weights->values[i]));
    }
    return code_computed_weights(arena, use_coding(ranges->codings, use), weights,
                                 (float)MIN(limit, FLT_MAX));
}

// Of the matrices and of the other constants, such as biases.
static const char *weights_hash(Arena *arena, const Program *program) {
    uint64_t hash = XXH3_64bits(program->image, program->image_elements * sizeof(float));
    EACH (matrix, program->matrices)
        hash = XXH3_64bits_withSeed(matrix->values, matrix_bytes(matrix), hash);
    return arena_printf(arena, "%016llx", (unsigned long long)hash);
}

// Describes the cells and converters, since saved ADC limits suit only those that they were found for.
static const char *coding_setting(Arena *arena, const WeightCoding *coding) {
    const Device *device = coding->device;
    const Chip *chip = coding->program->chip;
    const char *cells = arena_printf(arena, "%s, %s cells", device->adc, device->cells);
    if (base_level(coding, 0))
        cells = arena_printf(arena, "%s of on/off ratio %g", cells, device->on_off_ratio);
    return device->lumped_adc
               ? cells
               : arena_printf(arena, "%s, %d slices of %d bits, %d DACs of %d bits", cells, coding->slices,
                              coding->cell_bits, chip->dac_count, chip->dac_bits);
}

static const char *adc_setting(Arena *arena, const Codings *codings) {
    const char *setting = "";
    EACH (coding, codings->distinct)
        setting = arena_printf(arena, "%s%s%s", setting, *setting ? "; " : "", coding_setting(arena, coding));
    return setting;
}

static json_t *pack_interval(Interval interval) {
    return json_pack("[f, f]", interval.low, interval.high);
}

// The name is only for people, so one that is not UTF-8 is left out.
static json_t *pack_name(const Program *program, int layer) {
    return json_string(layer == NO_LAYER ? "" : program->layers.at[layer].name);
}

static json_t *pack_converters(const Ranges *ranges, int index) {
    const MatrixUse *use = &ranges->dataflow->uses.at[index];
    json_t *limits = ranges->has_adc_limits ? json_array() : NULL;
    for (int i = 0; limits && i < converted_slices(use_coding(ranges->codings, index)); i++)
        json_array_append_new(limits, json_real(ranges->converters[index].adc_limits[i]));
    return json_pack("{s:i, s:o*, s:i, s:o, s:o*}", "layer", use->layer, "name",
                     pack_name(ranges->codings->program, use->layer), "matrix", use->matrix, "input",
                     pack_interval(ranges->converters[index].input), "adc_limits", limits);
}

static json_t *pack_result(const Ranges *ranges, int index) {
    const RoundedValue *value = &ranges->dataflow->values.at[index];
    return json_pack("{s:i, s:o*, s:s, s:o, s:f}", "layer", value->layer, "name",
                     pack_name(ranges->codings->program, value->layer), "operation", value->operation,
                     "values", pack_interval(ranges->results[index].values), "masks_below",
                     ranges->results[index].masks_below);
}

void ranges_save(Arena *arena, const Ranges *ranges, const char *path) {
    OutputFile output = output_open(arena, path);
    json_t *converters = json_array(), *results = json_array();
    for (int i = 0; i < ranges->dataflow->uses.count; i++)
        json_array_append_new(converters, pack_converters(ranges, i));
    for (int i = 0; i < ranges->dataflow->values.count; i++)
        json_array_append_new(results, pack_result(ranges, i));
    json_t *file = json_pack("{s:i, s:s, s:s*, s:o, s:o}", "format", RANGES_FORMAT, "weights",
                             weights_hash(arena, ranges->codings->program), "adc",
                             ranges->has_adc_limits ? adc_setting(arena, ranges->codings) : NULL,
                             "converters", converters, "results", results);
    json_dumpf(file, output.file, JSON_INDENT(1) | JSON_REAL_PRECISION(FLT_DECIMAL_DIG));
    json_decref(file);
    fputc('\n', output.file);
    output_commit(&output);
}

typedef struct {
    Arena *arena;
    Ranges *ranges;
    const char *source, *place; // the file, and the entry that is being read
    json_t *converters, *results;
} RangesReader;

static const json_t *entry_at(RangesReader *reader, const json_t *list, size_t index) {
    reader->place = arena_printf(reader->arena, "%s: %s[%zu]", reader->source,
                                 list == reader->results ? "results" : "converters", index);
    return json_array_get(list, index);
}

// Unknown keys are refused.
static void unpack(const RangesReader *reader, const json_t *value, const char *format, ...) {
    json_error_t error;
    va_list arguments;
    va_start(arguments, format);
    int failed = json_vunpack_ex((json_t *)value, &error, JSON_STRICT, format, arguments);
    va_end(arguments);
    REQUIRE(!failed, "%s: not as --save-ranges writes it: %s", reader->place, error.text);
}

// FLT_MAX, printed to nine digits, reads back as a little more than itself, so numbers are clamped.
static float as_float(double number) {
    return (float)MAX(MIN(number, FLT_MAX), -FLT_MAX);
}

static Interval unpack_interval(const RangesReader *reader, const json_t *pair) {
    double low, high;
    unpack(reader, pair, "[F, F]", &low, &high);
    REQUIRE(low <= 0 && high >= 0, "%s: [%g, %g] must be [LOW, HIGH], with 0 between them", reader->place,
            low, high);
    return (Interval){as_float(low), as_float(high)};
}

static void require_fit(const RangesReader *reader, bool fits) {
    REQUIRE(fits, "%s does not hold the ranges of %s; make them again with --save-ranges", reader->source,
            reader->ranges->codings->program->source);
}

static void unpack_limits(const RangesReader *reader, const json_t *list, int use) {
    float *limits = reader->ranges->converters[use].adc_limits;
    int count = converted_slices(use_coding(reader->ranges->codings, use));
    REQUIRE((int)json_array_size(list) == count, "%s: adc_limits must list %d numbers", reader->place, count);
    for (int i = 0; i < count; i++) {
        double limit;
        unpack(reader, json_array_get(list, i), "F", &limit);
        REQUIRE(limit >= 0, "%s: an ADC limit is %g, but must not be negative", reader->place, limit);
        limits[i] = as_float(limit);
    }
}

static void unpack_format_2(RangesReader *reader) {
    Ranges *ranges = reader->ranges;
    const Dataflow *dataflow = ranges->dataflow;
    double layer, matrix, masks_below;
    const char *name, *operation;
    for (int i = 0; i < dataflow->uses.count; i++) {
        json_t *input, *limits = NULL;
        unpack(reader, entry_at(reader, reader->converters, i), "{s:F, s?s, s:F, s:o, s?o}", "layer", &layer,
               "name", &name, "matrix", &matrix, "input", &input, "adc_limits", &limits);
        require_fit(reader, layer == dataflow->uses.at[i].layer && matrix == dataflow->uses.at[i].matrix);
        ranges->converters[i].input = unpack_interval(reader, input);
        // The saved range gives the model's step only at the headroom that it was saved with.
        stated_input_range(ranges, i, &ranges->converters[i].input);
        if (ranges->has_adc_limits)
            unpack_limits(reader, limits, i);
    }
    require_fit(reader, (int)json_array_size(reader->results) == dataflow->values.count);
    for (int i = 0; i < dataflow->values.count; i++) {
        json_t *values;
        unpack(reader, entry_at(reader, reader->results, i), "{s:F, s?s, s:s, s:o, s:F}", "layer", &layer,
               "name", &name, "operation", &operation, "values", &values, "masks_below", &masks_below);
        require_fit(reader, layer == dataflow->values.at[i].layer &&
                                !strcmp(operation, dataflow->values.at[i].operation));
        ranges->results[i] = (ResultRange){unpack_interval(reader, values), as_float(masks_below)};
    }
}

static double magnitude_of(Interval interval) {
    return MAX(-interval.low, interval.high);
}

// Format 1 has no hash. Its "output" is the range of a whole product, with the greatest weight counted as 1.
// Its "partial", if any, is that of one conversion, with the highest level that the slice uses counted as 1.
static void unpack_format_1_converters(RangesReader *reader, int index) {
    Ranges *ranges = reader->ranges;
    const WeightCoding *coding = use_coding(ranges->codings, index);
    const MatrixUse *use = &ranges->dataflow->uses.at[index];
    ConverterRanges *range = &ranges->converters[index];
    double layer, matrix;
    const char *name;
    json_t *input, *output, *partial = NULL;
    unpack(reader, entry_at(reader, reader->converters, index), "{s:F, s?s, s:F, s:o, s:o, s?o}", "layer",
           &layer, "name", &name, "matrix", &matrix, "input", &input, "output", &output, "partial", &partial);
    require_fit(reader, layer == use->layer && matrix == use->matrix);
    range->input = unpack_interval(reader, input);
    ranges->has_adc_limits &= !coding->device->offset_cells && (coding->device->lumped_adc || partial);
    Converters converters = converters_for_input(coding, range->input);
    for (int i = 0; ranges->has_adc_limits && i < converted_slices(coding); i++) {
        double sum =
            coding->device->lumped_adc
                ? magnitude_of(unpack_interval(reader, output)) * top_level(coding, ALL_SLICES) *
                      coding->device->headroom / converters.dac.step
                : magnitude_of(unpack_interval(reader, partial)) *
                      most_code(MIN(coding->cell_bits, coding->stored_bits - i * coding->cell_bits), false);
        range->adc_limits[i] = as_float(sum / adc_unit(coding, &converters));
    }
}

// Format 1 has one range for each layer and operation, and products share that of vvadd.
static void unpack_format_1(RangesReader *reader) {
    const Dataflow *dataflow = reader->ranges->dataflow;
    for (int i = 0; i < dataflow->uses.count; i++)
        unpack_format_1_converters(reader, i);
    reader->place = arena_printf(reader->arena, "%s: results", reader->source);
    for (int i = 0; i < dataflow->values.count; i++) {
        const RoundedValue *value = &dataflow->values.at[i];
        const char *wanted = strcmp(value->operation, "mvmul") ? value->operation : "vvadd", *name,
                   *operation = "";
        double layer = NAN;
        json_t *values = NULL;
        for (size_t entry = 0; layer != value->layer || strcmp(operation, wanted) != 0; entry++) {
            require_fit(reader, entry < json_array_size(reader->results));
            unpack(reader, json_array_get(reader->results, entry), "{s:F, s?s, s:s, s:o}", "layer", &layer,
                   "name", &name, "operation", &operation, "values", &values);
        }
        reader->ranges->results[i] = (ResultRange){unpack_interval(reader, values), -FLT_MAX};
    }
}

void ranges_parse(Arena *arena, Ranges *ranges, const char *source, const char *text, size_t size) {
    const Program *program = ranges->codings->program;
    RangesReader reader = {.arena = arena, .ranges = ranges, .source = source, .place = source};
    const json_t *file = json_parse(source, text, size), *stated = json_object_get(file, "format");
    double format = stated ? json_number_value(stated) : 1;
    REQUIRE(!stated || format == RANGES_FORMAT,
            "%s has ranges of format %g, but this version reads format %d", source, format, RANGES_FORMAT);
    const char *weights = "", *adc = "";
    unpack(&reader, file, "{s?F, s?s, s?s, s:o, s:o}", "format", &format, "weights", &weights, "adc", &adc,
           "converters", &reader.converters, "results", &reader.results);
    REQUIRE(!stated || !strcmp(weights, weights_hash(arena, program)),
            "%s holds the ranges of other weights, or of another mapping, than %s; make them again with "
            "--save-ranges",
            source, program->source);
    require_fit(&reader, stated || !program->types.count);
    require_fit(&reader, (int)json_array_size(reader.converters) == ranges->dataflow->uses.count);
    ranges->has_ranges = true;
    ranges->has_adc_limits = !stated || !strcmp(adc, adc_setting(arena, ranges->codings));
    (stated ? unpack_format_2 : unpack_format_1)(&reader);
}
