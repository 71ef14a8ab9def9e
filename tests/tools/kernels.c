// Checks each set of kernels that this processor has against plain loops, at awkward sizes.
#include "sim/analog/kernels.h"

#include "base/number.h"
#include "sim/values/sparse.h"

#include <math.h>
#include <setjmp.h>
#include <stdlib.h>

static uint64_t state;

// Small whole numbers, a third of them zero, so that every sum is exact in any order.
static float *random_floats(Arena *arena, int count) {
    float *values = NEW(arena, float, count);
    for (int i = 0; i < count; i++)
        values[i] = random_below(&state, 3) ? (float)random_below(&state, 19) - 9 : 0;
    return values;
}

// Like a block's: with runs of zeros, and with diagonals that have none.
static float *random_weights(Arena *arena, int rows, int columns) {
    float *weights = random_floats(arena, rows * columns);
    for (int row = 0; row < rows; row++) {
        float *values = weights + (size_t)row * columns;
        int zeros = random_below(&state, 3) ? 0 : 16 << random_below(&state, 3);
        memset(values, 0, MIN(columns, zeros) * sizeof *values);
        if (rows % 2 == 0 && row % 64 < columns)
            values[row % 64] = (float)(row % 5 + 1);
    }
    return weights;
}

static void check_several(Arena *arena, const SimdKernels *kernels, int rows, int columns) {
    int count = 1 + (7 * rows + columns) % MOST_TOGETHER;
    const float *ins[MOST_TOGETHER], *weights = random_weights(arena, rows, columns);
    float *outs[MOST_TOGETHER], *alone = NEW(arena, float, columns);
    for (int i = 0; i < count; i++) {
        ins[i] = random_floats(arena, rows);
        outs[i] = random_floats(arena, columns);
    }
    kernels->multiply_several(outs, ins, count, weights, rows, columns);
    for (int i = 0; i < count; i++) {
        kernels->multiply(alone, ins[i], weights, rows, columns, 1);
        for (int column = 0; column < columns; column++)
            REQUIRE(outs[i][column] == alone[column], "%s: multiply_several, %d x %d", kernels->name, rows,
                    columns);
    }
    // skip_zero_weights relies on this, though the last row may begin with zeros.
    float *spoiled = random_floats(arena, rows);
    spoiled[rows - 1] = INFINITY;
    ins[count - 1] = spoiled;
    kernels->multiply_several(outs, ins, count, weights, rows, columns);
    REQUIRE(!isfinite(*outs[count - 1]), "%s: multiply_several hides an infinity, %d x %d", kernels->name,
            rows, columns);
}

static void check_multiply(Arena *arena, const SimdKernels *kernels, int rows, int columns, int lanes) {
    const float *in = random_floats(arena, rows * lanes), *weights = random_weights(arena, rows, columns);
    float *out = random_floats(arena, columns * lanes);
    float *from_list = random_floats(arena, columns * lanes);
    if (lanes == 1)
        check_several(arena, kernels, rows, columns);
    Ints found = {0};
    for (int i = 0; i < rows * columns; i++)
        if (weights[i] != 0)
            PUSH(arena, found, i);
    SparseMatrix list = sparse_from(arena, &(WeightMatrix){rows, columns, .values = weights}, found);
    kernels->multiply(out, in, weights, rows, columns, lanes);
    kernels->multiply_sparse(from_list, in, &list, columns, lanes);
    for (int i = 0; i < columns * lanes; i++) {
        float sum = 0;
        for (int row = 0; row < rows; row++)
            sum += in[row * lanes + i % lanes] * weights[row * columns + i / lanes];
        REQUIRE(out[i] == sum && from_list[i] == sum, "%s: multiply, %d x %d on %d lanes", kernels->name,
                rows, columns, lanes);
    }
}

static void check_vectors(Arena *arena, const SimdKernels *kernels, int length, int lanes) {
    int count = length * lanes;
    const float *a = random_floats(arena, count), *b = random_floats(arena, count);
    float *out = NEW(arena, float, count), sums[LANES];
    const Opcode ops[] = {OP_VVADD, OP_VVSUB, OP_VVMUL, OP_VVMAX, OP_VRELU};
    for (int op = 0; op < LENGTH(ops); op++) {
        kernels->combine(ops[op], out, a, b, count);
        for (int i = 0; i < count; i++) {
            const float expected[] = {a[i] + b[i], a[i] - b[i], a[i] * b[i], fmaxf(a[i], b[i]),
                                      fmaxf(a[i], 0)};
            REQUIRE(out[i] == expected[op], "%s: %s of %d", kernels->name, opcode_names[ops[op]], count);
        }
    }
    kernels->analog->convert(out, a, count, (Quantizer){2, 0, -3, 4}, 2);
    for (int i = 0; i < count; i++)
        REQUIRE(out[i] == 2 * fminf(fmaxf(rintf(a[i] / 2), -3), 4), "%s: convert of %d", kernels->name,
                count);
    kernels->dot(sums, a, b, length, lanes);
    for (int i = 0; i < count; i++)
        sums[i % lanes] -= a[i] * b[i];
    for (int lane = 0; lane < lanes; lane++)
        REQUIRE(sums[lane] == 0, "%s: dot of %d on %d lanes", kernels->name, length, lanes);
}

static jmp_buf absent;

static void on_absent(const char *message) {
    (void)message;
    longjmp(absent, 1);
}

static const SimdKernels *kernels_named(const char *name) {
    setenv("PIMSIM_KERNELS", name, true);
    die_handler = on_absent;
    const SimdKernels *kernels = setjmp(absent) ? NULL : kernels_choose();
    die_handler = NULL;
    return kernels;
}

int main(void) {
    const char *const names[] = {"", "avx512", "avx2", "neon", "baseline"};
    const int heights[] = {1, 7, 11, 128, 300};
    for (int set = 0; set < LENGTH(names); set++) {
        const SimdKernels *kernels = kernels_named(names[set]);
        for (int size = 1; kernels && size <= 70; size++) {
            Arena *arena = arena_new(NULL);
            for (int lanes = 1; lanes <= LANES; lanes += LANES - 1) {
                check_vectors(arena, kernels, size, lanes);
                for (int i = 0; i < LENGTH(heights); i++)
                    check_multiply(arena, kernels, heights[i], size, lanes);
            }
            arena_free(arena);
        }
    }
    return 0;
}
