// Finds the widths of each use of a matrix from the program's types.
#include "sim/analog/codings.h"

#include "base/intern.h"
#include "sim/analog/weight_scales.h"

#include <math.h>

// A DAC takes a sign and a magnitude. So integers with a zero point in their midst need one bit more than
// they have in memory, and yet no more passes.
static int dac_bits(const Program *program, int number) {
    const ValueType *type = program_type(program, number);
    if (!type || type->scale == 0)
        return program_type_bits(program, number);
    return ilogb(MAX(-type_least(type), type_greatest(type))) + 1 + (type_least(type) < 0);
}

// Weights are coded as a sign and a magnitude too. A quantised weight whose magnitude fills the type, as -8
// does at 4 bits, therefore needs one bit more. Differential cells hold the sign at no cost.
static int weight_bits(const Program *program, const MatrixUse *use) {
    int bits = program_type_bits(program, use->weight_type);
    const ValueType *type = program_type(program, use->weight_type);
    if (use->has_computed_weights && type && type->scale != 0 && bits > 1)
        return dac_bits(program, use->weight_type) + (type_least(type) >= 0);
    if (!program->types.count || bits == 1 || bits >= MAX_CODE_BITS)
        return bits;
    return bits + (greatest_multiple(&program->matrices.at[use->matrix], (1 << bits) - 1) >= 1 << (bits - 1));
}

Codings codings_new(Arena *arena, const Program *program, const Device *device, const Dataflow *dataflow,
                    int threads) {
    Codings codings = {program, device, .numbers = NEW(arena, int, dataflow->uses.count)};
    Interner keys = {.arena = arena};
    ARRAY(NumberWidths) widths = {0};
    ARRAY(bool *) chosen = {0};
    for (int i = 0; i < dataflow->uses.count; i++) {
        const MatrixUse *use = &dataflow->uses.at[i];
        NumberWidths own = {weight_bits(program, use), dac_bits(program, use->input_type),
                            program_type_bits(program, use->weight_type)};
        if ((codings.numbers[i] = intern(&keys, &own, sizeof own)) == widths.count) {
            PUSH(arena, widths, own);
            PUSH(arena, chosen, NEW(arena, bool, program->matrices.count));
        }
        ITEM(chosen, codings.numbers[i])[use->matrix] = true;
    }
    for (int i = 0; i < widths.count; i++)
        PUSH(arena, codings.distinct,
             weight_coding(arena, program, device, widths.at[i], chosen.at[i], threads));
    return codings;
}
