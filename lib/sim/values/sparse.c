// The scan gives up as soon as the rows so far are too full, so a dense matrix costs next to nothing.
#include "sim/values/sparse.h"

#include "base/number.h"

enum { ELEMENTS_PER_WEIGHT = 10, GRACE_ROWS = 4, RUN = 16 };

static SparseMatrix listed(Arena *arena, const WeightMatrix *matrix) {
    static const float zeros[RUN];
    SparseMatrix list = {0};
    for (int row = 0; row < matrix->rows; row++) {
        const float *values = matrix->values + (size_t)row * matrix->columns;
        for (int column = 0; column < matrix->columns; column++) {
            if (column % RUN == 0 && column + RUN <= matrix->columns &&
                !memcmp((const void *)(values + column), (const void *)zeros, sizeof zeros))
                column += RUN - 1;
            else if (values[column] != 0)
                PUSH(arena, list, (SparseWeight){row, column, values[column]});
        }
        if (row >= MIN(GRACE_ROWS, matrix->rows - 1) &&
            list.count > (row + 1LL) * matrix->columns / ELEMENTS_PER_WEIGHT) {
            arena_release(list.at);
            return (SparseMatrix){0};
        }
    }
    return list;
}

SparseMatrix *sparse_matrices(Arena *arena, const Program *program) {
    SparseMatrix *lists = NEW(arena, SparseMatrix, program->matrices.count);
    for (int i = 0; i < program->matrices.count; i++)
        lists[i] = listed(arena, &program->matrices.at[i]);
    return lists;
}

static void multiply_without_zeros(const WeightMatrix *matrix, float *out, const float *in, size_t lane,
                                   size_t lanes) {
    for (size_t column = 0; column < (size_t)matrix->columns; column++) {
        float sum = 0;
        for (size_t row = 0; row < (size_t)matrix->rows; row++) {
            float weight = matrix->values[row * matrix->columns + column];
            sum += weight == 0 ? 0 : in[row * lanes + lane] * weight;
        }
        out[column * lanes + lane] = sum;
    }
}

void skip_zero_weights(const WeightMatrix *matrix, float *out, const float *in, int lanes) {
    // An input that is not finite spoils every column, so the first one tells.
    for (int lane = 0; lane < lanes; lane++)
        if (!isfinite(out[lane]))
            multiply_without_zeros(matrix, out, in, lane, lanes);
}
