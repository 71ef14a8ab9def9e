// Binary search over integers, and bisection over positive reals.
#pragma once

#include <math.h>

// Sets the int variable `index` to the least value below `end` for which `condition` holds, or to `end`
// if there is none. The condition is written in terms of `index`, and once true stays true as it grows.
// No branch depends on it, since half of them would be mispredicted.
#define FIND_FIRST(index, end, condition)                               \
    do {                                                                \
        int first_low = 0;                                              \
        for (int first_left = (end); first_left > 0; first_left /= 2) { \
            (index) = first_low + first_left / 2;                       \
            first_low += -(int)!(condition) & (first_left + 1) / 2;     \
        }                                                               \
        (index) = first_low;                                            \
    } while (0)

// Narrows the positive interval from `low` to `high`, two variables, by halving its logarithm `steps`
// times. `condition` is written in terms of the double `middle`, and holds towards `high`.
#define BISECT(middle, low, high, steps, condition)       \
    for (int halving = 0; halving < (steps); halving++) { \
        double middle = sqrt((low) * (high));             \
        if (condition)                                    \
            (high) = middle;                              \
        else                                              \
            (low) = middle;                               \
    }
