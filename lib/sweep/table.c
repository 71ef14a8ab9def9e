// Joins the grid's labels to the measurements, marks each model's Pareto front, and draws the result.
#include "sweep/table.h"

#include "base/files.h"
#include "base/scratch.h"
#include "inspect/plot.h"

#include <math.h>
#include <string.h>

// ---- The Pareto front

Objectives objectives_of(Arena *arena, const Grid *grid, const char *names) {
    bool with_accuracy = measures_accuracy(grid);
    if (!names)
        names = with_accuracy ? "latency_us,energy_uj,top1_pct" : "latency_us,energy_uj";
    Objectives objectives = {0};
    for (char *rest = arena_printf(arena, "%s", names), *name; (name = strsep(&rest, ","));)
        PUSH(arena, objectives, metric_named(arena, name, with_accuracy));
    return objectives;
}

// Whether `a` is as good as `b` in every objective, and better in one.
static bool dominates(const Measurement *a, const Measurement *b, Objectives objectives) {
    bool is_better = false;
    EACH (objective, objectives) {
        ptrdiff_t i = *objective - metrics;
        double gain = (a->cells[i].number - b->cells[i].number) * (*objective)->direction;
        if (gain < 0)
            return false;
        is_better |= gain > 0;
    }
    return is_better;
}

// Each point is compared only with the front so far, which is far smaller than the grid.
static void mark_front(Arena *arena, const Measurement *points, int count, Objectives objectives,
                       bool *is_on_front) {
    Ints front = {0};
    for (int point = 0; point < count; point++) {
        bool is_out = !points[point].cells || *points[point].failure;
        for (int i = 0; i < front.count && !is_out; i++)
            is_out = dominates(&points[front.at[i]], &points[point], objectives);
        if (is_out)
            continue;
        int kept = 0;
        EACH (other, front)
            if (!dominates(&points[point], &points[*other], objectives))
                front.at[kept++] = *other;
        front.count = kept;
        PUSH(arena, front, point);
    }
    EACH (point, front)
        is_on_front[*point] = true;
}

// ---- The table

static bool is_shown(const Grid *grid, const Metric *metric) {
    return metric->run != RUN_ACCURACY || measures_accuracy(grid);
}

// A count keeps all its digits.
static const char *number_text(Arena *arena, double number) {
    return isnan(number) ? "" : arena_printf(arena, "%.*g", number == floor(number) ? 15 : 8, number);
}

static void add_row(Sheet *table, const Grid *grid, int point, const Measurement *measurement,
                    bool is_on_front) {
    Arena *arena = table->arena;
    EACH (axis, grid->axes)
        if (*axis->name)
            PUSH(arena, table->cells, cell_from_text(point_level(grid, point, axis)->label));
    for (int i = 0; i < metric_count; i++) {
        Cell cell = measurement->cells[i];
        cell.text = cell.text ? cell.text : number_text(arena, cell.number);
        if (is_shown(grid, &metrics[i]))
            PUSH(arena, table->cells, cell);
    }
    PUSH(arena, table->cells, cell_from_text(is_on_front ? "1" : "0"));
    PUSH(arena, table->cells, cell_from_text(measurement->failure));
}

Sheet sweep_table(Arena *arena, const Grid *grid, const Measurement *measurements, Objectives objectives) {
    Sheet table = {.arena = arena};
    EACH (axis, grid->axes)
        if (*axis->name)
            PUSH(arena, table.columns, axis->name);
    for (int i = 0; i < metric_count; i++)
        if (is_shown(grid, &metrics[i]))
            PUSH(arena, table.columns, metrics[i].name);
    PUSH(arena, table.columns, "pareto");
    PUSH(arena, table.columns, "failure");

    int points = grid_points(grid), per_model = grid_stride(grid, &ITEM(grid->axes, MODEL_AXIS));
    bool *is_on_front = NEW(arena, bool, points);
    for (int first = 0; first < points; first += per_model)
        mark_front(arena, measurements + first, per_model, objectives, is_on_front + first);
    for (int point = 0; point < points; point++)
        if (measurements[point].cells)
            add_row(&table, grid, point, &measurements[point], is_on_front[point]);
    return table;
}

// ---- Files

// The table itself if `chart` is NULL.
static void save(Arena *arena, SweepFolder *folder, const char *name, const Sheet *table,
                 const ChartOptions *chart) {
    const char *draft = scratch_path(arena, folder->path);
    FILE *file = create_file(draft);
    if (chart)
        plot_chart(arena, table, chart, file);
    else
        sheet_print(table, true, file);
    close_written(file, folder_path(folder, name));
    folder_install(folder, draft, name);
}

// Accuracy is drawn against the first axis, with a colour for each model or else for each level of the
// second.
void save_table_and_charts(Arena *arena, SweepFolder *folder, const Grid *grid, const Sheet *table) {
    save(arena, folder, TABLE_FILE, table, NULL);
    const Axis *models = &ITEM(grid->axes, MODEL_AXIS);
    Strings varied = {0};
    EACH (axis, grid->axes)
        if (*axis->name && axis != models)
            PUSH(arena, varied, axis->name);
    int dimensions = varied.count + (models->levels.count > 1);

    ChartOptions pareto = {"latency_us", "energy_uj", models->name, .log_x = true, .log_y = true};
    if (varied.count && models->levels.count == 1)
        pareto.by = varied.at[0];
    if (chart_is_possible(table, &pareto))
        save(arena, folder, PARETO_CHART, table, &pareto);

    if (!measures_accuracy(grid) || !varied.count)
        return;
    ChartOptions accuracy = {varied.at[0], "top1_pct", models->name, .lines = dimensions <= 2};
    if (varied.count > 1 && models->levels.count == 1)
        accuracy.by = varied.at[1];
    if (chart_is_possible(table, &accuracy))
        save(arena, folder, ACCURACY_CHART, table, &accuracy);
}
