// Finds the worst element of a tensor.
#include "tensor/compare.h"

#include "base/number.h"
#include "tensor/samples.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

// With enough digits to tell it from any other element of its type.
static const char *element_text(Arena *arena, const Dense *tensor, int index) {
    int digits = !tensor->exact                    ? FLT_DECIMAL_DIG
                 : tensor->exact_type->kind == 'f' ? DBL_DECIMAL_DIG
                                                   : DECIMAL_DIG;
    return arena_printf(arena, "%.*Lg", digits, dense_exact_at(tensor, index));
}

static inline double rounded_at(const Dense *tensor, int index) {
    return tensor->exact ? (double)dense_exact_at(tensor, index) : tensor->at[index];
}

static double mean_magnitude(const Dense *tensor) {
    int count = VOLUME(*tensor), finite = 0;
    double mean = 0, share = 1.0 / count; // a plain sum of doubles could overflow
    for (int i = 0; i < count; i++) {
        double element = rounded_at(tensor, i);
        if (isfinite(element)) {
            mean += fabs(element) * share;
            finite++;
        }
    }
    return finite ? mean * ((double)count / finite) : 0;
}

// 0 only if the elements are the same, or within the absolute tolerance.
static double error_at(const Dense *actual, const Dense *expected, int index, double scale,
                       Tolerance tolerance) {
    double got = rounded_at(actual, index), wanted = rounded_at(expected, index);
    if (!isfinite(got) || !isfinite(wanted))
        return got == wanted || (isnan(got) && isnan(wanted) && !tolerance.no_nan) ? 0 : INFINITY;
    double difference = actual->exact || expected->exact
                            ? fabs((double)(dense_exact_at(actual, index) - dense_exact_at(expected, index)))
                            : fabs(got - wanted);
    if (difference <= tolerance.absolute)
        return 0;
    double error = difference / (fabs(wanted) / 2 + scale / 2) / 2; // halved, so that the sum cannot overflow
    return MAX(error, DBL_MIN);
}

Comparison dense_compare(Arena *arena, const Dense *actual, const Dense *expected, Tolerance tolerance) {
    if (actual->rank != expected->rank ||
        memcmp(actual->size, expected->size, actual->rank * sizeof(int)) != 0)
        return (Comparison){false, arena_printf(arena, "differs: has shape %s, expected %s",
                                                sizes_text(arena, actual->rank, actual->size),
                                                sizes_text(arena, expected->rank, expected->size))};
    double scale = mean_magnitude(expected), worst_error = 0;
    int count = VOLUME(*actual), worst = 0, wrong = 0, both_nan = 0;
    for (int i = 0; i < count; i++) {
        double error = error_at(actual, expected, i, scale > 0 ? scale : 1, tolerance);
        wrong += error > tolerance.relative;
        both_nan += isnan(actual->at[i]) && isnan(expected->at[i]);
        if (error > worst_error) {
            worst_error = error;
            worst = i;
        }
    }
    const char *summary = wrong ? arena_printf(arena, "differs in %d of %d elements", wrong, count)
                          : worst_error > 0 || tolerance.absolute > 0 ? "agrees"
                                                                      : "agrees exactly";
    if (worst_error > 0)
        summary = arena_printf(arena, "%s: worst error %.2g at [%s]: %s, expected %s", summary, worst_error,
                               dense_position(arena, actual, worst), element_text(arena, actual, worst),
                               element_text(arena, expected, worst));
    if (both_nan)
        summary = arena_printf(arena, "%s; %d of %d are NaN on both sides", summary, both_nan, count);
    return (Comparison){!wrong, summary};
}

const char *saved_tensor(Arena *arena, const char *folder, const char *stem, int number) {
    const char *npy = numbered_path(arena, folder, stem, number);
    const char *pb = arena_printf(arena, "%s/%s_%d.pb", folder, stem, number);
    return !access(npy, F_OK) ? npy : !access(pb, F_OK) ? pb : NULL;
}
