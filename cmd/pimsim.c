// Runs a program: its values, its latency and its energy.
#include "command/pimsim.h"
#include "sim/simulate.h"

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    PimsimOptions *options = &pimsim_options;
    const char *path = sole_operand(parse_options(arena, argc, argv, &pimsim_tool));
    if (options->device_name || options->device_keys.count || options->print_device)
        options->run.device = device_load(arena, options->device_name ? options->device_name : "quantized",
                                          options->device_keys);
    if (options->list_devices || options->print_device) {
        options->list_devices ? device_list(stdout) : device_print(options->run.device, stdout);
        return 0;
    }
    if (options->run.timing_only &&
        (options->run.output || options->run.labels || options->run.traced_cores.count))
        die_usage("--timing-only computes no values, so it cannot go with an option that needs them");
    if (!options->run.device && (options->run.trials || options->run.ranges || options->run.save_ranges))
        die_usage("--trials, --ranges and --save-ranges need --device");
    if (options->run.dumps.count && !options->run.output)
        die_usage("--dump needs -o");
    if (options->run.trace_instructions && !options->run.trace)
        die_usage("--trace-instructions needs --trace");

    Chip *chip = options->chip_name ? chip_load_for(arena, options->chip_name, options->chip_keys) : NULL;
    Program *program = program_read_for(arena, path, chip, options->chip_keys);
    REQUIRE(program->chip, "%s comes without a chip; name one with --chip", program->source);
    EACH (assignment, options->chip_keys)
        chip_set(arena, program->chip, *assignment);
    simulate(arena, program, &options->run);
    return 0;
}
