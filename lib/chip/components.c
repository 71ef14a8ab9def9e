// Gathers the figures of a chip by component. Energies come from the powers that the simulator charges.
#include "chip/components.h"

#include "base/number.h"
#include "chip/cost.h"

#include <math.h>

#define FIGURE(member) \
    { chip->member, offsetof(Chip, member) }
#define FROM(member, value) \
    { value, offsetof(Chip, member) }

// pimsim-nn charges nothing for the leakage of crossbars, whatever its file says.
#define CROSSBAR_LEAKAGE(member) \
    { chip->by_components ? MAX(chip->member, 0) : 0, chip->by_components ? offsetof(Chip, member) : 0 }

// clang-format off
#define MEMORY(name, account, in_core, memory)                                         \
    {name, "word read", account, in_core, 1, FIGURE(memory.area), FIGURE(memory.read_pj), \
     FIGURE(memory.static_mw), FROM(memory.period, chip->memory.period * chip->memory.read_cycles)}
// clang-format on

const char *const account_names[] = {"crossbar",      "dac",     "adc",     "vector", "local_memory",
                                     "global_memory", "network", "control", "static"};

ComponentTable chip_components(const Chip *chip) {
    double crossbars = chip->crossbars, rows = chip->crossbar_rows, columns = chip->crossbar_cells;
    double period = chip->matrix_period, dac_ns = chip->dac_cycles * period,
           hold_ns = chip->hold_cycles * period;
    double adc_ns = chip->adc_cycles * period, adder_ns = chip->adder_cycles * period;
    double buffer_ns = chip->buffer_cycles * period;
    double turns_per_row = row_passes(chip, chip->crossbar_rows) / rows;
    double turns_per_column = pieces(chip->crossbar_cells, chip->adc_count) / columns;
    double control_mw = chip->fetch_mw + chip->decode_mw + chip->offset_mw + chip->register_read_mw;
    double control_static_mw = chip->fetch_static_mw + chip->decode_static_mw + chip->offset_static_mw +
                               chip->register_static_mw + chip->scalar_static_mw;
    Cost hop = chip->cores > 1 ? network_link(chip, 0, 1) : network_link(chip, 0, GLOBAL_MEMORY);
    // clang-format off
    return (ComponentTable){{
        [COMPONENT_CELL] = {"cell", "read", ENERGY_CROSSBAR, true, crossbars * rows * columns, FIGURE(cell_area),
            FROM(crossbar_mw, chip->crossbar_mw * chip->crossbar_ns * turns_per_row / columns),
            CROSSBAR_LEAKAGE(cell_static_mw), FIGURE(crossbar_ns)},
        [COMPONENT_DAC] = {"dac", "drive", ENERGY_DAC, true, crossbars * chip->dac_count, FIGURE(dac_area),
            FROM(dac_mw, chip->dac_mw * dac_ns * chip->dac_count * turns_per_row),
            CROSSBAR_LEAKAGE(dac_static_mw), FROM(dac_cycles, dac_ns)},
        [COMPONENT_HOLD] = {"sample_hold", "sample", ENERGY_CROSSBAR, true, crossbars * columns, FIGURE(hold_area),
            FROM(hold_mw, chip->hold_mw * hold_ns),
            CROSSBAR_LEAKAGE(hold_static_mw), FROM(hold_cycles, hold_ns)},
        [COMPONENT_ADC] = {"adc", "conversion", ENERGY_ADC, true, crossbars * chip->adc_count, FIGURE(adc_area),
            FROM(adc_mw, chip->adc_mw * adc_ns * chip->adc_count * turns_per_column),
            CROSSBAR_LEAKAGE(adc_static_mw), FROM(adc_cycles, adc_ns)},
        [COMPONENT_ADDER] = {"shift_adder", "sum", ENERGY_ADC, true, crossbars * chip->adc_count, FIGURE(adder_area),
            FROM(adder_mw, chip->adder_mw * adder_ns * turns_per_column),
            CROSSBAR_LEAKAGE(adder_static_mw), FROM(adder_cycles, adder_ns)},
        [COMPONENT_BUFFER] = {"output_buffer", "sum", ENERGY_ADC, true, crossbars, FIGURE(buffer_area),
            FROM(buffer_mw, chip->buffer_mw * buffer_ns * turns_per_column),
            CROSSBAR_LEAKAGE(buffer_static_mw), FROM(buffer_cycles, buffer_ns)},
        [COMPONENT_VECTOR] = {"vector", "step", ENERGY_VECTOR, true, 1, FIGURE(vector_area),
            FROM(vector_alu_pj, work_vector(chip, 1).pj),
            FROM(vector_alu_static_mw, chip->vector_alu_static_mw + chip->vector_register_static_mw),
            FIGURE(vector_step_ns)},
        [COMPONENT_CONTROL] = {"control", "instruction", ENERGY_CONTROL, true, 1, FIGURE(control_area),
            FROM(fetch_mw, control_mw * chip->period), FROM(fetch_static_mw, control_static_mw), FIGURE(period)},
        [COMPONENT_LOCAL_MEMORY] = MEMORY("local_memory", ENERGY_LOCAL_MEMORY, true, local),
        [COMPONENT_ROUTER] = {"router", "flit", ENERGY_NETWORK, true, 1, FIGURE(router_area),
            FROM(hop.pj, hop.pj), FIGURE(transfer_static_mw), FROM(hop.ns, hop.ns)},
        [COMPONENT_GLOBAL_MEMORY] = MEMORY("global_memory", ENERGY_GLOBAL_MEMORY, false, global),
        [COMPONENT_IO] = {"io", "", ENERGY_STATIC, false, chip->io_area || chip->io_static_mw, FIGURE(io_area),
            .leakage = FIGURE(io_static_mw)},
    }};
    // clang-format on
}

Origin account_origin(const Chip *chip, Account account) {
    ComponentTable table = chip_components(chip);
    const Component *leakiest = &table.at[COMPONENT_GLOBAL_MEMORY];
    for (const Component *component = table.at; component < table.at + COMPONENT_COUNT; component++) {
        if (component->account == account && component->energy.member)
            return figure_origin(chip, component->energy.member);
        if (component_total(chip, component) * component->leakage.value >
            component_total(chip, leakiest) * leakiest->leakage.value)
            leakiest = component;
    }
    return figure_origin(chip, leakiest->leakage.member);
}

Area chip_area(const Chip *chip) {
    ComponentTable table = chip_components(chip);
    Area area = {0};
    for (const Component *component = table.at; component < table.at + COMPONENT_COUNT; component++) {
        double mm2 = component_total(chip, component) * component->area.value / 1e6;
        area.mm2 += mm2;
        area.estimated_mm2 += figure_origin(chip, component->area.member) == ORIGIN_ESTIMATED ? mm2 : 0;
    }
    return area;
}

Peak chip_peak(const Chip *chip, int weight_bits, int input_bits) {
    int rows = chip->crossbar_rows, weights = chip_columns(chip, weight_bits);
    REQUIRE(weights, "a row of %d cells of %d bits cannot hold one weight of %d bits", chip->crossbar_cells,
            chip->cell_bits, weight_bits);
    double crossbars = (double)chip->cores * chip->crossbars, slices = pieces(input_bits, chip->dac_bits);
    double columns =
        chip->by_components ? weights * cells_per_weight(chip, weight_bits) : chip->crossbar_cells;
    double conversions = slices * row_passes(chip, rows) * columns;
    const double uses[COMPONENT_COUNT] = {// in one crossbar's product
                                          [COMPONENT_CELL] = slices * rows * columns,
                                          [COMPONENT_DAC] = slices * rows,
                                          [COMPONENT_HOLD] = conversions,
                                          [COMPONENT_ADC] = conversions,
                                          [COMPONENT_ADDER] = conversions,
                                          [COMPONENT_BUFFER] = conversions};

    Peak peak = {.weights = crossbars * rows * weights, .interval_ns = matrix_interval_ns(chip, input_bits)};
    peak.tops = tera_operations(peak.weights, peak.interval_ns);
    ComponentTable table = chip_components(chip);
    for (int i = 0; i < COMPONENT_COUNT; i++) {
        const Component *component = &table.at[i];
        peak.component_mw[i] = crossbars * uses[i] * component->energy.value / peak.interval_ns +
                               component_total(chip, component) * component->leakage.value;
        peak.mw += peak.component_mw[i];
    }
    return peak;
}

int lossless_adc_bits(const Chip *chip) {
    double greatest = MIN(chip->crossbar_rows, chip->dac_count) * (ldexp(1, chip->dac_bits) - 1) *
                      (ldexp(1, chip->cell_bits) - 1);
    return (int)ceil(log2(1 + greatest));
}
