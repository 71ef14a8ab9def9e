// The kernel is Matérn 5/2, with a length for each feature. The lengths and the noise are those of the
// highest posterior density that a coordinate search finds. All solving is by one Cholesky factor.
#include "sweep/surrogate.h"

#include <math.h>

static const double usual_length = 1, usual_noise = 0.01, least_variance = 1e-9;

struct Surrogate {
    Features features;
    Observations observations; // standardised
    double offset, scale;      // which undo that
    double *parameters;        // each feature's length, then the noise as a share of the signal's variance
    double signal;             // its variance
    double *factor;            // lower triangular, of the observations' correlations
    double *residuals;         // the values, solved by the factor

    const double *const *candidates;
    int candidate_count, columns, stride;
    double *projections;     // a row for each candidate: its correlations, solved by the factor
    Prediction *predictions; // standardised, and with a signal of 1
};

static double correlation(const Surrogate *surrogate, const double *a, const double *b) {
    double squares = 0;
    for (int i = 0; i < surrogate->features.count; i++) {
        double gap = (surrogate->features.is_unordered[i] ? a[i] != b[i] : a[i] - b[i]);
        squares += gap * gap / (surrogate->parameters[i] * surrogate->parameters[i]);
    }
    double distance = sqrt(5 * squares);
    return (1 + distance + distance * distance / 3) * exp(-distance);
}

static double dot(const double *a, const double *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static double *factor_row(const Surrogate *surrogate, int row) {
    return surrogate->factor + (size_t)row * surrogate->observations.count;
}

static double *projection_of(const Surrogate *surrogate, int candidate) {
    return surrogate->projections + (size_t)candidate * surrogate->stride;
}

// The correlations with the first `count` observations, solved by the factor.
static void project(const Surrogate *surrogate, const double *features, int count, double *projection) {
    for (int i = 0; i < count; i++) {
        const double *row = factor_row(surrogate, i);
        projection[i] = (correlation(surrogate, features, surrogate->observations.at[i].features) -
                         dot(row, projection, i)) /
                        row[i];
    }
}

// Factors for the present parameters, and returns their log density up to a constant. Each has a log-normal
// prior, which keeps it sane while observations are few.
static double factor(Surrogate *surrogate) {
    int count = surrogate->observations.count;
    double noise = surrogate->parameters[surrogate->features.count], *residuals = surrogate->residuals;
    double density = -pow(log(noise / usual_noise), 2) / 8;
    for (int i = 0; i < surrogate->features.count; i++)
        density -= pow(log(surrogate->parameters[i] / usual_length), 2) / 3;
    for (int i = 0; i < count; i++) {
        double *row = factor_row(surrogate, i);
        project(surrogate, surrogate->observations.at[i].features, i, row);
        row[i] = sqrt(fmax(1 + noise - dot(row, row, i), least_variance));
        residuals[i] = (surrogate->observations.at[i].value - dot(row, residuals, i)) / row[i];
        density -= log(row[i]);
    }
    surrogate->signal = (dot(residuals, residuals, count) + 1) / (count + 1);
    return density - count * log(surrogate->signal) / 2;
}

static void fit_parameters(Surrogate *surrogate) {
    static const double steps[] = {3, 2, 1.5};
    double best = factor(surrogate);
    for (int pass = 0; pass < LENGTH(steps); pass++) {
        for (int i = 0; i <= surrogate->features.count; i++) {
            double before = surrogate->parameters[i], kept = before;
            for (int power = 1; power >= -1 && kept == before; power -= 2) {
                surrogate->parameters[i] = before * pow(steps[pass], power);
                double density = factor(surrogate);
                kept = density > best ? surrogate->parameters[i] : kept;
                best = fmax(best, density);
            }
            surrogate->parameters[i] = kept;
        }
    }
    factor(surrogate);
}

static void standardise(Surrogate *surrogate) {
    Observations observations = surrogate->observations;
    double squares = 0;
    EACH (observation, observations)
        surrogate->offset += observation->value / observations.count;
    EACH (observation, observations)
        squares += pow(observation->value - surrogate->offset, 2);
    surrogate->scale = squares > least_variance ? sqrt(squares / observations.count) : 1;
    EACH (observation, observations)
        observation->value = (observation->value - surrogate->offset) / surrogate->scale;
}

Surrogate *surrogate_fit(Arena *arena, Features features, Observations observations,
                         const double *const *candidates, int candidate_count, int spare) {
    int count = observations.count;
    DETACH(arena, observations);
    Surrogate *surrogate = NEW(arena, Surrogate, 1);
    *surrogate = (Surrogate){.features = features,
                             .observations = observations,
                             .parameters = NEW(arena, double, features.count + 1),
                             .factor = NEW(arena, double, (size_t)count *count),
                             .residuals = NEW(arena, double, count),
                             .candidates = candidates,
                             .candidate_count = candidate_count,
                             .columns = count,
                             .stride = count + spare,
                             .projections = NEW(arena, double, (size_t)candidate_count *(count + spare)),
                             .predictions = NEW(arena, Prediction, candidate_count)};
    for (int i = 0; i <= features.count; i++)
        surrogate->parameters[i] = i < features.count ? usual_length : usual_noise;
    standardise(surrogate);
    fit_parameters(surrogate);
    for (int i = 0; i < candidate_count; i++) {
        double *projection = projection_of(surrogate, i);
        project(surrogate, candidates[i], count, projection);
        surrogate->predictions[i] = (Prediction){dot(projection, surrogate->residuals, count),
                                                 1 - dot(projection, projection, count)};
    }
    return surrogate;
}

// The noise stands for what is too irregular to predict, so a design's own figure has it too.
static double variance_of(const Surrogate *surrogate, int candidate) {
    return fmax(surrogate->predictions[candidate].variance, 0) +
           surrogate->parameters[surrogate->features.count];
}

Prediction surrogate_predict(const Surrogate *surrogate, int candidate) {
    return (Prediction){surrogate->offset + surrogate->scale * surrogate->predictions[candidate].mean,
                        pow(surrogate->scale, 2) * surrogate->signal * variance_of(surrogate, candidate)};
}

void surrogate_assume(Surrogate *surrogate, int candidate) {
    int column = surrogate->columns++;
    assert(column < surrogate->stride);
    const double *assumed = projection_of(surrogate, candidate);
    double pivot = sqrt(variance_of(surrogate, candidate));
    for (int i = 0; i < surrogate->candidate_count; i++) {
        double *projection = projection_of(surrogate, i);
        projection[column] =
            (correlation(surrogate, surrogate->candidates[i], surrogate->candidates[candidate]) -
             dot(projection, assumed, column)) /
            pivot;
        surrogate->predictions[i].variance -= projection[column] * projection[column];
    }
}
