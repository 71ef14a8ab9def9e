// Paths that stay inside a folder, and output that appears whole or not at all and never replaces an input.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdio.h>

// FOLDER/NAME, after checking that it is a regular file and that no ".." or link leads out of the folder.
// The file counts as an input from then on.
const char *path_inside(Arena *arena, const char *folder, const char *name);

const char *parent_of(Arena *arena, const char *path);
bool is_folder(const char *path);
bool is_mount_point(const char *path);

void make_parents(Arena *arena, const char *path);
void make_folder(const char *path);                 // which must not exist
FILE *create_file(const char *path);                // likewise
void close_written(FILE *file, const char *name);   // dies if any write failed
bool copy_stream(FILE *from, FILE *to);             // to its end; false if reading or writing failed
void copy_file(const char *from, const char *to);   // `from` may be a pipe
bool copy_access(const char *from, const char *to); // the mode, owner and group; false unless all three

// Inputs are known by their inodes, so another path or a link to one is refused too.
void protect_input(const char *path); // "-" is standard input
void require_not_input(const char *path);

// One file, which takes the place of `path` at output_commit, with the mode of the file that was there.
// "-", a device or a pipe is written directly.
typedef struct {
    FILE *file;
    const char *path, *draft;
    bool copies; // the draft cannot be renamed to `path`, so its content is copied there
} OutputFile;
OutputFile output_open(Arena *arena, const char *path);
void output_close(OutputFile *output); // optional: checks the writes, but leaves `path` as it is
void output_commit(OutputFile *output);
