// A segment grows by one conv at a time, for as long as that conv gains more from overlapping with the others
// than they all lose by sharing the crossbars.
#include "plan/phases.h"

#include "base/number.h"

#include <math.h>

typedef struct {
    const Problem *problem;
    const Candidates *lists;
    CostWeights weights;
    int *representatives; // room for those of one segment
} PhaseChooser;

double crossbar_rewrite_ns(const Mapping *mapping) {
    const Chip *chip = &mapping->chip;
    int bits = target_widths(&mapping->target).weight;
    GroupShape full = {1, chip->crossbar_rows, chip_columns(chip, bits), bits};
    return global_port_ns(chip, (int64_t)full.rows * full.columns * element_width(bits), false) +
           cost_program(chip, full).ns / chip->cores / MIN(chip->crossbars, TYPICAL_WRITES_AT_ONCE);
}

// The nodes from `first` up to `end` as a network of their own. What earlier nodes make is there at its
// start.
static Problem segment_of(const PhaseChooser *self, int first, int end) {
    Problem part = *self->problem;
    Mapping *mapping = &part.mapping;
    mapping->graph.nodes.at += first;
    mapping->methods.at += first;
    mapping->typing.nodes += first;
    mapping->graph.nodes.count = mapping->methods.count = end - first;
    mapping->graph.inputs.count = first ? 0 : mapping->graph.inputs.count;
    part.sharers += first;
    part.constraints += first;
    part.representatives = self->representatives;
    for (int node = first; node < end; node++)
        part.representatives[node - first] = MAX(self->problem->representatives[node] - first, -1);
    return part;
}

// A segment that needs several phases is chosen for as if the chip had that many times the crossbars.
static double choose_for_phases(const PhaseChooser *self, int first, int end, int phases, Choice *choices) {
    Problem part = segment_of(self, first, end);
    Chip *chip = &part.mapping.chip;
    CostWeights weights = self->weights;
    double largest_worker = ceil(weights.largest * chip->crossbars);
    chip->crossbars *= phases;
    weights.largest = (largest_worker - 0.5) / chip->crossbars;
    if (fewest_crossbars(&part, self->lists + first) > (double)chip->cores * chip->crossbars + 0.5)
        return INFINITY;
    return choose_candidates(&part, self->lists + first, weights, choices + first).ns;
}

// In as few phases as will do.
static double choose_for_segment(const PhaseChooser *self, int first, int end, Choice *choices) {
    const Chip *chip = &self->problem->mapping.chip;
    Problem part = segment_of(self, first, end);
    double fewest_phases = fewest_crossbars(&part, self->lists + first) / chip->cores / chip->crossbars;
    double ns = choose_for_phases(self, first, end, 1, choices);
    for (int64_t phases = (int64_t)MAX(ceil(fewest_phases * PHASE_TURN_SLACK), 2);
         isinf(ns) && phases <= INT_MAX / chip->crossbars; phases *= 2)
        ns = choose_for_phases(self, first, end, (int)phases, choices);
    return ns;
}

// The node after `node` that has candidates, or the number of nodes.
static int next_conv(const PhaseChooser *self, int node) {
    do
        node++;
    while (node < self->problem->mapping.graph.nodes.count && !self->lists[node].count);
    return node;
}

static Ints find_cuts(Arena *arena, const PhaseChooser *self, Choice *choices) {
    int nodes = self->problem->mapping.graph.nodes.count, first = 0;
    int conv = MIN(next_conv(self, next_conv(self, -1)), nodes);
    double ns = choose_for_segment(self, 0, conv, choices);
    Ints cuts = {0};
    for (int end; conv < nodes; conv = end) {
        end = next_conv(self, conv);
        double alone = choose_for_segment(self, conv, end, choices),
               together = choose_for_phases(self, first, end, 1, choices);
        if (together <= ns + alone) {
            ns = together;
        } else {
            PUSH(arena, cuts, first = conv);
            ns = alone;
        }
    }
    return cuts;
}

double choose_in_phases(Arena *arena, const Problem *problem, const Candidates *lists, CostWeights weights,
                        Plan *plan) {
    int nodes = problem->mapping.graph.nodes.count;
    PhaseChooser self = {problem, lists, weights, NEW(arena, int, nodes)};
    self.weights.crossbar_ns = crossbar_rewrite_ns(&problem->mapping);
    Ints cuts = plan->phasing.cuts =
        problem->phasing.ring ? problem->phasing.cuts : find_cuts(arena, &self, plan->choices);
    double ns = 0;
    for (int i = 0; i <= cuts.count; i++)
        ns += choose_for_segment(&self, i ? cuts.at[i - 1] : 0, i < cuts.count ? cuts.at[i] : nodes,
                                 plan->choices);
    return ns;
}
