// The scan gives up as soon as the rows so far are too full, so a dense matrix costs next to nothing.
#include "sim/values/sparse.h"

#include "base/number.h"

enum { ELEMENTS_PER_WEIGHT = 10, GRACE_ROWS = 4, RUN = 16, FLOATS_AHEAD = 512 };

static inline bool is_zero_run(const float *values) {
    uint64_t words[RUN / 2];
    memcpy(words, values, sizeof words);
    return !(words[0] | words[1] | words[2] | words[3] | words[4] | words[5] | words[6] | words[7]);
}

// Lists where the weights are that are not zero. Returns false if they are too many.
static bool find_weights(Arena *arena, const WeightMatrix *matrix, Ints *found) {
    const float *values = matrix->values;
    int columns = matrix->columns, size = matrix->rows * columns,
        grace = MIN((GRACE_ROWS + 1LL) * columns, size);
    found->count = 0;
    for (int at = 0; at < size; at += RUN) {
        __builtin_prefetch(values + at + FLOATS_AHEAD);
        int length = MIN(size - at, RUN);
        if (length == RUN && is_zero_run(values + at))
            continue;
        RESERVE(arena, *found, RUN);
        int count = found->count;
        for (int i = at; i < at + length; i++) {
            found->at[count] = i;
            uint32_t bits;
            memcpy(&bits, &values[i], sizeof bits);
            count += bits << 1 != 0;
        }
        found->count = count;
        if (count > MAX(at + length, grace) / ELEMENTS_PER_WEIGHT)
            return false;
    }
    return true;
}

SparseMatrix sparse_from(Arena *arena, const WeightMatrix *matrix, Ints found) {
    SparseMatrix sparse = {0};
    size_t step = matrix->columns + 1;
    RESERVE(arena, sparse.weights, found.count);
    EACH (at, found) {
        Diagonal diagonal = {*at / matrix->columns, *at % matrix->columns, 0};
        const float *first = &matrix->values[*at];
        if (diagonal.row && diagonal.column && *(first - step) != 0)
            continue;
        int most = MIN(matrix->rows - diagonal.row, matrix->columns - diagonal.column);
        while (diagonal.length < most && first[diagonal.length * step] != 0)
            PUSH(arena, sparse.weights, first[diagonal.length++ * step]);
        PUSH(arena, sparse.diagonals, diagonal);
    }
    return sparse;
}

SparseMatrix *sparse_matrices(Arena *arena, const Program *program) {
    SparseMatrix *lists = NEW(arena, SparseMatrix, program->matrices.count);
    Ints found = {0};
    for (int i = 0; i < program->matrices.count; i++)
        if (find_weights(arena, &program->matrices.at[i], &found))
            lists[i] = sparse_from(arena, &program->matrices.at[i], found);
    arena_release(found.at);
    return lists;
}

static void multiply_without_zeros(const WeightMatrix *matrix, float *out, const float *in, size_t lane,
                                   size_t lanes) {
    size_t columns = matrix->columns;
    for (size_t column = 0; column < columns; column++)
        out[column * lanes + lane] = 0;
    for (size_t row = 0; row < (size_t)matrix->rows; row++) {
        const float *weights = &matrix->values[row * columns];
        float input = in[row * lanes + lane];
        for (size_t column = 0; column < columns && input != 0; column++)
            out[column * lanes + lane] += weights[column] == 0 ? 0 : input * weights[column];
    }
}

void skip_zero_weights(const WeightMatrix *matrix, float *out, const float *in, int lanes) {
    // An input that is not finite spoils every column, so the first one tells.
    for (int lane = 0; lane < lanes; lane++)
        if (!isfinite(out[lane]))
            multiply_without_zeros(matrix, out, in, lane, lanes);
}
