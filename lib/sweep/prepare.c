// work/ is first built and checked as a draft, so a mistake on the command line leaves the folder as it was.
#include "sweep/prepare.h"

#include "base/files.h"
#include "base/intern.h"
#include "base/scratch.h"
#include "driver/compile.h"
#include "driver/inputs.h"
#include "sweep/measure.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    Arena *arena;
    const char *path; // a temporary folder, laid out like the sweep's
    Strings files;    // relative to `path`
    Interner originals;
    Strings copies; // in step with `originals`
} DraftFolder;

// Lists a new file, and returns where to write it.
static const char *add_file(DraftFolder *draft, const char *name) {
    const char *path = arena_printf(draft->arena, "%s/%s", draft->path, name);
    PUSH(draft->arena, draft->files, name);
    make_parents(draft->arena, path);
    return path;
}

// ---- Copying

// The copy of a chip file names a copy of its network file.
static void copy_network(DraftFolder *draft, const char *original, const char *copy) {
    const char *path = arena_printf(draft->arena, "%s/%s", draft->path, copy);
    json_t *tree = chip_tree(draft->arena, path, original);
    const char *network = network_path(draft->arena, tree, original);
    if (network) {
        const char *name = arena_printf(draft->arena, "%s.network", copy);
        copy_file(network, add_file(draft, name));
        json_string_set(network_entry(tree), basename(name));
        if (json_dump_file(tree, path, JSON_INDENT(2)))
            die_errno("%s", path);
    }
    json_decref(tree);
}

// The copy keeps the original's name, which reports show, with '_' for any character that a remote shell
// might interpret.
static const char *copy_of(DraftFolder *draft, const char *original, bool is_chip) {
    int number = intern(&draft->originals, original, strlen(original));
    if (number < draft->copies.count)
        return draft->copies.at[number];
    char *copy = arena_printf(draft->arena, "work/%d/%s", number, basename(original));
    for (char *at = copy; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("/._-", *at))
            *at = '_';
    PUSH(draft->arena, draft->copies, copy);
    copy_file(original, add_file(draft, copy));
    if (is_chip)
        copy_network(draft, original, copy);
    return copy;
}

// Models are imported here and now, so onnx2spat's files need no copies.
static void copy_files(DraftFolder *draft, Axis *axis) {
    if (!axis->option || receiver_of(axis->option) == STAGE_SPAT)
        return;
    EACH (level, axis->levels) {
        NamedFile file = file_of(draft->arena, (Argument){axis->option, level->value});
        if (file.path)
            level->value =
                arena_printf(draft->arena, "%s%s%s", file.before,
                             copy_of(draft, file.path, !strcmp(axis->option->name, "chip")), file.after);
    }
}

// ---- Finding mistakes before any point runs

static _Noreturn void exit_as(Outcome outcome) {
    fputs(outcome.messages, stderr);
    if (outcome.reason && outcome.status >= STATUS_TIMEOUT)
        notice("%s", outcome.reason);
    exit(outcome.status == STATUS_USAGE ? STATUS_USAGE : 1);
}

// The first point, and those that differ from it in one option of the tool. A clash is between two options,
// so these few points show it.
static Ints points_to_probe(Arena *arena, const Grid *grid, int tool) {
    Ints points = {0};
    PUSH(arena, points, 0);
    EACH (axis, grid->axes)
        for (int level = 1; axis->option && receiver_of(axis->option) == tool && level < axis->levels.count;
             level++)
            PUSH(arena, points, level * grid_stride(grid, axis));
    return points;
}

// With `query`, the tool checks its options and stops. Bad usage ends the sweep. A design that the tool
// refuses is only a row with a reason, unless it refuses them all, as it does for a mistyped key.
static void probe(const DraftFolder *draft, const Grid *grid, int tool, const char *query) {
    Ints points = points_to_probe(draft->arena, grid, tool);
    int refused = 0;
    EACH (point, points) {
        Command command = tool_command(draft->arena, tool, point_arguments(draft->arena, grid, *point));
        ADD_WORDS(draft->arena, &command, query);
        Outcome outcome =
            run_command(draft->arena, (Pipeline){.captures = true, .folder = draft->path}, command);
        refused += outcome.status != 0;
        if (outcome.status == STATUS_USAGE || refused == points.count)
            exit_as(outcome);
    }
}

// ---- Importing

static void import_models(DraftFolder *draft, const Grid *grid) {
    Arena *arena = draft->arena;
    const Option *no_data = find_option(with_passed_options(arena, pimsweep_own_options), "no-data");
    for (int point = 0, points = grid_points(grid), imported = 0; point < points; point++) {
        if (point_variant(grid, point, STAGE_SPAT) < imported)
            continue;
        imported++;
        Compilation import = {.arguments = point_arguments(arena, grid, point),
                              .source = point_level(grid, point, &grid->axes.at[MODEL_AXIS])->value,
                              .first = STAGE_SPAT,
                              .last = STAGE_SPAT,
                              .target = add_file(draft, imported_path(arena, grid, point))};
        if (!measures_accuracy(grid))
            PUSH(arena, import.arguments, (Argument){no_data, NULL});
        Outcome outcome = compile(arena, import);
        if (outcome.status)
            exit_as(outcome);
        fputs(outcome.messages, stderr);
    }
}

// ---- Moving in

// Returns the hash of the grid's file, which stands for all of work/.
static const char *save_grid(DraftFolder *draft, const Grid *grid) {
    Arena *arena = draft->arena;
    const char *fingerprint = "";
    EACH (name, draft->files)
        fingerprint = arena_printf(arena, "%s%s", fingerprint,
                                   file_hash(arena, arena_printf(arena, "%s/%s", draft->path, *name)));
    const char *path = add_file(draft, GRID_FILE);
    FILE *file = create_file(path);
    grid_write(grid, fingerprint, file);
    close_written(file, path);
    return file_hash(arena, path);
}

static void require_room(const SweepFolder *folder, const DraftFolder *draft, const Grid *grid) {
    static const char *const names[] = {"work", ROWS_FILE, LOG_FILE, TABLE_FILE, PARETO_CHART};
    for (int i = 0; i < LENGTH(names); i++)
        folder_require_ours(folder, names[i]);
    if (measures_accuracy(grid))
        folder_require_ours(folder, ACCURACY_CHART);
    EACH (name, draft->files)
        folder_require_ours(folder, *name);
}

// Ends a last row that was cut short, so that the next one starts a line.
static void open_rows(const SweepFolder *folder) {
    const char *path = folder_path(folder, ROWS_FILE);
    FILE *rows = fopen(path, "a+");
    if (!rows)
        die_errno("%s", path);
    if (!fseek(rows, -1, SEEK_END) && getc(rows) != '\n' && !fseek(rows, 0, SEEK_END))
        putc('\n', rows);
    close_written(rows, path);
}

void prepare_sweep(Arena *arena, SweepFolder *folder, Grid *grid, bool restart) {
    DraftFolder draft = {
        .arena = arena, .path = scratch_path(arena, folder->path), .originals = {.arena = arena}};
    make_folder(draft.path);
    EACH (axis, grid->axes)
        copy_files(&draft, axis);
    probe(&draft, grid, STAGE_SCHED, "--print-chip");
    if (measures_accuracy(grid))
        probe(&draft, grid, TOOL_SIMULATOR, "--devices");
    import_models(&draft, grid);
    bool is_same = !strcmp(save_grid(&draft, grid), file_hash(arena, folder_path(folder, GRID_FILE)));

    folder_set_aside_unlisted_sweep(folder);
    require_room(folder, &draft, grid);
    struct stat rows;
    REQUIRE(restart || is_same || stat(folder_path(folder, ROWS_FILE), &rows) || !rows.st_size,
            "%s holds a different sweep; add --restart to discard it, or name another folder with -o",
            folder->path);
    if (restart || !is_same)
        folder_clear(folder);
    EACH (name, draft.files)
        folder_install(folder, arena_printf(arena, "%s/%s", draft.path, *name), *name);
    open_rows(folder);
}
