// The quantizers that follow from ranges: of DACs, of ADCs, and of results.
#pragma once

#include "sim/analog/coding.h"

// The DACs and ADCs of all replicas of one matrix in one layer.
typedef struct {
    Quantizer dac;
    int digit_bits, passes;        // of the DACs, for all the bits of a code's magnitude
    Quantizer adcs[MAX_CODE_BITS]; // by converted slice, in levels times digits
    float exact_limit;             // all ADCs give back every whole number up to this; negative if they round
} Converters;

// With ADCs that pass on every whole number.
Converters converters_for_input(const WeightCoding *coding, Interval input);

// What one conversion takes: the greatest digit, and how many rows.
float greatest_digit(const WeightCoding *coding, const Converters *converters);
int rows_at_once(const WeightCoding *coding, const WholeMatrix *matrix);

// The sum that an ADC limit of 1 stands for, and the greatest code of the chip's ADC: 0 if it tells only the
// sign.
double adc_unit(const WeightCoding *coding, const Converters *converters);
float adc_most(const WeightCoding *coding, const Converters *converters);

// `limits` are the calibrated ones, by converted slice.
void converters_set_adcs(Converters *converters, const WeightCoding *coding, const WholeMatrix *matrix,
                         const float *limits);

// Codes a sign and a magnitude, as a DAC takes them. With one bit and a sign it has a code for zero too.
Quantizer input_quantizer(Interval range, double headroom, int bits);

// Spreads all the codes of a width over the range, with one of them at zero.
Quantizer result_quantizer(Interval range, double headroom, int bits);

static inline bool is_signed(Quantizer quantizer) {
    return quantizer.least < 0;
}

// The greatest magnitude among the codes of a width.
static inline float most_code(int bits, bool has_sign) {
    return (float)((1 << (MIN(bits, MAX_CODE_BITS) - has_sign)) - 1);
}
