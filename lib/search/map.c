// Sets the problem up, and grows the chip if it may and must.
#include "search/map.h"

#include "base/number.h"
#include "search/planfile.h"

#include <math.h>

static void find_families(Arena *arena, Problem *problem) {
    const Graph *graph = &problem->sched.graph;
    problem->leaders = NEW(arena, int, graph->nodes.count);
    problem->members = NEW(arena, int, graph->nodes.count);
    Interner families = {.arena = arena};
    Ints leaders = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = &graph->nodes.at[i];
        problem->leaders[i] = -1;
        if (node->kind != NODE_CONV)
            continue;
        struct {
            Operand weights;
            Conv conv;
            Shape result;
            int input[MAX_RANK];
        } key = {node->inputs.at[1], node->conv, *result_shape(graph, node), {0}};
        memcpy(key.input, node->inputs.at->view.size, sizeof key.input);
        int family = intern(&families, &key, sizeof key);
        if (family == leaders.count)
            PUSH(arena, leaders, i);
        problem->members[problem->leaders[i] = ITEM(leaders, family)]++;
    }
}

// Before any time is spent on it. A product takes an instruction per result, and any node a task per tile.
static void refuse_enormous(const Sched *sched) {
    const Graph *graph = &sched->graph;
    int64_t elements = 0, limit = global_limit(&sched->chip);
    EACH (layout, sched->layouts)
        elements += VOLUME(layout->view);
    EACH (output, graph->outputs)
        elements += VOLUME(output->value.view);
    REQUIRE(elements * (sched->target.bits / 8) <= limit,
            "the inputs and outputs need %lld bytes of global memory and the chip has %lld",
            (long long)elements * (sched->target.bits / 8), (long long)limit);
    double instructions = 0, tasks = 0;
    EACH (node, graph->nodes) {
        double results = VOLUME(*result_shape(graph, node));
        instructions += node->kind == NODE_MATMUL ? results : 0;
        tasks += node->kind == NODE_COPY ? 0 : results / largest_tile(sched);
        REQUIRE(instructions <= MAX_INSTRUCTIONS && tasks <= MAX_TASKS,
                "the network needs more than the limit of %d instructions or %d tasks, at '%s'",
                MAX_INSTRUCTIONS, MAX_TASKS, node->name);
    }
}

static _Noreturn void die_too_small(const Problem *problem, const Candidates *lists) {
    const Chip *chip = &problem->sched.chip;
    double needed = ceil(fewest_crossbars(problem, lists) - 0.01),
           present = (double)chip->cores * chip->crossbars;
    REQUIRE(needed <= present,
            "the model needs %.0f crossbars of %d x %d weights, and the chip has %.0f (%d cores of %d); "
            "--core-count %.0f would hold it",
            needed, chip->crossbar_rows, chip_columns(chip, problem->sched.target.bits), present, chip->cores,
            chip->crossbars, ceil(needed / chip->crossbars));
    die("the workers' %.0f crossbars do not pack into %d cores of %d", needed, chip->cores, chip->crossbars);
}

static bool may_grow(const Chip *chip) {
    return chip->grows && chip->cores <= MAX_CORES / 2;
}

Mapping *map_graph(Arena *arena, const Graph *graph, const Chip *chip, Request request) {
    enum { MOST_GROWTHS_FOR_MEMORY = 3 };
    REQUIRE(chip_columns(chip, request.bits),
            "a row of %d cells of %d bits cannot hold one weight of %d bits", chip->crossbar_cells,
            chip->cell_bits, request.bits);
    Mapping *mapping = NEW(arena, Mapping, 1);
    Problem *problem = &mapping->problem;
    Sched *sched = &problem->sched;
    *sched = (Sched){.target = {request.bits}, .chip = *chip};
    mapping->first_cores = chip->cores;
    problem->merges = merge_graph(arena, graph, (int)MAX(local_elements(sched) / 16, 2), sched);
    refuse_enormous(sched);
    find_families(arena, problem);
    problem->orders = NEW(arena, Order, sched->graph.nodes.count);
    if (request.plan)
        plan_read(arena, request.plan, problem);

    for (int growths = 0;; chip_resize(arena, &sched->chip, 2 * sched->chip.cores, 0, 0)) {
        const Candidates *lists = list_candidates(arena, problem, request.only_im2col);
        search(mapping, lists, &request);
        // The gain from overlap is a rough guess, so blocks that do not count on it may still win.
        if (sched->chip.rob_size > 1 && !request.plan) {
            Problem serial = *problem;
            serial.sched.chip.rob_size = 1;
            search(mapping, list_candidates(arena, &serial, request.only_im2col), &request);
        }
        if (!mapping->best && !may_grow(&sched->chip))
            die_too_small(problem, lists);
        if (mapping->best &&
            (mapping->best->overflow == 1 || !may_grow(&sched->chip) || growths++ == MOST_GROWTHS_FOR_MEMORY))
            break;
    }
    Trial *best = mapping->best;
    best->sched.turns = turns_of(best->arena, best->workload, best->schedule);
    best->sched.forecast.goal = request.goal;
    best->sched.forecast.predicted_ns =
        round(request.goal == GOAL_THROUGHPUT ? best->interval_ns : best->schedule->ns);
    return mapping;
}
