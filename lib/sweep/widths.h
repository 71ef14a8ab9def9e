// Chooses each layer's widths, from how much energy the layer takes and how much noise it adds when narrow.
#pragma once

#include "inspect/inspected.h"

enum { WEIGHTS, ACTIVATIONS, OPERANDS };

typedef struct {
    const char *name;
    double pj_per_work;      // for each cell of a weight and each pass of its inputs
    bool has_stated_weights; // the model has quantised them, so no plan can change their bits
    double noise[OPERANDS];  // that the network's output gains with this operand at the probe's width
    int bits[OPERANDS];
} LayerWidths;

typedef struct {
    const Chip *chip;
    int least_bits, most_bits;
    ARRAY(LayerWidths) layers;
} WidthPlan;

static inline bool may_narrow(const LayerWidths *layer, int operand) {
    return operand != WEIGHTS || !layer->has_stated_weights;
}

// The layers of a sched stream that use crossbars, at the most bits wherever a plan may choose.
WidthPlan widest_plan(Arena *arena, const Inspected *inspected, int least_bits, int most_bits);

int probe_bits(const WidthPlan *plan); // the width at which an operand's noise is measured

// An estimate that only has to rank plans.
double plan_pj(const WidthPlan *plan);

// Narrows the operand that saves the most energy for the noise that it adds. False if none would save any.
bool plan_narrow(WidthPlan *plan);

typedef struct {
    double noise, accuracy; // the noise is a share of the output's power
} NoisyRun;
typedef ARRAY(NoisyRun) NoisyRuns;

// The most noise with which accuracy can be trusted to stay above the floor. It is no less than that of the
// first run, which is the widest plan's. NAN if the runs show no fall in accuracy.
double noise_allowed(NoisyRuns runs, double floor_accuracy);

void plan_print_widths(const WidthPlan *plan, FILE *file); // for spatmerge --plan
