// The options of pimsim, which pimcc and pimsweep also accept and pass on.
#include "command/pimsim.h"

PimsimOptions pimsim_options;

static const Option options[] = {
    {"input", "[NAME=]FILE", "an input tensor: .npy, .pb, .npz or .npz:ARRAY", 'i',
     .texts = &pimsim_options.run.inputs},
    {"output", "DIR", "write output_N.npy there", 'o', .text = &pimsim_options.run.output, .writes = true},
    {"timing-only", NULL, "compute no values", .flag = &pimsim_options.run.timing_only},
    {"rounds", "N", "run each core's program N times", .number = &pimsim_options.run.rounds, .least = 1},
    {"state", "INPUT=FILE", "the first value of this state, in place of zeros",
     .texts = &pimsim_options.run.states},
    {"chip", "FILE|NAME", "run on this chip, not the program's own", .text = &pimsim_options.chip_name},
    {"set", "KEY=VALUE", "change one key of the chip", .texts = &pimsim_options.chip_keys},
    {"json", NULL, "report in JSON, with every core and layer", .flag = &pimsim_options.run.json},
    {"as-pimsim-nn", NULL, "use pimsim-nn's hazard ranges and rounding",
     .flag = &pimsim_options.run.as_pimsim_nn, .timing = true},
    {"labels", "FILE", "report accuracy (default device: quantized)", .text = &pimsim_options.run.labels},
    {"device", "FILE|NAME", "add quantisation and analog errors; ideal adds none",
     .text = &pimsim_options.device_name},
    {"device-set", "KEY=VALUE", "change one key of the device", .texts = &pimsim_options.device_keys},
    {"devices", NULL, "list the built-in devices", .flag = &pimsim_options.list_devices, .query = true},
    {"print-device", NULL, "print the device as a file to edit", .flag = &pimsim_options.print_device,
     .query = true},
    {"seed", "N", "of the device's errors (default: 0)", .number = &pimsim_options.run.seed},
    {"trials", "N", "try N chips, each with its own errors", .number = &pimsim_options.run.trials,
     .least = 1},
    {"calibrate", "[NAME=]FILE", "calibrate on these samples, not on the inputs",
     .texts = &pimsim_options.run.calibration},
    {"ranges", "FILE", "use saved ranges, in place of calibrating", .text = &pimsim_options.run.ranges},
    {"save-ranges", "FILE", "save the calibrated ranges", .text = &pimsim_options.run.save_ranges,
     .writes = true},
    {"threads", "N", "compute values on N threads (default: all)", .number = &pimsim_options.run.threads,
     .least = 1},
    {"trace", "FILE", "write a timeline for Perfetto", .text = &pimsim_options.run.trace, .writes = true},
    {"trace-instructions", NULL, "put every instruction in the timeline",
     .flag = &pimsim_options.run.trace_instructions},
    {"trace-values", "CORES", "print each result of these cores, as in 0,4-7",
     .texts = &pimsim_options.run.traced_cores},
    {"dump", "[CORE:]ADDR,BYTES", "write this memory to DIR/dump_N.npy", .texts = &pimsim_options.run.dumps},
    {0},
};

const Tool pimsim_tool = {"pimsim", "[PROGRAM]", 1,
                          "Run a PIM program, and report its values, latency and energy.", options};
