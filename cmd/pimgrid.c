// pimgrid: the steps of pimsweep, which itself only hands the points to GNU parallel.
#include "sweep/best.h"
#include "sweep/explore.h"
#include "sweep/jobs.h"
#include "sweep/measure.h"
#include "sweep/prepare.h"
#include "sweep/table.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

// What pimsweep's command line asks for.
typedef struct {
    const PimsweepOptions *options;
    Grid grid;
    Objectives objectives;
    Criteria criteria;
    SweepFolder folder;
} Sweep;

static Sweep sweep_of(Arena *arena, int argc, char **argv) {
    const Tool tool = {"pimsweep", "MODEL...", INT_MAX,
                       "Compile and simulate each model at every point of a grid, and print a table of\n"
                       "tab-separated values. With -i and --labels, accuracy is measured too.",
                       with_passed_options(arena, pimsweep_own_options)};
    CommandLine line = parse_driver_line(arena, argc, argv, &tool);
    Sweep sweep = {.options = &pimsweep_options};
    sweep.grid = grid_from_command_line(arena, tool.options, sweep.options, line);
    sweep.objectives = objectives_of(arena, &sweep.grid, sweep.options->pareto);
    sweep.criteria = criteria_of(arena, &sweep.grid, sweep.options);
    if (sweep.options->budget && !sweep.criteria.best)
        die_usage("--budget needs --best, which says what to search for");
    if (sweep.options->search_seed && !sweep.options->budget)
        die_usage("--search-seed needs --budget");
    if (sweep.options->budget && sweep.options->budget < grid_models(&sweep.grid))
        die_usage("one design takes %d points, one for each model, which is over the budget",
                  grid_models(&sweep.grid));
    sweep.folder = folder_open(
        arena, strcmp(sweep.options->folder, "-") ? as_operand(arena, sweep.options->folder) : "./-");
    return sweep;
}

static Results results_of(Arena *arena, const Sweep *sweep, int *finished) {
    int points = grid_points(&sweep->grid);
    const Measurement *measurements = rows_read(arena, folder_path(&sweep->folder, ROWS_FILE), points);
    *finished = 0;
    for (int point = 0; point < points; point++)
        *finished += measurements[point].cells != NULL;
    return (Results){&sweep->grid, measurements};
}

static void print_options(Arena *arena, Sweep *sweep) {
    const PimsweepOptions *options = sweep->options;
    Command words = {0};
    ADD_WORDS(arena, &words, sweep->folder.path, options->logins.count ? "remote" : "local");
    if (options->jobs)
        ADD_WORDS(arena, &words, "--jobs", options->jobs);
    EACH (login, options->logins)
        ADD_WORDS(arena, &words, "--sshlogin", *login);
    if (options->progress)
        ADD_WORDS(arena, &words, "--bar");
    EACH (option, options->parallel)
        ADD_WORDS(arena, &words, *option);
    EACH (word, words)
        printf("%s%c", *word, 0);
}

static void prepare(Arena *arena, Sweep *sweep) {
    if (sweep->criteria.best)
        require_room_for_best(&sweep->folder);
    prepare_sweep(arena, &sweep->folder, &sweep->grid, sweep->options->restart);
    int finished;
    results_of(arena, sweep, &finished);
    if (finished)
        notice("%d of %d points are finished already", finished, grid_points(&sweep->grid));
}

// Without a budget, the first batch is every point that is left.
static Ints next_batch(Arena *arena, const Sweep *sweep, Results results) {
    if (sweep->options->budget)
        return points_to_explore(arena, &sweep->folder, results, &sweep->criteria, sweep->options->budget,
                                 sweep->options->search_seed);
    Ints batch = {0};
    for (int point = 0, points = grid_points(&sweep->grid); point < points; point++)
        if (!results.measurements[point].cells)
            PUSH(arena, batch, point);
    return batch;
}

static void print_batch(Arena *arena, Sweep *sweep) {
    int finished;
    Ints batch = next_batch(arena, sweep, results_of(arena, sweep, &finished));
    print_jobs(arena, &sweep->grid, batch, sweep->options, stdout);
}

static void tabulate(Arena *arena, Sweep *sweep) {
    int finished, succeeded = 0, points = grid_points(&sweep->grid), budget = sweep->options->budget;
    Results results = results_of(arena, sweep, &finished);
    REQUIRE(!next_batch(arena, sweep, results).count,
            "only %d of %d points are finished; the same command resumes", finished,
            budget && budget < points ? budget : points);
    REQUIRE(finished, "no point ran: every design's chip is impossible, too small for the weights, or "
                      "outside the limits on area");
    forget_best(&sweep->folder);
    Sheet table = sweep_table(arena, results, sweep->objectives, &sweep->criteria);
    save_table_and_charts(arena, &sweep->folder, &sweep->grid, &table);
    sheet_print(&table, sweep->options->format, stdout);
    flush_stdout();
    for (int point = 0; point < points; point++)
        succeeded += results.measurements[point].cells && !*results.measurements[point].failure;
    REQUIRE(succeeded, "every point failed");
    if (sweep->criteria.best)
        report_best(arena, &sweep->folder, results, &sweep->criteria);
}

static void run_points(Arena *arena, Strings numbers) {
    Grid grid = grid_read(arena, GRID_FILE);
    Ints points = {0};
    EACH (number, numbers) {
        char *end;
        long point = strtol(*number, &end, 10) - 1;
        if (*end || point < 0 || point >= grid_points(&grid))
            die_usage("'%s' is not a point from 1 to %d", *number, grid_points(&grid));
        PUSH(arena, points, (int)point);
    }
    measure_points(arena, &grid, points, stdout);
}

// These steps take pimsweep's command line.
static const struct {
    const char *name;
    void (*run)(Arena *arena, Sweep *sweep);
} steps[] = {{"options", print_options}, {"prepare", prepare}, {"next", print_batch}, {"table", tabulate}};

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    for (int i = 0; argc > 1 && i < LENGTH(steps); i++) {
        if (!strcmp(argv[1], steps[i].name)) {
            Sweep sweep = sweep_of(arena, argc - 1, argv + 1);
            steps[i].run(arena, &sweep);
            return 0;
        }
    }
    const Tool tool = {"pimgrid", "STEP [ARGUMENT]...", INT_MAX,
                       "Do one step of a sweep. options, prepare, next and table take pimsweep's arguments;\n"
                       "run takes the numbers of points, in the sweep's folder.",
                       NULL};
    Strings operands = parse_options(arena, argc, argv, &tool);
    if (!operands.count || strcmp(operands.at[0], "run") != 0)
        die_usage("name a step first: options, prepare, next, run or table");
    run_points(arena, (Strings){operands.at + 1, operands.count - 1, 0});
    return 0;
}
