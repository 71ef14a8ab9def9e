// Sets the problem up, and grows the chip if it may and must.
#include "search/map.h"

#include "base/number.h"
#include "pim/verify.h"
#include "search/planfile.h"

#include <math.h>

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
            : ", or it can run in phases without --resident and --base-isa, on a chip that states the cost of a write";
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

Search *map_graph(Arena *arena, const Graph *graph, const Chip *chip, Request request) {
    Search *search = NEW(arena, Search, 1);
    Problem *problem = &search->problem;
    Mapping *mapping = &problem->mapping;
    *mapping = (Mapping){.target = request.target, .chip = *chip};
    search->first_cores = chip->cores;
    problem->only_crossbars = request.only_crossbars || request.only_im2col;
    problem->budget = memory_budget(chip, &mapping->target);
    problem->merges = rewrite_graph(arena, graph, (int)MAX(problem->budget.task, 2), mapping);
    find_weight_sharing(arena, problem);
    problem->constraints = NEW(arena, Constraint, mapping->graph.nodes.count);
    if (request.plan)
        plan_read(arena, request.plan, problem);
    grow_to_plan(arena, problem);
    assign_types(arena, mapping);
    refuse_wide_weights(mapping);
    refuse_enormous(mapping);

    for (;; chip_resize(arena, &mapping->chip, 2 * mapping->chip.cores, 0, 0)) {
        const Candidates *lists = list_candidates(arena, problem, request.only_im2col, true);
        if (!problem->phasing.ring)
            run_search(arena, search, lists, &request);
        bool is_last_size = !may_grow(&mapping->chip) || problem->phasing.ring;
        if (!search->best && is_last_size && !request.only_resident && can_write_crossbars(&mapping->chip))
            run_phased_search(search, lists, &request);
        if (!search->best && is_last_size)
            die_too_small(problem, lists, &request);
        if (search->best)
            break;
    }
    Pim *pim = &search->best->mapping.jobs.pim;
    require_calls_fit(pim);
    require_global_fit(&pim->chip, search->best->schedule->memory);
    require_instruction_limit(pim, "the program");
    pim_compact(search->best->arena, pim);
    return search;
}
