// The command line of pimsim.
#pragma once

#include "base/options.h"
#include "sim/simulate.h"

typedef struct {
    Simulation run;
    const char *chip_name, *device_name;
    Strings chip_keys, device_keys;
    bool list_devices, print_device;
} PimsimOptions;

extern const Tool pimsim_tool;
extern PimsimOptions pimsim_options; // filled in by parse_options
