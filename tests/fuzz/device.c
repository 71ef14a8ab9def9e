// Fuzzes device files and saved ranges, and runs a program with the device.
#include "harness.h"
#include "sim/analog/ranges.h"
#include "simulate.h"

static void fuzz(Arena *arena, const uint8_t *bytes, size_t size) {
    const char *text = arena_copy(arena, bytes, size);
    Program *program =
        sample_program(arena, chip_parse(arena, "chip", "{\"chip_config\": {\"core_cnt\": 2}}"));
    if (strstr(text, "\"converters\"")) {
        Ranges ranges = {0};
        ranges_plan(arena, program, &ranges);
        ranges_parse(&ranges, program, "ranges", text, size);
    } else {
        run_program(arena, program, device_parse(arena, "device", text, (Strings){0}), size);
    }
}
