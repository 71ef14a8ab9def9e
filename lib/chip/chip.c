// Loads, changes, checks and prints a chip. The file's keys and the stream's records both expand from keys.h.
#include "chip/chip.h"

#include "base/number.h"
#include "base/settings.h"
#include "chip/network.h"

#include <math.h>

static const BuiltIn built_in_chips[] = {
#include "chips.inc"
    {0}};

#define KEY(section, type, member, key, ...) \
    {section key, SETTING_##type, offsetof(Chip, member), __VA_ARGS__},
// clang-format off
static const Setting keys[] = {
    FILE_KEYS(KEY, "")
    CHIP_KEYS(KEY, "chip_config.")
    CORE_KEYS(KEY, "chip_config.core_config.")
    MATRIX_KEYS(KEY, "chip_config.core_config.matrix_config.")
    LOCAL_KEYS(KEY, "chip_config.core_config.local_memory_config.")
    GLOBAL_KEYS(KEY, "chip_config.global_memory_config.")
    NETWORK_KEYS(KEY, "chip_config.network_config.")
    SIM_KEYS(KEY, "sim_config.")
};
// clang-format on
static const Settings settings = {keys, LENGTH(keys)};

#define MEMBER(section, type, member, key, ...) FIELD(Chip, member, key, FIELD_##type),
#define SECTION(kind, ...) \
    FIELD(Chip, name, kind, FIELD_RECORD, .schema = &(const Schema)SCHEMA(Chip, __VA_ARGS__))
_Static_assert(offsetof(Chip, name) == 0, "each section's record is laid over the whole Chip");

static const Schema link_row_schema =
    SCHEMA(LinkRow, FIELD(LinkRow, runs, "runs", FIELD_INTS), FIELD(LinkRow, ns, "ns", FIELD_REALS),
           FIELD(LinkRow, pj, "pj", FIELD_REALS), FIELD(LinkRow, to_global.ns, "global_ns", FIELD_REAL),
           FIELD(LinkRow, to_global.pj, "global_pj", FIELD_REAL));

const Schema chip_schema = SCHEMA(
    Chip,
    SECTION("chip", FIELD(Chip, name, "name", FIELD_TEXT), FIELD(Chip, grows, "grows", FIELD_BOOL),
            FILE_KEYS(MEMBER, ) CHIP_KEYS(MEMBER, )),
    SECTION("chip_core", CORE_KEYS(MEMBER, )), SECTION("chip_matrix", MATRIX_KEYS(MEMBER, )),
    SECTION("chip_local_memory", LOCAL_KEYS(MEMBER, )), SECTION("chip_global_memory", GLOBAL_KEYS(MEMBER, )),
    SECTION("chip_network", NETWORK_KEYS(MEMBER, )), SECTION("chip_sim", SIM_KEYS(MEMBER, )),
    FIELD(Chip, link_rows, "chip_links", FIELD_LIST, .schema = &link_row_schema, .numbered = true));

// A successive-approximation ADC: its time grows with its bits, and its energy with its steps.
static void derive_adc(Chip *chip, const char *source) {
    enum { USUAL_ADC_BITS = 8 };
    chip->adc_bits = chip->adc_bits ? chip->adc_bits : USUAL_ADC_BITS;
    int cycles = chip->adc_cycles < 0 ? 1 : chip->adc_cycles;
    if (chip->adc_cycles_per_bit)
        cycles = (int)ceil(chip->adc_cycles_per_bit * chip->adc_bits);
    double mw = MAX(chip->adc_mw, 0);
    if (chip->adc_step_pj)
        mw = ldexp(chip->adc_step_pj, chip->adc_bits) / (MAX(cycles, 1) * chip->matrix_period);
    REQUIRE(chip->adc_cycles < 0 || chip->adc_cycles == cycles,
            "%s: adc_latency_cycle is %d, but adc_cycles_per_bit makes it %d; remove one of the two", source,
            chip->adc_cycles, cycles);
    REQUIRE(chip->adc_mw < 0 || fabs(chip->adc_mw - mw) <= 1e-9 * mw,
            "%s: adc_dynamic_power is %g, but adc_step_energy makes it %g; remove one of the two", source,
            chip->adc_mw, mw);
    chip->adc_cycles = cycles;
    chip->adc_mw = mw;
}

static void forget_derived(Chip *chip) {
    if (chip->adc_cycles_per_bit)
        chip->adc_cycles = -1;
    if (chip->adc_step_pj)
        chip->adc_mw = -1;
}

static void complete(Chip *chip, const char *source) {
    settings_check(&settings, chip, source);
    derive_adc(chip, source);
    settings_check(&settings, chip, source);
    REQUIRE(chip->global_id == chip->core_global_id, "%s: the two global_memory_switch_id keys differ",
            source);
    REQUIRE(chip->global_id < 0 || chip->global_id >= chip->cores,
            "%s: global_memory_switch_id is %d, which is also a core", source, chip->global_id);
    if ((int64_t)chip->mesh_rows * chip->mesh_columns < chip->cores) {
        chip->mesh_columns = (int)ceil(sqrt(chip->cores));
        chip->mesh_rows = (int)ceil_div(chip->cores, chip->mesh_columns);
    }
}

void chip_verify(Chip *chip, const char *source) {
    complete(chip, source);
    if (chip->link_rows.count)
        network_expand(arena_new(NULL), chip, source);
}

void chip_load_network(Arena *arena, Chip *chip, const char *path) {
    chip->link_rows.count = 0;
    if (*path)
        network_load(arena, chip, path);
    network_expand(arena, chip, chip->name);
}

Chip *chip_parse(Arena *arena, const char *name, const char *text) {
    Chip *chip = NEW(arena, Chip, 1);
    chip->name = name;
    settings_parse(arena, &settings, chip, name, text);
    complete(chip, name);
    return chip;
}

static bool is_mesh_cost(size_t member) {
    return member == offsetof(Chip, hop.ns) || member == offsetof(Chip, hop.pj) ||
           member == offsetof(Chip, global_hops);
}

bool chip_keeps_network(Arena *arena, Strings assignments) {
    EACH (assignment, assignments) {
        size_t member = settings_assign(arena, &settings, &(Chip){0}, *assignment)->offset;
        if (is_mesh_cost(member) || member == offsetof(Chip, network_file))
            return false;
    }
    return true;
}

Chip *chip_load(Arena *arena, const char *file_or_name) {
    return chip_load_for(arena, file_or_name, (Strings){0});
}

Chip *chip_load_for(Arena *arena, const char *file_or_name, Strings assignments) {
    const char *path = file_or_name ? file_or_name : "default";
    Chip *chip = chip_parse(arena, path, settings_text(arena, path, built_in_chips, "chip"));
    const char *network = chip->network_file;
    int directory = *network && *network != '/' ? (int)(basename(path) - path) : 0;
    if (chip_keeps_network(arena, assignments))
        chip_load_network(arena, chip, arena_printf(arena, "%.*s%s", directory, path, network));
    chip->name = basename(path); // so that a stream does not depend on where the file lies
    return chip;
}

static int scaled(int count, int64_t to, int from) {
    return (int)MIN(ceil_div(count * to, from), to);
}

// The file's description is of the chip as it was.
static void drop_description(Chip *chip) {
    if (!chip->description_is_set)
        chip->description = "";
}

void chip_fit_columns(Chip *chip, int weights, int bits) {
    int cells = checked_int(ceil_div((int64_t)weights * bits, chip->cell_bits), "the crossbar's width");
    chip->adc_count = scaled(chip->adc_count, cells, chip->crossbar_cells);
    chip->crossbar_cells = cells;
    complete(chip, chip->name);
}

void chip_resize(Arena *arena, Chip *chip, int cores, int crossbar_size, int crossbars) {
    (void)arena;
    if (cores || crossbar_size || crossbars)
        drop_description(chip);
    chip->cores = cores ? cores : chip->cores;
    chip->crossbars = crossbars ? crossbars : chip->crossbars;
    if (crossbar_size) {
        chip->dac_count = scaled(chip->dac_count, crossbar_size, chip->crossbar_rows);
        chip->crossbar_rows = crossbar_size;
        chip_fit_columns(chip, crossbar_size, CHAR_BIT);
    }
    complete(chip, chip->name);
}

void chip_set(Arena *arena, Chip *chip, const char *assignment) {
    size_t member = settings_assign(arena, &settings, chip, assignment)->offset;
    chip->description_is_set |= member == offsetof(Chip, description);
    drop_description(chip);
    if (member == offsetof(Chip, adc_cycles))
        chip->adc_cycles_per_bit = 0;
    if (member == offsetof(Chip, adc_mw))
        chip->adc_step_pj = 0;
    bool asks_for_mesh = is_mesh_cost(member);
    if (asks_for_mesh)
        chip->network_file = "";
    if (asks_for_mesh || member == offsetof(Chip, network_file))
        chip_load_network(arena, chip, chip->network_file);
    forget_derived(chip);
    complete(chip, assignment);
}

void chip_print(const Chip *chip, FILE *file) {
    Chip copy = *chip;
    forget_derived(&copy);
    settings_print(&settings, &copy, file);
}

void chip_print_compiled(const Chip *chip, const char *network_file, FILE *file) {
    Chip copy = *chip;
    copy.runs_once = true;
    copy.network_file = network_file;
    settings_print(&settings, &copy, file);
}

void chip_list(FILE *file) {
    settings_list(file, built_in_chips);
}
