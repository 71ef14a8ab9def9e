// A chip's data sheet, as pimchip(1) describes it.
#pragma once

#include "chip/chip.h"

typedef struct {
    const Chip *chip;
    int weight_bits, activation_bits;
} DataSheet;

void data_sheet_print(Arena *arena, DataSheet sheet, FILE *file);
void data_sheet_print_json(DataSheet sheet, FILE *file);
