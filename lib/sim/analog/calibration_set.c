// Data sets are often sorted, start with blank frames, or hold a corrupt sample. So one sample is drawn from
// each of several equal stretches, and those that would mislead every range are passed over.
#include "sim/analog/calibration_set.h"

#include "sim/analog/kernels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// An outlier has an input that is this many times greater than the peak which nine samples in ten stay
// within.
enum { OUTLIER_RATIO = 4 };

typedef struct {
    bool has_signal, is_outlier;
} SampleFitness;

static int ascending(const void *a, const void *b) {
    return COMPARE(*(const double *)a, *(const double *)b);
}

static void judge_input(Arena *arena, const Samples *set, int input, SampleFitness *fitness) {
    const AnalogKernels *kernels = analog_kernels();
    double *peaks = NEW(arena, double, set->count);
    Reals sorted = {0};
    for (int i = 0; i < set->count; i++) {
        Interval extremes = kernels->extremes(sample_of(set, input, i), VOLUME(set->specs[input].shape));
        peaks[i] = MAX(-extremes.low, extremes.high);
        if (peaks[i])
            PUSH(arena, sorted, peaks[i]);
        fitness[i].has_signal |= peaks[i] > 0;
    }
    if (sorted.count < 4) // too few to say what is usual
        return;
    SORT(sorted, ascending);
    double usual = sorted.at[sorted.count - 1 - MAX(sorted.count / 10, 1)];
    int outliers = 0, first = 0;
    for (int i = set->count - 1; i >= 0; i--) {
        if (peaks[i] > OUTLIER_RATIO * usual) {
            fitness[i].is_outlier = true;
            outliers++;
            first = i;
        }
    }
    if (outliers)
        notice("calibration leaves out %d of %d samples as outliers, so they may be clipped: sample %d "
               "reaches %g in input '%s', where most stay within %g",
               outliers, set->count, first, peaks[first], set->specs[input].name, usual);
}

// A program does not say which inputs are indices, but keeps them in float32, and they are whole. Their size
// says nothing about the values that they look up.
static bool holds_indices(const Evaluator *evaluator, const Samples *set, int input) {
    const ValueType *type = program_type(evaluator->program, evaluator->program->inputs.at[input].type);
    bool does = evaluator->dry_run && evaluator->dry_run->loads_indices && type && type->kind == KIND_FLOAT &&
                type->bits == 32;
    const Dense *tensor = &set->tensors[input];
    for (int i = 0, count = VOLUME(*tensor); does && i < count; i++)
        does = tensor->at[i] == truncf(tensor->at[i]);
    return does;
}

static Ints usable_samples(Arena *arena, const Samples *set, const Evaluator *evaluator) {
    SampleFitness *fitness = NEW(arena, SampleFitness, set->count);
    for (int input = 0; input < evaluator->program->inputs.count; input++)
        if (!holds_indices(evaluator, set, input))
            judge_input(arena, set, input, fitness);
    Ints usable = {0};
    for (int i = 0; i < set->count; i++)
        if (fitness[i].has_signal && !fitness[i].is_outlier)
            PUSH(arena, usable, i);
    if (usable.count)
        return usable;
    for (int i = 0; i < set->count; i++)
        PUSH(arena, usable, i);
    return usable;
}

const Samples *calibration_set(Arena *arena, const Samples *set, const Evaluator *evaluator, int wanted) {
    Ints usable = usable_samples(arena, set, evaluator);
    int inputs = evaluator->program->inputs.count, count = MIN(wanted, usable.count);
    if (count == set->count)
        return set;
    Samples *chosen = arena_copy(arena, set, sizeof *set);
    chosen->count = count;
    chosen->tensors = NEW(arena, Dense, inputs);
    for (int input = 0; input < inputs; input++)
        chosen->tensors[input] = dense_new(arena, &set->specs[input].shape, true, count);
    uint64_t random = 0;
    for (int64_t i = 0; i < count; i++) {
        int start = (int)(i * usable.count / count), end = (int)((i + 1) * usable.count / count);
        int sample = ITEM(usable, start + random_below(&random, end - start));
        for (int input = 0; input < inputs; input++) {
            size_t size = VOLUME(set->specs[input].shape);
            memcpy(chosen->tensors[input].at + i * size, sample_of(set, input, sample), size * sizeof(float));
        }
    }
    return chosen;
}
