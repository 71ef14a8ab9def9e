// What the writing of crossbars costs a run, and the cells.
#pragma once

#include "sim/timing/timing.h"

typedef struct {
    double weights, computed_weights; // written in each round: the model's own, and those that it computes
    double time_share, energy_share;  // of the cores' time, and of all energy, with the loads that bring them
    double rounds_to_wear_out;        // for the crossbar that is written most
} CrossbarWrites;

CrossbarWrites crossbar_writes(const Program *program,
                               const Timing *timing); // all zeros if nothing is written
