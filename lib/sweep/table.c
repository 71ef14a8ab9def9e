// Joins the grid's labels to the measurements, marks each model's Pareto front, and draws the result.
#include "sweep/table.h"

#include "inspect/plot.h"
#include "sweep/measure.h"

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
        double gain = (figure_of(a, *objective) - figure_of(b, *objective)) * (*objective)->direction;
        if (gain < 0)
            return false;
        is_better |= gain > 0;
    }
    return is_better;
}

// Each point is compared only with the front so far, which is far smaller than the grid.
static void mark_front(Arena *arena, const Measurement *points, int count, Objectives objectives,
                       const Criteria *criteria, bool *is_on_front) {
    Ints front = {0};
    for (int point = 0; point < count; point++) {
        bool is_out = !point_is_feasible(criteria, &points[point]);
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

// A count keeps all its digits.
static const char *number_text(Arena *arena, double number) {
    return isnan(number) ? "" : arena_printf(arena, "%.*g", number == floor(number) ? 15 : 8, number);
}

static void add_mark(Sheet *table, bool is_set) {
    PUSH(table->arena, table->cells, cell_from_text(is_set ? "1" : "0"));
}

static void add_figures(Sheet *table, const Grid *grid, int point, const Measurement *measurement) {
    Arena *arena = table->arena;
    EACH (axis, grid->axes)
        if (*axis->name)
            PUSH(arena, table->cells, cell_from_text(point_level(grid, point, axis)->label));
    for (int i = 0; i < metric_count; i++) {
        Cell cell = measurement->cells[i];
        cell.text = cell.text ? cell.text : number_text(arena, cell.number);
        if (grid_needs_run(grid, metrics[i].run))
            PUSH(arena, table->cells, cell);
    }
}

Sheet sweep_table(Arena *arena, Results results, Objectives objectives, const Criteria *criteria) {
    const Grid *grid = results.grid;
    Sheet table = {.arena = arena};
    EACH (axis, grid->axes)
        if (*axis->name)
            PUSH(arena, table.columns, axis->name);
    for (int i = 0; i < metric_count; i++)
        if (grid_needs_run(grid, metrics[i].run))
            PUSH(arena, table.columns, metrics[i].name);
    if (criteria->limits.count)
        PUSH(arena, table.columns, "feasible");
    if (criteria->best)
        PUSH(arena, table.columns, "best");
    PUSH(arena, table.columns, "pareto");
    PUSH(arena, table.columns, "failure");

    int points = grid_points(grid), designs = grid_designs(grid), best = best_design(results, criteria);
    bool *is_on_front = NEW(arena, bool, points);
    for (int first = 0; first < points; first += designs)
        mark_front(arena, results.measurements + first, designs, objectives, criteria, is_on_front + first);
    for (int point = 0; point < points; point++) {
        const Measurement *measurement = &results.measurements[point];
        if (!measurement->cells)
            continue;
        add_figures(&table, grid, point, measurement);
        if (criteria->limits.count)
            add_mark(&table, point_is_feasible(criteria, measurement));
        if (criteria->best)
            add_mark(&table, point % designs == best);
        add_mark(&table, is_on_front[point]);
        PUSH(arena, table.cells, cell_from_text(measurement->failure));
    }
    return table;
}

// ---- Files

// The table itself if `chart` is NULL.
static void save(Arena *arena, SweepFolder *folder, const char *name, const Sheet *table,
                 const ChartOptions *chart) {
    FolderFile output = folder_create(folder, name);
    if (chart)
        plot_chart(arena, table, chart, output.file);
    else
        sheet_print(table, FORMAT_TSV, output.file);
    folder_commit(folder, output);
}

// The first of the axes gets colours, and the second markers if there are enough of those.
static ChartOptions chart_over(const char *x, const char *y, const Axis *axes, int count) {
    return (ChartOptions){x, y, .by = count > 0 ? axes[0].name : NULL,
                          .marker = count > 1 && axes[1].levels.count <= MARKER_SHAPES ? axes[1].name : NULL};
}

void save_table_and_charts(Arena *arena, SweepFolder *folder, const Grid *grid, const Sheet *table) {
    save(arena, folder, TABLE_FILE, table, NULL);
    ARRAY(Axis) varied = {0};
    EACH (axis, grid->axes)
        if (*axis->name && (axis->option || axis->levels.count > 1))
            PUSH(arena, varied, *axis);
    ChartOptions pareto = chart_over("latency_us", "energy_uj", varied.at, varied.count);
    if (chart_is_possible(table, &pareto))
        save(arena, folder, PARETO_CHART, table, &pareto);

    int first = grid_models(grid) > 1; // of the axes that --vary gave
    if (!measures_accuracy(grid) || varied.count <= first)
        return;
    const char *across = varied.at[first].name;
    REMOVE(varied, first);
    ChartOptions accuracy = chart_over(across, "top1_pct", varied.at, varied.count);
    accuracy.lines = varied.count <= (accuracy.marker ? 2 : 1);
    if (chart_is_possible(table, &accuracy))
        save(arena, folder, ACCURACY_CHART, table, &accuracy);
}
