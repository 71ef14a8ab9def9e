// A sweep's folder. It may hold the user's files too, so a ledger lists each file that the sweep wrote, with
// a hash of its content, and no other file is ever replaced or removed.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdio.h>

#define GRID_FILE "work/grid"
#define ROWS_FILE "rows"
#define LOG_FILE "joblog"
#define TABLE_FILE "results.tsv"
#define PARETO_CHART "pareto.svg"
#define ACCURACY_CHART "accuracy.svg"
#define BEST_CHIP "best.json"
#define BEST_NETWORK "best-network.json"
#define BEST_COMMANDS "best.sh"

typedef struct {
    Arena *arena;
    const char *path;
    const char *ledger; // its text; NULL if no sweep has used the folder
} SweepFolder;

SweepFolder folder_open(Arena *arena, const char *path);
const char *folder_path(const SweepFolder *folder, const char *name);

// Moves the files of a sweep by version 0.1.0, which has no ledger, into a subfolder.
void folder_set_aside_unlisted_sweep(const SweepFolder *folder);

void folder_require_ours(const SweepFolder *folder, const char *name); // or absent
void folder_install(SweepFolder *folder, const char *draft, const char *name);
void folder_remove(const SweepFolder *folder, const char *name); // only if the sweep wrote it
void folder_clear(SweepFolder *folder); // removes what the sweep wrote, and starts an empty ledger

// A file that is written as a draft, and installed by folder_commit.
typedef struct {
    FILE *file;
    const char *name, *draft;
} FolderFile;
FolderFile folder_create(const SweepFolder *folder, const char *name);
void folder_commit(SweepFolder *folder, FolderFile output);

const char *file_hash(Arena *arena, const char *path); // in hexadecimal; "" unless it is a regular file
