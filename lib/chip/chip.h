// The hardware description: pimsim-nn's config file and network table, with our keys for technology and area.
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
    double period, read_pj, write_pj, static_mw, area;
} Memory;

typedef enum { CELL_RRAM, CELL_PCM, CELL_SRAM } CellKind;
extern const char *const cell_kind_names[];

// How one figure of laws.c got its value. figures.c keeps it.
typedef struct {
    bool stated;   // by the file: it is `value` where its law gives `law`, and in proportion elsewhere
    bool scaled;   // the design has moved from where it was stated
    bool assigned; // by --set: it holds whatever the design
    double value, law;
    double unrounded; // its present value, if the member is a whole number
} Calibration;

enum { MAX_FIGURES = 96, PIMSIM_NN_INPUT_READS = 8 };

// The links that leave one core, per flit: runs of destinations with equal costs, from core 0 up.
typedef struct {
    Ints runs;
    Reals ns, pj;
    Cost to_global;
} LinkRow;

// keys.h gives the key of each member. Periods are in ns, and areas in square micrometres.
typedef struct {
    const char *name, *description;
    bool grows; // the mapper may enlarge it until the model fits
    int cores, global_id, core_global_id;

    bool by_components; // or else it follows pimsim-nn's defaults and rules
    double node, supply;
    const char *cell_type;
    int weight_bits, activation_bits; // of the data sheet
    const char *estimated_keys, *scaled_keys;

    double period;
    int rob_size, vector_width, vector_step_ns;
    double vector_alu_pj, vector_read_pj, vector_write_pj;
    double fetch_mw, decode_mw, offset_mw, register_read_mw, register_write_mw, scalar_mw;
    double fetch_static_mw, decode_static_mw, offset_static_mw, register_static_mw, scalar_static_mw;
    double vector_alu_static_mw, vector_register_static_mw, transfer_static_mw;
    double vector_area, control_area;

    int crossbars; // per core
    int crossbar_rows, crossbar_cells, cell_bits, cell_devices;
    bool pipelined, dac_serial;
    int input_reads;
    int dac_count, dac_bits, adc_count, adc_bits;
    int dac_cycles, hold_cycles, adc_cycles, adder_cycles, buffer_cycles;
    double matrix_period, crossbar_ns, crossbar_mw, dac_mw, hold_mw, adc_mw, adder_mw, buffer_mw;
    double cell_area, dac_area, hold_area, adc_area, adder_area, buffer_area;
    double cell_static_mw, dac_static_mw, hold_static_mw, adc_static_mw, adder_static_mw, buffer_static_mw;
    double row_write_ns, cell_write_pj, endurance;

    // Other ways to state the powers and cycles above. Only the laws read them.
    double cell_pj, dac_pj, hold_pj, adc_pj, adder_pj, buffer_pj, adc_cycles_per_bit, adc_step_pj;

    int64_t local_bytes, global_bytes; // 0 is unlimited
    Memory local, global;

    const char *network_file;
    int flit_bytes, mesh_rows, mesh_columns;
    Cost hop; // negative if not stated
    double global_hops, router_area, io_area, io_static_mw;
    ARRAY(LinkRow) link_rows; // the network file's, if there is one

    int runs_once;
    double window_ms;

    struct {
        double controller_static_power, controller_dynamic_power, transfer_dynamic_power;
        double input_buffer_latency_cycle, input_buffer_dynamic_power, input_buffer_static_power;
        double timeout_ms;
        const char *topology;
        int verbosity;
    } unused;

    // The rest is in no file.
    CellKind cell_kind;
    Calibration calibrations[MAX_FIGURES];
    bool description_is_set;
    bool for_data_sheet; // --set may then change the keys that nothing else reads
    bool rounds_down;    // drop a partly used DAC or ADC pass, as pimsim-nn does
    const Cost *links;   // link_rows as a square table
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

// Each change moves the figures along their laws. In chip_resize, 0 keeps a value, and the crossbar size
// counts 8-bit weights along each side; chip_fit_columns makes chip_columns(chip, bits) `weights`.
void chip_resize(Arena *arena, Chip *chip, int cores, int crossbar_size, int crossbars);
void chip_fit_columns(Arena *arena, Chip *chip, int weights, int bits);
void chip_set(Arena *arena, Chip *chip, const char *assignment);  // KEY=VALUE
void chip_set_all(Arena *arena, Chip *chip, Strings assignments); // as one change

// Leaves only what pimsim-nn would know of the chip, and takes on its rounding.
static inline void chip_follow_pimsim_nn(Chip *chip) {
    chip->rounds_down = true;
    chip->by_components = false;
    chip->input_reads = PIMSIM_NN_INPUT_READS;
    chip->io_static_mw = 0;
}

static inline int cells_per_weight(const Chip *chip, int bits) {
    return (bits + chip->cell_bits - 1) / chip->cell_bits;
}

// Weights across one crossbar. 0 if one weight needs more cells than a row has. pimsim-nn lets weights share
// a cell.
static inline int chip_columns(const Chip *chip, int bits) {
    return chip->by_components ? chip->crossbar_cells / cells_per_weight(chip, bits)
                               : chip->crossbar_cells * chip->cell_bits / bits;
}

void chip_print(const Chip *chip, FILE *file); // as a file to edit
void chip_list(FILE *file);

// For a single run in pimsim-nn, beside `network_file` unless that is "".
void chip_print_compiled(const Chip *chip, const char *network_file, FILE *file);
