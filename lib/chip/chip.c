// Loads, checks and prints a chip. The file's keys and the stream's records both expand from keys.h.
#include "base/number.h"
#include "chip/figures.h"
#include "chip/network.h"

#include <math.h>
#include <strings.h>

static const BuiltIn built_in_chips[] = {
#include "chips.inc"
    {0}};

#define KEY(section, type, member, key, ...) \
    {section key, SETTING_##type, offsetof(Chip, member), __VA_ARGS__},
// clang-format off
static const Setting keys[] = {
    FILE_KEYS(KEY, "")
    TECHNOLOGY_OPTIONS(KEY, "technology.")
    DATA_SHEET_OPTIONS(KEY, "data_sheet.")
    CHIP_KEYS(KEY, "chip_config.")
    CORE_KEYS(KEY, "chip_config.core_config.")
    CORE_OPTIONS(KEY, "chip_config.core_config.")
    MATRIX_KEYS(KEY, "chip_config.core_config.matrix_config.")
    MATRIX_OPTIONS(KEY, "chip_config.core_config.matrix_config.")
    LOCAL_KEYS(KEY, "chip_config.core_config.local_memory_config.")
    MEMORY_OPTIONS(KEY, "chip_config.core_config.local_memory_config.", local)
    GLOBAL_KEYS(KEY, "chip_config.global_memory_config.")
    MEMORY_OPTIONS(KEY, "chip_config.global_memory_config.", global)
    NETWORK_KEYS(KEY, "chip_config.network_config.")
    NETWORK_OPTIONS(KEY, "chip_config.network_config.")
    SIM_KEYS(KEY, "sim_config.")
    ORIGIN_OPTIONS(KEY, "origins.")
};
// clang-format on
const Settings chip_settings = {keys, LENGTH(keys)};

const Setting *chip_key(size_t member) {
    const Setting *key = keys;
    while (key->offset != member)
        key++;
    return key;
}

#define MEMBER(section, type, member, key, ...) FIELD(Chip, member, key, FIELD_##type),
#define OPTION(section, type, member, key, ...) FIELD(Chip, member, key, FIELD_##type, .optional = true),
#define SECTION(kind, ...) \
    FIELD(Chip, name, kind, FIELD_RECORD, .schema = &(const Schema)SCHEMA(Chip, __VA_ARGS__))
_Static_assert(offsetof(Chip, name) == 0, "each section's record is laid over the whole Chip");

static const Schema link_row_schema =
    SCHEMA(LinkRow, FIELD(LinkRow, runs, "runs", FIELD_INTS), FIELD(LinkRow, ns, "ns", FIELD_REALS),
           FIELD(LinkRow, pj, "pj", FIELD_REALS), FIELD(LinkRow, to_global.ns, "global_ns", FIELD_REAL),
           FIELD(LinkRow, to_global.pj, "global_pj", FIELD_REAL));

// clang-format off
const Schema chip_schema = SCHEMA(
    Chip,
    SECTION("chip", FIELD(Chip, name, "name", FIELD_TEXT), FIELD(Chip, grows, "grows", FIELD_BOOL),
            FILE_KEYS(MEMBER, ) CHIP_KEYS(MEMBER, )
            TECHNOLOGY_OPTIONS(OPTION, ) DATA_SHEET_OPTIONS(OPTION, ) ORIGIN_OPTIONS(OPTION, )),
    SECTION("chip_core", CORE_KEYS(MEMBER, ) CORE_OPTIONS(OPTION, )),
    SECTION("chip_matrix", MATRIX_KEYS(MEMBER, ) MATRIX_OPTIONS(OPTION, )),
    SECTION("chip_local_memory", LOCAL_KEYS(MEMBER, ) MEMORY_OPTIONS(OPTION, , local)),
    SECTION("chip_global_memory", GLOBAL_KEYS(MEMBER, ) MEMORY_OPTIONS(OPTION, , global)),
    SECTION("chip_network", NETWORK_KEYS(MEMBER, ) NETWORK_OPTIONS(OPTION, )),
    SECTION("chip_sim", SIM_KEYS(MEMBER, )),
    FIELD(Chip, link_rows, "chip_links", FIELD_LIST, .schema = &link_row_schema, .numbered = true));
// clang-format on

const char *const cell_kind_names[] = {"rram", "pcm", "sram"};

static CellKind cell_kind_named(const char *name, const char *source) {
    for (int kind = 0; kind < LENGTH(cell_kind_names); kind++)
        if (!*name || !strcasecmp(name, cell_kind_names[kind]))
            return kind;
    die("%s: cell_type is '%s', but must be rram, pcm or sram", source, name);
}

void chip_complete_design(Chip *chip, const char *source) {
    settings_check(&chip_settings, chip, source);
    chip->cell_kind = cell_kind_named(chip->cell_type, source);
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
    // The chip keeps strings and links from this arena for the whole run.
    Arena *arena = arena_new(NULL);
    bool given[LENGTH(keys)];
    for (int i = 0; i < LENGTH(keys); i++)
        given[i] = setting_is_stated(&keys[i], chip);
    chip_complete_design(chip, source);
    figures_calibrate(arena, chip, given, source);
    if (chip->link_rows.count)
        network_expand(arena, chip, source);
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
    const bool *given = settings_parse(arena, &chip_settings, chip, name, text);
    if (!given[chip_key(offsetof(Chip, by_components)) - keys])
        chip->by_components = chip->node || chip->supply || *chip->cell_type;
    if (!given[chip_key(offsetof(Chip, runs_once)) - keys])
        chip->runs_once = chip->by_components;
    chip_complete_design(chip, name);
    figures_calibrate(arena, chip, given, name);
    return chip;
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

// Estimates are left out, so that they follow the file when it is edited.
static void print(const Chip *chip, bool for_pimsim_nn, FILE *file) {
    Setting printed[LENGTH(keys)];
    int count = 0;
    for (const Setting *key = keys; key < keys + LENGTH(keys); key++)
        if (!figure_is_computed(chip, key->offset) || (for_pimsim_nn && figure_is_pimsim_nn(key->offset)))
            printed[count++] = *key;
    settings_print(&(Settings){printed, count}, chip, file);
}

void chip_print(const Chip *chip, FILE *file) {
    Chip copy = *chip;
    copy.estimated_keys = copy.scaled_keys = "";
    print(&copy, false, file);
}

void chip_print_compiled(const Chip *chip, const char *network_file, FILE *file) {
    Arena *arena = arena_new(NULL);
    Chip copy = *chip;
    copy.estimated_keys = figures_estimated(arena, chip, true);
    copy.runs_once = true;
    copy.network_file = network_file;
    print(&copy, true, file);
    arena_free(arena);
}

void chip_list(FILE *file) {
    settings_list(file, built_in_chips);
}
