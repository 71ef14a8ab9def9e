// Prints the table of components and the totals, for a person or as JSON.
#include "chip/datasheet.h"

#include "base/number.h"
#include "base/printable.h"
#include "chip/components.h"
#include "chip/cost.h"

#define QUANTITY(member) ((Quantity){chip->member, offsetof(Chip, member)})

static double total_mm2(const Chip *chip, const Component *component) {
    return component_total(chip, component) * component->area.value / 1e6;
}

// ---- For a person

static const char *marked(Arena *arena, const Chip *chip, Quantity quantity) {
    static const char *const marks[] = {
        [ORIGIN_STATED] = "", [ORIGIN_SCALED] = "*", [ORIGIN_ESTIMATED] = "~"};
    if (!quantity.member)
        return "-";
    return arena_printf(arena, quantity.value >= 1e4 && quantity.value < 1e9 ? "%s%.0f" : "%s%.4g",
                        marks[figure_origin(chip, quantity.member)], quantity.value);
}

static void print_design(Arena *arena, DataSheet sheet, FILE *file) {
    const Chip *chip = sheet.chip;
    fprintf(file, "chip        %s\n", printable(arena, chip->name));
    if (*chip->description)
        fprintf(file, "            %s\n", printable(arena, chip->description));
    fprintf(file, "technology  %s nm, %s V, %s cells%s\n", marked(arena, chip, QUANTITY(node)),
            marked(arena, chip, QUANTITY(supply)), cell_kind_names[chip->cell_kind],
            chip->by_components ? "" : "; time and energy by pimsim-nn's defaults and rules");
    fprintf(file, "cores       %d, each with %d crossbars of %d x %d %d-bit cells and %g KiB\n", chip->cores,
            chip->crossbars, chip->crossbar_rows, chip->crossbar_cells, chip->cell_bits,
            (double)chip->local_bytes / 1024);
    fprintf(file, "converters  %d x %d-bit DAC and %d x %d-bit ADC for each crossbar\n", chip->dac_count,
            chip->dac_bits, chip->adc_count, chip->adc_bits);
    fprintf(file, "            ADCs of %d bits would lose nothing\n", lossless_adc_bits(chip));
    fprintf(file, "writing     %s ns a row, %s pJ a cell, %s times\n",
            marked(arena, chip, QUANTITY(row_write_ns)), marked(arena, chip, QUANTITY(cell_write_pj)),
            marked(arena, chip, QUANTITY(endurance)));
}

static void print_totals(DataSheet sheet, const Peak *peak, FILE *file) {
    const Chip *chip = sheet.chip;
    Area area = chip_area(chip);
    fprintf(file, "\nwith %d-bit weights and %d-bit activations\n", sheet.weight_bits, sheet.activation_bits);
    fprintf(file, "capacity    %.0f weights\n", peak->weights);
    fprintf(file, "product     %.5g ns\n", ns_of(work_matrix(chip, sheet.activation_bits).time));
    fprintf(file, "area        %.4g mm2, of which %.0f%% is estimated%s\n", area.mm2,
            percent(area.estimated_mm2, area.mm2),
            chip->global.area ? "" : "; global memory is not on the chip");
    fprintf(file, "peak        %.4g TOPS, %.4g TOPS/W, %.4g TOPS/mm2\n", peak->tops,
            1000 * peak->tops / peak->mw, peak->tops / area.mm2);
    fprintf(file, "power       %.4g W at the peak, of which %.4g W is static\n", peak->mw / 1000,
            static_mw(chip, chip->cores) / 1000);
}

static void print_components(Arena *arena, const Chip *chip, const Peak *peak, FILE *file) {
    ComponentTable table = chip_components(chip);
    double mm2 = chip_area(chip).mm2;
    fprintf(file, "\n%-13s %10s %6s %6s %10s %10s %10s %7s  %s\n", "component", "count", "area", "power",
            "um2", "static mW", "pJ", "ns", "for a");
    for (int i = 0; i < COMPONENT_COUNT; i++) {
        const Component *component = &table.at[i];
        if (!component->count)
            continue;
        fprintf(file, "%-13s %10.0f %5.1f%% %5.1f%% %10s %10s %10s %7s  %s\n", component->name,
                component_total(chip, component), percent(total_mm2(chip, component), mm2),
                percent(peak->component_mw[i], peak->mw), marked(arena, chip, component->area),
                marked(arena, chip, component->leakage), marked(arena, chip, component->energy),
                marked(arena, chip, component->delay), component->energy.member ? component->operation : "-");
    }
    fputs("\n~ estimated, * scaled from a figure stated for another design; the rest is stated\n", file);
}

// pimsim-nn's default for every energy is 0, which makes TOPS/W look far better than it is.
static void print_free_components(const Chip *chip, FILE *file) {
    ComponentTable table = chip_components(chip);
    int printed = 0;
    for (const Component *component = table.at; component < table.at + COMPONENT_COUNT; component++)
        if (component->energy.member && !component->energy.value)
            fprintf(file, "%s%s", printed++ ? ", " : "no energy   ", component->name);
    if (printed)
        fputc('\n', file);
}

void data_sheet_print(Arena *arena, DataSheet sheet, FILE *file) {
    Peak peak = chip_peak(sheet.chip, sheet.weight_bits, sheet.activation_bits);
    print_design(arena, sheet, file);
    print_totals(sheet, &peak, file);
    print_free_components(sheet.chip, file);
    print_components(arena, sheet.chip, &peak, file);
}

// ---- For scripts

typedef struct {
    const char *key;
    Quantity quantity;
} Entry;

// Their values, and then an object of their origins.
static void print_entries(FILE *file, const Chip *chip, const char *before, const Entry *entries, int count) {
    for (int i = 0; i < count; i++)
        json_print_real_member(file, before, entries[i].key, entries[i].quantity.value);
    fprintf(file, "%s\"origins\": {", before);
    for (int i = 0, printed = 0; i < count; i++)
        if (entries[i].quantity.member)
            json_print_text_member(file, printed++ ? ", " : "", entries[i].key,
                                   origin_names[figure_origin(chip, entries[i].quantity.member)]);
    fputc('}', file);
}

static void print_json_components(const Chip *chip, const Peak *peak, FILE *file) {
    ComponentTable table = chip_components(chip);
    fputs(",\n  \"components\": {", file);
    for (int i = 0; i < COMPONENT_COUNT; i++) {
        const Component *component = &table.at[i];
        const Entry entries[] = {{"area_um2", component->area},
                                 {"static_mw", component->leakage},
                                 {"energy_pj", component->energy},
                                 {"delay_ns", component->delay}};
        fprintf(file, "%s\n    \"%s\": ", i ? "," : "", component->name);
        json_print_real_member(file, "{", "count", component_total(chip, component));
        json_print_real_member(file, ", ", "area_mm2", total_mm2(chip, component));
        json_print_real_member(file, ", ", "peak_power_mw", peak->component_mw[i]);
        print_entries(file, chip, ", ", entries, LENGTH(entries));
        fputc('}', file);
    }
    fputs("\n  }", file);
}

void data_sheet_print_json(DataSheet sheet, FILE *file) {
    const Chip *chip = sheet.chip;
    const char *next = ",\n  ";
    Peak peak = chip_peak(chip, sheet.weight_bits, sheet.activation_bits);
    Area area = chip_area(chip);
    const Entry entries[] = {{"node_nm", QUANTITY(node)},
                             {"supply_v", QUANTITY(supply)},
                             {"row_write_ns", QUANTITY(row_write_ns)},
                             {"cell_write_pj", QUANTITY(cell_write_pj)},
                             {"cell_endurance", QUANTITY(endurance)}};
    json_print_text_member(file, "{\n  ", "chip", chip->name);
    json_print_real_member(file, next, "weight_bits", sheet.weight_bits);
    json_print_real_member(file, next, "activation_bits", sheet.activation_bits);
    json_print_real_member(file, next, "weights", peak.weights);
    json_print_real_member(file, next, "product_ns", ns_of(work_matrix(chip, sheet.activation_bits).time));
    json_print_real_member(file, next, "area_mm2", area.mm2);
    json_print_real_member(file, next, "estimated_area_mm2", area.estimated_mm2);
    json_print_real_member(file, next, "peak_tops", peak.tops);
    json_print_real_member(file, next, "peak_tops_per_w", 1000 * peak.tops / peak.mw);
    json_print_real_member(file, next, "peak_tops_per_mm2", peak.tops / area.mm2);
    json_print_real_member(file, next, "peak_power_mw", peak.mw);
    json_print_real_member(file, next, "static_power_mw", static_mw(chip, chip->cores));
    json_print_real_member(file, next, "lossless_adc_bits", lossless_adc_bits(chip));
    json_print_text_member(file, next, "cell_type", cell_kind_names[chip->cell_kind]);
    print_entries(file, chip, next, entries, LENGTH(entries));
    print_json_components(chip, &peak, file);
    fputs("\n}\n", file);
}
