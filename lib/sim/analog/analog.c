// Quantizers and resident cells are fixed when the chip is made, so a hook only looks up its own. The cells
// of a ring are programmed as the run goes.
#include "sim/analog/analog.h"

#include <math.h>

// What the latest write has left at one place in a core's ring.
typedef struct {
    Arena *arena; // NULL before the first write
    int sample, write;
    WholeMatrix matrix;
    GroupCells cells;
} RewrittenGroup;

typedef struct {
    Arena *arena;
    RewrittenGroup **rings;   // by core, and by the first crossbar of a group
    ProductScratch **scratch; // by coding
    ClipCounts *clips;        // by layer plus one
} AnalogThread;

typedef struct {
    Quantizer quantizer;
    Interval rounded; // masks, infinities and values that no reader tells apart lie outside
} ResultRounding;

struct AnalogChip {
    const Ranges *ranges;
    const Dataflow *dataflow;
    const Codings *codings;
    const AnalogKernels *kernels;
    ChipCells *cells;          // by coding
    Converters *converters;    // by use
    ResultRounding *roundings; // by value
    uint64_t read_key, write_key, defect_key;
    AnalogThread *threads;
    int thread_count;
};

// An empty range says nothing about the value, which is then not rounded at all.
static ResultRounding rounding_of(const Device *device, const ResultRange *range, const RoundedValue *value) {
    if (range->values.low == range->values.high)
        return (ResultRounding){0};
    Quantizer quantizer = (value->has_type_scale ? input_quantizer : result_quantizer)(
        range->values, device->headroom, value->bits);
    if (value->has_type_scale && value->bits == 1 && is_signed(quantizer)) // only the sign is stored
        quantizer = (Quantizer){2 * quantizer.step, 0.5F, -1, 0};
    return (ResultRounding){quantizer, {MAX(value->relevant.low, range->masks_below), value->relevant.high}};
}

AnalogChip *analog_manufacture(Arena *arena, const Ranges *ranges, uint64_t seed, int threads) {
    const Dataflow *dataflow = ranges->dataflow;
    const Codings *codings = ranges->codings;
    AnalogChip *chip = NEW(arena, AnalogChip, 1);
    *chip = (AnalogChip){.ranges = ranges,
                         .dataflow = dataflow,
                         .codings = codings,
                         .kernels = analog_kernels(),
                         .cells = NEW(arena, ChipCells, codings->distinct.count),
                         .converters = NEW(arena, Converters, dataflow->uses.count),
                         .roundings = NEW(arena, ResultRounding, dataflow->values.count),
                         .read_key = subkey(seed, 1),
                         .write_key = subkey(seed, 2),
                         .defect_key = subkey(seed, 3),
                         .threads = NEW(arena, AnalogThread, threads),
                         .thread_count = threads};
    for (int i = 0; i < codings->distinct.count; i++)
        chip->cells[i] = cells_manufacture(arena, &codings->distinct.at[i], subkey(seed, 0), threads);
    for (int i = 0; i < dataflow->uses.count; i++) {
        const WeightCoding *coding = use_coding(codings, i);
        chip->converters[i] = converters_for_input(coding, ranges->converters[i].input);
        converters_set_adcs(&chip->converters[i], coding, &coding->matrices[dataflow->uses.at[i].matrix],
                            ranges->converters[i].adc_limits);
    }
    for (int i = 0; i < dataflow->values.count; i++)
        chip->roundings[i] = rounding_of(codings->device, &ranges->results[i], &dataflow->values.at[i]);
    for (AnalogThread *thread = chip->threads; thread < chip->threads + threads; thread++) {
        *thread =
            (AnalogThread){arena_new(arena), NEW(arena, RewrittenGroup *, codings->program->cores.count),
                           NEW(arena, ProductScratch *, codings->distinct.count),
                           NEW(arena, ClipCounts, codings->program->layers.count + 1)};
        for (int i = 0; i < codings->distinct.count; i++)
            thread->scratch[i] = product_scratch_new(arena, &codings->distinct.at[i]);
    }
    return chip;
}

// Each write has errors of its own. They are drawn when a product first needs them.
static const RewrittenGroup *rewritten_group(const AnalogChip *chip, const Execution *execution, int use) {
    const AnalogThread *thread = &chip->threads[execution->machine->thread];
    const ArrayGroup *group = group_at(execution);
    RewrittenGroup **ring = &thread->rings[execution->core];
    if (!*ring)
        *ring = NEW(thread->arena, RewrittenGroup, group->ring.size);
    RewrittenGroup *held = &(*ring)[group->ring.first];
    int write = written_at(execution)->instruction;
    if (held->arena && held->sample == execution->sample && held->write == write)
        return held;
    if (held->arena)
        arena_free(held->arena);
    *held = (RewrittenGroup){.arena = arena_new(thread->arena), .sample = execution->sample, .write = write};
    WeightMatrix weights = weights_at(execution);
    held->matrix = group->is_computed ? code_at_range(held->arena, chip->ranges, use, &weights)
                                      : use_coding(chip->codings, use)->matrices[group->matrix];
    uint64_t key =
        subkey(subkey(chip->write_key, (uint64_t)execution->core << 32 | write), execution->sample);
    uint64_t defect_key = subkey(chip->defect_key, (uint64_t)execution->core << 32 | group->ring.first);
    held->cells =
        cells_write(held->arena, &chip->cells[chip->codings->numbers[use]], &held->matrix, key, defect_key);
    return held;
}

static void multiply(void *context, const Execution *execution, float *out, const float *in) {
    const AnalogChip *chip = context;
    const AnalogThread *thread = &chip->threads[execution->machine->thread];
    int index = role_of(chip->dataflow, execution)->use;
    const MatrixUse *use = &chip->dataflow->uses.at[index];
    ClipCount *clips = thread->clips[use->layer + 1].of;
    uint64_t key = subkey(chip->read_key, (uint64_t)execution->core << 32 | execution->index);
    int number = chip->codings->numbers[index];
    const WeightCoding *coding = use_coding(chip->codings, index);
    AnalogProduct product = {.coding = coding,
                             .matrix = &coding->matrices[use->matrix],
                             .converters = &chip->converters[index],
                             .chip = &chip->cells[number],
                             .cells = chip->cells[number].groups[execution->core][execution->instruction->c],
                             .key = subkey(key, execution->sample),
                             .lanes = execution->machine->lanes,
                             .scratch = thread->scratch[number],
                             .dac_clips = &clips[CLIP_DAC],
                             .adc_clips = &clips[CLIP_ADC]};
    if (group_at(execution)->ring.size) {
        const RewrittenGroup *rewritten = rewritten_group(chip, execution, index);
        product.matrix = &rewritten->matrix;
        product.cells = rewritten->cells;
    }
    product_compute(&product, out, in);
}

// A small divisor may have been rounded to zero, as a softmax's sum is if most of its terms are masked. A
// fixed-point divider then saturates, and gives 0 for 0/0. Returns how many quotients that changes.
static int64_t saturate_quotients(float *quotients, size_t count, Quantizer quantizer) {
    int64_t changed = 0;
    for (float *at = quotients; at < quotients + count; at++) {
        if (isfinite(*at))
            continue;
        *at = isnan(*at) ? 0
                         : ((*at > 0 ? quantizer.most : quantizer.least) + quantizer.offset) * quantizer.step;
        changed++;
    }
    return changed;
}

static void round_result(void *context, const Execution *execution, float *result, size_t elements) {
    const AnalogChip *chip = context;
    if (!chip->codings->device->round_results)
        return;
    const ValueType *type = rounding_at(execution);
    if (type && type->kind == KIND_FLOAT) {
        execution->machine->kernels->round_to_type(result, elements * execution->machine->lanes, type);
        return;
    }
    int value = rounded_value(chip->dataflow, execution);
    if (value == NO_RANGE || !chip->roundings[value].quantizer.step)
        return;
    const ResultRounding *rounding = &chip->roundings[value];
    size_t count = elements * execution->machine->lanes;
    int layer = chip->dataflow->values.at[value].layer;
    ClipCount *clips = &chip->threads[execution->machine->thread].clips[layer + 1].of[CLIP_RESULT];
    Variant variant = instruction_variant(execution->instruction);
    if (variant == VARIANT_RECIPROCAL || variant == VARIANT_DIVIDE)
        clips->clipped += saturate_quotients(result, count, rounding->quantizer);
    clips->clipped += chip->kernels->round_inside(result, count, rounding->quantizer, rounding->rounded);
    clips->all += (int64_t)count;
}

Hooks analog_hooks(AnalogChip *chip) {
    return (Hooks){multiply, round_result, chip};
}

void analog_add_clips(const AnalogChip *chip, int layer, ClipCounts *counts) {
    for (int thread = 0; thread < chip->thread_count; thread++) {
        for (int kind = 0; kind < CLIP_KINDS; kind++) {
            counts->of[kind].clipped += chip->threads[thread].clips[layer + 1].of[kind].clipped;
            counts->of[kind].all += chip->threads[thread].clips[layer + 1].of[kind].all;
        }
    }
}
