// Fuzzes device files and saved ranges, and runs a program with the device.
#include "harness.h"
#include "sim/analog/ranges.h"
#include "simulate.h"

static void fuzz(Arena *arena, const uint8_t *bytes, size_t size) {
    const char *text = arena_copy(arena, bytes, size);
    Program *program =
        sample_program(arena, chip_parse(arena, "chip", "{\"chip_config\": {\"core_cnt\": 2}}"));
    if (strstr(text, "\"converters\"")) {
        Evaluator *evaluator = sample_evaluator(arena, program, 1, WATCH_IN_ANY_ORDER);
        const Device *device =
            device_parse(arena, "device", size % 2 ? "{}" : "{\"adc\": \"lumped\"}", (Strings){0});
        Dataflow dataflow = dataflow_trace(arena, evaluator);
        Codings codings = codings_new(arena, program, device, &dataflow, 1);
        Ranges ranges = ranges_new(arena, &dataflow, &codings);
        ranges_parse(arena, &ranges, "ranges", text, size);
        evaluator_run(arena, evaluator, 1, analog_hooks(analog_manufacture(arena, &ranges, 0, 1)),
                      (DumpRanges){0});
    } else {
        run_program(arena, program, device_parse(arena, "device", text, (Strings){0}), size);
    }
}
