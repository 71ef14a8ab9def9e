// Reads the limits, and judges designs by them: a limit must hold for every model.
#include "sweep/criteria.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static Limit limit_of(Arena *arena, const Grid *grid, const char *text) {
    const char *name = text + strspn(text, " "), *name_end = name + strcspn(name, " <>=");
    const char *sign = name_end + strspn(name_end, " ");
    bool compares = *sign == '<' || *sign == '>';
    Limit limit = {text, .direction = *sign == '<' ? LESS_IS_BETTER : MORE_IS_BETTER,
                   .includes_bound = compares && sign[1] == '='};
    const char *number = sign + compares + limit.includes_bound;
    char *end;
    limit.bound = strtod(number, &end);
    if (!compares || end == number || end[strspn(end, " ")] || !isfinite(limit.bound))
        die_usage("--where is '%s', but must be a column, one of < <= > >=, and a number, in quotes, "
                  "as in 'area_mm2<20'",
                  text);
    limit.metric = metric_named(arena, arena_copy(arena, name, name_end - name), measures_accuracy(grid));
    return limit;
}

Criteria criteria_of(Arena *arena, const Grid *grid, const PimsweepOptions *options) {
    Criteria criteria = {0};
    EACH (text, options->limits)
        PUSH(arena, criteria.limits, limit_of(arena, grid, *text));
    if (options->best)
        criteria.best = metric_named(arena, options->best, measures_accuracy(grid));
    return criteria;
}

// A figure that the table shows as the bound counts as the bound: 100 * 0.93 is not exactly 93.
bool limit_holds(const Limit *limit, double value) {
    if (fabs(value - limit->bound) <= 1e-12 * fabs(limit->bound))
        return limit->includes_bound;
    return (value - limit->bound) * limit->direction > 0;
}

bool point_is_feasible(const Criteria *criteria, const Measurement *measurement) {
    if (!measurement->cells || *measurement->failure)
        return false;
    EACH (limit, criteria->limits)
        if (!limit_holds(limit, figure_of(measurement, limit->metric)))
            return false;
    return true;
}

const Measurement *measurement_at(Results results, int design, int model) {
    return &results.measurements[model * grid_designs(results.grid) + design];
}

bool design_is_finished(Results results, int design) {
    for (int model = 0; model < grid_models(results.grid); model++)
        if (!measurement_at(results, design, model)->cells)
            return false;
    return true;
}

bool design_works(Results results, int design) {
    for (int model = 0; model < grid_models(results.grid); model++) {
        const Measurement *measurement = measurement_at(results, design, model);
        if (!measurement->cells || *measurement->failure ||
            figure_of(measurement, area_metric()) != figure_of(&results.measurements[design], area_metric()))
            return false;
    }
    return true;
}

double design_mean(Results results, int design, const Metric *metric) {
    double arithmetic = 0, geometric = 1;
    for (int model = 0, models = grid_models(results.grid); model < models; model++) {
        double figure = figure_of(measurement_at(results, design, model), metric);
        arithmetic += figure / models;
        geometric *= pow(figure, 1.0 / models);
    }
    return metric->has_arithmetic_mean ? arithmetic : geometric;
}

double design_worst(Results results, int design, const Limit *limit) {
    double worst = figure_of(&results.measurements[design], limit->metric);
    for (int model = 1; model < grid_models(results.grid); model++) {
        double figure = figure_of(measurement_at(results, design, model), limit->metric);
        if (isnan(figure) || (figure - worst) * limit->direction < 0)
            worst = figure;
    }
    return worst;
}

bool design_is_feasible(Results results, const Criteria *criteria, int design) {
    for (int model = 0; model < grid_models(results.grid); model++)
        if (!point_is_feasible(criteria, measurement_at(results, design, model)))
            return false;
    return design_works(results, design);
}

int best_design(Results results, const Criteria *criteria) {
    int best = NO_DESIGN;
    double best_merit = -INFINITY;
    for (int design = 0, designs = grid_designs(results.grid); criteria->best && design < designs; design++) {
        if (!design_is_feasible(results, criteria, design))
            continue;
        double merit = design_mean(results, design, criteria->best) * criteria->best->direction;
        if (merit > best_merit) {
            best = design;
            best_merit = merit;
        }
    }
    return best;
}
