// Every metric of a sweep is listed here once. The table, the Pareto front and the rows follow from the list.
#include "sweep/metrics.h"

#include "inspect/text.h"
#include "tensor/bytes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double number_at(const json_t *object, const char *key) {
    const char *dot = strchr(key, '.');
    if (dot)
        return number_at(json_object_getn(object, key, dot - key), dot + 1);
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static double batch_of(const json_t *report) {
    return fmax(number_at(report, "batch"), 1);
}

static Cell energy_uj(const json_t *report) {
    return (Cell){.number = number_at(report, "energy_pj") * 1e-6 / batch_of(report)};
}

// A single round has no interval, and gives its own rate.
static Cell throughput(const json_t *report) {
    double interval = number_at(report, "interval_ns");
    return (Cell){.number = interval > 0 ? batch_of(report) * 1e9 / interval
                                         : number_at(report, "throughput_per_s")};
}

static Cell busy_cores(const json_t *report) {
    const json_t *cores = json_object_get(report, "cores");
    int busy = 0;
    for (size_t i = 0; i < json_array_size(cores); i++)
        busy += number_at(json_array_get(cores, i), "instructions") > 0;
    return WHOLE(busy);
}

static Cell rewrite_pct(const json_t *report) {
    return (Cell){
        .number = json_object_get(report, "rewriting") ? 100 * number_at(report, "rewriting.time_share") : 0};
}

// The device's name, or "ideal".
static Cell arithmetic(const json_t *report) {
    const json_t *device = json_object_get(report, "device");
    return (Cell){json_string_value(device ? device : json_object_get(report, "arithmetic")), NAN, 0};
}

const Metric metrics[] = {
    {"latency_us", LESS_IS_BETTER, RUN_ONE_ROUND, "sample_latency_ns", .scale = 1e-3},
    {"throughput_per_s", MORE_IS_BETTER, RUN_MANY_ROUNDS, .compute = throughput},
    {"energy_uj", LESS_IS_BETTER, RUN_ONE_ROUND, .compute = energy_uj},
    {"cores", LESS_IS_BETTER, RUN_ONE_ROUND, .compute = busy_cores},
    {"crossbars", LESS_IS_BETTER, RUN_ONE_ROUND, "crossbars", .scale = 1, .has_arithmetic_mean = true},
    {"top1_pct", MORE_IS_BETTER, RUN_ACCURACY, "accuracy.top1", .scale = 100, .has_arithmetic_mean = true},
    {"top1_sd_pct", LESS_IS_BETTER, RUN_ACCURACY, "accuracy.top1_sd", .scale = 100,
     .has_arithmetic_mean = true},
    {"arithmetic", NOT_A_NUMBER, RUN_ACCURACY, .compute = arithmetic},
    {"interval_us", LESS_IS_BETTER, RUN_MANY_ROUNDS, "interval_ns", .scale = 1e-3},
    {"area_mm2", LESS_IS_BETTER, RUN_ONE_ROUND, "area_mm2", .scale = 1},
    {"macs", LESS_IS_BETTER, RUN_ONE_ROUND, "macs", .scale = 1},
    {"tops", MORE_IS_BETTER, RUN_MANY_ROUNDS, "tops", .scale = 1},
    {"tops_per_w", MORE_IS_BETTER, RUN_MANY_ROUNDS, "tops_per_w", .scale = 1},
    {"tops_per_mm2", MORE_IS_BETTER, RUN_MANY_ROUNDS, "tops_per_mm2", .scale = 1},
    {"snr_db", MORE_IS_BETTER, RUN_ACCURACY, "output_snr_db", .scale = 1, .has_arithmetic_mean = true},
    {"fill_pct", MORE_IS_BETTER, RUN_ONE_ROUND, "fill_pct", .scale = 1, .has_arithmetic_mean = true},
    {"rewrite_pct", LESS_IS_BETTER, RUN_ONE_ROUND, .compute = rewrite_pct, .has_arithmetic_mean = true},
};
const int metric_count = LENGTH(metrics);

Cell metric_from_report(Arena *arena, const Metric *metric, const json_t *report) {
    if (!metric->compute)
        return (Cell){.number = number_at(report, metric->key) * metric->scale};
    Cell cell = metric->compute(report);
    cell.text = cell.text ? plain_text(arena, cell.text) : NULL;
    return cell;
}

const Metric *metric_named(Arena *arena, const char *name, bool with_accuracy) {
    const char *names = "";
    for (const Metric *metric = metrics; metric < metrics + metric_count; metric++) {
        if (metric->direction == NOT_A_NUMBER || (metric->run == RUN_ACCURACY && !with_accuracy))
            continue;
        if (!strcmp(metric->name, name))
            return metric;
        names = arena_printf(arena, "%s%s, ", names, metric->name);
    }
    die_usage("this sweep's figures are %sbut not '%s'", names, name);
}

const Metric *area_metric(void) {
    const Metric *metric = metrics;
    while (strcmp(metric->name, "area_mm2") != 0)
        metric++;
    return metric;
}

Measurement measurement_new(Arena *arena, const char *failure) {
    Measurement measurement = {NEW(arena, Cell, metric_count), failure, 0};
    for (int i = 0; i < metric_count; i++)
        measurement.cells[i].number = NAN;
    return measurement;
}

// The last field shows that the row is whole, so a row that was cut short cannot pass for one.
#define ROW_END "."

void row_write(int point, Measurement measurement, FILE *file) {
    fprintf(file, "%d\t", point + 1);
    for (const Cell *cell = measurement.cells; cell < measurement.cells + metric_count; cell++)
        cell->text ? fprintf(file, "%s\t", cell->text) : fprintf(file, "%.17g\t", cell->number);
    fprintf(file, "%s\t" ROW_END "\n", measurement.failure);
}

static void read_row(Arena *arena, char *line, int row, Measurement *measurements, int points) {
    const char *fields[LENGTH(metrics) + 3];
    for (int i = 0; i < LENGTH(fields); i++)
        if (!(fields[i] = strsep(&line, "\t")))
            return;
    long point = strtol(fields[0], NULL, 10) - 1;
    if (line || strcmp(fields[metric_count + 2], ROW_END) != 0 || point < 0 || point >= points)
        return;
    Measurement measurement = measurement_new(arena, fields[metric_count + 1]);
    for (int i = 0; i < metric_count && !*measurement.failure; i++) {
        if (metrics[i].direction == NOT_A_NUMBER)
            measurement.cells[i].text = fields[i + 1];
        else
            measurement.cells[i].number = strtod(fields[i + 1], NULL);
    }
    measurement.row = row;
    measurements[point] = measurement;
}

Measurement *rows_read(Arena *arena, const char *path, int points) {
    Measurement *measurements = NEW(arena, Measurement, points);
    Bytes bytes = bytes_load(arena, path, SIZE_MAX);
    int row = 0;
    for (char *rest = arena_copy(arena, bytes.at, bytes.size), *line; (line = strsep(&rest, "\n"));)
        read_row(arena, line, row++, measurements, points);
    bytes_release(&bytes);
    return measurements;
}
