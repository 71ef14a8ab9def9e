// pimchip: prints a chip's data sheet.
#include "base/options.h"
#include "chip/datasheet.h"

enum { MAX_BITS = 32 };

static int first_given(int option, int shared_option, int own) {
    int bits = option ? option : shared_option ? shared_option : own;
    if (bits > MAX_BITS)
        die_usage("a width must be from 1 to %d bits", MAX_BITS);
    return bits;
}

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    Strings assignments = {0};
    int bits = 0, weight_bits = 0, activation_bits = 0;
    bool json = false;
    const Option options[] = {
        {"set", "KEY=VALUE", "override any key of the chip; may be repeated", .texts = &assignments},
        {"bits", "N", "the width of weights and activations (the chip's own)", .number = &bits, .least = 1},
        {"weight-bits", "N", "the width of weights", .number = &weight_bits, .least = 1},
        {"activation-bits", "N", "the width of activations", .number = &activation_bits, .least = 1},
        {"json", NULL, "print the data sheet as JSON", .flag = &json},
        {0}};
    const Tool tool = {"pimchip", "[FILE|NAME]", 1,
                       "Print a chip's area, peak performance and power, and those of its components.",
                       options};
    const char *name = sole_operand(parse_options(arena, argc, argv, &tool));
    Chip *chip = chip_load_for(arena, name, assignments);
    chip->for_data_sheet = true;
    chip_set_all(arena, chip, assignments);
    DataSheet sheet = {chip, first_given(weight_bits, bits, chip->weight_bits),
                       first_given(activation_bits, bits, chip->activation_bits)};
    if (json)
        data_sheet_print_json(sheet, stdout);
    else
        data_sheet_print(arena, sheet, stdout);
    return 0;
}
