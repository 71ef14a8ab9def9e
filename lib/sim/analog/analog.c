// A product works on whole numbers: input codes times weight levels. The ADC rounds that, and only then
// do the input's step and each column's step scale it back.
#include "sim/analog/analog.h"

#include "sim/values/pages.h"

#include <float.h>
#include <math.h>

typedef struct AnalogThread {
    float *codes, *digits, *squares; // an input each
    float *sums, *variances;         // the columns of all slices each
    Ranges seen;
} AnalogThread;

Analog *analog_new(Arena *arena, const Program *program, const Device *device, int threads) {
    Analog *analog = NEW(arena, Analog, 1);
    *analog = (Analog){.device = device,
                       .coding = weight_coding(arena, program, threads),
                       .threads = NEW(arena, AnalogThread, threads),
                       .thread_count = threads};
    analog->uses = ranges_plan(arena, program, &analog->ranges);
    size_t rows = 0, columns = 0;
    EACH (matrix, program->matrices) {
        rows = MAX(rows, (size_t)matrix->rows * LANES);
        columns = MAX(columns, (size_t)matrix->columns * analog->coding.slices * LANES);
    }
    for (int i = 0; i < threads; i++)
        analog->threads[i] =
            (AnalogThread){floats_aligned(arena, rows),    floats_aligned(arena, rows),
                           floats_aligned(arena, rows),    floats_aligned(arena, columns),
                           floats_aligned(arena, columns), ranges_copy(arena, &analog->ranges)};
    return analog;
}

static float magnitude_of(Interval interval) {
    return MAX(-interval.low, interval.high);
}

// A range that was empty in calibration says nothing, and is taken to be 1.
static Grid grid_of(double range, int bits, bool is_signed) {
    float most = (float)MAX((1 << (MIN(bits, MAX_GRID_BITS) - is_signed)) - 1, 1);
    float limit = range > 1e-30 ? (float)MIN(range, FLT_MAX) : 1;
    return (Grid){most / limit, is_signed ? -most : 0, most, limit / most};
}

// RunOutputs that were never negative get the sign bit too.
static Grid element_grid(const Analog *analog, Interval interval) {
    return grid_of(magnitude_of(interval) * analog->device->headroom, analog->coding.bits,
                   interval.low < 0 || interval.high == 0);
}

static Grid adc_grid(const Analog *analog, double range) {
    return grid_of(range * analog->device->headroom * analog->device->adc_range,
                   analog->coding.program->chip->adc_bits, true);
}

// What one mvmul works with.
typedef struct {
    const Analog *analog;
    const Kernels *kernels;
    const Chip *chip;
    AnalogThread *thread;
    const ArrayGroup *group;
    Crossbars crossbars; // empty in an ideal run
    int converter, lanes;
    size_t inputs, outputs; // floats
    uint64_t key;
} Product;

static Product product_at(const Analog *analog, const Execution *site) {
    const Machine *machine = site->machine;
    const ArrayGroup *group = group_at(site);
    return (Product){
        analog,
        machine->kernels,
        machine->program->chip,
        &analog->threads[machine->thread],
        group,
        analog->crossbars ? analog->crossbars[site->core][site->instruction->c] : (Crossbars){0},
        analog->uses[site->core][site->index].converter,
        machine->lanes,
        (size_t)group->rows * machine->lanes,
        (size_t)group->columns * machine->lanes,
        subkey(subkey(analog->read_key, (uint64_t)site->core << 32 | site->index), site->sample)};
}

// Leaves the input's codes with the thread, and returns their step.
static float encode(const Product *product, const float *in) {
    Grid grid =
        element_grid(product->analog, product->analog->ranges.converters.at[product->converter].input);
    product->kernels->quantize(product->thread->codes, in, product->inputs,
                               (Grid){grid.gain, grid.least, grid.most, 1});
    return grid.step;
}

static void take_digits(const Product *product, int shift) {
    AnalogThread *thread = product->thread;
    product->kernels->digits(thread->digits, thread->codes, product->inputs, shift,
                             MIN(product->chip->dac_bits, MAX_GRID_BITS));
}

// The noise of each cell's read, summed down a column, is one normal number.
static void add_read_noise(const Product *product, float *sums, int first_row, int rows, int columns,
                           uint64_t key) {
    AnalogThread *thread = product->thread;
    product->kernels->multiply(thread->variances, thread->squares + (size_t)first_row * product->lanes,
                               product->crossbars.variances + (size_t)first_row * columns, rows, columns,
                               product->lanes);
    product->kernels->add_noise(sums, thread->variances, (size_t)columns * product->lanes, key);
}

static void multiply_lumped(const Product *product, float *out, float input_step) {
    const Kernels *kernels = product->kernels;
    AnalogThread *thread = product->thread;
    const WeightCoding *coding = &product->analog->coding;
    int rows = product->group->rows, columns = product->group->columns;
    kernels->multiply(out, thread->codes, product->crossbars.levels, rows, columns, product->lanes);
    if (product->crossbars.variances) {
        // Each DAC pass reads the cells anew.
        memset(thread->squares, 0, product->inputs * sizeof(float));
        for (int shift = 0; shift < coding->bits; shift += product->chip->dac_bits) {
            take_digits(product, shift);
            kernels->combine(OP_VVMUL, thread->digits, thread->digits, thread->digits, product->inputs);
            kernels->add_scaled(thread->squares, thread->digits, product->inputs, ldexpf(1, 2 * shift));
        }
        add_read_noise(product, out, 0, rows, columns, product->key);
    }
    Grid adc = adc_grid(product->analog,
                        magnitude_of(product->analog->ranges.converters.at[product->converter].output) *
                            coding->most);
    adc.gain *= input_step;
    kernels->quantize(out, out, product->outputs, adc);
}

// Converts each slice's sums for one DAC pass, and adds them in at their places.
static void convert_pass(const Product *product, float *out, float place) {
    const WeightCoding *coding = &product->analog->coding;
    float range = magnitude_of(product->analog->ranges.converters.at[product->converter].partial);
    for (int slice = 0; slice < coding->slices; slice++) {
        float *sums = product->thread->sums + slice * product->outputs;
        Grid adc = adc_grid(product->analog, range * (float)slice_top(coding, slice));
        if (adc.step < 1) // one code for each level loses nothing
            adc.gain = adc.step = 1;
        product->kernels->quantize(sums, sums, product->outputs, adc);
        product->kernels->add_scaled(out, sums, product->outputs, ldexpf(place, slice_shift(coding, slice)));
    }
}

static void observe_pass(const Product *product) {
    const WeightCoding *coding = &product->analog->coding;
    Interval *partial = &product->thread->seen.converters.at[product->converter].partial;
    for (int slice = 0; slice < coding->slices; slice++) {
        Interval sums = {0};
        product->kernels->widen(&sums, product->thread->sums + slice * product->outputs, product->outputs);
        float top = (float)slice_top(coding, slice);
        product->kernels->widen(partial, (float[]){sums.low / top, sums.high / top}, 2);
    }
}

// With no `out`, it only observes the partial sums.
static void multiply_exact(const Product *product, float *out, float input_step) {
    AnalogThread *thread = product->thread;
    int columns = product->group->columns * product->analog->coding.slices,
        at_once = product->chip->dac_count;
    if (out)
        memset(out, 0, product->outputs * sizeof(float));
    for (int shift = 0; shift < product->analog->coding.bits; shift += product->chip->dac_bits) {
        take_digits(product, shift);
        product->kernels->combine(OP_VVMUL, thread->squares, thread->digits, thread->digits, product->inputs);
        for (int row = 0; row < product->group->rows; row += at_once) {
            int rows = MIN(at_once, product->group->rows - row);
            product->kernels->multiply(thread->sums, thread->digits + (size_t)row * product->lanes,
                                       product->crossbars.levels + (size_t)row * columns, rows, columns,
                                       product->lanes);
            if (product->crossbars.variances)
                add_read_noise(product, thread->sums, row, rows, columns,
                               subkey(product->key, (uint64_t)row * MAX_GRID_BITS + shift));
            if (out)
                convert_pass(product, out, ldexpf(input_step, shift));
            else
                observe_pass(product);
        }
    }
}

static void multiply(void *context, const Execution *site, float *out, const float *in) {
    const Analog *analog = context;
    Product product = product_at(analog, site);
    (analog->device->exact_adc ? multiply_exact : multiply_lumped)(&product, out, encode(&product, in));
    product.kernels->scale(out, out, analog->coding.steps[product.group->matrix], product.group->columns,
                           product.lanes);
}

static int result_range(const Analog *analog, const Execution *site) {
    return site->instruction->op < OP_LD ? analog->uses[site->core][site->index].result : NO_RANGE;
}

static void round_result(void *context, const Execution *site, float *result, size_t elements) {
    const Analog *analog = context;
    int range = result_range(analog, site);
    if (range != NO_RANGE && analog->device->round_results)
        site->machine->kernels->quantize(result, result, elements * site->machine->lanes,
                                         element_grid(analog, analog->ranges.results.at[range].values));
}

Hooks analog_manufacture(Arena *arena, Analog *analog, uint64_t seed) {
    analog->crossbars =
        crossbars_program(arena, &analog->coding, analog->device, subkey(seed, 0), analog->thread_count);
    analog->read_key = subkey(seed, 1);
    return (Hooks){multiply, round_result, analog};
}

static bool calibrates(const Analog *analog, const Execution *site) {
    return site->sample < round_up(analog->device->calibration_samples, LANES);
}

static void observe_product(void *context, const Execution *site, float *out, const float *in) {
    const Analog *analog = context;
    Product product = product_at(analog, site);
    int matrix = product.group->matrix;
    multiply_ideally(site, out, in);
    if (!calibrates(analog, site))
        return;
    if (product.crossbars.levels) {
        multiply_exact(&product, NULL, encode(&product, in));
        return;
    }
    ConverterRange *seen = &product.thread->seen.converters.at[product.converter];
    Interval whole = {0};
    product.kernels->widen(&seen->input, in, product.inputs);
    product.kernels->scale(product.thread->sums, out, analog->coding.gains[matrix], product.group->columns,
                           product.lanes);
    product.kernels->widen(&whole, product.thread->sums, product.outputs);
    product.kernels->widen(&seen->output,
                           (float[]){whole.low / analog->coding.most, whole.high / analog->coding.most}, 2);
}

static void observe_result(void *context, const Execution *site, float *result, size_t elements) {
    const Analog *analog = context;
    const Machine *machine = site->machine;
    int range = result_range(analog, site);
    if (range != NO_RANGE && calibrates(analog, site))
        machine->kernels->widen(&analog->threads[machine->thread].seen.results.at[range].values, result,
                                elements * machine->lanes);
}

Hooks analog_observe(Analog *analog) {
    analog->crossbars = NULL;
    return (Hooks){observe_product, observe_result, analog};
}

Hooks analog_observe_partials(Arena *arena, Analog *analog) {
    analog->crossbars =
        crossbars_program(arena, &analog->coding, &(Device){.exact_adc = true}, 0, analog->thread_count);
    analog->ranges.has_partials = true;
    return (Hooks){observe_product, NULL, analog};
}

void analog_gather(Analog *analog) {
    for (int i = 0; i < analog->thread_count; i++)
        ranges_merge(&analog->ranges, &analog->threads[i].seen);
}
