// Fuzzes chip files, network files and --set, and runs a program on the chip that they give.
#include "harness.h"
#include "simulate.h"

static void fuzz(Arena *arena, const uint8_t *bytes, size_t size) {
    const char *text = arena_copy(arena, bytes, size);
    bool is_network = strstr(text, "\"latency\""), is_assignment = *text != '{' && strchr(text, '=');
    if (is_assignment && strstr(text, "path="))
        return; // it would open a file of that name
    Chip *chip = chip_parse(arena, "chip",
                            is_network || is_assignment ? "{\"chip_config\": {\"core_cnt\": 9}}" : text);
    if (is_network)
        chip_load_network(arena, chip, as_file(arena, bytes, size));
    else if (is_assignment)
        chip_set(arena, chip, text);
    chip_print(chip, stdout);
    run_program(arena, sample_program(arena, chip),
                device_parse(arena, "device", size & 8 ? "{\"adc\": \"lumped\"}" : "{}", (Strings){0}), size);
}
