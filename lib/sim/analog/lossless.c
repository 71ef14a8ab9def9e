// An ADC with a code for each level loses something only if a sum passes its limit. The proofs that none does
// go from the cheapest to the dearest:
//   1. No input at all could reach the limit.
//   2. A pass drives too few rows to reach it.
//   3. The few panels that the pass might take that far are multiplied out, and their sums stay within it.
#include "sim/analog/lossless.h"

#include "sim/analog/whole_product.h"
#include "sim/values/pages.h"

#include <math.h>

struct LosslessScratch {
    const WeightCoding *coding;
    const AnalogKernels *kernels;
    const WholeMultiplier *multiplier;
    float *digits; // pass after pass
    int32_t *levels;
    float *sums;
};

// How many panels are multiplied out together.
enum { CHECKED_PANELS = 8 };

LosslessScratch *lossless_scratch_new(Arena *arena, const WeightCoding *coding, size_t rows) {
    LosslessScratch *scratch = NEW(arena, LosslessScratch, 1);
    *scratch = (LosslessScratch){coding,
                                 analog_kernels(),
                                 whole_multiplier_new(arena, coding->widths, rows),
                                 floats_aligned(arena, rows * LANES * coding->widths.input),
                                 (int32_t *)floats_aligned(arena, rows * PANEL * CHECKED_PANELS),
                                 floats_aligned(arena, (size_t)CHECKED_PANELS * PANEL * LANES)};
    return scratch;
}

// The *drive* of a pass is the sum of its digits' magnitudes. Returns the greatest that is sure to be
// harmless.
static float safe_drive(const WeightCoding *coding, const Converters *converters, const SumBound *bound) {
    float drive = converters->exact_limit / top_level(coding, 0);
    for (int i = 0; i < THRESHOLDS; i++) {
        float threshold = (float)bound_threshold(coding, i);
        float spare = converters->exact_limit -
                      greatest_digit(coding, converters) * bound->excess[i][is_signed(converters->dac)];
        if (spare >= 0)
            drive = MAX(drive, threshold ? spare / threshold : INFINITY);
    }
    return drive;
}

typedef struct {
    const LosslessScratch *scratch;
    const Converters *converters;
    int lanes;
    size_t pass_size;            // of the digits
    float drives[MAX_CODE_BITS]; // by pass, the greatest of any lane
} PassDigits;

// Returns the greatest drive.
static float take_passes(PassDigits *passes, const float *codes) {
    int bits = passes->converters->digit_bits;
    float greatest = 0;
    for (int pass = 0; pass < passes->converters->passes; pass++) {
        float sums[LANES], *drive = &passes->drives[pass];
        passes->scratch->kernels->take_digits(passes->scratch->digits + pass * passes->pass_size, sums, codes,
                                              passes->pass_size, pass * bits, (1 << bits) - 1);
        for (int i = 0; i < LANES; i++)
            *drive = passes->lanes == 1 ? *drive + sums[i] : MAX(*drive, sums[i]);
        greatest = MAX(greatest, *drive);
    }
    return greatest;
}

// Multiplies the levels by the digits of each pass that drives more than `safe`.
static bool sums_stay_within(const PassDigits *passes, const WholeMatrix *levels, float safe) {
    const LosslessScratch *scratch = passes->scratch;
    for (int pass = 0; levels->columns && pass < passes->converters->passes; pass++) {
        if (passes->drives[pass] <= safe)
            continue;
        whole_product(scratch->multiplier, scratch->sums, scratch->digits + pass * passes->pass_size,
                      is_signed(passes->converters->dac), levels, NULL, 1, passes->lanes);
        Interval sums = scratch->kernels->extremes(scratch->sums, (size_t)levels->columns * passes->lanes);
        if (MAX(-sums.low, sums.high) > passes->converters->exact_limit)
            return false;
    }
    return true;
}

static bool panels_stay_within(const PassDigits *passes, const WholeMatrix *matrix, float drive) {
    const LosslessScratch *scratch = passes->scratch;
    const WeightCoding *coding = scratch->coding;
    float column_sums[CHECKED_PANELS * PANEL], least_safe = INFINITY;
    WholeMatrix levels = {.rows = matrix->rows,
                          .packing = matrix->packing,
                          .words = scratch->levels,
                          .panel_words = matrix->panel_words,
                          .column_sums = column_sums};
    for (int index = 0; index < panels_of(matrix) * coding->slices; index++) {
        float safe = safe_drive(coding, passes->converters, &matrix->panel_bounds[index]);
        if (drive <= safe)
            continue;
        scratch->kernels->pack_levels(levels.words + panels_of(&levels) * levels.panel_words,
                                      column_sums + levels.columns,
                                      matrix->words + index / coding->slices * matrix->panel_words,
                                      matrix->rows, slice_coding(coding, index % coding->slices));
        levels.columns += PANEL;
        least_safe = MIN(least_safe, safe);
        if (panels_of(&levels) == CHECKED_PANELS) {
            if (!sums_stay_within(passes, &levels, least_safe))
                return false;
            levels.columns = 0;
            least_safe = INFINITY;
        }
    }
    return sums_stay_within(passes, &levels, least_safe);
}

bool is_lossless(LosslessScratch *scratch, const WholeMatrix *matrix, const Converters *converters,
                 const float *codes, int lanes) {
    const WeightCoding *coding = scratch->coding;
    int rows = rows_at_once(coding, matrix);
    if (converters->exact_limit >= adc_unit(coding, converters) * rows)
        return true;
    if (converters->exact_limit < 0 || coding->device->lumped_adc)
        return false;
    float safe = safe_drive(coding, converters, &matrix->bound);
    if (safe == INFINITY)
        return true;
    PassDigits passes = {scratch, converters, lanes, round_up(matrix->rows, LANES) * lanes, {0}};
    float drive = take_passes(&passes, codes);
    // Levels are packed as signed weights are, so they must leave the sign bit free.
    bool levels_fit = coding->cell_bits < coding->widths.weight;
    return drive <= safe ||
           (levels_fit && rows == matrix->rows && panels_stay_within(&passes, matrix, drive));
}
