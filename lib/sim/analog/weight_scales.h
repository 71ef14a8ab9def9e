// Chooses the scale of each column of weights, where its greatest weight is not the best guide.
#pragma once

#include "isa/program.h"

// If each column holds whole multiples of some spacing, none above `most`, as the weights of a quantised
// model do, returns the greatest multiple. Otherwise returns 0.
int greatest_multiple(const WeightMatrix *matrix, int most);

// On entry `limits` has each column's greatest magnitude, and on return the weight that the whole number
// `most` stands for. Returns the matrix's values, or a copy that is clipped to the limits. With `only_signs`,
// every weight but 0 is moved to its limit.
const float *fit_weight_limits(Arena *arena, const WeightMatrix *matrix, int most, bool only_signs,
                               float *limits);
