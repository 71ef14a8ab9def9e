// One set of the device model's kernels. values/kernel_set.h includes this once for each instruction set.
#include "sim/analog/kernels.h"

#define Bits NAMED(Bits)
#define ABSOLUTE(values) ((Floats)((Mask)(values)&INT32_MAX))
#define WITH_SIGN(magnitudes, signs) ((Floats)((Mask)(magnitudes) | ((Mask)(signs)&INT32_MIN)))
#define TO_FLOATS(whole) __builtin_convertvector((Mask)(whole), Floats)
#define TO_WHOLE(values) __builtin_convertvector((Floats)(values), Mask)

// Runs the statements for each register's worth of `count` floats, which LOAD and STORE then reach.
#define LOAD(pointer) (part == WIDTH ? AT((pointer) + at) : (Floats)LOAD_PART((pointer) + at, part))
#define STORE(pointer, values) \
    (part == WIDTH ? (void)(AT((pointer) + at) = (values)) : (void)STORE_PART((pointer) + at, values, part))
#define EACH_REGISTER(count) for (size_t at = 0, part; (part = MIN((count)-at, WIDTH)); at += part)

typedef uint32_t Bits __attribute__((vector_size(4 * WIDTH)));

INLINE Mask NAMED(positions)(void) { // 0, 1, 2...
    Mask positions;
    UNROLLED (i, WIDTH)
        positions[i] = (int)i;
    return positions;
}

INLINE int NAMED(total)(Mask counts) {
    int total = 0;
    if (!ALL_ZERO(counts))
        UNROLLED (i, WIDTH)
            total += counts[i];
    return total;
}

// Compilers do not find these single instructions by themselves.
INLINE Mask NAMED(load_bytes)(const int8_t *bytes) {
#if WIDTH == 16
    return (Mask)_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)bytes));
#elif WIDTH == 8
    return (Mask)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)bytes));
#else
    return (Mask){bytes[0], bytes[1], bytes[2], bytes[3]};
#endif
}

// Stores the chosen values side by side, and returns how many they are. It may write a whole register.
INLINE int NAMED(store_chosen)(void *out, Mask values, Mask chosen) {
#if WIDTH == 16
    __mmask16 mask = _mm512_test_epi32_mask((__m512i)chosen, (__m512i)chosen);
    _mm512_storeu_si512(out, _mm512_maskz_compress_epi32(mask, (__m512i)values));
    return __builtin_popcount(mask);
#else
    int count = 0;
    UNROLLED (i, WIDTH) {
        memcpy((int32_t *)out + count, &(int32_t){values[i]}, sizeof(int32_t));
        count -= chosen[i];
    }
    return count;
#endif
}

// clang-format off
#include "sim/analog/random_set.h"
#include "sim/analog/rounding_set.h"
#include "sim/analog/cell_set.h"
#include "sim/analog/product_set.h"
// clang-format on

static const AnalogKernels NAMED(analog) = {
    NAMED(convert),    NAMED(round_inside), NAMED(extremes),    NAMED(copy_outside),
    NAMED(scale),      NAMED(raise_peaks),  NAMED(pack_row),    NAMED(unpack_weights),
    NAMED(sum_levels), NAMED(pack_levels),  NAMED(program),     NAMED(add_errors),
    NAMED(compress),   NAMED(take_digits),  NAMED(list_digits), NAMED(read_panels)};
