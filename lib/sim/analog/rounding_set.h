// The kernels that round values and find their extremes. Part of kernel_set.h.

// Returns code + offset. A NaN gets the least code. `gain` is 1 / step.
INLINE Floats NAMED(code_of)(Floats values, const Quantizer *quantizer, float gain, Mask *is_clipped) {
    Floats nearest = ROUND(FMA(values, SPREAD(gain), SPREAD(-quantizer->offset)));
    Floats code = LESSER(GREATER(nearest, SPREAD(quantizer->least)), SPREAD(quantizer->most));
    *is_clipped = code != nearest;
    return code + quantizer->offset;
}

static TARGET int NAMED(convert)(float *out, const float *in, size_t count, Quantizer quantizer, float step) {
    Mask clipped = {0}, is_clipped;
    float gain = 1 / quantizer.step;
    EACH_REGISTER (count) {
        Floats converted = NAMED(code_of)(LOAD(in), &quantizer, gain, &is_clipped) * step;
        STORE(out, converted);
        clipped -= is_clipped;
    }
    return NAMED(total)(clipped);
}

static TARGET int NAMED(round_inside)(float *values, size_t count, Quantizer quantizer, Interval interval) {
    Mask clipped = {0}, is_clipped;
    float gain = 1 / quantizer.step;
    EACH_REGISTER (count) {
        Floats value = LOAD(values);
        Floats rounded = NAMED(code_of)(value, &quantizer, gain, &is_clipped) * quantizer.step;
        Mask is_inside = LESSER(GREATER(value, SPREAD(interval.low)), SPREAD(interval.high)) == value;
        STORE(values, CHOOSE(is_inside, rounded, value));
        clipped -= is_clipped & is_inside;
    }
    return NAMED(total)(clipped);
}

static TARGET Interval NAMED(extremes)(const float *values, size_t count) {
    Floats low = {0}, high = {0};
    EACH_REGISTER (count) {
        Floats value = LOAD(values);
        value = (Floats)((ABSOLUTE(value) < FLT_MAX) & (Mask)value);
        low = LESSER(low, value);
        high = GREATER(high, value);
    }
    Interval interval = {0};
    UNROLLED (i, WIDTH)
        interval = (Interval){MIN(interval.low, low[i]), MAX(interval.high, high[i])};
    return interval;
}

static TARGET size_t NAMED(copy_outside)(float *out, const float *values, size_t count, Interval interval) {
    size_t copied = 0;
    EACH_REGISTER (count) {
        Floats value = LOAD(values);
        copied +=
            NAMED(store_chosen)(out + copied, (Mask)value, (value < interval.low) | (value > interval.high));
    }
    return copied;
}

static TARGET void NAMED(scale)(float *values, const float *factors, float factor, size_t elements,
                                int lanes) {
    if (lanes == 1)
        EACH_REGISTER (elements)
            STORE(values, LOAD(values) * (LOAD(factors) * factor));
    else
        for (size_t at = 0; at < elements * LANES; at += WIDTH)
            AT(values + at) *= factors[at / LANES] * factor;
}
