// What a sweep measures at each point, and the file of rows that holds the points measured so far.
#pragma once

#include "base/json.h"
#include "inspect/sheet.h"

// The runs of pimsim that a point needs.
typedef enum { RUN_ONE_ROUND, RUN_MANY_ROUNDS, RUN_ACCURACY, RUN_KINDS } RunKind;

typedef enum { LESS_IS_BETTER = -1, NOT_A_NUMBER, MORE_IS_BETTER } Direction;

typedef struct {
    const char *name; // of its column
    Direction direction;
    RunKind run;
    const char *key; // in that run's JSON report, where "a.b" is key b of object a
    double scale;
    Cell (*compute)(const json_t *report); // in place of a key
    bool has_arithmetic_mean;              // over models, since a figure of 0 or less spoils a geometric one
} Metric;

// In the order of the table's columns.
extern const Metric metrics[];
extern const int metric_count;

Cell metric_from_report(Arena *arena, const Metric *metric, const json_t *report);

// Dies with the names that there are, unless the metric is a number that the sweep measures.
const Metric *metric_named(Arena *arena, const char *name, bool with_accuracy);
const Metric *area_metric(void);

typedef struct {
    Cell *cells;         // by metric, where NAN is absent; NULL if the point is not finished
    const char *failure; // why the point has no metrics, or ""
    int row;             // its place in the file of rows
} Measurement;

static inline double figure_of(const Measurement *measurement, const Metric *metric) {
    return measurement->cells[metric - metrics].number;
}

Measurement measurement_new(Arena *arena, const char *failure); // every metric is absent

// A row is one line, which counts only if it is whole. Rows number the points from 1.
void row_write(int point, Measurement measurement, FILE *file);
Measurement *rows_read(Arena *arena, const char *path, int points); // by point
