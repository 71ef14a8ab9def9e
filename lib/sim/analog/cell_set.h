// The kernels that turn weights into levels, and levels into imperfect cells. Part of kernel_set.h.

static TARGET void NAMED(raise_peaks)(float *peaks, const float *values, size_t count) {
    EACH_REGISTER (count)
        STORE(peaks, GREATER(ABSOLUTE(LOAD(values)), LOAD(peaks)));
}

static TARGET void NAMED(pack_row)(int32_t *words, size_t stride, const float *weights, const float *gains,
                                   size_t count, int row, int packing) {
    int bits = 32 >> packing, shift = (row & ((1 << packing) - 1)) * bits;
    words += (size_t)(row >> packing) * PANEL;
    EACH_REGISTER (count) {
        Bits whole = (Bits)TO_WHOLE(ROUND(LOAD(weights) * LOAD(gains))) & UINT32_MAX >> (32 - bits);
        int32_t *word = words + at / PANEL * stride + at % PANEL;
        AT(word) = (Floats)((Bits)AT(word) | whole << shift);
    }
}

INLINE Mask NAMED(whole_weights)(const int32_t *words, size_t row, int packing) {
    int bits = 32 >> packing, place = (int)row & ((1 << packing) - 1);
    return (Mask)((Bits)AT(words + (row >> packing) * PANEL) << (32 - bits - place * bits)) >> (32 - bits);
}

static TARGET void NAMED(unpack_weights)(float *out, const int32_t *words, int rows, int packing) {
    for (size_t row = 0; row < (size_t)rows; row++)
        UNROLLED (i, PANEL / WIDTH)
            AT(out + row * PANEL + i * WIDTH) =
                TO_FLOATS(NAMED(whole_weights)(words + i * WIDTH, row, packing));
}

INLINE Floats NAMED(levels)(const int32_t *words, size_t row, SliceCoding coding) {
    Mask whole = NAMED(whole_weights)(words, row, coding.packing) + coding.zero;
    Mask magnitude = (whole ^ whole >> 31) - (whole >> 31);
    return WITH_SIGN(TO_FLOATS(magnitude >> coding.shift & coding.mask), whole);
}

static TARGET void NAMED(sum_levels)(float sums[2][PANEL], const int32_t *words, int rows, SliceCoding coding,
                                     int threshold) {
    for (int column = 0; column < PANEL; column += WIDTH) {
        Floats above = {0}, below = {0};
        for (int row = 0; row < rows; row++) {
            Floats level = NAMED(levels)(words + column, row, coding);
            above += GREATER(level - (float)threshold, SPREAD(0.F));
            below += GREATER(-level - (float)threshold, SPREAD(0.F));
        }
        AT(sums[0] + column) = above;
        AT(sums[1] + column) = below;
    }
}

static TARGET void NAMED(pack_levels)(int32_t *out, float sums[PANEL], const int32_t *words, int rows,
                                      SliceCoding coding) {
    int bits = 32 >> coding.packing;
    for (size_t column = 0; column < PANEL; column += WIDTH) {
        Mask sum = {0};
        for (size_t row = 0, at = column; row < (size_t)rows; at += PANEL) {
            Bits word = {0};
            for (int shift = 0; shift < 32; shift += bits, row++) {
                Mask level = TO_WHOLE(NAMED(levels)(words + column, row, coding));
                word |= ((Bits)level & UINT32_MAX >> (32 - bits)) << shift;
                sum += level;
            }
            AT(out + at) = (Floats)word;
        }
        AT(sums + column) = TO_FLOATS(sum);
    }
}

INLINE Floats NAMED(interpolate)(const Polyline *line, Floats x) {
    Floats y = SPREAD(line->first);
    for (int i = 0; i < line->segments; i++)
        y = FMA(LESSER(GREATER(x - line->at[i].start, SPREAD(0.F)), SPREAD(line->at[i].length)),
                SPREAD(line->at[i].slope), y);
    return y;
}

// In the functions below, a pair is the positive and the negative cells of the same levels.
INLINE void NAMED(write_cells)(Floats pair[2], const CellModel *model, const uint64_t *keys, size_t at) {
    Floats normal[2];
    NAMED(normal_pair)(NAMED(random_bits)(keys[STREAM_PROGRAMMING], at), normal);
    UNROLLED (i, 2) {
        Floats mean = pair[i] + NAMED(interpolate)(&model->programming_error, pair[i]);
        Floats spread = NAMED(interpolate)(&model->programming_noise, pair[i]) *
                        NAMED(polynomial)(pair[i], model->programming_curve, CURVE_TERMS);
        pair[i] = GREATER(SPREAD(0.F), FMA(spread, normal[i], mean));
    }
}

INLINE void NAMED(age_cells)(Floats pair[2], const Floats targets[2], const CellModel *model,
                             const uint64_t *keys, size_t at) {
    Floats normal[2];
    if (model->flicker_gain) {
        NAMED(normal_pair)(NAMED(random_bits)(keys[STREAM_FLICKER], at), normal);
        UNROLLED (i, 2) {
            Floats spread = NAMED(interpolate)(&model->flicker_noise, pair[i]) * model->flicker_gain;
            pair[i] *= GREATER(SPREAD(0.F), FMA(spread, normal[i], SPREAD(1.F)));
        }
    }
    if (model->doublings) {
        NAMED(normal_pair)(NAMED(random_bits)(keys[STREAM_DRIFT], at), normal);
        UNROLLED (i, 2) {
            Floats exponent = FMA(NAMED(interpolate)(&model->drift_spread, targets[i]), normal[i],
                                  NAMED(interpolate)(&model->drift_exponent, targets[i]));
            pair[i] *= NAMED(power_of_two)(-model->doublings * ABSOLUTE(exponent));
        }
    }
}

INLINE void NAMED(stick_cells)(Floats fresh[2], Floats aged[2], const CellModel *model, const uint64_t *keys,
                               size_t at) {
    UNROLLED (i, 2) {
        Floats chance = TO_FLOATS(NAMED(random_bits)(keys[STREAM_STUCK + i], at) >> 8) * 0x1p-24F;
        Floats stuck = CHOOSE(chance < model->stuck_on, SPREAD(1.F), SPREAD(model->least));
        fresh[i] = CHOOSE(chance < model->stuck, stuck, fresh[i]);
        aged[i] = CHOOSE(chance < model->stuck, stuck, aged[i]);
    }
}

// Returns the variance of a read, and changes the conductance to the mean of one.
INLINE Floats NAMED(read_moments)(Floats *conductance, const CellModel *model) {
    Floats fixed = NAMED(interpolate)(&model->read_noise, *conductance);
    Floats proportional = *conductance * model->read_noise_proportional;
    Floats variance = FMA(fixed, fixed, proportional * proportional), deviation = SQRT(variance);
    Floats distance = *conductance / (deviation + FLT_MIN);
    *conductance += deviation * NAMED(interpolate)(&model->floor_mean, distance);
    return variance * NAMED(interpolate)(&model->floor_variance, distance);
}

static TARGET void NAMED(program)(CellPanel *panel, int rows, const CellModel *model) {
    const float negative = (float)(model->cells_per_level - 1); // offset cells have no partner
    for (size_t column = 0; column < PANEL; column += WIDTH) {
        Floats fresh_sum = {0}, aged_sum = {0};
        for (size_t row = 0, at = column; row < (size_t)rows; row++, at += PANEL) {
            Floats span = NAMED(levels)(panel->words + column, row, panel->coding) * model->per_level;
            const Floats targets[2] = {GREATER(span, SPREAD(0.F)) + model->least,
                                       GREATER(-span, SPREAD(0.F)) + model->least};
            Floats fresh[2] = {targets[0], targets[1]};
            if (model->has_programming_error)
                NAMED(write_cells)(fresh, model, panel->keys, at);
            Floats aged[2] = {fresh[0], fresh[1]};
            NAMED(age_cells)(aged, targets, model, panel->keys, at);
            if (model->stuck)
                NAMED(stick_cells)(fresh, aged, model, panel->keys, at);
            fresh_sum += ABSOLUTE(fresh[0] - negative * fresh[1]);
            aged_sum += ABSOLUTE(aged[0] - negative * aged[1]);
            UNROLLED (i, 2) {
                float exists = i ? negative : 1;
                if (model->has_read_variances)
                    AT(panel->variances[i] + at) = NAMED(read_moments)(&aged[i], model) * exists;
                AT(panel->conductances[i] + at) = aged[i] * exists;
            }
        }
        AT(panel->fresh_sums + column) = fresh_sum;
        AT(panel->aged_sums + column) = aged_sum;
    }
}

static TARGET void NAMED(add_errors)(float *errors, float *variances, const CellPanel *panel, int rows,
                                     const float *gains, float place, const CellModel *model) {
    const float base_level = model->cells_per_level == 1 ? model->least / model->per_level : 0;
    for (size_t column = 0; column < PANEL; column += WIDTH) {
        Floats gain = AT(gains + column) / model->per_level, square = gain * gain * (place * place);
        for (size_t row = 0, at = column; row < (size_t)rows; row++, at += PANEL) {
            Floats level = (AT(panel->conductances[0] + at) - AT(panel->conductances[1] + at)) * gain;
            AT(errors + at) +=
                (level - base_level - NAMED(levels)(panel->words + column, row, panel->coding)) * place;
            if (model->has_read_variances)
                AT(variances + at) += (AT(panel->variances[0] + at) + AT(panel->variances[1] + at)) * square;
        }
    }
}

// A code is a sign, and then the low 3 bits of the exponent and the top 4 of the fraction of the float
// 1 + |value| / scale. Adding 1 gives zero an exact code.
#define BYTE_SHIFT 19
#define BYTE_PEAK 240.F
#define FLOAT_ONE 0x3f800000

// Rounding goes up or down by an even spread of thresholds, so that equal values keep their mean.
static TARGET void NAMED(compress)(BytePanel *out, const float *values, int rows) {
    typedef int8_t Codes __attribute__((vector_size(WIDTH), aligned(1), may_alias));
    const uint32_t golden_ratio = 0x9e3779b9;
    for (size_t column = 0; column < PANEL; column += WIDTH) {
        Floats peak = SPREAD(0x1p-60F);
        for (size_t at = column; at < (size_t)rows * PANEL; at += PANEL)
            peak = GREATER(ABSOLUTE(AT(values + at)), peak);
        AT(out->scales + column) = peak / BYTE_PEAK;
        Floats gain = BYTE_PEAK / peak;
        Bits threshold = ((Bits)NAMED(positions)() + (uint32_t)column) * (uint32_t)rows * golden_ratio;
        for (size_t at = column; at < (size_t)rows * PANEL; at += PANEL, threshold += golden_ratio) {
            Bits magnitude = (Bits)FMA(ABSOLUTE(AT(values + at)), gain, SPREAD(1.F)) - FLOAT_ONE;
            Bits code = (magnitude + (threshold >> (32 - BYTE_SHIFT))) >> BYTE_SHIFT;
            *(Codes *)(out->codes + at) =
                __builtin_convertvector(code | ((Bits)AT(values + at) >> 24 & 128), Codes);
        }
    }
}

INLINE Floats NAMED(expand)(const BytePanel *panel, size_t row, size_t column) {
    Mask code = NAMED(load_bytes)(panel->codes + row * PANEL + column);
    Floats magnitude = (Floats)(((code & 127) << BYTE_SHIFT) + FLOAT_ONE) - 1;
    return WITH_SIGN(magnitude, code) * AT(panel->scales + column);
}
