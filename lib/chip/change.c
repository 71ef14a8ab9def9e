// Changes a chip as the command line asks.
#include "base/number.h"
#include "chip/cost.h"
#include "chip/figures.h"
#include "chip/laws.h"
#include "chip/network.h"

static void finish_change(Arena *arena, Chip *chip, const char *source) {
    if (!chip->description_is_set)
        chip->description = ""; // the file's is of the chip as it was
    chip_complete_design(chip, source);
    figures_follow(arena, chip, source);
}

// ---- Sizes

static int scaled(int count, int64_t to, int from) {
    return (int)MIN(ceil_div(count * to, from), to);
}

void chip_fit_columns(Arena *arena, Chip *chip, int weights, int bits) {
    int64_t needed = chip->by_components ? (int64_t)weights * cells_per_weight(chip, bits)
                                         : ceil_div((int64_t)weights * bits, chip->cell_bits);
    int cells = checked_int(needed, "the crossbar's width");
    chip->adc_count = scaled(chip->adc_count, cells, chip->crossbar_cells);
    chip->crossbar_cells = cells;
    finish_change(arena, chip, chip->name);
}

void chip_resize(Arena *arena, Chip *chip, int cores, int crossbar_size, int crossbars) {
    chip->cores = cores ? cores : chip->cores;
    chip->crossbars = crossbars ? crossbars : chip->crossbars;
    if (crossbar_size) {
        chip->dac_count = scaled(chip->dac_count, crossbar_size, chip->crossbar_rows);
        chip->crossbar_rows = crossbar_size;
        chip_fit_columns(arena, chip, crossbar_size, CHAR_BIT);
    } else if (cores || crossbars) {
        finish_change(arena, chip, chip->name);
    }
}

// ---- Assignments

// Whether the enclosing function's `member` is this one.
#define IS(name) (member == offsetof(Chip, name))

static bool is_mesh_cost(size_t member) {
    return IS(hop.ns) || IS(hop.pj) || IS(global_hops);
}

bool chip_keeps_network(Arena *arena, Strings assignments) {
    EACH (assignment, assignments) {
        size_t member = settings_assign(arena, &chip_settings, &(Chip){0}, *assignment)->offset;
        if (is_mesh_cost(member) || IS(network_file))
            return false;
    }
    return true;
}

// NULL if the key matters on this chip, whose figures need not be up to date.
static const char *why_no_effect(Arena *arena, const Chip *chip, size_t member) {
    if (member >= offsetof(Chip, unused) && member < offsetof(Chip, unused) + sizeof chip->unused)
        return "no simulator charges for it; a chip file may hold it, for pimsim-nn";
    if (IS(estimated_keys) || IS(scaled_keys))
        return "the tools write it";
    if (!chip->for_data_sheet && (IS(weight_bits) || IS(activation_bits)))
        return "only pimchip reads it; give the width with --bits";
    if (!chip->for_data_sheet && IS(endurance) && !can_write_crossbars(chip))
        return "this chip states no row_write_latency or cell_write_energy, so no program writes its "
               "crossbars";
    if (!chip->by_components && (IS(cell_static_mw) || IS(dac_static_mw) || IS(hold_static_mw) ||
                                 IS(adc_static_mw) || IS(adder_static_mw) || IS(buffer_static_mw)))
        return "crossbars leak only on a chip that is described by components";
    if (IS(window_ms) && chip->runs_once)
        return "programs loop only if sim_mode is 0";
    if ((IS(mesh_rows) || IS(mesh_columns)) && chip->link_rows.count)
        return "links come from the network file; set hop_latency too, which drops it";
    if ((IS(mesh_rows) || IS(mesh_columns)) && (int64_t)chip->mesh_rows * chip->mesh_columns < chip->cores)
        return arena_printf(arena, "it has no room for %d cores", chip->cores);
    if (figure_is_computed(chip, member))
        return "a later key states the same figure in other units";
    return NULL;
}

static Cost hop_law(const Chip *chip) {
    return (Cost){figure_law(chip, offsetof(Chip, hop.ns)), figure_law(chip, offsetof(Chip, hop.pj))};
}

void chip_set_all(Arena *arena, Chip *chip, Strings assignments) {
    if (!assignments.count)
        return;
    Cost before = hop_law(chip);
    size_t *members = NEW(arena, size_t, assignments.count);
    const char *source = "";
    bool has_new_table = false;
    for (int i = 0; i < assignments.count; i++) {
        size_t member = members[i] = settings_assign(arena, &chip_settings, chip, assignments.at[i])->offset;
        source = arena_printf(arena, "%s%s%s", source, i ? " " : "", assignments.at[i]);
        figure_assigned(chip, member);
        chip->description_is_set |= IS(description);
        if (is_mesh_cost(member))
            chip->network_file = "";
        if (is_mesh_cost(member) || IS(network_file)) {
            chip_load_network(arena, chip, chip->network_file);
            has_new_table = chip->link_rows.count;
        }
    }
    for (int i = 0; i < assignments.count; i++) {
        const char *reason = why_no_effect(arena, chip, members[i]);
        REQUIRE(!reason, "%s would have no effect: %s", assignments.at[i], reason);
    }
    finish_change(arena, chip, source);
    Cost after = hop_law(chip);
    if (!has_new_table)
        network_scale(arena, chip, (Cost){after.ns / before.ns, after.pj / before.pj});
}

void chip_set(Arena *arena, Chip *chip, const char *assignment) {
    chip_set_all(arena, chip, (Strings){&assignment, 1, 1});
}
