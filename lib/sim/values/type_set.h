// The kernel that rounds values to a type. Part of kernel_set.h.

// The 16-bit float has a sign, 6 bits of exponent and 9 of fraction, and rounds ties to even. It saturates at
// both ends, so that a mask of -3e38 times 0 is still 0, and an epsilon of 1e-12 still keeps a divisor from
// 0. Zeros, infinities and NaNs stay.
INLINE Floats NAMED(short_float)(Floats values) {
    enum { DROPPED_BITS = 23 - 9, STEP = 1 << DROPPED_BITS };
    const float least = 0x1p-30F, greatest = 0x1.ff8p31F;
    Floats magnitudes = ABSOLUTE(values);
    Mask bits = (Mask)LESSER(GREATER(magnitudes, SPREAD(least)), SPREAD(greatest));
    bits = (bits + (STEP / 2 - 1) + (bits >> DROPPED_BITS & 1)) & -STEP & (magnitudes > 0);
    return CHOOSE(magnitudes <= FLT_MAX, WITH_SIGN(bits, values), values);
}

static TARGET void NAMED(round_to_type)(float *values, size_t count, const ValueType *type) {
    Floats scale = SPREAD((float)type->scale), least = SPREAD((float)type_least(type)),
           greatest = SPREAD((float)type_greatest(type));
    if (type->kind == KIND_FLOAT && type->bits > 16)
        return;
    if (type->kind == KIND_FLOAT)
        EACH_REGISTER (count)
            STORE(values, NAMED(short_float)(LOAD(values)));
    else if (is_bipolar(type))
        EACH_REGISTER (count)
            STORE(values, CHOOSE(LOAD(values) >= 0, scale, -scale));
    else
        EACH_REGISTER (count)
            STORE(values, (Floats)ROUND(LESSER(GREATER(LOAD(values) / scale, least), greatest)) * scale);
}
