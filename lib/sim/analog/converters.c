// DACs and ADCs code a sign and a magnitude, and drop the sign where nothing is negative.
#include "sim/analog/converters.h"

#include <float.h>
#include <math.h>

static float usable_step(double step) {
    return (float)MIN(MAX(step, 1e-36), 1e36);
}

Quantizer result_quantizer(Interval range, double headroom, int bits) {
    float steps = most_code(bits, false),
          step = usable_step(((double)range.high - range.low) * headroom / steps);
    float least = MAX((float)rint(range.low * headroom / step), -steps);
    return (Quantizer){step, 0, least, least + steps};
}

// A range that was empty in calibration says nothing, and is taken to be from -1 to 1.
Quantizer input_quantizer(Interval range, double headroom, int bits) {
    bool has_sign = range.low < 0 || range.high == 0;
    double limit = MAX(-range.low, range.high);
    float most = MAX(most_code(bits, has_sign), 1);
    return (Quantizer){usable_step((limit ? limit : 1) * headroom / most), 0, has_sign ? -most : 0, most};
}

Converters converters_for_input(const WeightCoding *coding, Interval input) {
    Quantizer dac = input_quantizer(input, coding->device->headroom, coding->widths.input);
    int bits = MAX(coding->widths.input - is_signed(dac), 1),
        digit_bits = MIN(coding->program->chip->dac_bits, bits);
    Converters converters = {.dac = dac, .digit_bits = digit_bits, .passes = (int)ceil_div(bits, digit_bits)};
    for (int i = 0; i < converted_slices(coding); i++)
        converters.adcs[i] = (Quantizer){1, 0, -FLT_MAX, FLT_MAX};
    return converters;
}

float greatest_digit(const WeightCoding *coding, const Converters *converters) {
    return coding->device->lumped_adc ? converters->dac.most : most_code(converters->digit_bits, false);
}

double adc_unit(const WeightCoding *coding, const Converters *converters) {
    int slice = converted_slice(coding, 0);
    return ((double)top_level(coding, slice) + base_level(coding, slice)) *
           greatest_digit(coding, converters);
}

static bool adc_has_sign(const WeightCoding *coding, const Converters *converters) {
    return !coding->device->offset_cells || is_signed(converters->dac);
}

float adc_most(const WeightCoding *coding, const Converters *converters) {
    return most_code(coding->program->chip->adc_bits, adc_has_sign(coding, converters));
}

int rows_at_once(const WeightCoding *coding, const WholeMatrix *matrix) {
    return coding->device->lumped_adc ? matrix->rows : MIN(matrix->rows, coding->program->chip->dac_count);
}

static Quantizer adc_of(const WeightCoding *coding, const Converters *converters, const WholeMatrix *matrix,
                        double calibrated) {
    const Device *device = coding->device;
    double unit = adc_unit(coding, converters);
    double limit =
        unit * (device->adc_limit ? device->adc_limit : calibrated * device->headroom * device->adc_range);
    float most = adc_most(coding, converters);
    if (!most)
        return (Quantizer){usable_step(2 * limit), 0.5F, -1, 0};
    double step = limit / most;
    // The resting current of offset cells may put the sums between the levels.
    float base = base_level(coding, converted_slice(coding, 0));
    if (!device->adc_limit && device->adc_range >= 1 && base == rintf(base) && step < 1.0001) {
        // With a code for each level, perfect cells are read exactly. Spare codes first widen the range to
        // twice what the rows can give, and then go between the levels.
        step = 1;
        while (most * step >= 4 * unit * MAX(rows_at_once(coding, matrix), 1))
            step /= 2;
    }
    return (Quantizer){usable_step(step), 0, adc_has_sign(coding, converters) ? -most : 0, most};
}

// The greatest whole number up to which the ADC gives every one back exactly, or -1.
static float exact_up_to(Quantizer adc) {
    int exponent;
    return !adc.offset && adc.step <= 1 && frexpf(adc.step, &exponent) == 0.5F ? adc.most * adc.step : -1;
}

void converters_set_adcs(Converters *converters, const WeightCoding *coding, const WholeMatrix *matrix,
                         const float *limits) {
    converters->exact_limit = FLT_MAX;
    for (int i = 0; i < converted_slices(coding); i++) {
        converters->adcs[i] = adc_of(coding, converters, matrix, limits[i]);
        converters->exact_limit = MIN(converters->exact_limit, exact_up_to(converters->adcs[i]));
    }
}
