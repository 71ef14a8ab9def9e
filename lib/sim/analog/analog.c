// Every quantizer is fixed when the chip is made, so a hook only looks up its own.
#include "sim/analog/analog.h"

typedef struct {
    ProductScratch *scratch;
    ClipCounts *clips; // by layer plus one
} AnalogThread;

typedef struct {
    Quantizer quantizer;
    Interval rounded; // masks, infinities and values that no reader tells apart lie outside
} ResultRounding;

struct AnalogChip {
    const Dataflow *dataflow;
    const WeightCoding *coding;
    const AnalogKernels *kernels;
    ChipCells cells;
    Converters *converters;    // by use
    ResultRounding *roundings; // by value
    uint64_t read_key;
    AnalogThread *threads;
    int thread_count;
};

// An empty range says nothing about the value, which is then not rounded at all.
static ResultRounding rounding_of(const WeightCoding *coding, const ResultRange *range, Interval relevant) {
    if (!coding->device->round_results || range->values.low == range->values.high)
        return (ResultRounding){0};
    return (ResultRounding){result_quantizer(range->values, coding->device->headroom, coding->widths.sum),
                            {MAX(relevant.low, range->masks_below), relevant.high}};
}

AnalogChip *analog_manufacture(Arena *arena, const Ranges *ranges, uint64_t seed, int threads) {
    const Dataflow *dataflow = ranges->dataflow;
    const WeightCoding *coding = ranges->coding;
    AnalogChip *chip = NEW(arena, AnalogChip, 1);
    *chip = (AnalogChip){.dataflow = dataflow,
                         .coding = coding,
                         .kernels = analog_kernels(),
                         .cells = cells_manufacture(arena, coding, subkey(seed, 0), threads),
                         .converters = NEW(arena, Converters, dataflow->uses.count),
                         .roundings = NEW(arena, ResultRounding, dataflow->values.count),
                         .read_key = subkey(seed, 1),
                         .threads = NEW(arena, AnalogThread, threads),
                         .thread_count = threads};
    for (int i = 0; i < dataflow->uses.count; i++) {
        chip->converters[i] = converters_for_input(coding, ranges->converters[i].input);
        converters_set_adcs(&chip->converters[i], coding, &coding->matrices[dataflow->uses.at[i].matrix],
                            ranges->converters[i].adc_limits);
    }
    for (int i = 0; i < dataflow->values.count; i++)
        chip->roundings[i] = rounding_of(coding, &ranges->results[i], dataflow->values.at[i].relevant);
    for (int i = 0; i < threads; i++)
        chip->threads[i] = (AnalogThread){product_scratch_new(arena, coding),
                                          NEW(arena, ClipCounts, coding->program->layers.count + 1)};
    return chip;
}

static void multiply(void *context, const Execution *execution, float *out, const float *in) {
    const AnalogChip *chip = context;
    const AnalogThread *thread = &chip->threads[execution->machine->thread];
    int index = role_of(chip->dataflow, execution)->use;
    const MatrixUse *use = &chip->dataflow->uses.at[index];
    ClipCount *clips = thread->clips[use->layer + 1].of;
    uint64_t key = subkey(chip->read_key, (uint64_t)execution->core << 32 | execution->index);
    AnalogProduct product = {.coding = chip->coding,
                             .matrix = &chip->coding->matrices[use->matrix],
                             .converters = &chip->converters[index],
                             .chip = &chip->cells,
                             .cells = chip->cells.groups[execution->core][execution->instruction->c],
                             .key = subkey(key, execution->sample),
                             .lanes = execution->machine->lanes,
                             .scratch = thread->scratch,
                             .dac_clips = &clips[CLIP_DAC],
                             .adc_clips = &clips[CLIP_ADC]};
    product_compute(&product, out, in);
}

static void round_result(void *context, const Execution *execution, float *result, size_t elements) {
    const AnalogChip *chip = context;
    int value = rounded_value(chip->dataflow, execution);
    if (value == NO_RANGE || !chip->roundings[value].quantizer.step)
        return;
    const ResultRounding *rounding = &chip->roundings[value];
    size_t count = elements * execution->machine->lanes;
    int layer = chip->dataflow->values.at[value].layer;
    ClipCount *clips = &chip->threads[execution->machine->thread].clips[layer + 1].of[CLIP_RESULT];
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
