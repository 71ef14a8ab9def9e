// The table of a chip's components, and the area and peak performance that follow from it.
#pragma once

#include "chip/figures.h"

// The headings under which a run's energy is booked. A component's leakage goes to the last.
typedef enum {
    ENERGY_CROSSBAR,
    ENERGY_DAC,
    ENERGY_ADC,
    ENERGY_VECTOR,
    ENERGY_LOCAL_MEMORY,
    ENERGY_GLOBAL_MEMORY,
    ENERGY_NETWORK,
    ENERGY_CONTROL,
    ENERGY_STATIC,
    ENERGY_COUNT
} Account;
extern const char *const account_names[];

// A figure of one instance, and the member of Chip whose origin it has; 0 if the component has no such
// figure.
typedef struct {
    double value;
    size_t member;
} Quantity;

typedef struct {
    const char *name;
    const char *operation; // what the energy and the delay are for
    Account account;
    bool in_core;
    double count;                          // in each core, or else in the chip
    Quantity area, energy, leakage, delay; // square micrometres, pJ, mW and ns
} Component;

enum {
    COMPONENT_CELL,
    COMPONENT_DAC,
    COMPONENT_HOLD,
    COMPONENT_ADC,
    COMPONENT_ADDER,
    COMPONENT_BUFFER,
    COMPONENT_VECTOR,
    COMPONENT_CONTROL,
    COMPONENT_LOCAL_MEMORY,
    COMPONENT_ROUTER,
    COMPONENT_GLOBAL_MEMORY,
    COMPONENT_IO,
    COMPONENT_COUNT
};

typedef struct {
    Component at[COMPONENT_COUNT];
} ComponentTable;
ComponentTable chip_components(const Chip *chip);

static inline double component_total(const Chip *chip, const Component *component) {
    return component->count * (component->in_core ? chip->cores : 1);
}

// The origin to report for an account: that of its first component's energy, or for static energy, that of
// the largest leakage.
Origin account_origin(const Chip *chip, Account account);

typedef struct {
    double mm2, estimated_mm2;
} Area;
Area chip_area(const Chip *chip);

// Every crossbar is full and never pauses, and the rest of the chip only leaks.
typedef struct {
    double weights; // that the chip holds
    double interval_ns, tops, mw;
    double component_mw[COMPONENT_COUNT];
} Peak;
Peak chip_peak(const Chip *chip, int weight_bits, int input_bits);

int lossless_adc_bits(const Chip *chip); // enough to tell all sums of a column apart

// A multiply-add is two operations. Operations for each pJ are also TOPS/W.
static inline double tera_operations(double macs, double ns) {
    return 2 * macs / ns / 1000;
}
