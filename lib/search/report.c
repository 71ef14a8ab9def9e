// Explains a mapping to a person.
#include "search/map.h"

#include "base/number.h"
#include "memory/alias.h"
#include "pim/replay.h"

#include <math.h>

typedef struct {
    int workers, crossbars;
    double busy_ns, start, finish;
    Ints cores;
} Tally;

static int ascending(const void *a, const void *b) {
    return COMPARE(*(const int *)a, *(const int *)b);
}

static Tally *tally_nodes(Arena *arena, const Search *search) {
    const Trial *trial = search->best;
    Tally *tallies = NEW(arena, Tally, trial->mapping.graph.nodes.count);
    for (int i = 0; i < trial->tiling->workers.count; i++) {
        Tally *tally = &tallies[trial->tiling->workers.at[i].node];
        tally->workers++;
        tally->crossbars += trial->tiling->workers.at[i].crossbars;
    }
    EACH (task, trial->mapping.tasks) {
        PUSH(arena, tallies[task->node].cores, task->core);
        tallies[task->node].start = INFINITY;
    }
    for (int i = 0; i < trial->mapping.jobs.jobs.count; i++) {
        const Job *job = &trial->mapping.jobs.jobs.at[i];
        Tally *tally = &tallies[trial->mapping.tasks.at[job->task].node];
        tally->busy_ns += trial->workload->prices[i].ns + trial->workload->prices[i].sender_ns;
        tally->start = MIN(tally->start, trial->schedule->start[i]);
        tally->finish = MAX(tally->finish, trial->schedule->finish[i]);
    }
    return tallies;
}

// As in 0-7,12.
static void print_cores(FILE *file, Ints cores) {
    SORT(cores, ascending);
    for (int i = 0, last; i < cores.count; i = last + 1) {
        for (last = i; last + 1 < cores.count && cores.at[last + 1] <= cores.at[last] + 1;)
            last++;
        fprintf(file, "%s%d", i ? "," : "", cores.at[i]);
        if (cores.at[last] > cores.at[i])
            fprintf(file, "-%d", cores.at[last]);
    }
    fputc('\n', file);
}

static void print_nodes(Arena *arena, FILE *file, const Search *search, const Tally *tallies) {
    const Graph *graph = &search->best->mapping.graph;
    int width = (int)strlen("layer");
    EACH (node, graph->nodes)
        width = (int)MAX((size_t)width, MIN(strlen(node->name), 48));
    fprintf(file, "\n%-*s  %-6s  %-22s  %-20s %8s %7s %9s %9s %9s %9s  cores\n", width, "layer", "kind",
            "block (rows, columns)", "share (taps, in, out)", "replicas", "workers", "crossbars", "busy_us",
            "start_us", "end_us");
    for (int i = 0; i < graph->nodes.count; i++) {
        const Tally *tally = &tallies[i];
        const Choice *choice = search->problem.representatives[i] < 0
                                   ? NULL
                                   : &search->best->plan.choices[search->problem.representatives[i]];
        if (!tally->cores.count)
            continue;
        const char *block = "-", *share = "-";
        if (choice) {
            const int *size = choice->share;
            block = choice->method != METHOD_CROSSBAR
                        ? "on the vector unit"
                        : arena_printf(arena, "%s, %s", block_axis_text(arena, choice->block.rows),
                                       block_axis_text(arena, choice->block.columns));
            share = arena_printf(arena, "%dx%d, %d, %d", size[AT_TAP_ROW], size[AT_TAP_COLUMN],
                                 size[AT_GROUP] * size[AT_INPUT], size[AT_GROUP] * size[AT_OUTPUT]);
        }
        if (choice && choice->block.duplicates)
            share = arena_printf(arena, "%s (x%d)", share, 1 + choice->block.duplicates);
        fprintf(file, "%-*s  %-6s  %-22s  %-21s %7d %7d %9d %9.1f %9.1f %9.1f  ", width,
                graph->nodes.at[i].name, node_kind_names[graph->nodes.at[i].kind], block, share,
                choice ? (int)replica_count(choice) : 0, tally->workers, tally->crossbars,
                tally->busy_ns / 1e3, MIN(tally->start, tally->finish) / 1e3, tally->finish / 1e3);
        print_cores(file, tally->cores);
    }
}

// No dense mapping beats full crossbars on every core all the time, or the port that the inputs come through.
static double lower_bound_ns(const Mapping *mapping) {
    const Chip *chip = &mapping->chip;
    double ns = 0;
    EACH (node, mapping->graph.nodes) {
        if (mapping->methods.at[node - mapping->graph.nodes.at].method != METHOD_CROSSBAR)
            continue;
        Widths bits = conv_widths(mapping, node);
        GroupShape core = {.crossbars = chip->crossbars, .bits = bits.weight};
        double weights = (double)chip->crossbars * chip->crossbar_rows * chip_columns(chip, bits.weight);
        ns += node_macs(&mapping->graph, node) / weights *
              (chip->rob_size > 1 ? ns_of(work_matrix(chip, bits.activation).time)
                                  : cost_product(chip, core, bits.activation, bits.sum).ns);
    }
    return MAX(ns / chip->cores, input_port_ns(mapping));
}

// Prints how much is rewritten. The weights all pass through the global port, and a crossbar takes its rows
// one at a time. Each of those two times is a lower bound, and they can overlap.
static void print_rewriting(FILE *file, const Trial *trial) {
    const Pim *pim = &trial->mapping.jobs.pim;
    double resident = 0, written = 0, bytes = 0, write_ns = 0;
    EACH (group, pim->groups) {
        *(group->ring.size ? &written : &resident) += group_crossbars(pim, group);
        if (!group->ring.size || group_is_computed(pim, group))
            continue;
        bytes += (double)global_bytes(pim, &pim->globals.at[group->global]);
        write_ns += group_crossbars(pim, group) * group->rows * pim->chip.row_write_ns;
    }
    if (!written)
        return;
    fprintf(file, "rewriting  %.0f crossbars are written in each round, and %.0f stay resident\n", written,
            resident);
    if (!trial->plan.phasing.ring)
        return;
    double moving_ns = global_port_ns(&pim->chip, (int64_t)bytes, false),
           writing_ns = write_ns / pim->chip.cores / pim->chip.crossbars;
    fprintf(file, "phases     %d, each on up to %d crossbars of a core, in a ring of at least %d\n",
            LAST(trial->tiling->workers).phase + 1, trial->plan.phasing.crossbars, trial->plan.phasing.ring);
    fprintf(file, "weights    %.3f us: %.3f to move %.0f bytes, and %.3f to write them\n",
            (moving_ns + writing_ns) / 1e3, moving_ns / 1e3, bytes, writing_ns / 1e3);
}

// The time for which each core works. An instant counts once, however many products overlap in it.
typedef struct {
    const Pim *program;
    double *ns, *last_end; // by core
} CoreWork;

static void add_work(void *context, const ReplayedCall *replayed) {
    const CoreWork *work = context;
    int layer = work->program->calls.at[replayed->call].layer;
    if (layer != NO_LAYER && is_rewrite_layer(&work->program->layers.at[layer]))
        return;
    double *last_end = &work->last_end[replayed->core];
    work->ns[replayed->core] += MAX(replayed->end - MAX(replayed->start, *last_end), 0);
    *last_end = MAX(*last_end, replayed->end);
}

// It leaves out the writing of crossbars, which has a line of its own.
static void print_spread(Arena *arena, FILE *file, const Mapping *mapping) {
    int cores = mapping->chip.cores;
    const Pim *program = sequence_jobs(arena, &mapping->jobs, mapping->turns);
    CallPrice *prices = price_calls(arena, program, CORES_PHYSICAL);
    discount_removable_copies(program, prices);
    CoreWork work = {program, NEW(arena, double, cores), NEW(arena, double, cores)};
    replay_latency(program, prices, add_work, &work);
    double all = 0, most = 0;
    for (int core = 0; core < cores; core++) {
        all += work.ns[core];
        most = MAX(most, work.ns[core]);
    }
    fprintf(file, "spread     %.3f us, were this work spread evenly; the busiest core has %.3f us\n",
            all / cores / 1e3, most / 1e3);
}

void print_report(FILE *file, const Search *search) {
    Arena *arena = arena_new(NULL);
    const Trial *trial = search->best;
    const Mapping *mapping = &trial->mapping;
    const Chip *chip = &mapping->chip;
    const Merges *merges = &search->problem.merges;
    Widths bits = target_widths(&mapping->target);
    fprintf(file, "chip       %s: %d cores of %d crossbars of %d x %d weights at %d bits", chip->name,
            chip->cores, chip->crossbars, chip->crossbar_rows, chip_columns(chip, bits.weight), bits.weight);
    if (chip->cores != search->first_cores)
        fprintf(file, ", grown from %d cores to fit the model", search->first_cores);
    fprintf(file, "\nwidths     %d-bit activations and %d-bit sums, unless the plan or the model has others",
            bits.activation, bits.sum);
    fprintf(file, "\nmerges     %d nodes became %d\n", merges->nodes_before, merges->nodes_after);
    for (int rule = 0; rule < MERGE_RULE_COUNT; rule++)
        fprintf(file, "           %d x %s\n", merges->hits[rule], merge_rule_names[rule]);
    if (merges->crossbar_matmuls)
        fprintf(file, "matmuls    %d run on crossbars\n", merges->crossbar_matmuls);

    const Tally *tallies = tally_nodes(arena, search);
    double crossbars = 0, present = (double)chip->cores * chip->crossbars;
    for (int i = 0; i < mapping->graph.nodes.count; i++)
        crossbars += tallies[i].crossbars;
    fprintf(file, "search     for %s: best of %d trials, ordered by %s\n", goal_names[mapping->forecast.goal],
            search->trials, scheduler_names[trial->schedule->scheduler]);
    fprintf(file, "work       %d workers, %d tasks, %d cores\n", trial->tiling->workers.count,
            mapping->tasks.count, trial->workload->cores);
    fprintf(file, "crossbars  %.0f of %.0f (%.0f%%)\n", crossbars, present, 100 * crossbars / present);
    print_rewriting(file, trial);
    fprintf(file, "memory     about %lld of %lld bytes on the fullest core, and %lld bytes spilled\n",
            (long long)trial->schedule->memory.peak_bytes, (long long)chip->local_bytes,
            (long long)trial->schedule->memory.spilled_bytes);
    fprintf(file, "predicted  %.3f us %s, %.3f uJ\n", mapping->forecast.predicted_ns / 1e3,
            mapping->forecast.goal == GOAL_THROUGHPUT ? "between results" : "latency", trial->pj / 1e6);
    print_spread(arena, file, mapping);
    fprintf(file, "bound      %.3f us, for any dense mapping on this chip\n", lower_bound_ns(mapping) / 1e3);
    print_nodes(arena, file, search, tallies);
    arena_free(arena);
}
