// The figures by which papers compare chips: area, and operations for time, energy and area.
#pragma once

#include "sim/timing/timing.h"

typedef struct {
    Area area;
    double macs;     // in one round
    bool of_network; // or else they are all that the program's mvmuls do
    double tops, tops_per_w, tops_per_mm2;
    double fill_pct; // of the crossbars in use; NAN if the program does not say what they hold
} Efficiency;

// The share of the network's multiply-adds that are in layers with no mvmul, and so escape a device's errors.
double digital_share(const Program *program);

Efficiency efficiency_of(const Program *program, const Timing *timing);
