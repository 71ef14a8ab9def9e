// The kernels of the device model. kernel_set.h includes this, so it too is built for each instruction set.

#define Bits NAMED(Bits)
#define ABSOLUTE(values) ((Floats)((Mask)(values)&INT32_MAX))
#define TO_FLOATS(whole) __builtin_convertvector((Mask)(whole), Floats)

// Runs the statements for each register's worth of `count` floats, which LOAD and STORE then reach.
#define LOAD(pointer) (part == WIDTH ? AT((pointer) + at) : (Floats)LOAD_PART((pointer) + at, part))
#define STORE(pointer, values) \
    (part == WIDTH ? (void)(AT((pointer) + at) = (values)) : (void)STORE_PART((pointer) + at, values, part))
#define EACH_REGISTER(count) for (size_t at = 0, part; (part = MIN((count)-at, WIDTH)); at += part)

typedef uint32_t Bits __attribute__((vector_size(4 * WIDTH)));

static TARGET void NAMED(quantize)(float *out, const float *in, size_t count, Grid grid) {
    EACH_REGISTER (count) {
        Floats code = LESSER(SPREAD(grid.most), GREATER(SPREAD(grid.least), LOAD(in) * grid.gain));
        STORE(out, ROUND(code) * grid.step);
    }
}

static TARGET void NAMED(widen)(Interval *interval, const float *values, size_t count) {
    Floats low = {0}, high = {0};
    EACH_REGISTER (count) {
        Floats value = LOAD(values);
        value = (Floats)((ABSOLUTE(value) < FLT_MAX) & (Mask)value);
        low = LESSER(low, value);
        high = GREATER(high, value);
    }
    Mask beyond = (low < interval->low) | (high > interval->high);
    if (ALL_ZERO(beyond))
        return;
    UNROLLED (i, WIDTH)
        *interval = (Interval){MIN(interval->low, low[i]), MAX(interval->high, high[i])};
}

static TARGET void NAMED(scale)(float *out, const float *in, const float *factors, size_t count, int lanes) {
    if (lanes == 1) {
        NAMED(apply_all)(OP_VVMUL, out, in, factors, count);
        return;
    }
    for (size_t at = 0; at < count * LANES; at += WIDTH)
        AT(out + at) = AT(in + at) * factors[at / LANES];
}

static TARGET void NAMED(peaks)(float *peaks, const float *values, size_t count) {
    EACH_REGISTER (count)
        STORE(peaks, GREATER(ABSOLUTE(LOAD(values)), LOAD(peaks)));
}

static TARGET void NAMED(add_scaled)(float *sums, const float *values, size_t count, float factor) {
    EACH_REGISTER (count)
        STORE(sums, FMA(LOAD(values), SPREAD(factor), LOAD(sums)));
}

static TARGET void NAMED(digits)(float *out, const float *codes, size_t count, int shift, int bits) {
    EACH_REGISTER (count) {
        Floats code = LOAD(codes);
        Floats digit = TO_FLOATS(__builtin_convertvector(ABSOLUTE(code), Mask) >> shift & ((1 << bits) - 1));
        STORE(out, CHOOSE(code < 0, -digit, digit));
    }
}

// Random bits as a function of a key and a position, so that no order of work can change them.
INLINE Bits NAMED(random_bits)(uint64_t key, size_t position) {
    Bits bits;
    UNROLLED (i, WIDTH)
        bits[i] = i;
    bits += (uint32_t)position + (uint32_t)key;
    bits = (bits ^ bits >> 16) * 0x21f0aaad;
    bits = ((bits ^ bits >> 15) + (uint32_t)(key >> 32)) * 0x735a2d97;
    bits = (bits ^ bits >> 15) * 0x85ebca6b;
    return bits ^ bits >> 16;
}

INLINE Floats NAMED(polynomial)(Floats x, const float *terms, int count) {
    Floats sum = SPREAD(terms[count - 1]);
    UNROLLED (i, count - 1)
        sum = FMA(sum, x, SPREAD(terms[count - 2 - i]));
    return sum;
}
#define POLYNOMIAL(x, ...) \
    NAMED(polynomial)(x, (const float[]){__VA_ARGS__}, LENGTH(((const float[]){__VA_ARGS__})))

// Box and Muller's pair of standard normal numbers, from 21 bits of radius and 11 of angle.
// The series are Taylor's, good to 2 parts in 10,000.
INLINE void NAMED(normal_pair)(Bits bits, Floats pair[2]) {
    const int32_t root_half = 0x3f3504f3;
    Mask unit = (Mask)((TO_FLOATS(bits >> 11) + 0.5F) * 0x1p-21F), exponent = (unit - root_half) >> 23;
    Floats x = (Floats)(unit - exponent * (1 << 23)) - 1;
    Floats log = FMA(TO_FLOATS(exponent), SPREAD((float)M_LN2),
                     x * POLYNOMIAL(x, 1, -1 / 2.F, 1 / 3.F, -1 / 4.F, 1 / 5.F, -1 / 6.F, 1 / 7.F));
    Floats radius = SQRT(-2 * log);
    Floats angle = (TO_FLOATS(bits >> 1 & 1023) - 511.5F) * (float)(M_PI / 1024), square = angle * angle;
    pair[0] = radius * angle * POLYNOMIAL(square, 1, -1 / 6.F, 1 / 120.F, -1 / 5040.F);
    pair[1] = radius * POLYNOMIAL(square, 1, -1 / 2.F, 1 / 24.F, -1 / 720.F, 1 / 40320.F);
    pair[1] = (Floats)((Bits)pair[1] ^ bits << 31);
}

INLINE Floats NAMED(power_of_two)(Floats x) { // for x <= 0
    x = GREATER(SPREAD(-100.F), x);
    Floats whole = ROUND(x), rest = (x - whole) * (float)M_LN2;
    return POLYNOMIAL(rest, 1, 1, 1 / 2.F, 1 / 6.F, 1 / 24.F, 1 / 120.F, 1 / 720.F) *
           (Floats)((__builtin_convertvector(whole, Mask) + 127) << 23);
}

static TARGET void NAMED(add_noise)(float *values, const float *variances, size_t count, uint64_t key) {
    EACH_REGISTER (count) {
        Floats pair[2];
        NAMED(normal_pair)(NAMED(random_bits)(key, at), pair);
        STORE(values, FMA(SQRT(LOAD(variances)), pair[0], LOAD(values)));
    }
}

// Turns the targets of the positive and the negative cells into what they hold.
INLINE void NAMED(disturb)(Floats pair[2], const Cells *cells, size_t position) {
    Floats normal[2];
    if (cells->has_noise) {
        NAMED(normal_pair)(NAMED(random_bits)(cells->keys[KEY_PROGRAMMING], position), normal);
        UNROLLED (i, 2)
            pair[i] = GREATER(SPREAD(0.F),
                              FMA(NAMED(polynomial)(pair[i], cells->curve, CURVE_TERMS), normal[i], pair[i]));
    }
    if (cells->doublings) {
        NAMED(normal_pair)(NAMED(random_bits)(cells->keys[KEY_DRIFT], position), normal);
        UNROLLED (i, 2)
            pair[i] *= NAMED(power_of_two)(
                -cells->doublings *
                GREATER(SPREAD(0.F), cells->drift_exponent + cells->drift_spread * normal[i]));
    }
    if (cells->stuck) {
        UNROLLED (i, 2) {
            Floats chance =
                TO_FLOATS(NAMED(random_bits)(cells->keys[KEY_STUCK + i], position) >> 8) * 0x1p-24F;
            pair[i] = CHOOSE(chance < cells->stuck_on, SPREAD(1.F),
                             CHOOSE(chance < cells->stuck, SPREAD(cells->off), pair[i]));
        }
    }
}

static TARGET void NAMED(program)(float *levels, float *variances, const float *weights, const float *gains,
                                  size_t count, size_t position, const Cells *model) {
    const Cells cells = *model;
    const float per_level = (1 - cells.off) / (float)cells.top, gain = cells.gain / per_level;
    EACH_REGISTER (count) {
        Floats weight = LOAD(weights),
               magnitude = LESSER(ROUND(ABSOLUTE(weight) * LOAD(gains)), SPREAD(cells.most));
        Floats level = TO_FLOATS(__builtin_convertvector(magnitude, Mask) >> cells.shift & cells.top);
        Floats pair[2] = {FMA(level, SPREAD(per_level), SPREAD(cells.off)), SPREAD(cells.off)};
        NAMED(disturb)(pair, &cells, position + at);
        level = cells.is_perfect ? level * cells.gain : (pair[0] - pair[1]) * gain;
        level = CHOOSE(weight < 0, -level, level); // a negative weight swaps the pair
        if (cells.adds)
            level += LOAD(levels);
        STORE(levels, level);
        if (variances) {
            Floats squares = FMA(pair[0], pair[0], pair[1] * pair[1]);
            Floats variance =
                (2 * cells.read_variance + cells.proportional_variance * squares) * (gain * gain);
            if (cells.adds)
                variance += LOAD(variances);
            STORE(variances, variance);
        }
    }
}
