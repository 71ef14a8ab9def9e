// pimwidths: chooses each layer's widths, by two sweeps over plans. The first measures how much noise each
// operand adds when it alone is narrow. The second searches a series of ever narrower plans for the best one.
#include "base/files.h"
#include "base/number.h"
#include "driver/compile.h"
#include "sweep/criteria.h"
#include "sweep/folder.h"
#include "sweep/widths.h"

#include <stdlib.h>

#define PLAN_FILE "plan.json"
#define CRITERIA_FILE "criteria"
enum { MOST_BITS = 16, STEPS = 100, USUAL_BUDGET = 20 };

static struct {
    const char *folder;
    int least_bits, most_bits;
} own = {"widths", 2, 8};

static const Option own_options[] = {
    {"output", "DIR", "for the plans and the sweeps (widths)", 'o', .text = &own.folder, .writes = true},
    {"least-bits", "N", "the narrowest width to try (2)", .number = &own.least_bits, .least = 1},
    {"most-bits", "N", "the width to start from (8)", .number = &own.most_bits, .least = 2},
};

// Those of pimsweep's options that say how to run go to both sweeps, and the rest only to the search.
static const char *const running_options[] = {"jobs",    "sshlogin", "parallel", "timeout",
                                              "restart", "rounds",   NULL};
static const char *const search_options[] = {"where", "best", "budget", "search-seed", "format", NULL};

static bool is_among(const char *name, const char *const *names) {
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static const Option *all_options(Arena *arena) {
    ARRAY(Option) options = {0};
    for (int i = 0; i < LENGTH(own_options); i++)
        PUSH(arena, options, own_options[i]);
    for (const Option *option = pimsweep_own_options; option->name; option++)
        if (is_among(option->name, running_options) || is_among(option->name, search_options))
            PUSH(arena, options, *option);
    PUSH(arena, options, (Option){0});
    return with_passed_options(arena, options.at);
}

static Criteria criteria_of_line(Arena *arena, const Option *options, CommandLine line) {
    Grid grid = grid_from_command_line(arena, options, &pimsweep_options, line);
    if (!measures_accuracy(&grid) || !pimsweep_options.limits.count)
        die_usage("give -i, --labels and a limit, as in --where 'top1_pct>=90'");
    if (own.least_bits >= own.most_bits || own.most_bits > MOST_BITS)
        die_usage("--least-bits must be less than --most-bits, which may be up to %d", MOST_BITS);
    if (strchr(own.folder, ','))
        die_usage("the folder's name cannot have a comma, which parts the values of an axis");
    EACH (argument, line.arguments)
        if (!strcmp(argument->option->name, "plan"))
            die_usage("--plan cannot be given, because each point has a plan of its own");
    PimsweepOptions search = pimsweep_options;
    search.best = search.best ? search.best : "energy_uj";
    return criteria_of(arena, &grid, &search);
}

static void require_success(Outcome outcome) {
    fputs(outcome.messages, stderr);
    if (outcome.status)
        exit(outcome.status == STATUS_USAGE ? STATUS_USAGE : 1);
}

static WidthPlan first_plan(Arena *arena, CommandLine line) {
    FILE *stream = tmpfile();
    if (!stream)
        die_errno("a temporary file");
    require_success(compile(arena, (Compilation){line.arguments,
                                                 {.output = stream},
                                                 sole_operand(line.operands),
                                                 STAGE_SPAT,
                                                 .last = STAGE_SCHED}));
    Inspected inspected = inspected_read(arena, arena_printf(arena, "/dev/fd/%d", fileno(stream)), NULL);
    inspected_require(arena, &inspected, STAGE_SCHED, STAGE_SCHED, tool_name);
    fclose(stream);
    return widest_plan(arena, &inspected, own.least_bits, own.most_bits);
}

static void save_plan(SweepFolder *folder, const char *name, const WidthPlan *plan) {
    FolderFile output = folder_create(folder, name);
    plan_print_widths(plan, output.file);
    folder_commit(folder, output);
}

typedef ARRAY(WidthPlan) WidthPlans;

static void add_plan(Arena *arena, WidthPlans *plans, WidthPlan plan) {
    DETACH(arena, plan.layers);
    PUSH(arena, *plans, plan);
}

static const char *plan_file(Arena *arena, const char *sweep, int number) {
    return arena_printf(arena, "plans/%s-%d.json", sweep, number);
}

// Runs pimsweep in a folder of this name, and returns its table. With `search`, it is a search with those
// further words, and prints the table too.
static Sheet sweep_plans(Arena *arena, SweepFolder *folder, CommandLine line, const char *name,
                         WidthPlans plans, Command search) {
    const char *axis = "plan=";
    for (int i = 0; i < plans.count; i++) {
        save_plan(folder, plan_file(arena, name, i), &plans.at[i]);
        axis =
            arena_printf(arena, "%s%s%s", axis, i ? "," : "", folder_path(folder, plan_file(arena, name, i)));
    }
    Command command = {0};
    ADD_WORDS(arena, &command, "pimsweep", "-o", folder_path(folder, name), "-v", axis);
    EACH (argument, line.arguments) {
        const Option *option = argument->option;
        if (receiver_of(option) != TOOL_DRIVER || is_among(option->name, running_options) ||
            (search.count && is_among(option->name, search_options)))
            ADD_WORDS(arena, &command, arena_printf(arena, "--%s", option->name), argument->value);
    }
    EACH (word, search)
        ADD_WORDS(arena, &command, *word);
    ADD_WORDS(arena, &command, as_operand(arena, sole_operand(line.operands)));
    require_success(run_command(arena, (Pipeline){.captures = !search.count}, command));
    const char *path = folder_path(folder, arena_printf(arena, "%s/" TABLE_FILE, name));
    FILE *file = fopen(path, "r");
    if (!file)
        die_errno("%s", path);
    Sheet table = sheet_read(arena, file, path);
    fclose(file);
    return table;
}

// The widest plan, then one for each operand that may be narrowed, at the probe's width, then one for each
// narrower single width.
static WidthPlans probes_from(Arena *arena, WidthPlan plan) {
    WidthPlans probes = {0};
    add_plan(arena, &probes, plan);
    for (int i = 0; i < OPERANDS * plan.layers.count; i++) {
        if (!may_narrow(&plan.layers.at[i / OPERANDS], i % OPERANDS))
            continue;
        add_plan(arena, &probes, plan);
        LAST(probes).layers.at[i / OPERANDS].bits[i % OPERANDS] = probe_bits(&plan);
    }
    for (int bits = plan.most_bits - 1; bits >= plan.least_bits; bits--) {
        add_plan(arena, &probes, plan);
        EACH (layer, LAST(probes).layers)
            for (int operand = 0; operand < OPERANDS; operand++)
                if (may_narrow(layer, operand))
                    layer->bits[operand] = bits;
    }
    return probes;
}

static const Cell *cell_at(const Sheet *table, int row, const char *column) {
    return sheet_row(table, row) + sheet_column(table, column);
}

// As a share of the output's power.
static double noise_at(const Sheet *probes, int row) {
    return pow(10, -cell_at(probes, row, "snr_db")->number / 10);
}

// Chance can make a probe less noisy than the widest plan, so an operand adds at least a little. A probe
// fails if it parts layers that share their weights, and that operand then stays wide.
static void read_noises(const Sheet *probes, WidthPlan *plan) {
    double base = noise_at(probes, 0);
    REQUIRE(!*cell_at(probes, 0, "failure")->text, "%s", cell_at(probes, 0, "failure")->text);
    REQUIRE(!isnan(base), "the output has no noise to weigh the layers by; is the device ideal?");
    for (int i = 0, row = 1; i < OPERANDS * plan->layers.count; i++) {
        if (!may_narrow(&plan->layers.at[i / OPERANDS], i % OPERANDS))
            continue;
        double added = noise_at(probes, row++) - base;
        plan->layers.at[i / OPERANDS].noise[i % OPERANDS] = isnan(added) ? INFINITY : fmax(added, base / 100);
    }
}

// Among many plans, some keep a floor on accuracy by the luck of a few samples, and the search would pick
// just those. Noise is far steadier. So the floor is also put as a limit on noise, unless the user has set
// one.
static void limit_noise(Arena *arena, const Sheet *probes, Criteria *criteria, Command *search) {
    const Metric *top1 = metric_named(arena, "top1_pct", true), *snr = metric_named(arena, "snr_db", true);
    double floor_pct = NAN;
    EACH (limit, criteria->limits) {
        if (limit->metric == snr)
            return;
        if (limit->metric == top1 && limit->direction == MORE_IS_BETTER)
            floor_pct = fmax(floor_pct, limit->bound);
    }
    NoisyRuns runs = {0};
    for (int row = 0; row < sheet_rows(probes); row++)
        PUSH(arena, runs, (NoisyRun){noise_at(probes, row), cell_at(probes, row, top1->name)->number});
    double least_db = floor(-100 * log10(noise_allowed(runs, floor_pct))) / 10;
    if (!isfinite(least_db))
        return;
    Limit limit = {arena_printf(arena, "snr_db>=%g", least_db), snr, MORE_IS_BETTER, least_db, true};
    notice("by the probes, staying above %g%% on other samples needs %s, so that is a limit too", floor_pct,
           limit.text);
    PUSH(arena, criteria->limits, limit);
    ADD_WORDS(arena, search, "--where", limit.text);
}

// Returns whether they differ from the last run's, which spent its budget on another part of the series.
static bool save_criteria(Arena *arena, SweepFolder *folder, const Criteria *criteria) {
    const char *path = folder_path(folder, CRITERIA_FILE), *before = file_hash(arena, path);
    FolderFile output = folder_create(folder, CRITERIA_FILE);
    fprintf(output.file, "%s\n", criteria->best->name);
    EACH (limit, criteria->limits)
        fprintf(output.file, "%s\n", limit->text);
    folder_commit(folder, output);
    return strcmp(before, file_hash(arena, path)) != 0;
}

// From the widest plan to the narrowest, in equal ratios of estimated energy.
static WidthPlans steps_from(Arena *arena, WidthPlan plan) {
    WidthPlans path = {0}, steps = {0};
    do
        add_plan(arena, &path, plan);
    while (plan_narrow(&plan));
    double most = plan_pj(path.at), ratio = plan_pj(&plan) / most;
    EACH (step, path)
        if (step == &LAST(path) || plan_pj(step) <= most * pow(ratio, (double)steps.count / STEPS))
            PUSH(arena, steps, *step);
    return steps;
}

static bool is_within_limits(const Sheet *table, int row, const Criteria *criteria) {
    EACH (limit, criteria->limits)
        if (!limit_holds(limit, cell_at(table, row, limit->metric->name)->number))
            return false;
    return true;
}

// Says what the chosen plan gains over the widest, and over the narrowest single width within the limits.
static void compare_energy(const Sheet *probes, const Criteria *criteria, const char *path, double uj) {
    notice("%s takes %.0f%% of the energy of %d bits throughout", path,
           percent(uj, cell_at(probes, 0, "energy_uj")->number), own.most_bits);
    for (int bits = own.least_bits, row = sheet_rows(probes) - 1; bits < own.most_bits; bits++, row--) {
        if (is_within_limits(probes, row, criteria)) {
            notice("and %.0f%% of that of %d bits, the narrowest single width within the limits",
                   percent(uj, cell_at(probes, row, "energy_uj")->number), bits);
            return;
        }
    }
}

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    const Tool tool = {
        "pimwidths", "MODEL", 1,
        "Choose each layer's widths, for the least energy within limits on accuracy, and save them\n"
        "as a plan. It needs -i, --labels and --where.",
        all_options(arena)};
    CommandLine line = parse_driver_line(arena, argc, argv, &tool);
    Criteria criteria = criteria_of_line(arena, tool.options, line);
    WidthPlan plan = first_plan(arena, line);
    SweepFolder folder = folder_open(arena, as_operand(arena, own.folder));
    make_parents(arena, folder_path(&folder, PLAN_FILE));
    folder_require_ours(&folder, PLAN_FILE);
    folder_require_ours(&folder, CRITERIA_FILE);
    if (!folder.ledger)
        folder_clear(&folder);
    Sheet probes = sweep_plans(arena, &folder, line, "probes", probes_from(arena, plan), (Command){0});
    read_noises(&probes, &plan);

    Command search = {0};
    ADD_WORDS(arena, &search, "--best", criteria.best->name, "--budget",
              arena_printf(arena, "%d", pimsweep_options.budget ? pimsweep_options.budget : USUAL_BUDGET));
    limit_noise(arena, &probes, &criteria, &search);
    if (save_criteria(arena, &folder, &criteria))
        ADD_WORDS(arena, &search, "--restart");
    WidthPlans steps = steps_from(arena, plan);
    folder_remove(&folder, PLAN_FILE);
    Sheet table = sweep_plans(arena, &folder, line, "steps", steps, search);
    int best = 0;
    while (cell_at(&table, best, "best")->number != 1)
        best++;
    long step =
        strtol(strrchr(cell_at(&table, best, "plan")->text, '-') + 1, NULL, 10); // as plan_file has it
    save_plan(&folder, PLAN_FILE, &ITEM(steps, step));
    compare_energy(&probes, &criteria, folder_path(&folder, PLAN_FILE),
                   cell_at(&table, best, "energy_uj")->number);
    return 0;
}
