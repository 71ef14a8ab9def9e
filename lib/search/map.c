// Sets the problem up, and grows the chip if it may and must.
#include "search/map.h"

#include "base/number.h"
#include "pim/verify.h"
#include "search/planfile.h"

#include <math.h>

static const double YEAR_NS = 365 * 24 * 3600e9;

// Refuses a network that must exceed the limits, before time is spent on it. A matmul needs an instruction
// for each result, and any node a task for each tile.
static void refuse_enormous(const Mapping *mapping) {
    const Graph *graph = &mapping->graph;
    int64_t bytes = 0, limit = global_limit(&mapping->chip);
    EACH (input, graph->inputs)
        bytes += tensor_bytes(mapping, input->tensor);
    EACH (output, graph->outputs)
        bytes += tensor_bytes(mapping, output->value.tensor);
    REQUIRE(bytes <= limit,
            "the inputs and outputs need %lld bytes of global memory and the chip has %lld; "
            "--set global_memory_config.memory_size raises that, up to 2 GiB",
            (long long)bytes, (long long)limit);
    double instructions = 0, tasks = 0;
    EACH (node, graph->nodes) {
        double results = VOLUME(*result_shape(graph, node));
        instructions += node->kind == NODE_MATMUL ? results : 0;
        tasks += node->kind == NODE_COPY ? 0 : results / memory_budget(&mapping->chip, &mapping->target).tile;
        REQUIRE(instructions <= MAX_INSTRUCTIONS && tasks <= MAX_TASKS,
                "the network needs more than the limit of %d instructions or %d tasks, at '%s'",
                MAX_INSTRUCTIONS, MAX_TASKS, node->name);
    }
}

static void refuse_wide_weights(const Mapping *mapping) {
    const Chip *chip = &mapping->chip;
    EACH (node, mapping->graph.nodes)
        if (node->kind == NODE_CONV)
            REQUIRE(chip_columns(chip, conv_widths(mapping, node).weight),
                    "a row of %d cells of %d bits cannot hold one weight of %d bits", chip->crossbar_cells,
                    chip->cell_bits, conv_widths(mapping, node).weight);
}

static _Noreturn void die_too_small(const Problem *problem, const Candidates *lists, const Request *request) {
    const Chip *chip = &problem->mapping.chip;
    double needed = ceil(fewest_crossbars(problem, lists) - 0.01),
           present = (double)chip->cores * chip->crossbars;
    const char *or_phases =
        !request->only_resident
            ? ", or it can run in phases if the chip states a row_write_latency and a cell_write_energy"
            : ", or it can run in phases without --resident and --base-isa, on a chip that states the cost "
              "of a write";
    REQUIRE(needed <= present,
            "the model needs %.0f crossbars of %d x %d weights, and the chip has %.0f (%d cores of %d); "
            "--core-count %.0f would hold it%s",
            needed, chip->crossbar_rows, chip_columns(chip, target_widths(&problem->mapping.target).weight),
            present, chip->cores, chip->crossbars, ceil(needed / chip->crossbars), or_phases);
    die("the workers' %.0f crossbars do not pack into %d cores of %d; more cores would hold them%s", needed,
        chip->cores, chip->crossbars, or_phases);
}

static bool may_grow(const Chip *chip) {
    return chip->grows && chip->cores <= MAX_CORES / 2;
}

// The plan may have been written for a chip that had grown.
static void grow_to_plan(Arena *arena, Problem *problem) {
    Chip *chip = &problem->mapping.chip;
    for (int node = 0; node < problem->mapping.graph.nodes.count; node++)
        EACH (core, problem->constraints[node].cores)
            while (*core >= chip->cores)
                chip_resize(arena, chip, MIN(2 * chip->cores, MAX_CORES), 0, 0);
}

static Search *set_up(Arena *arena, const Graph *graph, const Chip *chip, const Request *request,
                      MatmulUnit matmuls) {
    Search *search = NEW(arena, Search, 1);
    Problem *problem = &search->problem;
    Mapping *mapping = &problem->mapping;
    *mapping = (Mapping){.target = request->target, .chip = *chip};
    search->first_cores = chip->cores;
    problem->only_crossbars = request->only_crossbars || request->only_im2col;
    problem->matmuls = matmuls;
    problem->budget = memory_budget(chip, &mapping->target);
    problem->merges = rewrite_graph(arena, graph, (int)MAX(problem->budget.task, 2), matmuls, mapping);
    find_weight_sharing(arena, problem);
    problem->constraints = NEW(arena, Constraint, mapping->graph.nodes.count);
    return search;
}

static bool may_write(const Chip *chip, const Request *request) {
    return !request->only_resident && can_write_crossbars(chip);
}

static void refuse_computed_weights(const Mapping *mapping, const Request *request) {
    EACH (node, mapping->graph.nodes)
        REQUIRE(!node->has_computed_weights || may_write(&mapping->chip, request),
                "'%s' cannot run on crossbars, because %s", node->name,
                request->only_resident ? "--resident and --base-isa forbid writing them"
                                       : "the chip states no row_write_latency or cell_write_energy");
}

// Tries phases if the workers do not pack, and the chip is as large as it may get.
static void search_on_chip(Arena *arena, Search *search, const Candidates *lists, const Request *request) {
    const Problem *problem = &search->problem;
    if (!problem->phasing.ring)
        run_search(arena, search, lists, request);
    if (!search->best && (!may_grow(&problem->mapping.chip) || problem->phasing.ring) &&
        may_write(&problem->mapping.chip, request))
        run_phased_search(search, lists, request);
}

static void search_or_die(Arena *arena, Search *search, const Request *request) {
    Problem *problem = &search->problem;
    Mapping *mapping = &problem->mapping;
    grow_to_plan(arena, problem);
    assign_types(arena, mapping);
    refuse_wide_weights(mapping);
    refuse_computed_weights(mapping, request);
    refuse_enormous(mapping);
    for (;; chip_resize(arena, &mapping->chip, 2 * mapping->chip.cores, 0, 0)) {
        const Candidates *lists = list_candidates(arena, problem, request->only_im2col, true);
        search_on_chip(arena, search, lists, request);
        if (search->best)
            return;
        if (!may_grow(&mapping->chip) || problem->phasing.ring)
            die_too_small(problem, lists, request);
    }
}

// Matmuls on crossbars write some cells in every round. That is no loss if phases do so anyway, or if the
// cells would still last a year.
static bool cells_bear_writes(const Trial *trial) {
    return !trial->schedule || trial->settings.ring ||
           trial->mapping.chip.endurance * trial->schedule->ns >= YEAR_NS;
}

// Maps the graph again, on the same chip, with those matmuls on crossbars that promise a gain.
static Search *with_crossbar_matmuls_if_better(Arena *arena, Search *first, const Graph *graph,
                                               const Request *request) {
    const Chip *chip = &first->problem.mapping.chip;
    bool has_matmuls = false;
    EACH (node, graph->nodes)
        has_matmuls |= node->kind == NODE_MATMUL;
    if (!has_matmuls || !may_write(chip, request) || !cells_bear_writes(first->best))
        return first;
    Search *second = set_up(arena, graph, chip, request, MATMULS_AUTO);
    if (!second->problem.merges.crossbar_matmuls)
        return first;
    assign_types(arena, &second->problem.mapping);
    search_on_chip(arena, second, list_candidates(arena, &second->problem, request->only_im2col, true),
                   request);
    second->first_cores = first->first_cores;
    second->trials = first->trials += second->trials;
    return is_better_trial(second->best, first->best) ? second : first;
}

Search *map_graph(Arena *arena, const Graph *graph, const Chip *chip, Request request) {
    Search *search;
    if (request.plan) {
        PlanFile plan = plan_load(arena, request.plan, request.matmuls);
        search = set_up(arena, graph, chip, &request, plan.matmuls);
        search->stated = plan.settings;
        plan_read(arena, &plan, &search->problem);
    } else {
        search = set_up(arena, graph, chip, &request,
                        request.matmuls == MATMULS_AUTO ? MATMULS_VECTOR : request.matmuls);
    }
    search_or_die(arena, search, &request);
    if (!request.plan && request.matmuls == MATMULS_AUTO)
        search = with_crossbar_matmuls_if_better(arena, search, graph, &request);
    Pim *pim = &search->best->mapping.jobs.pim;
    require_calls_fit(pim);
    require_global_fit(&pim->chip, search->best->schedule->memory);
    require_instruction_limit(pim, "the program");
    pim_compact(search->best->arena, pim);
    return search;
}
