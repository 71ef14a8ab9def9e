// Runs a program: its values, its latency and its energy.
#include "command/pimsim.h"
#include "sim/simulate.h"

#include <string.h>

// Returns NULL for ideal arithmetic. Accuracy is meant to be the chip's, so labels imply its quantisation.
static const Device *chosen_device(Arena *arena, const PimsimOptions *options) {
    const char *name = options->device_name;
    bool needs_device = options->device_keys.count || options->print_device;
    if (name && !strcmp(name, "ideal")) {
        if (needs_device)
            die_usage("--device ideal is exact arithmetic, and has no keys to set or print");
        return NULL;
    }
    if (!name && !needs_device && !options->run.labels)
        return NULL;
    return device_load(arena, name ? name : "quantized", options->device_keys);
}

// The ideal device takes the options that say how to try a device, so that one sweep can compare it with
// others. They change nothing: it has no ranges, and all its trials would be the same.
static void require_consistent(const PimsimOptions *options) {
    const Simulation *run = &options->run;
    bool has_device = run->device || options->device_name;
    if (run->timing_only && (run->output || run->labels || run->traced_cores.count))
        die_usage("--timing-only computes no values, so it cannot go with an option that needs them");
    if (!has_device && (run->trials || run->ranges))
        die_usage("--trials and --ranges need --device");
    if (!run->device && run->save_ranges)
        die_usage("--save-ranges needs --device, and not the ideal one");
    if (run->calibration.count && (!has_device || run->ranges))
        die_usage("--calibrate needs --device, and cannot go with --ranges");
    if (run->dumps.count && !run->output)
        die_usage("--dump needs -o");
    if (run->trace_instructions && !run->trace)
        die_usage("--trace-instructions needs --trace");
}

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    PimsimOptions *options = &pimsim_options;
    const char *path = sole_operand(parse_options(arena, argc, argv, &pimsim_tool));
    options->run.device = chosen_device(arena, options);
    if (options->list_devices || options->print_device) {
        options->list_devices ? device_list(stdout) : device_print(options->run.device, stdout);
        return 0;
    }
    require_consistent(options);

    Chip *chip = options->chip_name ? chip_load_for(arena, options->chip_name, options->chip_keys) : NULL;
    Program *program = program_read_for(arena, path, chip, options->chip_keys);
    REQUIRE(program->chip, "%s comes without a chip; name one with --chip", program->source);
    chip_set_all(arena, program->chip, options->chip_keys);
    simulate(arena, program, &options->run);
    return 0;
}
