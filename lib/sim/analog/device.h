// The analog side of a chip, as a device file describes it. See pimdevice(5).
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdio.h>

enum { CURVE_TERMS = 5 };

// Conductances and their deviations are fractions of the greatest conductance. Times are in seconds.
typedef struct {
    const char *name, *description, *adc;
    bool exact_adc; // follows from `adc`
    double adc_range, headroom;
    int calibration_samples;
    bool round_results;
    double on_off_ratio; // 0 is infinite
    double programming_noise, curve[CURVE_TERMS];
    double read_noise, read_noise_proportional;
    double stuck_on, stuck_off;
    double drift_exponent, drift_spread, drift_start, age;
    bool drift_compensation;
} Device;

Device *device_load(Arena *arena, const char *file_or_name, Strings assignments); // each KEY=VALUE
Device *device_parse(Arena *arena, const char *name, const char *text, Strings assignments);
void device_print(const Device *device, FILE *file);
void device_list(FILE *file);
