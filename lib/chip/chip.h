// The hardware description: pimsim-nn's config file and network table, with a few keys of our own.
#pragma once

#include "chip/keys.h"
#include "stream/schema.h"

#include <stdint.h>
#include <stdio.h>

typedef struct {
    double ns, pj;
} Cost;

typedef struct {
    int word_bytes, read_cycles, write_cycles;
    double period, read_pj, write_pj, static_mw;
} Memory;

// The links that leave one core, per flit: runs of destinations with equal costs, from core 0 up.
typedef struct {
    Ints runs;
    Reals ns, pj;
    Cost to_global;
} LinkRow;

// keys.h gives the key of each member. Periods are in ns.
typedef struct {
    const char *name, *description;
    bool grows; // the mapper may enlarge it until the model fits
    int cores, global_id, core_global_id;

    double period;
    int rob_size, vector_width, vector_step_ns;
    double vector_alu_pj, vector_read_pj, vector_write_pj;
    double fetch_mw, decode_mw, offset_mw, register_read_mw, register_write_mw, scalar_mw;
    double fetch_static_mw, decode_static_mw, offset_static_mw, register_static_mw, scalar_static_mw;
    double vector_alu_static_mw, vector_register_static_mw, transfer_static_mw;

    int crossbars; // per core
    int crossbar_rows, crossbar_cells, cell_bits;
    bool pipelined;
    int dac_count, dac_bits, adc_count, adc_bits;
    int dac_cycles, hold_cycles, adc_cycles, adder_cycles, buffer_cycles;
    double matrix_period, crossbar_ns, crossbar_mw, dac_mw, hold_mw, adc_mw, adder_mw, buffer_mw;
    double adc_cycles_per_bit, adc_step_pj; // if stated, adc_cycles and adc_mw follow from them

    int64_t local_bytes, global_bytes; // 0 is unlimited
    Memory local, global;

    const char *topology, *network_file;
    int flit_bytes, mesh_rows, mesh_columns;
    Cost hop; // negative if not stated
    double global_hops;
    ARRAY(LinkRow) link_rows; // the network file's, if there is one

    int runs_once, verbosity;
    double window_ms, timeout_ms;

    struct {
        double controller_static_power, controller_dynamic_power, transfer_dynamic_power;
        double input_buffer_latency_cycle, input_buffer_dynamic_power, input_buffer_static_power;
        double dac_static_power, sample_hold_static_power, adc_static_power, shift_adder_static_power;
        double output_buffer_static_power;
    } unused;

    // The rest is in no file.
    bool description_is_set;
    bool rounds_down;  // drop a partly used DAC or ADC pass, as pimsim-nn does
    const Cost *links; // link_rows as a square table
    Cost mean_link, mean_global_link;
} Chip;

// A stream document. Call chip_verify after reading it.
extern const Schema chip_schema;
void chip_verify(Chip *chip, const char *source);

Chip *chip_load(Arena *arena, const char *file_or_name);            // NULL is the built-in default
Chip *chip_parse(Arena *arena, const char *name, const char *text); // without its network file
void chip_load_network(Arena *arena, Chip *chip, const char *path);

// A chip that is about to get these assignments. If they replace its network file, the file is not read.
Chip *chip_load_for(Arena *arena, const char *file_or_name, Strings assignments);
bool chip_keeps_network(Arena *arena, Strings assignments);

// 0 keeps a value. The crossbar size counts 8-bit weights along each side; chip_fit_columns corrects
// it for another width.
void chip_resize(Arena *arena, Chip *chip, int cores, int crossbar_size, int crossbars);
void chip_fit_columns(Chip *chip, int weights, int bits);        // makes chip_columns(chip, bits) `weights`
void chip_set(Arena *arena, Chip *chip, const char *assignment); // KEY=VALUE

// Weights across one crossbar. 0 if one weight needs more cells than a row has.
static inline int chip_columns(const Chip *chip, int bits) {
    return chip->crossbar_cells * chip->cell_bits / bits;
}

void chip_print(const Chip *chip, FILE *file); // as a file to edit
void chip_list(FILE *file);

// For a single run in pimsim-nn, beside `network_file` unless that is "".
void chip_print_compiled(const Chip *chip, const char *network_file, FILE *file);
