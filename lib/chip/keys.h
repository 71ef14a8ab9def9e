// Every key of a chip file, once: X(section, type, member of Chip, key, default, range).
// A default outside its range means "not stated". pimchip(5) says what each key does, and laws.c estimates
// those that a file leaves out. A stream may lack the keys of the lists whose names end in OPTIONS.
#pragma once

enum { MAX_CORES = 65536, MAX_CROSSBAR_SIDE = 65536, MAX_ROB_SIZE = 4096 };

#define COUNT_RANGE 1, 1 << 24
#define CYCLES_RANGE 0, 1 << 20
#define PERIOD_RANGE 0.001, 1e6
#define COST_RANGE 0, 1e24
#define POSITIVE_RANGE 1e-18, 1e24
#define ANY_RANGE -INT_MAX, INT_MAX

#define FILE_KEYS(X, S) X(S, TEXT, description, "description", 0, ANY_RANGE)

#define TECHNOLOGY_OPTIONS(X, S)                        \
    X(S, BOOL, by_components, "by_components", 0, 0, 1) \
    X(S, REAL, node, "node", 0, 5, 180)                 \
    X(S, REAL, supply, "supply", 0, 0.3, 5)             \
    X(S, TEXT, cell_type, "cell_type", 0, ANY_RANGE)

#define DATA_SHEET_OPTIONS(X, S)                    \
    X(S, INT, weight_bits, "weight_bits", 0, 1, 32) \
    X(S, INT, activation_bits, "activation_bits", 0, 1, 32)

// Lists of keys, a space apart. The tools write them.
#define ORIGIN_OPTIONS(X, S)                              \
    X(S, TEXT, estimated_keys, "estimated", 0, ANY_RANGE) \
    X(S, TEXT, scaled_keys, "scaled", 0, ANY_RANGE)

#define CHIP_KEYS(X, S)                           \
    X(S, INT, cores, "core_cnt", 1, 1, MAX_CORES) \
    X(S, INT, global_id, "global_memory_switch_id", -10, ANY_RANGE)

#define CORE_KEYS(X, S)                                                             \
    X(S, REAL, period, "period", 1, PERIOD_RANGE)                                   \
    X(S, INT, rob_size, "rob_size", 1, 1, MAX_ROB_SIZE)                             \
    X(S, INT, core_global_id, "global_memory_switch_id", -10, ANY_RANGE)            \
    X(S, INT, vector_width, "vector_width", 16, COUNT_RANGE)                        \
    X(S, INT, vector_step_ns, "vector_latency_cycle", 8, CYCLES_RANGE)              \
    X(S, REAL, vector_alu_pj, "vector_alu_dynamic_energy", 0, COST_RANGE)           \
    X(S, REAL, vector_read_pj, "vector_reg_read_dynamic_energy", 0, COST_RANGE)     \
    X(S, REAL, vector_write_pj, "vector_reg_write_dynamic_energy", 0, COST_RANGE)   \
    X(S, REAL, fetch_mw, "inst_fetch_dynamic_power", 0, COST_RANGE)                 \
    X(S, REAL, decode_mw, "inst_decode_dynamic_power", 0, COST_RANGE)               \
    X(S, REAL, offset_mw, "inst_decode_offset_dynamic_power", 0, COST_RANGE)        \
    X(S, REAL, register_read_mw, "reg_file_read_dynamic_power", 0, COST_RANGE)      \
    X(S, REAL, register_write_mw, "reg_file_write_dynamic_power", 0, COST_RANGE)    \
    X(S, REAL, scalar_mw, "scalar_dynamic_power", 0, COST_RANGE)                    \
    X(S, REAL, fetch_static_mw, "inst_fetch_static_power", 0, COST_RANGE)           \
    X(S, REAL, decode_static_mw, "inst_decode_static_power", 0, COST_RANGE)         \
    X(S, REAL, offset_static_mw, "inst_decode_offset_static_power", 0, COST_RANGE)  \
    X(S, REAL, register_static_mw, "reg_file_static_power", 0, COST_RANGE)          \
    X(S, REAL, scalar_static_mw, "scalar_static_power", 0, COST_RANGE)              \
    X(S, REAL, vector_alu_static_mw, "vector_alu_static_power", 0, COST_RANGE)      \
    X(S, REAL, vector_register_static_mw, "vector_reg_static_power", 0, COST_RANGE) \
    X(S, REAL, transfer_static_mw, "transfer_static_power", 0, COST_RANGE)          \
    UNUSED_KEY(X, S, controller_static_power)                                       \
    UNUSED_KEY(X, S, controller_dynamic_power)                                      \
    UNUSED_KEY(X, S, transfer_dynamic_power)

#define CORE_OPTIONS(X, S)                         \
    POSITIVE_KEY(X, S, vector_area, "vector_area") \
    POSITIVE_KEY(X, S, control_area, "control_area")

#define MATRIX_KEYS(X, S)                                                    \
    X(S, INT, crossbars, "xbar_array_count", 1, COUNT_RANGE)                 \
    X(S, INT, crossbar_rows, "xbar_size.0", 128, 1, MAX_CROSSBAR_SIDE)       \
    X(S, INT, crossbar_cells, "xbar_size.1", 128, 1, 32 * MAX_CROSSBAR_SIDE) \
    X(S, INT, cell_bits, "cell_precision", 2, 1, 32)                         \
    X(S, REAL, matrix_period, "period", 0.78125, PERIOD_RANGE)               \
    X(S, BOOL, pipelined, "pipeline_mode", 1, 0, 1)                          \
    X(S, REAL, crossbar_ns, "xbar_latency", 30, 0, 1e6)                      \
    X(S, REAL, crossbar_mw, "xbar_read_power", 0, COST_RANGE)                \
    X(S, INT, dac_count, "dac_count", 128, COUNT_RANGE)                      \
    X(S, INT, dac_bits, "dac_resolution", 1, 1, 32)                          \
    X(S, INT, dac_cycles, "dac_latency_cycle", 1, CYCLES_RANGE)              \
    X(S, REAL, dac_mw, "dac_dynamic_power", 0, COST_RANGE)                   \
    X(S, INT, hold_cycles, "sample_hold_latency_cycle", 1, CYCLES_RANGE)     \
    X(S, REAL, hold_mw, "sample_hold_dynamic_power", 0, COST_RANGE)          \
    X(S, INT, adc_count, "adc_count", 1, COUNT_RANGE)                        \
    X(S, INT, adc_bits, "adc_resolution", 8, 1, 32)                          \
    X(S, INT, adc_cycles, "adc_latency_cycle", 1, CYCLES_RANGE)              \
    X(S, REAL, adc_mw, "adc_dynamic_power", 0, COST_RANGE)                   \
    X(S, REAL, adc_cycles_per_bit, "adc_cycles_per_bit", 0, 0.001, 1024)     \
    X(S, REAL, adc_step_pj, "adc_step_energy", 0, 1e-12, 1e6)                \
    X(S, INT, adder_cycles, "shift_adder_latency_cycle", 1, CYCLES_RANGE)    \
    X(S, REAL, adder_mw, "shift_adder_dynamic_power", 0, COST_RANGE)         \
    X(S, INT, buffer_cycles, "output_buffer_latency_cycle", 1, CYCLES_RANGE) \
    X(S, REAL, buffer_mw, "output_buffer_dynamic_power", 0, COST_RANGE)      \
    UNUSED_KEY(X, S, input_buffer_latency_cycle)                             \
    UNUSED_KEY(X, S, input_buffer_dynamic_power)                             \
    UNUSED_KEY(X, S, input_buffer_static_power)                              \
    X(S, REAL, dac_static_mw, "dac_static_power", -1, COST_RANGE)            \
    X(S, REAL, hold_static_mw, "sample_hold_static_power", -1, COST_RANGE)   \
    X(S, REAL, adc_static_mw, "adc_static_power", -1, COST_RANGE)            \
    X(S, REAL, adder_static_mw, "shift_adder_static_power", -1, COST_RANGE)  \
    X(S, REAL, buffer_static_mw, "output_buffer_static_power", -1, COST_RANGE)

#define MATRIX_OPTIONS(X, S)                                \
    X(S, INT, cell_devices, "cell_devices", 0, 1, 1024)     \
    X(S, BOOL, dac_serial, "dac_serial", 0, 0, 1)           \
    X(S, INT, input_reads, "mvmul_input_reads", 0, 1, 1024) \
    POSITIVE_KEY(X, S, cell_pj, "cell_energy")              \
    POSITIVE_KEY(X, S, cell_area, "cell_area")              \
    POSITIVE_KEY(X, S, cell_static_mw, "cell_static_power") \
    POSITIVE_KEY(X, S, dac_pj, "dac_energy")                \
    POSITIVE_KEY(X, S, dac_area, "dac_area")                \
    POSITIVE_KEY(X, S, hold_pj, "sample_hold_energy")       \
    POSITIVE_KEY(X, S, hold_area, "sample_hold_area")       \
    POSITIVE_KEY(X, S, adc_pj, "adc_energy")                \
    POSITIVE_KEY(X, S, adc_area, "adc_area")                \
    POSITIVE_KEY(X, S, adder_pj, "shift_adder_energy")      \
    POSITIVE_KEY(X, S, adder_area, "shift_adder_area")      \
    POSITIVE_KEY(X, S, buffer_pj, "output_buffer_energy")   \
    POSITIVE_KEY(X, S, buffer_area, "output_buffer_area")   \
    POSITIVE_KEY(X, S, row_write_ns, "row_write_latency")   \
    POSITIVE_KEY(X, S, cell_write_pj, "cell_write_energy")  \
    POSITIVE_KEY(X, S, endurance, "cell_endurance")

#define MEMORY_KEYS(X, S, memory)                                           \
    X(S, INT, memory.word_bytes, "data_width", 16, COUNT_RANGE)             \
    X(S, REAL, memory.period, "period", 1, PERIOD_RANGE)                    \
    X(S, INT, memory.read_cycles, "read_latency_cycle", 8, CYCLES_RANGE)    \
    X(S, INT, memory.write_cycles, "write_latency_cycle", 10, CYCLES_RANGE) \
    X(S, REAL, memory.read_pj, "read_dynamic_energy", 0, COST_RANGE)        \
    X(S, REAL, memory.write_pj, "write_dynamic_energy", 0, COST_RANGE)      \
    X(S, REAL, memory.static_mw, "static_power", 1, COST_RANGE)

#define LOCAL_KEYS(X, S)                                        \
    X(S, LONG, local_bytes, "memory_size", 1 << 20, 1, INT_MAX) \
    MEMORY_KEYS(X, S, local)

#define GLOBAL_KEYS(X, S)                               \
    X(S, LONG, global_bytes, "memory_size", 0, 1, 1e15) \
    MEMORY_KEYS(X, S, global)

#define MEMORY_OPTIONS(X, S, memory) POSITIVE_KEY(X, S, memory.area, "area")

#define NETWORK_KEYS(X, S)                                         \
    X(S, TEXT, unused.topology, "bus_topology", 0, ANY_RANGE)      \
    X(S, INT, flit_bytes, "bus_width", 16, COUNT_RANGE)            \
    X(S, INT, mesh_rows, "layout.0", 0, 1, MAX_CORES)              \
    X(S, INT, mesh_columns, "layout.1", 0, 1, MAX_CORES)           \
    X(S, TEXT, network_file, "net_config_file_path", 0, ANY_RANGE) \
    X(S, REAL, hop.ns, "hop_latency", -1, 0, 1e6)                  \
    X(S, REAL, hop.pj, "hop_energy", -1, COST_RANGE)               \
    X(S, REAL, global_hops, "global_memory_hops", -1, 0, MAX_CORES)

#define NETWORK_OPTIONS(X, S)                      \
    POSITIVE_KEY(X, S, router_area, "router_area") \
    POSITIVE_KEY(X, S, io_area, "io_area")         \
    POSITIVE_KEY(X, S, io_static_mw, "io_static_power")

#define SIM_KEYS(X, S)                                                 \
    X(S, INT, runs_once, "sim_mode", 0, 0, 1)                          \
    X(S, REAL, window_ms, "sim_time", 1, 1e-8, 1e9)                    \
    X(S, REAL, unused.timeout_ms, "latency_timeout_ms", 0, 1e-9, 1e12) \
    X(S, INT, unused.verbosity, "report_verbose_level", 0, 0, 9)

#define POSITIVE_KEY(X, S, member, key) X(S, REAL, member, key, 0, POSITIVE_RANGE)

// pimsim-nn's files have these, and neither simulator charges for them.
#define UNUSED_KEY(X, S, key) X(S, REAL, unused.key, #key, -1, COST_RANGE)
