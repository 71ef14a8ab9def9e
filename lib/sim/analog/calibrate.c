// The run fills a histogram for each rounded value and for the inputs of each matrix. What reaches an ADC
// depends on the input's range, and costs a product for each pass and slice. So the run only keeps a few
// input vectors of each matrix, and those go through perfect cells afterwards.
#include "sim/analog/calibrate.h"

#include "base/parallel.h"
#include "sim/analog/converters.h"
#include "sim/analog/histogram.h"
#include "sim/analog/product.h"

#include <float.h>

// A lumped ADC makes one conversion of a vector where an exact one makes dozens, so it needs more vectors.
enum { EXACT_VECTORS = 4 * LANES, LUMPED_VECTORS = 16 * LANES };

typedef struct {
    Arena *arena;
    Histogram **inputs, **results; // by use and by value, each made when it is first needed
    ProductScratch **scratch;      // by coding, likewise
} FinderThread;

// Of all the vectors that a matrix meets, one is kept from each of `count` equal stretches.
typedef struct {
    float *batches; // of LANES vectors each
    int64_t count, stretch;
    float *weights; // if the program computes them: those that one product of the first sample met
} KeptInputs;

struct RangeFinder {
    Ranges *ranges;
    const AnalogKernels *kernels;
    int rounds, thread_count;
    FinderThread *threads;
    KeptInputs *kept; // by use; NULL if no ADC limits are wanted
    bool sees_all;
};

static const Interval all_finite = {-FLT_MAX, FLT_MAX};

RangeFinder *range_finder_new(Arena *arena, Ranges *ranges, int rounds, bool sees_all, int threads) {
    const Dataflow *dataflow = ranges->dataflow;
    const Codings *codings = ranges->codings;
    RangeFinder *finder = NEW(arena, RangeFinder, 1);
    *finder = (RangeFinder){ranges, analog_kernels(), rounds, threads, NEW(arena, FinderThread, threads),
                            NULL,   sees_all};
    for (int i = 0; i < threads; i++)
        finder->threads[i] = (FinderThread){arena_new(arena), NEW(arena, Histogram *, dataflow->uses.count),
                                            NEW(arena, Histogram *, dataflow->values.count),
                                            NEW(arena, ProductScratch *, codings->distinct.count)};
    if (ranges->has_adc_limits || codings->device->adc_limit)
        return finder;
    finder->kept = NEW(arena, KeptInputs, dataflow->uses.count);
    for (int i = 0; i < dataflow->uses.count; i++) {
        const MatrixUse *use = &dataflow->uses.at[i];
        int64_t vectors = (int64_t)rounds * use->products;
        int64_t stretch = ceil_div(vectors, codings->device->lumped_adc ? LUMPED_VECTORS : EXACT_VECTORS);
        int64_t count = ceil_div(vectors, stretch);
        size_t floats = round_up(count, LANES) * codings->program->matrices.at[use->matrix].rows;
        finder->kept[i] = (KeptInputs){NEW(arena, float, floats), count, stretch, NULL};
        if (use->has_computed_weights)
            finder->kept[i].weights =
                arena_alloc(arena, 1, matrix_bytes(&codings->program->matrices.at[use->matrix]));
    }
    return finder;
}

static void observe(const RangeFinder *finder, Arena *arena, Histogram **histogram, const float *values,
                    size_t count, Interval interval) {
    if (!*histogram)
        *histogram = histogram_new(arena, finder->sees_all);
    histogram_add(*histogram, finder->kernels, values, count, interval, 1);
}

// Each vector has a place of its own, so threads need no lock.
static void keep_inputs(const RangeFinder *finder, const Execution *execution, const float *in) {
    const Dataflow *dataflow = finder->ranges->dataflow;
    const InstructionRole *role = role_of(dataflow, execution);
    const KeptInputs *kept = &finder->kept[role->use];
    size_t lanes = execution->machine->lanes, rows = group_at(execution)->rows;
    if (kept->weights && !execution->sample && !role->product) {
        WeightMatrix weights = weights_at(execution);
        memcpy(kept->weights, weights.values, matrix_bytes(&weights));
    }
    for (size_t lane = 0; lane < MIN(lanes, (size_t)(finder->rounds - execution->sample)); lane++) {
        uint64_t number = (execution->sample + lane) * dataflow->uses.at[role->use].products + role->product;
        uint64_t place = number / kept->stretch;
        if (number % kept->stretch != subkey(role->use, place) % kept->stretch)
            continue;
        float *vector = kept->batches + place / LANES * rows * LANES + place % LANES;
        for (size_t row = 0; row < rows; row++)
            vector[row * LANES] = in[row * lanes + lane];
    }
}

static void observe_product(void *context, const Execution *execution, float *out, const float *in) {
    const RangeFinder *finder = context;
    FinderThread *thread = &finder->threads[execution->machine->thread];
    multiply_ideally(execution, out, in);
    int use = role_of(finder->ranges->dataflow, execution)->use;
    if (!finder->ranges->has_ranges && finder->ranges->dataflow->uses.at[use].input_value == NO_RANGE)
        observe(finder, thread->arena, &thread->inputs[use], in,
                (size_t)group_at(execution)->rows * execution->machine->lanes, all_finite);
    if (finder->kept)
        keep_inputs(finder, execution, in);
}

static void observe_result(void *context, const Execution *execution, float *result, size_t elements) {
    const RangeFinder *finder = context;
    const Dataflow *dataflow = finder->ranges->dataflow;
    FinderThread *thread = &finder->threads[execution->machine->thread];
    int value = rounded_value(dataflow, execution);
    if (value != NO_RANGE && !finder->ranges->has_ranges)
        observe(finder, thread->arena, &thread->results[value], result, elements * execution->machine->lanes,
                dataflow->values.at[value].relevant);
}

Hooks range_finder_hooks(RangeFinder *finder) {
    return (Hooks){observe_product, observe_result, finder};
}

// Merges the threads' histograms into the first of them. With none, it returns an empty one.
static Histogram *merged(const RangeFinder *finder, Arena *arena, bool of_input, int index) {
    Histogram *all = NULL;
    for (const FinderThread *thread = finder->threads; thread < finder->threads + finder->thread_count;
         thread++) {
        Histogram *part = (of_input ? thread->inputs : thread->results)[index];
        if (all && part)
            histogram_merge(all, part);
        all = all ? all : part;
    }
    return all ? all : histogram_new(arena, true);
}

static void choose_result_range(void *context, int index, int thread) {
    const RangeFinder *finder = context;
    Histogram *histogram = merged(finder, finder->threads[thread].arena, false, index);
    ResultRange *range = &finder->ranges->results[index];
    const RoundedValue *value = &finder->ranges->dataflow->values.at[index];
    range->masks_below = value->has_type_scale ? -FLT_MAX : histogram_remove_masks(histogram);
    range->values =
        (value->has_type_scale ? histogram_input_range : histogram_result_range)(histogram, value->bits);
}

// Inputs that have been rounded reach the DACs as the codes that they have, so nothing is rounded twice.
static void choose_input_range(void *context, int index, int thread) {
    const RangeFinder *finder = context;
    const Ranges *ranges = finder->ranges;
    const MatrixUse *use = &ranges->dataflow->uses.at[index];
    int bits = use_coding(ranges->codings, index)->widths.input;
    Interval *input = &ranges->converters[index].input;
    if (stated_input_range(ranges, index, input))
        return;
    if (use->input_value != NO_RANGE)
        *input = ranges->results[use->input_value].values;
    else
        *input = histogram_input_range(merged(finder, finder->threads[thread].arena, true, index), bits);
}

typedef struct {
    const AnalogKernels *kernels;
    Histogram *slices[MAX_CODE_BITS];
} SumHistograms;

// An error in a conversion reaches the result multiplied by its place.
static void observe_sums(void *context, int slice, const float *sums, int count, double place) {
    const SumHistograms *histograms = context;
    histogram_add(histograms->slices[slice], histograms->kernels, sums, count, all_finite, place * place);
}

static void choose_adc_limits(void *context, int index, int thread_index) {
    const RangeFinder *finder = context;
    const WeightCoding *coding = use_coding(finder->ranges->codings, index);
    FinderThread *thread = &finder->threads[thread_index];
    ConverterRanges *ranges = &finder->ranges->converters[index];
    const KeptInputs *kept = &finder->kept[index];
    ProductScratch **scratch = &thread->scratch[finder->ranges->codings->numbers[index]];
    if (!*scratch)
        *scratch = product_scratch_new(thread->arena, coding);
    Converters converters = converters_for_input(coding, ranges->input);
    Arena *arena = arena_new(thread->arena);
    WholeMatrix matrix = coding->matrices[finder->ranges->dataflow->uses.at[index].matrix];
    if (kept->weights)
        matrix = code_at_range(arena, finder->ranges, index,
                               &(WeightMatrix){matrix.rows, matrix.columns, NULL, kept->weights});
    AnalogProduct product = {.coding = coding,
                             .matrix = &matrix,
                             .converters = &converters,
                             .chip = &(ChipCells){0},
                             .lanes = LANES,
                             .scratch = *scratch};
    SumHistograms histograms = {.kernels = finder->kernels};
    for (int i = 0; i < converted_slices(coding); i++)
        histograms.slices[i] = histogram_new(arena, finder->sees_all && kept->stretch == 1);
    for (int64_t first = 0; first < kept->count; first += LANES)
        product_visit_sums(&product, kept->batches + first * product.matrix->rows, observe_sums, &histograms);
    for (int i = 0; i < converted_slices(coding); i++)
        ranges->adc_limits[i] =
            (float)(histogram_adc_limit(histograms.slices[i], adc_most(coding, &converters)) /
                    adc_unit(coding, &converters));
    arena_free(arena);
}

void range_finder_finish(RangeFinder *finder) {
    Ranges *ranges = finder->ranges;
    if (!ranges->has_ranges) {
        parallel_for(ranges->dataflow->values.count, finder->thread_count, choose_result_range, finder);
        parallel_for(ranges->dataflow->uses.count, finder->thread_count, choose_input_range, finder);
        ranges->has_ranges = true;
    }
    if (finder->kept) {
        parallel_for(ranges->dataflow->uses.count, finder->thread_count, choose_adc_limits, finder);
        ranges->has_adc_limits = true;
    }
}
