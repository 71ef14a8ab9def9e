// Says why a network cannot be mapped, and what would help.
#include "search/refusals.h"

#include "base/number.h"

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

static void refuse_writes(const Problem *problem, const Request *request) {
    if (may_write(&problem->mapping.chip, request))
        return;
    const char *cause = request->only_resident ? "--resident and --base-isa forbid writing crossbars"
                                               : "the chip states no row_write_latency or cell_write_energy";
    REQUIRE(!problem->phasing.ring, "%s runs the model in phases, but %s", request->plan, cause);
    EACH (node, problem->mapping.graph.nodes)
        REQUIRE(!node->has_computed_weights, "'%s' cannot run on crossbars, because %s", node->name, cause);
}

void refuse_impossible(const Problem *problem, const Request *request) {
    refuse_wide_weights(&problem->mapping);
    refuse_writes(problem, request);
    refuse_enormous(&problem->mapping);
}

_Noreturn void die_too_small(const Problem *problem, const Candidates *lists, const Request *request) {
    const Chip *chip = &problem->mapping.chip;
    double needed = ceil(fewest_crossbars(problem, lists) - 0.01),
           present = (double)chip->cores * chip->crossbars;
    const char *or_phases =
        may_write(chip, request) ? ""
        : can_write_crossbars(chip)
            ? ", or it can run in phases without --resident and --base-isa"
            : ", or it can run in phases if the chip states a row_write_latency or a cell_write_energy";
    REQUIRE(needed <= present,
            "the model needs %.0f crossbars of %d x %d weights, and the chip has %.0f (%d cores of %d); "
            "--core-count %.0f would hold it%s",
            needed, chip->crossbar_rows, chip_columns(chip, target_widths(&problem->mapping.target).weight),
            present, chip->cores, chip->crossbars, ceil(needed / chip->crossbars), or_phases);
    die("the workers' %.0f crossbars do not pack into %d cores of %d; more cores would hold them%s", needed,
        chip->cores, chip->crossbars, or_phases);
}
