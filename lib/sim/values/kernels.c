// Builds the kernels for each instruction set, and picks one at run time.
#include "sim/values/kernels.h"

#include "base/arena.h"
#include "base/number.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const float *input, *weights;
} ListedRow;
enum { ROWS_LISTED = 128, ROWS_AHEAD = 8 };

// A few products whose sums stay in registers together.
enum { GANG = 6 };
typedef struct {
    float *outs[GANG];
    const float *ins[GANG];
} Gang;

typedef struct {
    Gang at[MOST_TOGETHER / GANG];
    int count;
    bool are_finite; // all their inputs; if not, skip_zero_weights relies on every row being added
} Gangs;

// A copy of some rows of a few columns of a matrix.
enum { PANEL_COLUMNS = 64 };
typedef struct {
    _Alignas(64) float weights[ROWS_LISTED * PANEL_COLUMNS];
    int rows[ROWS_LISTED], count;
    int first_row, column;
} Panel;

#if defined __x86_64__
#include <immintrin.h>

#define NAME "avx512"
#define NAMED(name) name##_avx512
#define TARGET __attribute__((target("avx512f")))
#define WIDTH 16
#define SUMS 16
#define FMA _mm512_fmadd_ps
#define LESSER _mm512_min_ps
#define GREATER _mm512_max_ps
#define ROUND(values) _mm512_roundscale_ps(values, _MM_FROUND_TO_NEAREST_INT)
#define ALL_ZERO(mask) (!_mm512_test_epi32_mask((__m512i)(mask), (__m512i)(mask)))
#define SQRT _mm512_sqrt_ps
#define LOAD_PART(pointer, count) _mm512_maskz_loadu_ps((1U << (count)) - 1, pointer)
#define STORE_PART(pointer, values, count) _mm512_mask_storeu_ps(pointer, (1U << (count)) - 1, values)
#include "sim/values/kernel_set.h"

#define FIRST_OF_EIGHT(count) ((__m256i)((Mask){0, 1, 2, 3, 4, 5, 6, 7} < (int)(count)))
#define NAME "avx2"
#define NAMED(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define WIDTH 8
#define SUMS 12
#define FMA _mm256_fmadd_ps
#define LESSER _mm256_min_ps
#define GREATER _mm256_max_ps
#define ROUND(values) _mm256_round_ps(values, _MM_FROUND_TO_NEAREST_INT)
#define ALL_ZERO(mask) _mm256_testz_si256((__m256i)(mask), (__m256i)(mask))
#define SQRT _mm256_sqrt_ps
#define LOAD_PART(pointer, count) _mm256_maskload_ps(pointer, FIRST_OF_EIGHT(count))
#define STORE_PART(pointer, values, count) _mm256_maskstore_ps(pointer, FIRST_OF_EIGHT(count), values)
#include "sim/values/kernel_set.h"
#endif

// Four floats at a time, which every 64-bit processor has: NEON on ARM, SSE2 on x86.
#if defined __aarch64__
#include <arm_neon.h>
#define NAME "neon"
#define FMA(a, b, c) vfmaq_f32(c, a, b)
#define ROUND vrndnq_f32
#define SQRT vsqrtq_f32
#else
#define NAME "baseline"
#define FMA(a, b, c) ((a) * (b) + (c))
#define EACH_OF_FOUR(function, values) \
    ((Floats){function((values)[0]), function((values)[1]), function((values)[2]), function((values)[3])})
#define ROUND(values) EACH_OF_FOUR(rintf, values)
#define SQRT(values) EACH_OF_FOUR(sqrtf, values)
#endif
#define ALL_ZERO(mask) (!((mask)[0] | (mask)[1] | (mask)[2] | (mask)[3]))
#define LESSER(a, b) CHOOSE((a) < (b), a, b)
#define GREATER(a, b) CHOOSE((a) > (b), a, b)
#define NAMED(name) name##_baseline
#define TARGET
#define WIDTH 4
#define SUMS 16
#define LOAD_PART(pointer, count) \
    ((Floats){(pointer)[0], (count) > 1 ? (pointer)[1] : 0, (count) > 2 ? (pointer)[2] : 0})
#define STORE_PART(pointer, values, count) memcpy(pointer, (Floats[]){values}, (count) * sizeof(float))
#include "sim/values/kernel_set.h"

const SimdKernels *kernels_choose(void) {
    const SimdKernels *usable[] = {
#if defined __x86_64__
        __builtin_cpu_supports("avx512f") ? &kernels_avx512 : NULL,
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &kernels_avx2 : NULL,
#endif
        &kernels_baseline
    };
    const char *wanted = getenv("PIMSIM_KERNELS");
    for (int i = 0; i < LENGTH(usable); i++)
        if (usable[i] && (!wanted || !*wanted || !strcmp(wanted, usable[i]->name)))
            return usable[i];
    die("PIMSIM_KERNELS is %s, which this processor does not have", wanted);
}
