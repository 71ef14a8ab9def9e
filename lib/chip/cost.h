// What work costs on a chip; pimtiming(7) states the rules. The simulator books the steps one by one,
// and the mapper uses their sums.
#pragma once

#include "chip/network.h"

// ---- Steps

typedef int64_t Time; // picoseconds

typedef struct {
    Time time;
    double pj;
} Work;

// About 20 hours. No step is longer, so sums of a few cannot overflow.
#define MAX_TIME ((Time)1 << 56)

static inline Time time_of(double ns) {
    double ps = ns * 1000 + 0.5;
    return ps < (double)MAX_TIME ? (Time)ps : MAX_TIME;
}

static inline double ns_of(Time time) {
    return (double)time / 1000;
}

static inline double pieces(int64_t amount, int piece) {
    uint64_t count = (uint64_t)(amount + piece - 1) / (unsigned)piece;
    return (double)(int64_t)count;
}

static inline Work work_read(const Memory *memory, int64_t bytes) {
    double words = pieces(bytes, memory->word_bytes);
    return (Work){time_of(words * memory->read_cycles * memory->period), words * memory->read_pj};
}

static inline Work work_write(const Memory *memory, int64_t bytes) {
    double words = pieces(bytes, memory->word_bytes);
    return (Work){time_of(words * memory->write_cycles * memory->period), words * memory->write_pj};
}

static inline Work work_vector(const Chip *chip, int64_t length) {
    double steps = pieces(length, chip->vector_width);
    return (Work){time_of(steps * chip->vector_step_ns),
                  steps * (chip->vector_alu_pj + 2 * chip->vector_read_pj + chip->vector_write_pj)};
}

// A message takes whole nanoseconds, rounded down.
static inline Work work_link(const Chip *chip, int from, int to, int64_t bytes) {
    Cost flit = network_link(chip, from, to);
    double flits = pieces(bytes, chip->flit_bytes);
    return (Work){time_of((double)(int64_t)(flits * flit.ns)), flits * flit.pj};
}

// One product, between reading the input and writing the output. Energies are per crossbar.
typedef struct {
    Time time;
    double dac_pj, crossbar_pj, adc_pj; // sampling counts with the crossbar, and shifting with the ADC
    double hold_pj;                     // the part of crossbar_pj that is sampling
} MatrixWork;
MatrixWork work_matrix(const Chip *chip, int input_bits);

// How often a crossbar is read for each slice of an input of `rows` elements.
static inline double row_passes(const Chip *chip, int rows) {
    return pieces(rows, chip->dac_count);
}

// The time that a product keeps the busier of the array and the ADCs, or its whole time if they never
// overlap.
double matrix_interval_ns(const Chip *chip, int input_bits);

// The weights that a group of crossbars holds. No rows means that they are not known.
typedef struct {
    int crossbars, rows, columns, bits;
} GroupShape;

// The product of a whole group, from work_matrix's for one full crossbar. A chip described by components
// drives only the rows and converts only the columns that hold weights.
static inline MatrixWork work_group(const Chip *chip, const MatrixWork *full, GroupShape group) {
    double driven = group.crossbars, read = driven, converted = driven;
    if (chip->by_components && group.rows) {
        double height = (double)group.rows / chip->crossbar_rows;
        double width = (double)group.columns * cells_per_weight(chip, group.bits) / chip->crossbar_cells;
        driven *= height;
        read = height * width;
        converted = chip->dac_count >= chip->crossbar_rows
                        ? width
                        : width * row_passes(chip, group.rows) / row_passes(chip, chip->crossbar_rows);
    }
    return (MatrixWork){full->time, driven * full->dac_pj,
                        read * full->crossbar_pj + (converted - read) * full->hold_pj,
                        converted * full->adc_pj, converted * full->hold_pj};
}

// Programs a group: its crossbars at once, each a row at a time. Only for a chip that can_write_crossbars.
static inline Work work_program(const Chip *chip, GroupShape group) {
    double cells = (double)group.rows * group.columns * cells_per_weight(chip, group.bits);
    return (Work){time_of(group.rows * chip->row_write_ns), cells * chip->cell_write_pj};
}
bool can_write_crossbars(const Chip *chip); // it is described by components, or states the cost of a write

static inline int64_t matrix_read_bytes(const Chip *chip, int element_bytes) {
    return (int64_t)chip->input_reads * chip->crossbar_rows * element_bytes;
}

// ---- Whole instructions on a core with one ROB entry, from one's start to the next one's, without sldi

typedef struct {
    double sender_ns, receiver_ns, pj;
} MessageCost;

Cost cost_mvmul(const Chip *chip, int bits, int crossbars); // of full crossbars, at one width
Cost cost_product(const Chip *chip, GroupShape group, int input_bits, int output_bits); // any mvmul
Cost cost_program(const Chip *chip, GroupShape rows); // an mvwr of those rows
Cost cost_vector(const Chip *chip, int bits, int length, int sources);
Cost cost_conversion(const Chip *chip, int input_bits, int output_bits, int length,
                     int sources); // any vector instruction
Cost cost_fill(const Chip *chip, int64_t bytes);
Cost cost_move(const Chip *chip, int64_t bytes);
Cost cost_load(const Chip *chip, int core, int64_t bytes); // with the global port free
Cost cost_store(const Chip *chip, int core, int64_t bytes);
MessageCost cost_message(const Chip *chip, int from, int to, int64_t bytes); // both start together
double global_port_ns(const Chip *chip, int64_t bytes, bool write);
double static_mw(const Chip *chip, int loaded_cores);

static inline double link_ns(const Chip *chip, int from, int to) { // per flit
    return network_link(chip, from, to).ns;
}

static inline double cycle_ns(const Chip *chip) {
    return chip->period;
}
