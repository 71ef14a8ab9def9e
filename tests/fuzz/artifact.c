// Fuzzes the files of a directory, and runs the program. An input is config.json and then each .pim file.
#include "harness.h"
#include "isa/forms.h"
#include "simulate.h"

static const uint8_t *next_file(const uint8_t *from, const uint8_t *end) {
    const uint8_t *magic = from < end ? memmem(from + 1, end - from - 1, "PIMB", 4) : NULL;
    return magic ? magic : end;
}

static void fuzz(Arena *arena, const uint8_t *bytes, size_t size) {
    const uint8_t *end = bytes + size, *at = next_file(bytes, end);
    Program program = {.source = "program",
                       .chip = chip_parse(arena, "chip", "{\"chip_config\": {\"core_cnt\": 8}}")};
    program.chip->crossbars = 64;
    program.chip->fetch_mw = 1;
    program.chip->rob_size = 1 + (int)(size % 5);
    config_parse(arena, &program, "config.json", (const char *)bytes, at - bytes);
    EACH (core, program.cores) {
        size_t length = next_file(at, end) - at;
        binary_code_read(core, &(Bytes){"core", arena_copy(arena, at, length), length, false});
        at += length;
    }
    program_verify_structure(&program);
    program_verify_code(&program);
    const char *const devices[] = {"{\"read_noise\": 0.1}", "{\"adc\": \"lumped\"}"};
    run_program(arena, &program,
                size % 3 ? NULL : device_parse(arena, "device", devices[size / 3 % 2], (Strings){0}), size);
}
