// What belongs to no layer is a row of its own, so both breakdowns of a figure have the same total.
#include "inspect/breakdown.h"

#include "inspect/census.h"

static Sheet parts_sheet(Arena *arena, bool by_layer, const char *figure) {
    return sheet_new(arena, arena_printf(arena, "%s %s", by_layer ? "layer" : "component", figure));
}

static void add_part(Sheet *sheet, const char *name, double value) {
    if (value > 1e-9) // less is only what rounding left of a difference
        ROW(sheet, TEXT(name), REAL(value, 6));
}

static void add_rest(Sheet *sheet, const char *name, double whole) {
    for (int row = 0; row < sheet_rows(sheet); row++)
        whole -= sheet_row(sheet, row)[1].number;
    add_part(sheet, name, whole);
}

static const char *layer_name(const Census *census, int layer) {
    return layer == NO_LAYER ? "(no layer)" : census->names[layer];
}

Sheet break_down_energy(Arena *arena, const Inspected *inspected, bool by_layer) {
    Sheet sheet = parts_sheet(arena, by_layer, "energy_uj");
    Census census = census_take(arena, inspected);
    double divisor = 1e6 * inspected_samples_per_round(inspected); // from a round's pJ to a sample's uJ
    for (int account = 0; !by_layer && account < ENERGY_COUNT; account++)
        add_part(&sheet, account_names[account], census.timing->total.pj[account] / divisor);
    for (int layer = NO_LAYER; by_layer && layer < inspected->layers.count; layer++)
        add_part(&sheet, layer_name(&census, layer), usage_pj(&census.timing->layers[layer]) / divisor);
    add_rest(&sheet, "(static)", usage_pj(&census.timing->total) / divisor);
    return sheet;
}

// A layer has its crossbars, each with its own converters and buffer.
Sheet break_down_area(Arena *arena, const Inspected *inspected, bool by_layer) {
    Sheet sheet = parts_sheet(arena, by_layer, "area_mm2");
    const Chip *chip = inspected->chip;
    ComponentTable components = chip_components(chip);
    double crossbars_mm2 = 0;
    for (int i = 0; i < COMPONENT_COUNT; i++) {
        double mm2 = component_total(chip, &components.at[i]) * components.at[i].area.value / 1e6;
        crossbars_mm2 += i <= COMPONENT_BUFFER ? mm2 : 0;
        if (!by_layer)
            add_part(&sheet, components.at[i].name, mm2);
    }
    if (!by_layer)
        return sheet;
    Census census = census_take(arena, inspected);
    for (int layer = NO_LAYER; layer < inspected->layers.count; layer++)
        add_part(&sheet, layer_name(&census, layer),
                 crossbars_mm2 * (double)census.layers[layer].crossbars / chip->cores / chip->crossbars);
    add_rest(&sheet, "(unused crossbars)", crossbars_mm2);
    add_rest(&sheet, "(rest of the chip)", chip_area(chip).mm2);
    return sheet;
}

// Cores work side by side, so a sample's latency is broken down as the mean over the cores in use. A program
// is simulated for all of the sample's rounds. An estimate covers one round, which is then counted for each.
Sheet break_down_time(Arena *arena, const Inspected *inspected, bool by_layer) {
    Sheet sheet = parts_sheet(arena, by_layer, "time_us");
    Census census = census_take(arena, inspected);
    int rounds = inspected_rounds_per_sample(inspected), repeats = inspected->program ? 1 : rounds;
    const Timing *timing = inspected->program && rounds > 1
                               ? time_program(arena, inspected->program, (TimingOptions){.rounds = rounds})
                               : census.timing;
    double scale = repeats / fmax(census.used_cores, 1);
    for (int activity = 0; !by_layer && activity < ACTIVITY_COUNT; activity++)
        add_part(&sheet, activity_names[activity], us_of(timing->total.time[activity]) * scale);
    for (int layer = NO_LAYER; by_layer && layer < inspected->layers.count; layer++)
        add_part(&sheet, layer_name(&census, layer), us_of(usage_working(&timing->layers[layer])) * scale);
    add_rest(&sheet, by_layer ? "(idle)" : "finished", us_of(timing->latency) * repeats);
    return sheet;
}
