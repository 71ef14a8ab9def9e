// A product works on whole numbers, input codes times weight levels, and only its result is scaled back by
// the input's step and each column's. Where the cells are perfect and no ADC can lose anything, all the
// passes and slices add up to one product of whole numbers, which is computed in their place.
#include "sim/analog/product.h"

#include "sim/analog/lossless.h"
#include "sim/analog/whole_product.h"
#include "sim/values/pages.h"

#include <math.h>
#include <string.h>

enum { VISITED_PANELS = 8 };

struct ProductScratch {
    Arena *arena;
    const AnalogKernels *kernels;
    const WholeMultiplier *multiplier;
    LosslessScratch *lossless;
    float *codes, *lane_codes, *table;
    ARRAY(RowDrive) drives;
    Ints rows;
    ARRAY(float) digits, squares, totals;
};

ProductScratch *product_scratch_new(Arena *arena, const WeightCoding *coding) {
    size_t rows = 0;
    EACH (matrix, coding->program->matrices)
        rows = MAX(rows, (size_t)round_up(matrix->rows, LANES));
    ProductScratch *scratch = NEW(arena, ProductScratch, 1);
    *scratch = (ProductScratch){.arena = arena_new(arena),
                                .kernels = analog_kernels(),
                                .multiplier = whole_multiplier_new(arena, coding->widths, rows),
                                .lossless = lossless_scratch_new(arena, coding, rows),
                                .codes = floats_aligned(arena, rows * LANES),
                                .lane_codes = floats_aligned(arena, rows),
                                .table = floats_aligned(arena, rows * 2 * PANELS_AT_ONCE * PANEL)};
    return scratch;
}

static size_t padded_codes(const AnalogProduct *product) {
    return round_up(product->matrix->rows, LANES) * product->lanes;
}

static int encode(const AnalogProduct *product, const float *in) {
    float *codes = product->scratch->codes;
    size_t count = (size_t)product->matrix->rows * product->lanes;
    memset(codes + count, 0, (padded_codes(product) - count) * sizeof(float));
    return product->scratch->kernels->convert(codes, in, count, product->converters->dac, 1);
}

// How a product is cut into conversions.
typedef struct {
    bool is_lumped; // one conversion takes all the slices and passes
    int slices, passes, digit_bits, rows_at_once;
    const Quantizer *adcs;
    bool keeps_apart; // the slices are not moved to their places
} ConversionPlan;

static ConversionPlan device_plan(const AnalogProduct *product) {
    const Converters *converters = product->converters;
    int rows = MAX(rows_at_once(product->coding, product->matrix), 1);
    if (product->coding->device->lumped_adc)
        return (ConversionPlan){true, 1, 1, MAX_CODE_BITS, rows, converters->adcs, false};
    return (ConversionPlan){
        false, product->coding->slices, converters->passes, converters->digit_bits, rows, converters->adcs,
        false};
}

static size_t drives_per_lane(const AnalogProduct *product, const ConversionPlan *plan) {
    return plan->passes * ceil_div(product->matrix->rows, plan->rows_at_once);
}

// Every DAC pass reads the cells anew, also where one conversion takes all the passes. So a code weighs the
// variance of a read by the sum of the squares of its digits at their places.
static float square_of(float code, int digit_bits) {
    float sum = 0;
    for (uint64_t rest = (uint64_t)fabsf(code), mask = (1U << digit_bits) - 1; rest;
         rest &= ~mask, mask <<= digit_bits)
        sum += (float)(int64_t)((rest & mask) * (rest & mask));
    return sum;
}

static void add_drive(const AnalogProduct *product, const ConversionPlan *plan, int lane, int pass,
                      int first) {
    ProductScratch *scratch = product->scratch;
    int *rows = scratch->rows.at + scratch->rows.count, shift = pass * plan->digit_bits;
    float *digits = scratch->digits.at + scratch->rows.count,
          *squares = scratch->squares.at + scratch->rows.count;
    int count = scratch->kernels->list_digits(rows, digits, scratch->lane_codes, first,
                                              MIN(first + plan->rows_at_once, product->matrix->rows), shift,
                                              (1 << plan->digit_bits) - 1);
    if (!count && !plan->adcs->offset) // a sum of 0 reads as 0, except on a 1-bit ADC
        return;
    rows[count] = 0;
    digits[count] = 0;
    RowDrive drive = {count + count % 2, rows, digits, squares, 0, (float)(1 << shift), lane};
    for (int i = 0; (product->cells.variances || product->chip->variance) && i < drive.count; i++) {
        squares[i] =
            plan->is_lumped ? square_of(digits[i], product->converters->digit_bits) : digits[i] * digits[i];
        drive.square_sum += squares[i];
    }
    scratch->rows.count += drive.count;
    PUSH(scratch->arena, scratch->drives, drive);
}

// Also yields the sum of each lane's codes.
static void list_drives(const AnalogProduct *product, const ConversionPlan *plan, float *code_sums) {
    ProductScratch *scratch = product->scratch;
    size_t rows = product->matrix->rows;
    size_t room = product->lanes * drives_per_lane(product, plan) * (plan->rows_at_once + 1) + LANES;
    scratch->drives.count = scratch->rows.count = 0;
    RESERVE(scratch->arena, scratch->drives, 1); // so that the list has an address even if no row is driven
    RESERVE(scratch->arena, scratch->rows, room);
    RESERVE(scratch->arena, scratch->digits, room);
    RESERVE(scratch->arena, scratch->squares, room);
    for (int lane = 0; lane < product->lanes; lane++) {
        int64_t sum = 0;
        for (size_t row = 0; row < rows; row++)
            sum += (int)(scratch->lane_codes[row] = scratch->codes[row * product->lanes + lane]);
        code_sums[lane] = (float)sum;
        for (int pass = 0; pass < plan->passes; pass++)
            for (int first = 0; first < (int)rows; first += plan->rows_at_once)
                add_drive(product, plan, lane, pass, first);
    }
}

// `index` counts the plan's slices within panels.
static PanelRead panel_read(const AnalogProduct *product, const ConversionPlan *plan, int index,
                            float *totals) {
    const WholeMatrix *matrix = product->matrix;
    int panel = index / plan->slices, slice = plan->is_lumped ? ALL_SLICES : index % plan->slices;
    SliceCoding coding = slice_coding(product->coding, slice);
    return (PanelRead){matrix->words + panel * matrix->panel_words,
                       coding,
                       byte_panel_at(product->cells.errors, matrix->rows, index),
                       byte_panel_at(product->cells.variances, matrix->rows, index),
                       base_level(product->coding, slice),
                       product->chip->variance,
                       plan->adcs[index % plan->slices],
                       plan->keeps_apart ? 1 : (float)(1 << coding.shift),
                       MIN(matrix->columns - panel * PANEL, PANEL),
                       totals,
                       subkey(product->key, index)};
}

// Reads the panels from `first` on, and adds each to its totals. The kernel takes a fixed
// number of panels, so spare places repeat the last one and add nothing.
static int read_panels(const AnalogProduct *product, const ConversionPlan *plan, int first,
                       float *const totals[PANELS_AT_ONCE]) {
    const ProductScratch *scratch = product->scratch;
    int last = panels_of(product->matrix) * plan->slices - 1;
    PanelRead panels[PANELS_AT_ONCE];
    for (int i = 0; i < PANELS_AT_ONCE; i++) {
        panels[i] = panel_read(product, plan, MIN(first + i, last), totals[i]);
        if (first + i > last)
            panels[i].place = 0, panels[i].columns = 0;
    }
    return scratch->kernels->read_panels(panels, product->matrix->rows, scratch->drives.at,
                                         scratch->drives.count, scratch->table);
}

static float *zeroed_totals(ProductScratch *scratch, size_t count) {
    RESERVE(scratch->arena, scratch->totals, count + 1);
    return memset(scratch->totals.at, 0, count * sizeof(float));
}

static void convert_all(const AnalogProduct *product, const ConversionPlan *plan, float *out) {
    const WholeMatrix *matrix = product->matrix;
    float code_sums[LANES];
    list_drives(product, plan, code_sums);
    size_t per_panel = (size_t)product->lanes * PANEL;
    int panels = panels_of(matrix);
    float *totals = zeroed_totals(product->scratch, panels * per_panel);
    for (int first = 0; first < panels * plan->slices; first += PANELS_AT_ONCE) {
        float *targets[PANELS_AT_ONCE];
        for (int i = 0; i < PANELS_AT_ONCE; i++)
            targets[i] = totals + MIN((first + i) / plan->slices, panels - 1) * per_panel;
        product->adc_clips->clipped += read_panels(product, plan, first, targets);
    }

    // Offset cells hold more than their weights, and that share is taken off digitally.
    float offset = (float)slice_coding(product->coding, 0).zero + base_level(product->coding, ALL_SLICES);
    float step = product->converters->dac.step;
    for (size_t column = 0; column < (size_t)matrix->columns; column++) {
        const float *total = totals + column / PANEL * per_panel + column % PANEL;
        float factor = matrix->steps[column] * step;
        for (size_t lane = 0; lane < (size_t)product->lanes; lane++)
            out[column * product->lanes + lane] = (total[lane * PANEL] - offset * code_sums[lane]) * factor;
    }
}

static void multiply_whole(const AnalogProduct *product, float *out, const float *steps) {
    const Quantizer *dac = &product->converters->dac;
    whole_product(product->scratch->multiplier, out, product->scratch->codes, is_signed(*dac),
                  product->matrix, steps, dac->step, product->lanes);
}

void product_compute(const AnalogProduct *product, float *out, const float *in) {
    const ProductScratch *scratch = product->scratch;
    const WholeMatrix *matrix = product->matrix;
    const Quantizer *adc = product->converters->adcs;
    ConversionPlan plan = device_plan(product);
    size_t outputs = (size_t)matrix->columns * product->lanes;
    product->dac_clips->clipped += encode(product, in);
    product->dac_clips->all += (int64_t)matrix->rows * product->lanes;
    product->adc_clips->all += (int64_t)(outputs * plan.slices * drives_per_lane(product, &plan));

    bool is_perfect = product->chip->is_perfect;
    if (is_perfect &&
        is_lossless(scratch->lossless, matrix, product->converters, scratch->codes, product->lanes)) {
        multiply_whole(product, out, matrix->steps);
    } else if (is_perfect && plan.is_lumped && !product->coding->device->offset_cells) {
        multiply_whole(product, out, NULL);
        product->adc_clips->clipped += scratch->kernels->convert(out, out, outputs, *adc, adc->step);
        scratch->kernels->scale(out, matrix->steps, product->converters->dac.step, matrix->columns,
                                product->lanes);
    } else {
        convert_all(product, &plan, out);
    }
}

void product_visit_sums(const AnalogProduct *product, const float *in, SumVisitor *visit, void *context) {
    ProductScratch *scratch = product->scratch;
    ConversionPlan plan = device_plan(product);
    plan.keeps_apart = true;
    encode(product, in);
    list_drives(product, &plan, (float[LANES]){0});

    // Each drive gets totals of its own, and those of one pass lie together.
    int starts[MAX_CODE_BITS + 1] = {0}, count = 0;
    for (int pass = 0; pass < plan.passes; starts[++pass] = count)
        EACH (drive, scratch->drives)
            if (drive->place == (float)(1 << pass * plan.digit_bits))
                drive->output = count++;
    EACH (drive, scratch->drives)
        drive->place = 1;

    size_t size = (size_t)count * PANEL;
    int reads = panels_of(product->matrix) * plan.slices;
    // About VISITED_PANELS panels are enough to choose a limit. The others are skipped in stretches that
    // hold every slice, so that all slices are seen equally often.
    int stretch = PANELS_AT_ONCE * plan.slices,
        one_in = plan.is_lumped ? 1 : (int)ceil_div(panels_of(product->matrix), VISITED_PANELS);
    for (int first = 0; first < reads; first += PANELS_AT_ONCE) {
        if (first / stretch % one_in)
            continue;
        float *totals = zeroed_totals(scratch, PANELS_AT_ONCE * size), *targets[PANELS_AT_ONCE];
        for (int i = 0; i < PANELS_AT_ONCE; i++)
            targets[i] = totals + i * size;
        read_panels(product, &plan, first, targets);
        for (int i = 0; i < MIN(PANELS_AT_ONCE, reads - first); i++)
            for (int pass = 0; pass < plan.passes; pass++)
                visit(context, (first + i) % plan.slices, targets[i] + (size_t)starts[pass] * PANEL,
                      (starts[pass + 1] - starts[pass]) * PANEL,
                      ldexp(1, (pass + 1 - plan.passes) * plan.digit_bits));
    }
}
