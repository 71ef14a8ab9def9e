// In a pipeline every layer works all the time on cores of its own, so a layer takes the candidate that
// needs the fewest cores to keep to the interval, and the interval is the least that the cores allow.
#include "plan/choose.h"

#include "base/number.h"
#include "base/search.h"

#include <math.h>

static double cores_needed(const Problem *problem, const Candidate *candidate, CostWeights weights,
                           double interval_ns) {
    const Chip *chip = &problem->mapping.chip;
    double by_time = interval_ns / (candidate->worker_ns + weights.delay * candidate->delay_ns);
    double by_size = (double)chip->crossbars / candidate->worker_crossbars;
    if (by_time < 1 || budgets_taken(problem, candidate) > PIPELINE_MEMORY_BUDGETS)
        return INFINITY;
    double exact = MAX(candidate->total_ns / interval_ns, candidate->crossbars / chip->crossbars);
    double whole = candidate->workers / floor(MIN(by_time, by_size));
    return exact + PIPELINE_WASTE * (whole - exact) + weights.tasks * chip->cores * candidate->tasks;
}

static double choose_for(const Problem *problem, const Candidates *lists, CostWeights weights,
                         double interval_ns, Choice *choices) {
    const Mapping *mapping = &problem->mapping;
    double cores = 0;
    for (int i = 0; i < mapping->graph.nodes.count; i++) {
        double fewest = lists[i].count ? INFINITY : fixed_work_ns(problem, i) / interval_ns;
        EACH (candidate, lists[i]) {
            double needed = cores_needed(problem, candidate, weights, interval_ns);
            if (needed < fewest)
                choices[i] = candidate->choice;
            fewest = MIN(fewest, needed);
        }
        cores += fewest;
    }
    return cores;
}

double choose_pipeline(const Problem *problem, const Candidates *lists, CostWeights weights,
                       Choice *choices) {
    double cores = weights.fill * problem->mapping.chip.cores;
    double fast = MAX(ideal_ns(problem, lists), input_port_ns(&problem->mapping)),
           slow = SLOWEST_PIPELINE * fast;
    BISECT(interval, fast, slow, PIPELINE_HALVINGS,
           choose_for(problem, lists, weights, interval, choices) <= cores);
    return choose_for(problem, lists, weights, slow, choices) <= cores ? slow : INFINITY;
}
