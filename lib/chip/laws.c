// The law of each figure. pimchip(5) gives the source of each constant, and the errors against silicon.
// Constants are for 32 nm and 0.9 V unless a node or the supply appears beside them.
#include "chip/laws.h"

#include "base/number.h"
#include "chip/cost.h"

#include <math.h>

// ---- Technology

typedef struct {
    double nm, area, energy, supply;
} Process;

static const Process processes[] = {{7, 0.13, 0.16, 0.7},  {10, 0.22, 0.20, 0.75}, {14, 0.38, 0.23, 0.8},
                                    {16, 0.41, 0.29, 0.8}, {20, 0.46, 0.37, 0.85}, {32, 1, 1, 0.9},
                                    {45, 2.2, 1.56, 1},    {65, 3.3, 2, 1.1},      {90, 6.1, 3, 1.2},
                                    {130, 14, 4.9, 1.3}};

static double between(double low, double high, double share) {
    return low * pow(high / low, share);
}

// Geometric interpolation, which continues beyond both ends of the table.
static Process process_at(double nm) {
    const Process *low = processes;
    while (low + 2 < processes + LENGTH(processes) && low[1].nm <= nm)
        low++;
    double share = log(nm / low->nm) / log(low[1].nm / low->nm);
    return (Process){nm, between(low->area, low[1].area, share), between(low->energy, low[1].energy, share),
                     between(low->supply, low[1].supply, share)};
}

static double volts_squared(const Chip *chip) {
    return chip->supply * chip->supply;
}

static double area(const Chip *chip, double at_32_nm) {
    return at_32_nm * process_at(chip->node).area;
}

static double energy(const Chip *chip, double at_32_nm) {
    return at_32_nm * process_at(chip->node).energy * volts_squared(chip) / (0.9 * 0.9);
}

// Clocks stopped rising at about 32 nm.
static double delay(const Chip *chip, double at_32_nm) {
    return at_32_nm * MAX(chip->node / 32, 1) * pow(process_at(chip->node).supply / chip->supply, 2);
}

// Older processes leak no more than 32 nm does.
static double leakage(const Chip *chip, double at_32_nm) {
    return at_32_nm * MIN(process_at(chip->node).energy, 1) * chip->supply / 0.9;
}

// Both take an area at 32 nm. Converters are off between uses, so they leak as a low-standby memory does.
static double logic_leakage(const Chip *chip, double um2) {
    return leakage(chip, 8.7e-6 * um2);
}

static double standby_leakage(const Chip *chip, double um2) {
    return leakage(chip, 4.7e-8 * um2);
}

// ---- Crossbars

typedef struct {
    double area, write_ns, write_pj, endurance;
} DeviceLaw;

static const DeviceLaw devices[] = {[CELL_RRAM] = {2.8, 10, 1.3, 1e6},
                                    [CELL_PCM] = {2.8, 150, 18, 1e9},
                                    [CELL_SRAM] = {1.95, 1, 0.0016, 1e16}};

static bool is_sram(const Chip *chip) {
    return chip->cell_kind == CELL_SRAM;
}

// A serial DAC sends one signed pulse for each bit of the magnitude.
static double read_pulses(const Chip *chip) {
    return chip->dac_serial ? MAX(chip->dac_bits - 1, 1) : 1;
}

static double write_pulses(const Chip *chip) {
    return is_sram(chip) ? 1 : 2 * chip->cell_bits - 1;
}

static double read_ns(const Chip *chip) {
    return delay(chip, is_sram(chip) ? 0.64 + 0.00653 * chip->crossbar_rows : chip->crossbar_rows);
}

static double device_pj(const Chip *chip) {
    return is_sram(chip) ? 2.5e-3 * volts_squared(chip) * chip->node / 28 : 16e-3;
}

static double cell_um2(const Chip *chip) {
    return chip->cell_devices * devices[chip->cell_kind].area;
}

static double dac_steps(const Chip *chip) {
    return ldexp(1, chip->dac_bits - 1);
}

static double dac_um2(const Chip *chip, double nm) {
    return 4.5 * (chip->dac_serial ? chip->dac_bits : dac_steps(chip)) * nm / 22;
}

static double adc_pj(const Chip *chip) {
    if (chip->adc_step_pj)
        return ldexp(chip->adc_step_pj, chip->adc_bits);
    return (0.1 * chip->adc_bits + ldexp(1e-6, 2 * chip->adc_bits)) * volts_squared(chip);
}

static double adc_um2(const Chip *chip, double nm) {
    return 914 * pow(1.14, chip->adc_bits - 8) * nm / 28;
}

// A shift-adder sums conversions over the eight places of an input.
static double sum_bits(const Chip *chip) {
    return chip->adc_bits + 8;
}

// A byte for each row and each column.
static double buffer_bits(const Chip *chip) {
    return 8.0 * (chip->crossbar_rows + chip->crossbar_cells);
}

// pimsim-nn charges power times time for every converter in every turn, even the idle ones of a last turn.
// These give the power at which that comes to `pj` for each row or column.
static double power_over(const Chip *chip, double pj, int cycles) {
    return pj / (MAX(cycles, 1) * chip->matrix_period);
}

static double rows_at_once(const Chip *chip) {
    return chip->crossbar_rows / row_passes(chip, chip->crossbar_rows);
}

static double columns_at_once(const Chip *chip) {
    return chip->crossbar_cells / pieces(chip->crossbar_cells, chip->adc_count);
}

// ---- Logic and memories

#define REGISTER_UM2 3.4 // for a bit
#define REGISTER_PJ 0.0065
#define ADDER_UM2 2.0
#define ADDER_PJ 0.0021
#define ROUTER_UM2 586.0
#define LANE_UM2 4330.0
#define FETCH_UM2 3055.0

enum { LANE_BITS = 16, SCALAR_BITS = 32, SCALAR_REGISTERS = 32, ROB_ENTRY_BITS = 192 };

static double lane_registers_um2(const Chip *chip) {
    return 3 * LANE_BITS * REGISTER_UM2 * chip->vector_width;
}

static double decode_um2(const Chip *chip) {
    return 3260 + ROB_ENTRY_BITS * REGISTER_UM2 * chip->rob_size;
}

static double control_um2(const Chip *chip) {
    return FETCH_UM2 + decode_um2(chip) + SCALAR_BITS * (SCALAR_REGISTERS * REGISTER_UM2 + 2 * ADDER_UM2);
}

static double cycle_power(const Chip *chip, double pj) {
    return energy(chip, pj) / chip->period;
}

// An SRAM against one of 64 KiB and 32 bytes a word. A memory of no size is priced as 4 MiB.
static double sram(int64_t bytes, const Memory *memory, double size_exponent, double width_exponent) {
    return pow((bytes ? (double)bytes : 0x1p22) / 0x1p16, size_exponent) *
           pow(memory->word_bytes / 32.0, width_exponent);
}

// ---- The table: LAW(member, traits, law), or SAME(member, traits, source, law) for a figure with a source

// The formatter would take these products for pointers.
// clang-format off
#define TECHNOLOGY(LAW, SAME)                                             \
    LAW(node, CHOICE, 32)                                                 \
    LAW(supply, CHOICE, round(100 * process_at(chip->node).supply) / 100) \
    LAW(weight_bits, CHOICE, 8)                                           \
    LAW(activation_bits, CHOICE, 8)                                       \
    LAW(period, PIMSIM_NN, delay(chip, 1))                                \
    LAW(matrix_period, PIMSIM_NN, delay(chip, 1))                         \
    LAW(dac_count, CHOICE | PIMSIM_NN, chip->crossbar_rows)               \
    LAW(adc_count, CHOICE | PIMSIM_NN, chip->crossbar_cells / 8.0)        \
    LAW(input_reads, CHOICE, chip->by_components ? 1 : PIMSIM_NN_INPUT_READS)

#define CELLS(LAW, SAME)                                                                                    \
    LAW(cell_devices, CHOICE, is_sram(chip) ? chip->cell_bits : 1)                                          \
    LAW(cell_area, 0, area(chip, cell_um2(chip)))                                                           \
    LAW(cell_static_mw, 0, is_sram(chip) ? standby_leakage(chip, cell_um2(chip)) : 0)                       \
    LAW(cell_pj, 0, chip->cell_devices * read_pulses(chip) * device_pj(chip))                               \
    LAW(crossbar_ns, PIMSIM_NN, read_pulses(chip) * read_ns(chip))                                          \
    SAME(crossbar_mw, PIMSIM_NN, cell_pj,                                                                   \
         chip->cell_pj * rows_at_once(chip) * chip->crossbar_cells / MAX(chip->crossbar_ns, 1e-3))          \
    LAW(row_write_ns, 0,                                                                                    \
        write_pulses(chip) * (devices[chip->cell_kind].write_ns + (is_sram(chip) ? 0 : chip->crossbar_ns))) \
    LAW(cell_write_pj, 0, chip->cell_devices * write_pulses(chip) * devices[chip->cell_kind].write_pj)      \
    LAW(endurance, 0, devices[chip->cell_kind].endurance)

#define DACS(LAW, SAME)                                                                                     \
    LAW(dac_area, 0, dac_um2(chip, chip->node))                                                             \
    LAW(dac_static_mw, PIMSIM_NN, standby_leakage(chip, dac_um2(chip, 32)))                                 \
    LAW(dac_cycles, PIMSIM_NN, 1)                                                                           \
    LAW(dac_pj, 0, 3.4e-3 * (chip->dac_serial ? read_pulses(chip) : dac_steps(chip)) * volts_squared(chip)) \
    SAME(dac_mw, PIMSIM_NN, dac_pj,                                                                         \
         power_over(chip, chip->dac_pj * rows_at_once(chip) / chip->dac_count, chip->dac_cycles))

#define SAMPLE_AND_HOLDS(LAW, SAME)                              \
    LAW(hold_area, 0, area(chip, 0.039))                         \
    LAW(hold_static_mw, PIMSIM_NN, standby_leakage(chip, 0.039)) \
    LAW(hold_cycles, PIMSIM_NN, 1)                               \
    LAW(hold_pj, 0, energy(chip, 0.001))                         \
    SAME(hold_mw, PIMSIM_NN, hold_pj, power_over(chip, chip->hold_pj, chip->hold_cycles))

#define ADCS(LAW, SAME)                                                                        \
    LAW(adc_area, 0, adc_um2(chip, chip->node))                                                \
    LAW(adc_static_mw, PIMSIM_NN, standby_leakage(chip, adc_um2(chip, 32)))                    \
    LAW(adc_cycles_per_bit, 0, 1)                                                              \
    SAME(adc_cycles, PIMSIM_NN, adc_cycles_per_bit, chip->adc_cycles_per_bit * chip->adc_bits) \
    LAW(adc_step_pj, OPTIONAL, volts_squared(chip))                                            \
    SAME(adc_pj, 0, adc_step_pj, adc_pj(chip))                                                 \
    SAME(adc_mw, PIMSIM_NN, adc_pj,                                                            \
         power_over(chip, chip->adc_pj * columns_at_once(chip) / chip->adc_count, chip->adc_cycles))

#define SHIFT_ADDERS(LAW, SAME)                                                \
    LAW(adder_area, 0, area(chip, 6 * sum_bits(chip)))                         \
    LAW(adder_static_mw, PIMSIM_NN, standby_leakage(chip, 6 * sum_bits(chip))) \
    LAW(adder_cycles, PIMSIM_NN, 1)                                            \
    LAW(adder_pj, 0, energy(chip, 0.0045 * sum_bits(chip)))                    \
    SAME(adder_mw, PIMSIM_NN, adder_pj,                                        \
         power_over(chip, chip->adder_pj * columns_at_once(chip), chip->adder_cycles))

#define BUFFERS(LAW, SAME)                                                                   \
    LAW(buffer_area, 0, area(chip, REGISTER_UM2 * buffer_bits(chip)))                        \
    LAW(buffer_static_mw, PIMSIM_NN, standby_leakage(chip, REGISTER_UM2 * buffer_bits(chip))) \
    LAW(buffer_cycles, PIMSIM_NN, 1)                                                         \
    LAW(buffer_pj, 0, energy(chip, 0.0023 * sum_bits(chip)))                                 \
    SAME(buffer_mw, PIMSIM_NN, buffer_pj,                                                    \
         power_over(chip, chip->buffer_pj * columns_at_once(chip), chip->buffer_cycles))

#define VECTOR_UNIT(LAW, SAME)                                                                 \
    LAW(vector_area, 0, area(chip, LANE_UM2 * chip->vector_width + lane_registers_um2(chip)))  \
    LAW(vector_alu_static_mw, PIMSIM_NN, logic_leakage(chip, LANE_UM2 * chip->vector_width))   \
    LAW(vector_register_static_mw, PIMSIM_NN, logic_leakage(chip, lane_registers_um2(chip)))   \
    LAW(vector_alu_pj, PIMSIM_NN, energy(chip, 0.27 * chip->vector_width))                     \
    LAW(vector_read_pj, PIMSIM_NN, energy(chip, LANE_BITS * REGISTER_PJ * chip->vector_width)) \
    LAW(vector_write_pj, PIMSIM_NN, energy(chip, LANE_BITS * REGISTER_PJ * chip->vector_width)) \
    LAW(vector_step_ns, PIMSIM_NN, delay(chip, 1))

// Each instruction is compared with every other in the reorder buffer.
#define CONTROL(LAW, SAME)                                                                               \
    LAW(control_area, 0, area(chip, control_um2(chip)))                                                  \
    LAW(fetch_static_mw, PIMSIM_NN, logic_leakage(chip, FETCH_UM2))                                      \
    LAW(decode_static_mw, PIMSIM_NN, logic_leakage(chip, decode_um2(chip)))                              \
    LAW(offset_static_mw, PIMSIM_NN, logic_leakage(chip, SCALAR_BITS * ADDER_UM2))                       \
    LAW(register_static_mw, PIMSIM_NN, logic_leakage(chip, SCALAR_BITS * SCALAR_REGISTERS * REGISTER_UM2)) \
    LAW(scalar_static_mw, PIMSIM_NN, logic_leakage(chip, SCALAR_BITS * ADDER_UM2))                       \
    LAW(fetch_mw, PIMSIM_NN, cycle_power(chip, 1.3))                                                     \
    LAW(decode_mw, PIMSIM_NN, cycle_power(chip, 0.25 + 0.00066 * ROB_ENTRY_BITS * (chip->rob_size - 1))) \
    LAW(offset_mw, PIMSIM_NN, cycle_power(chip, SCALAR_BITS * ADDER_PJ))                                 \
    LAW(register_read_mw, PIMSIM_NN, cycle_power(chip, SCALAR_BITS * REGISTER_PJ))                       \
    LAW(register_write_mw, PIMSIM_NN, cycle_power(chip, SCALAR_BITS * REGISTER_PJ))                      \
    LAW(scalar_mw, PIMSIM_NN, cycle_power(chip, SCALAR_BITS * ADDER_PJ))

// The access time is in the period, because a count of cycles moves only in whole steps.
#define MEMORY(LAW, memory, bytes)                                                                           \
    LAW(memory.area, 0, chip->bytes ? area(chip, 132000 * sram(chip->bytes, &chip->memory, 0.95, 0.12)) : 0) \
    LAW(memory.static_mw, PIMSIM_NN, leakage(chip, 0.0062 * sram(chip->bytes, &chip->memory, 0.96, 0)))      \
    LAW(memory.read_pj, PIMSIM_NN, energy(chip, 30.1 * sram(chip->bytes, &chip->memory, 0.55, 0.68)))        \
    LAW(memory.write_pj, PIMSIM_NN, energy(chip, 38 * sram(chip->bytes, &chip->memory, 0.47, 0.88)))         \
    LAW(memory.period, PIMSIM_NN, delay(chip, 1.43 * sram(chip->bytes, &chip->memory, 0.3, 0)))              \
    LAW(memory.read_cycles, CHOICE | PIMSIM_NN, 1)                                                           \
    LAW(memory.write_cycles, CHOICE | PIMSIM_NN, 1)

#define NETWORK(LAW, SAME)                                                                     \
    LAW(router_area, 0, area(chip, ROUTER_UM2 * 8 * chip->flit_bytes))                         \
    LAW(transfer_static_mw, PIMSIM_NN, logic_leakage(chip, ROUTER_UM2 * 8 * chip->flit_bytes)) \
    LAW(hop.pj, PIMSIM_NN, energy(chip, 0.081 * 8 * chip->flit_bytes))                         \
    LAW(hop.ns, PIMSIM_NN, delay(chip, 1))                                                     \
    LAW(io_area, CHOICE, 0)                                                                    \
    LAW(io_static_mw, CHOICE, 0)

#define FIGURES(LAW, SAME)            \
    TECHNOLOGY(LAW, SAME)             \
    CELLS(LAW, SAME)                  \
    DACS(LAW, SAME)                   \
    SAMPLE_AND_HOLDS(LAW, SAME)       \
    ADCS(LAW, SAME)                   \
    SHIFT_ADDERS(LAW, SAME)           \
    BUFFERS(LAW, SAME)                \
    VECTOR_UNIT(LAW, SAME)            \
    CONTROL(LAW, SAME)                \
    MEMORY(LAW, local, local_bytes)   \
    MEMORY(LAW, global, global_bytes) \
    NETWORK(LAW, SAME)

#define ROW(member, traits, law) {offsetof(Chip, member), traits, 0},
#define ROW_WITH_SOURCE(member, traits, source, law) {offsetof(Chip, member), traits, offsetof(Chip, source)},
const Figure figures[] = {FIGURES(ROW, ROW_WITH_SOURCE)};
const int figure_count = LENGTH(figures);
_Static_assert(LENGTH(figures) <= MAX_FIGURES, "a chip has a calibration for each figure");

#define CASE(member, traits, law) \
    case offsetof(Chip, member):  \
        return law;
// clang-format on
#define CASE_WITH_SOURCE(member, traits, source, law) CASE(member, traits, law)

double figure_law(const Chip *chip, size_t member) {
    switch (member) {
        FIGURES(CASE, CASE_WITH_SOURCE) // NOLINT(bugprone-branch-clone): several figures share a law
    default:
        abort();
    }
}
