// Rounding noise has four times the power for each bit less, and the layers' noises add. A layer's energy
// follows its cells for a weight, times the passes that its inputs take through the DACs.
#include "sweep/widths.h"

#include "base/intern.h"
#include "base/json.h"
#include "base/number.h"
#include "inspect/census.h"

#include <math.h>

enum { PROBE_NARROWING = 4 };            // bits: enough to stand out from the other layers' noise
static const double linear_share = 0.25; // of the widest plan's accuracy
static const double spent_share = 0.5;

static double product_work(const Chip *chip, int weight_bits, int activation_bits) {
    return cells_per_weight(chip, weight_bits) * (double)ceil_div(activation_bits, chip->dac_bits);
}

WidthPlan widest_plan(Arena *arena, const Inspected *inspected, int least_bits, int most_bits) {
    WidthPlan plan = {inspected->chip, least_bits, most_bits, {0}};
    Census census = census_take(arena, inspected);
    Interner names = {.arena = arena};
    EACH (node, inspected->graph->nodes) {
        Method method = inspected->mapping->methods.at[node - inspected->graph->nodes.at].method;
        if (method != METHOD_CROSSBAR || intern(&names, node->name, strlen(node->name)) < plan.layers.count)
            continue;
        LayerWidths widths = {node->name, .has_stated_weights = node->weight_bits != 0,
                              .bits = {node->weight_bits ? node->weight_bits : most_bits, most_bits}};
        Widths compiled = node_widths(inspected->mapping, node);
        for (int layer = 0; layer < inspected->layers.count; layer++)
            if (!strcmp(inspected->layers.at[layer].name, node->name))
                widths.pj_per_work += usage_pj(&census.timing->layers[layer]) /
                                      product_work(plan.chip, compiled.weight, compiled.activation);
        PUSH(arena, plan.layers, widths);
    }
    REQUIRE(plan.layers.count, "no layer uses crossbars, so there are no widths to choose");
    return plan;
}

int probe_bits(const WidthPlan *plan) {
    return MAX(plan->least_bits, plan->most_bits - PROBE_NARROWING);
}

static double layer_pj(const WidthPlan *plan, const LayerWidths *layer) {
    return layer->pj_per_work * product_work(plan->chip, layer->bits[WEIGHTS], layer->bits[ACTIVATIONS]);
}

static double operand_noise(const WidthPlan *plan, const LayerWidths *layer, int operand) {
    return layer->noise[operand] * pow(4, probe_bits(plan) - layer->bits[operand]);
}

double plan_pj(const WidthPlan *plan) {
    double pj = 0;
    EACH (layer, plan->layers)
        pj += layer_pj(plan, layer);
    return pj;
}

// A width that takes as many cells or passes as a wider one saves nothing, and so is passed over.
bool plan_narrow(WidthPlan *plan) {
    int *best = NULL, best_bits = 0;
    double best_ratio = 0;
    EACH (layer, plan->layers) {
        for (int operand = 0; operand < OPERANDS; operand++) {
            for (LayerWidths narrower = *layer;
                 may_narrow(layer, operand) && --narrower.bits[operand] >= plan->least_bits;) {
                double ratio =
                    (layer_pj(plan, layer) - layer_pj(plan, &narrower)) /
                    (operand_noise(plan, &narrower, operand) - operand_noise(plan, layer, operand));
                if (ratio > best_ratio) {
                    best = &layer->bits[operand];
                    best_bits = narrower.bits[operand];
                    best_ratio = ratio;
                }
            }
        }
    }
    if (best)
        *best = best_bits;
    return best != NULL;
}

// Accuracy falls in proportion to the noise until most of it is gone, so a line is fitted to the runs before
// that. Only a share of the fall to the floor is spent, since other samples will fall more or less.
double noise_allowed(NoisyRuns runs, double floor_accuracy) {
    double count = 0, x = 0, y = 0, xx = 0, xy = 0;
    EACH (run, runs) {
        if (!(run->accuracy >= linear_share * ITEM(runs, 0).accuracy && run->noise < 1))
            continue;
        count++;
        x += run->noise;
        y += run->accuracy;
        xx += run->noise * run->noise;
        xy += run->noise * run->accuracy;
    }
    double slope = (count * xy - x * y) / (count * xx - x * x);
    double least = ITEM(runs, 0).noise, at_floor = (x + (count * floor_accuracy - y) / slope) / count;
    return slope < 0 && !isnan(at_floor) ? least + spent_share * fmax(at_floor - least, 0) : NAN;
}

void plan_print_widths(const WidthPlan *plan, FILE *file) {
    fputs("{\"layers\": [", file);
    EACH (layer, plan->layers) {
        json_t *entry = json_pack("{ss si si}", "name", layer->name, "weight_bits", layer->bits[WEIGHTS],
                                  "activation_bits", layer->bits[ACTIVATIONS]);
        REQUIRE(entry, "a layer's name is not UTF-8, so a plan cannot name it");
        fputs(layer == plan->layers.at ? "\n  " : ",\n  ", file);
        json_dumpf(entry, file, 0);
        json_decref(entry);
    }
    fputs("\n]}\n", file);
}
