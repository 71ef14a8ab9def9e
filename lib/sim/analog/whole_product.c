// Where numbers fit a byte and the processor has AVX-512 VNNI, one instruction does 64 multiplications.
// Otherwise each panel is unpacked to floats.
#include "sim/analog/whole_product.h"

#include "sim/values/pages.h"

#include <string.h>

struct WholeMultiplier {
    const SimdKernels *kernels;
    bool uses_vnni;
    float *unpacked, *sums;
};

#if defined __x86_64__
#include <immintrin.h>

#define VNNI __attribute__((target("avx512f,avx512vnni")))
#define EACH_COLUMN(i) _Pragma("GCC unroll 16") for (size_t i = 0; (i) < PANEL; (i)++)

static bool has_vnni(const SimdKernels *kernels) {
    return !strcmp(kernels->name, "avx512") && __builtin_cpu_supports("avx512vnni");
}

// VNNI multiplies unsigned bytes by signed ones. So signed codes are raised by 128, and that many times each
// column's sum of weights is taken off again.
static VNNI inline __m512i load_codes(const float *codes, int raise) {
    return _mm512_add_epi32(_mm512_cvtps_epi32(_mm512_loadu_ps(codes)), _mm512_set1_epi32(raise));
}

// One sample: a register holds the columns of a panel.
static VNNI void multiply_single(float *out, const float *codes, int raise, const WholeMatrix *matrix,
                                 const float *steps, float step, int32_t *words) {
    for (size_t row = 0; row < (size_t)matrix->rows; row += LANES)
        _mm_storeu_si128((__m128i *)(words + row / 4), _mm512_cvtepi32_epi8(load_codes(codes + row, raise)));
    for (size_t column = 0; column < (size_t)matrix->columns; column += PANEL) {
        const int32_t *weights = matrix->words + column / PANEL * matrix->panel_words;
        __m512i sums = _mm512_cvtps_epi32(_mm512_loadu_ps(matrix->column_sums + column));
        sums = _mm512_mullo_epi32(sums, _mm512_set1_epi32(-raise));
        for (size_t at = 0; at < matrix->panel_words; at += PANEL)
            sums = _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(words[at / PANEL]),
                                       _mm512_loadu_si512(weights + at));
        __m512 factors = _mm512_set1_ps(1);
        if (steps)
            factors = _mm512_loadu_ps(steps + column) * step;
        _mm512_mask_storeu_ps(out + column, (1U << MIN(matrix->columns - column, PANEL)) - 1,
                              _mm512_cvtepi32_ps(sums) * factors);
    }
}

// A batch: a register holds the samples of one column.
static VNNI void multiply_batch(float *out, const float *codes, int raise, const WholeMatrix *matrix,
                                const float *steps, float step, int32_t *words) {
    for (size_t at = 0; at < matrix->panel_words; at += LANES) {
        __m512i word = load_codes(codes + 4 * at, raise);
        for (size_t i = 1; i < 4; i++)
            word |= _mm512_slli_epi32(load_codes(codes + 4 * at + i * LANES, raise), 8 * i);
        _mm512_storeu_si512(words + at, word);
    }
    for (size_t column = 0; column < (size_t)matrix->columns; column += PANEL) {
        const int32_t *weights = matrix->words + column / PANEL * matrix->panel_words;
        __m512i sums[PANEL];
        EACH_COLUMN (i)
            sums[i] = _mm512_set1_epi32(raise ? -raise * (int)matrix->column_sums[column + i] : 0);
        for (size_t at = 0; at < matrix->panel_words; at += PANEL) {
            __m512i word = _mm512_loadu_si512(words + at);
            EACH_COLUMN (i)
                sums[i] = _mm512_dpbusd_epi32(sums[i], word, _mm512_set1_epi32(weights[at + i]));
        }
        EACH_COLUMN (i)
            if (column + i < (size_t)matrix->columns)
                _mm512_storeu_ps(out + (column + i) * LANES,
                                 _mm512_cvtepi32_ps(sums[i]) * (steps ? steps[column + i] * step : 1));
    }
}

#else

static bool has_vnni(const SimdKernels *kernels) {
    (void)kernels;
    return false;
}

#endif

WholeMultiplier *whole_multiplier_new(Arena *arena, NumberWidths widths, size_t rows) {
    WholeMultiplier *multiplier = NEW(arena, WholeMultiplier, 1);
    *multiplier = (WholeMultiplier){
        kernels_choose(), widths.weight <= 8 && widths.input <= 8 && has_vnni(kernels_choose()),
        floats_aligned(arena, rows * PANEL), floats_aligned(arena, (size_t)PANEL * LANES)};
    return multiplier;
}

void whole_product(const WholeMultiplier *multiplier, float *out, const float *codes, bool is_signed,
                   const WholeMatrix *matrix, const float *steps, float step, int lanes) {
#if defined __x86_64__
    if (multiplier->uses_vnni) {
        (lanes == 1 ? multiply_single : multiply_batch)(out, codes, is_signed ? 128 : 0, matrix, steps, step,
                                                        (int32_t *)multiplier->unpacked);
        return;
    }
#endif
    (void)is_signed;
    const SimdKernels *kernels = multiplier->kernels;
    for (size_t column = 0; column < (size_t)matrix->columns; column += PANEL) {
        kernels->analog->unpack_weights(multiplier->unpacked,
                                        matrix->words + column / PANEL * matrix->panel_words, matrix->rows,
                                        matrix->packing);
        kernels->multiply(multiplier->sums, codes, multiplier->unpacked, matrix->rows, PANEL, lanes);
        memcpy(out + column * lanes, multiplier->sums,
               MIN(matrix->columns - column, PANEL) * lanes * sizeof(float));
    }
    if (steps)
        kernels->analog->scale(out, steps, step, matrix->columns, lanes);
}
