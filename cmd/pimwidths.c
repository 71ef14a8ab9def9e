// pimwidths: chooses each layer's widths, by two sweeps over plans. The first measures how much noise each
// operand adds when it alone is narrow. The second runs ever narrower plans, and names the best one.
#include "base/files.h"
#include "base/number.h"
#include "driver/compile.h"
#include "sweep/criteria.h"
#include "sweep/folder.h"
#include "sweep/widths.h"

#include <stdlib.h>

#define PLAN_FILE "plan.json"
enum { MOST_BITS = 16, MOST_STEPS = 1000 };

static struct {
    const char *folder;
    int least_bits, most_bits, steps;
} own = {"widths", 2, 8, 24};

static const Option own_options[] = {
    {"output", "DIR", "for the plans and the sweeps (widths)", 'o', .text = &own.folder, .writes = true},
    {"least-bits", "N", "the narrowest width to try (2)", .number = &own.least_bits, .least = 1},
    {"most-bits", "N", "the width to start from (8)", .number = &own.most_bits, .least = 2},
    {"steps", "N", "try N narrower plans (24)", .number = &own.steps, .least = 1},
};

// Those of pimsweep's options that say how to run go to both sweeps, and the rest only to the second.
static const char *const running_options[] = {"jobs", "sshlogin", "parallel", "timeout", "restart", NULL};
static const char *const judging_options[] = {"where", "best", "format", "rounds", NULL};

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
        if (is_among(option->name, running_options) || is_among(option->name, judging_options))
            PUSH(arena, options, *option);
    PUSH(arena, options, (Option){0});
    return with_passed_options(arena, options.at);
}

static void require_sound_line(Arena *arena, const Option *options, CommandLine line) {
    Grid grid = grid_from_command_line(arena, options, &pimsweep_options, line);
    if (!measures_accuracy(&grid) || !criteria_of(arena, &grid, &pimsweep_options).limits.count)
        die_usage("give -i, --labels and a limit, as in --where 'top1_pct>=90'");
    if (own.least_bits >= own.most_bits || own.most_bits > MOST_BITS)
        die_usage("--least-bits must be less than --most-bits, which may be up to %d", MOST_BITS);
    if (own.steps > MOST_STEPS)
        die_usage("--steps may be up to %d", MOST_STEPS);
    if (strchr(own.folder, ','))
        die_usage("the folder's name cannot have a comma, which parts the values of an axis");
    EACH (argument, line.arguments)
        if (!strcmp(argument->option->name, "plan"))
            die_usage("--plan cannot be given, because each point has a plan of its own");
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

// Returns a row for each plan. The sweep that judges prints them too.
static Sheet sweep_plans(Arena *arena, SweepFolder *folder, CommandLine line, WidthPlans plans, bool judges) {
    const char *name = judges ? "steps" : "probes", *axis = "plan=";
    for (int i = 0; i < plans.count; i++) {
        const char *file = arena_printf(arena, "plans/%s-%d.json", name, i);
        save_plan(folder, file, &plans.at[i]);
        axis = arena_printf(arena, "%s%s%s", axis, i ? "," : "", folder_path(folder, file));
    }
    Command command = {0};
    ADD_WORDS(arena, &command, "pimsweep", "-o", folder_path(folder, name), "-v", axis);
    EACH (argument, line.arguments) {
        const Option *option = argument->option;
        if (receiver_of(option) != TOOL_DRIVER || is_among(option->name, running_options) ||
            (judges && is_among(option->name, judging_options)))
            ADD_WORDS(arena, &command, arena_printf(arena, "--%s", option->name), argument->value);
    }
    if (judges && !pimsweep_options.best)
        ADD_WORDS(arena, &command, "--best", "energy_uj");
    ADD_WORDS(arena, &command, as_operand(arena, sole_operand(line.operands)));
    require_success(run_command(arena, (Pipeline){.captures = !judges}, command));
    const char *path = folder_path(folder, arena_printf(arena, "%s/" TABLE_FILE, name));
    FILE *file = fopen(path, "r");
    if (!file)
        die_errno("%s", path);
    Sheet table = sheet_read(arena, file, path);
    fclose(file);
    return table;
}

// As a share of the output's power.
static double noise_of(const Sheet *probes, int row) {
    const Cell *cells = sheet_row(probes, row);
    const char *failure = cells[sheet_column(probes, "failure")].text;
    double snr_db = cells[sheet_column(probes, "snr_db")].number;
    REQUIRE(!*failure, "%s: %s", cells[sheet_column(probes, "plan")].text, failure);
    REQUIRE(!isnan(snr_db), "the output has no noise to weigh the layers by; is the device ideal?");
    return pow(10, -snr_db / 10);
}

// Chance can make a probe less noisy than the widest plan, so an operand adds at least a little.
static void measure_noises(Arena *arena, SweepFolder *folder, CommandLine line, WidthPlan *plan) {
    WidthPlans plans = {0};
    add_plan(arena, &plans, *plan);
    for (int i = 0; i < OPERANDS * plan->layers.count; i++) {
        add_plan(arena, &plans, *plan);
        LAST(plans).layers.at[i / OPERANDS].bits[i % OPERANDS] = probe_bits(plan);
    }
    Sheet probes = sweep_plans(arena, folder, line, plans, false);
    double base = noise_of(&probes, 0);
    for (int i = 0; i < OPERANDS * plan->layers.count; i++)
        plan->layers.at[i / OPERANDS].noise[i % OPERANDS] = fmax(noise_of(&probes, i + 1) - base, base / 100);
}

// From the widest plan to the narrowest, in equal ratios of estimated energy.
static WidthPlans steps_from(Arena *arena, WidthPlan plan) {
    WidthPlans path = {0}, steps = {0};
    do
        add_plan(arena, &path, plan);
    while (plan_narrow(&plan));
    double most = plan_pj(path.at), ratio = plan_pj(&plan) / most;
    EACH (step, path)
        if (step == &LAST(path) || plan_pj(step) <= most * pow(ratio, (double)steps.count / own.steps))
            PUSH(arena, steps, *step);
    return steps;
}

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    const Tool tool = {
        "pimwidths", "MODEL", 1,
        "Choose each layer's widths, for the least energy within limits on accuracy, and save them\n"
        "as a plan. It needs -i, --labels and --where.",
        all_options(arena)};
    CommandLine line = parse_driver_line(arena, argc, argv, &tool);
    require_sound_line(arena, tool.options, line);
    WidthPlan plan = first_plan(arena, line);
    SweepFolder folder = folder_open(arena, as_operand(arena, own.folder));
    make_parents(arena, folder_path(&folder, PLAN_FILE));
    folder_require_ours(&folder, PLAN_FILE);
    if (!folder.ledger)
        folder_clear(&folder);
    measure_noises(arena, &folder, line, &plan);
    WidthPlans steps = steps_from(arena, plan);
    folder_remove(&folder, PLAN_FILE);
    Sheet table = sweep_plans(arena, &folder, line, steps, true);
    int best = 0, energy = sheet_column(&table, "energy_uj");
    while (sheet_row(&table, best)[sheet_column(&table, "best")].number != 1)
        best++;
    save_plan(&folder, PLAN_FILE, &ITEM(steps, best));
    notice("%s takes %.0f%% of the energy of %d bits throughout", folder_path(&folder, PLAN_FILE),
           percent(sheet_row(&table, best)[energy].number, sheet_row(&table, 0)[energy].number),
           own.most_bits);
    return 0;
}
