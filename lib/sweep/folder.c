// The ledger has a line "HASH NAME" for each file. The line is added before the file appears, so a sweep that
// is killed at any moment still knows its own files.
#include "sweep/folder.h"

#include "base/files.h"
#include "base/scratch.h"
#include "tensor/bytes.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define LEDGER_FILE ".pimsweep"

const char *folder_path(const SweepFolder *folder, const char *name) {
    return arena_printf(folder->arena, "%s/%s", folder->path, name);
}

static bool holds(const SweepFolder *folder, const char *name) {
    struct stat status;
    return !lstat(folder_path(folder, name), &status);
}

static const char *text_of(const SweepFolder *folder, const char *name) {
    Bytes bytes = bytes_load(folder->arena, folder_path(folder, name), INT_MAX);
    const char *text = arena_copy(folder->arena, bytes.at, bytes.size);
    bytes_release(&bytes);
    return text;
}

SweepFolder folder_open(Arena *arena, const char *path) {
    SweepFolder folder = {arena, path, NULL};
    if (holds(&folder, LEDGER_FILE))
        folder.ledger = text_of(&folder, LEDGER_FILE);
    return folder;
}

const char *file_hash(Arena *arena, const char *path) {
    struct stat status;
    if (lstat(path, &status) || !S_ISREG(status.st_mode))
        return "";
    Bytes bytes = bytes_load(arena, path, SIZE_MAX);
    unsigned long long hash = XXH3_64bits(bytes.at, bytes.size);
    bytes_release(&bytes);
    return arena_printf(arena, "%016llx", hash);
}

void folder_set_aside_unlisted_sweep(const SweepFolder *folder) {
    static const char *const names[] = {ROWS_FILE,    LOG_FILE,       TABLE_FILE,
                                        PARETO_CHART, ACCURACY_CHART, "work"};
    if (folder->ledger || !holds(folder, "work/jobs") || !holds(folder, "work/version") ||
        strcmp(text_of(folder, "work/version"), "spatmerge (pimutils) 0.1.0\n") != 0)
        return;
    const char *aside = folder_path(folder, "from-0.1.0");
    make_folder(aside);
    for (int i = 0; i < LENGTH(names); i++)
        if (holds(folder, names[i]) &&
            rename(folder_path(folder, names[i]), arena_printf(folder->arena, "%s/%s", aside, names[i])))
            die_errno("%s", folder_path(folder, names[i]));
    notice("an earlier version's sweep is moved to %s, and its points run again", aside);
}

static const char *ledger_line(const SweepFolder *folder, const char *path, const char *name) {
    const char *hash = file_hash(folder->arena, path);
    return arena_printf(folder->arena, "%s %s\n", *hash ? hash : "?", name);
}

// GNU parallel appends to the rows and the log, so those two are known by name, and so is the folder work/.
static bool is_ours(const SweepFolder *folder, const char *name) {
    return folder->ledger && (!strcmp(name, ROWS_FILE) || !strcmp(name, LOG_FILE) || !strcmp(name, "work") ||
                              strstr(folder->ledger, ledger_line(folder, folder_path(folder, name), name)));
}

void folder_require_ours(const SweepFolder *folder, const char *name) {
    REQUIRE(!holds(folder, name) || is_ours(folder, name),
            "%s is not a sweep's, or was changed since; move it, or name another folder with -o",
            folder_path(folder, name));
}

static void write_ledger(SweepFolder *folder, const char *text) {
    OutputFile output = output_open(folder->arena, folder_path(folder, LEDGER_FILE));
    fputs(folder->ledger = text, output.file);
    output_commit(&output);
}

void folder_install(SweepFolder *folder, const char *draft, const char *name) {
    const char *path = folder_path(folder, name), *line = ledger_line(folder, draft, name);
    folder_require_ours(folder, name);
    if (!strstr(folder->ledger, line))
        write_ledger(folder, arena_printf(folder->arena, "%s%s", folder->ledger, line));
    make_parents(folder->arena, path);
    copy_access(path, draft);
    if (rename(draft, path))
        die_errno("%s", path);
}

FolderFile folder_create(const SweepFolder *folder, const char *name) {
    const char *draft = scratch_path(folder->arena, folder->path);
    return (FolderFile){create_file(draft), name, draft};
}

void folder_commit(SweepFolder *folder, FolderFile output) {
    close_written(output.file, folder_path(folder, output.name));
    folder_install(folder, output.draft, output.name);
}

void folder_remove(const SweepFolder *folder, const char *name) {
    const char *path = folder_path(folder, name);
    if (!holds(folder, name) || !is_ours(folder, name) || strstr(name, "../"))
        return;
    if (unlink(path))
        die_errno("%s", path);
    if (strchr(name, '/'))
        rmdir(parent_of(folder->arena, path)); // once it is empty
}

void folder_clear(SweepFolder *folder) {
    folder_remove(folder, ROWS_FILE);
    folder_remove(folder, LOG_FILE);
    for (char *rest = arena_printf(folder->arena, "%s", folder->ledger ? folder->ledger : ""), *line;
         (line = strsep(&rest, "\n"));)
        if (strchr(line, ' '))
            folder_remove(folder, strchr(line, ' ') + 1);
    write_ledger(folder, "");
}
