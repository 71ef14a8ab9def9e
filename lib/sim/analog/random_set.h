// Random numbers for the kernels of the device model. Part of kernel_set.h.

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
