// Sets the problem up and searches. If the model does not fit, the chip grows or the model runs in phases.
#include "search/map.h"

#include "base/number.h"
#include "memory/crossbars.h"
#include "pim/verify.h"
#include "search/planfile.h"
#include "search/refusals.h"

static const double YEAR_NS = 365 * 24 * 3600e9;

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
    problem->only_im2col = request->only_im2col;
    problem->matmuls = matmuls;
    problem->budget = memory_budget(chip, &mapping->target);
    problem->merges = rewrite_graph(arena, graph, (int)MAX(problem->budget.task, 2), matmuls, mapping);
    find_weight_sharing(arena, problem);
    problem->constraints = NEW(arena, Constraint, mapping->graph.nodes.count);
    return search;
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
    refuse_impossible(problem, request);
    for (;; chip_resize(arena, &mapping->chip, 2 * mapping->chip.cores, 0, 0)) {
        const Candidates *lists = list_candidates(arena, problem, (ListOptions){0});
        search_on_chip(arena, search, lists, request);
        if (search->best)
            return;
        if (!may_grow(&mapping->chip) || problem->phasing.ring)
            die_too_small(problem, lists, request);
    }
}

// Matmuls on crossbars write cells in every round, which must not wear them out within a year.
static bool cells_last(const Trial *trial, int writes_per_round) {
    return !trial->schedule ||
           trial->mapping.chip.endurance / writes_per_round * trial->schedule->ns >= YEAR_NS;
}

// Maps the graph again on the same chip. If the first mapping runs in phases, its cells wear anyway.
static Search *with_crossbar_matmuls_if_better(Arena *arena, Search *first, const Graph *graph,
                                               const Request *request) {
    const Mapping *mapping = &first->problem.mapping;
    bool wears_anyway = first->best->settings.ring;
    if (!may_write(&mapping->chip, request) || !crossbar_matmuls_may_gain(mapping) ||
        !(wears_anyway || cells_last(first->best, 1)))
        return first;
    Search *second = set_up(arena, graph, &mapping->chip, request, MATMULS_CROSSBAR);
    assign_types(arena, &second->problem.mapping);
    refuse_impossible(&second->problem, request);
    search_on_chip(arena, second, list_candidates(arena, &second->problem, (ListOptions){0}), request);
    second->first_cores = first->first_cores;
    second->trials = first->trials += second->trials;
    bool wins =
        is_better_trial(second->best, first->best) &&
        (wears_anyway || cells_last(second->best, most_writes_per_round(&second->best->mapping.jobs.pim)));
    return wins ? second : first;
}

Search *map_graph(Arena *arena, const Graph *graph, const Chip *chip, Request request) {
    Search *search;
    if (request.plan) {
        PlanFile plan = plan_load(arena, request.plan, request.matmuls);
        search = set_up(arena, graph, chip, &request, plan.matmuls);
        search->stated = plan.settings;
        plan_read(arena, &plan, &search->problem);
        search->is_planned = search->stated;
        for (int node = 0; node < search->problem.mapping.graph.nodes.count; node++)
            search->is_planned |= search->problem.constraints[node].place != NULL;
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
