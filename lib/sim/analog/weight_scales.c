// Weights that a model has quantised keep their spacing, and so are not rounded again. Others are clipped
// where that gives the least squared error, which matters only if there are few codes.
#include "sim/analog/weight_scales.h"

#include "base/number.h"

#include <math.h>

enum { MOST_CLIPPED_CODE = 31 }; // that of 6 bits

// The magnitudes of one column's weights, without the zeros.
typedef struct {
    float *at;
    int count;
    float least, greatest;
} ColumnMagnitudes;

static void read_column(ColumnMagnitudes *column, const WeightMatrix *matrix, size_t number) {
    *column = (ColumnMagnitudes){column->at, 0, INFINITY, 0};
    for (size_t row = 0; row < (size_t)matrix->rows; row++) {
        float magnitude = fabsf(matrix->values[row * matrix->columns + number]);
        if (magnitude == 0)
            continue;
        column->at[column->count++] = magnitude;
        column->least = MIN(column->least, magnitude);
        column->greatest = MAX(column->greatest, magnitude);
    }
}

static bool has_spacing(const ColumnMagnitudes *column, double spacing) {
    const double tolerance = 1e-6; // a few roundings of a float32
    for (int i = 0; i < column->count; i++) {
        double multiple = column->at[i] / spacing;
        if (!(fabs(multiple - rint(multiple)) <= tolerance * multiple))
            return false;
    }
    return true;
}

// The greatest weight in units of the widest spacing, or 0 if that is above `most`. The spacing divides the
// least weight.
static int column_multiple(const ColumnMagnitudes *column, int most) {
    if (!column->count)
        return 1;
    double ratio = (double)column->greatest / column->least;
    for (int parts = 1; ratio * parts < most + 0.5; parts++)
        if (has_spacing(column, (double)column->least / parts))
            return (int)rint(ratio * parts);
    return 0;
}

int greatest_multiple(const WeightMatrix *matrix, int most) {
    Arena *arena = arena_new(NULL);
    ColumnMagnitudes column = {.at = NEW(arena, float, matrix->rows)};
    int greatest = 1;
    for (int number = 0; greatest && number < matrix->columns; number++) {
        read_column(&column, matrix, number);
        int multiple = column_multiple(&column, MIN(most, UINT16_MAX));
        greatest = multiple ? MAX(greatest, multiple) : 0;
    }
    arena_free(arena);
    return greatest;
}

static float mean_magnitude(const ColumnMagnitudes *column) {
    double sum = 0;
    for (int i = 0; i < column->count; i++)
        sum += column->at[i];
    return (float)(sum / MAX(column->count, 1));
}

static float least_error_limit(const ColumnMagnitudes *column, int most) {
    enum { TRIES = 32 };
    const float ratio = 0.94F;
    float limit = column->greatest, best = limit;
    double least_error = INFINITY;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        double error = 0, step = (double)limit / most;
        for (int i = 0; i < column->count; i++) {
            double miss = column->at[i] - step * (int)MIN(column->at[i] / step + 0.5, most);
            error += miss * miss;
        }
        best = error < least_error ? limit : best;
        least_error = MIN(least_error, error);
        limit *= ratio;
    }
    return best;
}

const float *fit_weight_limits(Arena *arena, const WeightMatrix *matrix, int most, bool only_signs,
                               float *limits) {
    bool is_spaced = greatest_multiple(matrix, most);
    if (!is_spaced && most > MOST_CLIPPED_CODE)
        return matrix->values;
    ColumnMagnitudes column = {.at = NEW(arena, float, matrix->rows)};
    for (int number = 0; number < matrix->columns; number++) {
        read_column(&column, matrix, number);
        if (is_spaced) // the greatest weight is stretched as far as leaves all of them whole
            limits[number] *= (float)most / (float)(most - most % column_multiple(&column, most));
        else
            limits[number] = only_signs ? mean_magnitude(&column) : least_error_limit(&column, most);
    }
    if (is_spaced)
        return matrix->values;
    float *clipped = arena_copy(arena, matrix->values, matrix_bytes(matrix));
    for (size_t i = 0; i < (size_t)matrix->rows * matrix->columns; i++) {
        float limit = limits[i % matrix->columns];
        if (fabsf(clipped[i]) > (only_signs ? 0 : limit))
            clipped[i] = copysignf(limit, clipped[i]);
    }
    return clipped;
}
