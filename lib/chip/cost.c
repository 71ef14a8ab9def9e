// The crossbar's pipeline, and the sums of steps that make up each instruction.
#include "chip/cost.h"

#include "base/number.h"
#include "chip/components.h"

#include <math.h>

// After the edge that sees an instruction end, one retires it and the next starts its successor.
enum { PIPELINE_CYCLES = 2 };

static double turns(const Chip *chip, int amount, int at_once) {
    return chip->rounds_down ? floor((double)amount / at_once) : pieces(amount, at_once);
}

// A pass has two stages: the front drives and reads the array, and the back converts its columns.
typedef struct {
    double passes, samples;
    double front, back; // in matrix cycles
} Stages;

static inline Stages stages_of(const Chip *chip, int input_bits) {
    double samples = turns(chip, chip->crossbar_cells, chip->adc_count);
    double after_adc = chip->adder_cycles + chip->buffer_cycles;
    return (Stages){
        .passes = turns(chip, input_bits, chip->dac_bits) * turns(chip, chip->crossbar_rows, chip->dac_count),
        .samples = samples,
        .front = chip->dac_cycles + ceil(chip->crossbar_ns / chip->matrix_period) + chip->hold_cycles,
        .back = chip->adc_cycles + after_adc + (samples - 1) * MAX(chip->adc_cycles, after_adc)};
}

MatrixWork work_matrix(const Chip *chip, int input_bits) {
    Stages stages = stages_of(chip, input_bits);
    double period = chip->matrix_period, passes = stages.passes, front = stages.front, back = stages.back;
    double cycles =
        chip->pipelined ? front + back + (passes - 1) * MAX(front, back) : passes * (front + back);
    double hold_pj = period * chip->hold_mw * chip->hold_cycles * chip->crossbar_cells;
    double sample_pj = period * (chip->adc_mw * chip->adc_cycles * chip->adc_count +
                                 chip->adder_mw * chip->adder_cycles + chip->buffer_mw * chip->buffer_cycles);
    return (MatrixWork){.time = time_of(cycles * period),
                        .dac_pj = passes * period * chip->dac_mw * chip->dac_cycles * chip->dac_count,
                        .crossbar_pj = passes * (chip->crossbar_mw * chip->crossbar_ns + hold_pj),
                        .adc_pj = passes * stages.samples * sample_pj,
                        .hold_pj = passes * hold_pj};
}

double matrix_interval_ns(const Chip *chip, int input_bits) {
    Stages stages = stages_of(chip, input_bits);
    bool overlap = chip->pipelined && stages.passes > 1;
    return stages.passes * (overlap ? MAX(stages.front, stages.back) : stages.front + stages.back) *
           chip->matrix_period;
}

bool can_write_crossbars(const Chip *chip) {
    return chip->by_components || figure_origin(chip, offsetof(Chip, row_write_ns)) != ORIGIN_ESTIMATED ||
           figure_origin(chip, offsetof(Chip, cell_write_pj)) != ORIGIN_ESTIMATED;
}

static inline Work then(Work first, Work second) {
    return (Work){first.time + second.time, first.pj + second.pj};
}

static inline Cost instruction(const Chip *chip, Work work) {
    Time period = time_of(chip->period);
    double pipeline_mw = chip->fetch_mw + chip->decode_mw + chip->offset_mw + chip->register_read_mw;
    return (Cost){ns_of((ceil_div(work.time, period) + PIPELINE_CYCLES) * period),
                  work.pj + pipeline_mw * chip->period};
}

static inline Cost product(const Chip *chip, GroupShape group, int input_bits, int output_bits) {
    MatrixWork full = work_matrix(chip, input_bits), used = work_group(chip, &full, group);
    int64_t outputs = (int64_t)chip_columns(chip, group.bits) * group.crossbars;
    Work work = {used.time + time_of(chip->period), // it spends a cycle in the matrix slot
                 used.dac_pj + used.crossbar_pj + used.adc_pj};
    work = then(work, work_read(&chip->local, matrix_read_bytes(chip, (input_bits + 7) / 8)));
    work = then(work, work_write(&chip->local, outputs * ((output_bits + 7) / 8)));
    return instruction(chip, work);
}

Cost cost_mvmul(const Chip *chip, int bits, int crossbars) {
    return product(chip, (GroupShape){.crossbars = crossbars, .bits = bits}, bits, bits);
}

Cost cost_product(const Chip *chip, GroupShape group, int input_bits, int output_bits) {
    return product(chip, group, input_bits, output_bits);
}

Cost cost_program(const Chip *chip, GroupShape rows) {
    Work work = then(work_read(&chip->local, (int64_t)rows.rows * rows.columns * ((rows.bits + 7) / 8)),
                     work_program(chip, rows));
    // It spends a cycle in the matrix slot. With no result to write, an end on an edge is seen only at the
    // next.
    work.time += time_of(chip->period) + 1;
    return instruction(chip, work);
}

Cost cost_conversion(const Chip *chip, int input_bits, int output_bits, int length, int sources) {
    Work read = work_read(&chip->local, (int64_t)length * ((input_bits + 7) / 8)),
         write = work_write(&chip->local, (int64_t)length * ((output_bits + 7) / 8));
    Work reads = {sources * read.time, sources * read.pj};
    return instruction(chip, then(then(reads, work_vector(chip, length)), write));
}

Cost cost_vector(const Chip *chip, int bits, int length, int sources) {
    return cost_conversion(chip, bits, bits, length, sources);
}

Cost cost_fill(const Chip *chip, int64_t bytes) {
    Work work = work_write(&chip->local, bytes);
    // A write of exactly one period ends on a clock edge, and is seen only at the next.
    work.time += work.time == time_of(chip->period);
    return instruction(chip, work);
}

Cost cost_move(const Chip *chip, int64_t bytes) {
    return instruction(chip, then(work_read(&chip->local, bytes), work_write(&chip->local, bytes)));
}

Cost cost_load(const Chip *chip, int core, int64_t bytes) {
    Work fetch = then(work_link(chip, core, GLOBAL_MEMORY, 1), work_read(&chip->global, bytes));
    return instruction(chip, then(fetch, work_write(&chip->local, bytes)));
}

Cost cost_store(const Chip *chip, int core, int64_t bytes) {
    Work work = then(work_read(&chip->local, bytes), work_link(chip, core, GLOBAL_MEMORY, bytes));
    work = then(work, work_write(&chip->global, bytes));
    // A store ends just after any edge at the same instant, so it is seen one edge later.
    work.time++;
    return instruction(chip, work);
}

MessageCost cost_message(const Chip *chip, int from, int to, int64_t bytes) {
    Work handshake = then(work_link(chip, from, to, 1), work_link(chip, to, from, 1));
    Work sent = then(handshake, work_read(&chip->local, bytes));
    Work received = then(then(sent, work_link(chip, from, to, bytes)), work_write(&chip->local, bytes));
    Cost sender = instruction(chip, (Work){sent.time, 0}), receiver = instruction(chip, received);
    return (MessageCost){sender.ns, receiver.ns, sender.pj + receiver.pj};
}

double global_port_ns(const Chip *chip, int64_t bytes, bool write) {
    return ns_of((write ? work_write : work_read)(&chip->global, bytes).time);
}

double static_mw(const Chip *chip, int loaded_cores) {
    ComponentTable table = chip_components(chip);
    double shared = 0, core = 0;
    for (const Component *component = table.at; component < table.at + COMPONENT_COUNT; component++)
        *(component->in_core ? &core : &shared) += component->count * component->leakage.value;
    return shared + loaded_cores * core;
}
