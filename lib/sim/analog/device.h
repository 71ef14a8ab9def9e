// The analog side of a chip, as a device file describes it. See pimdevice(5).
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdio.h>

enum { CURVE_TERMS = 5, MAX_TABLE_POINTS = 64 };

// A figure that is either the same for all cells, or a table against conductance.
typedef struct {
    double constant; // 0 if there are points
    int points;
    double conductances[MAX_TABLE_POINTS], values[MAX_TABLE_POINTS];
} CellFigure;

// Conductances and their deviations are fractions of the greatest conductance. Times are in seconds.
typedef struct {
    const char *name, *description, *adc, *cells;
    bool lumped_adc, offset_cells; // follow from `adc` and `cells`
    double adc_limit;              // 0 if it is calibrated
    double adc_range, headroom;
    int calibration_samples;
    bool round_results;
    double on_off_ratio; // 0 is infinite
    CellFigure programming_error, programming_noise;
    double curve[CURVE_TERMS];
    CellFigure read_noise;
    double read_noise_proportional;
    double stuck_on, stuck_off;
    CellFigure drift_exponent, drift_spread, flicker_noise;
    double drift_start, read_time, age;
    bool drift_compensation;
    double wire_resistance, on_resistance; // in ohms
} Device;

Device *device_load(Arena *arena, const char *file_or_name, Strings assignments); // each KEY=VALUE
Device *device_parse(Arena *arena, const char *name, const char *text, Strings assignments);
void device_print(const Device *device, FILE *file);
void device_list(FILE *file);

double figure_peak(const CellFigure *figure); // its greatest magnitude
