// The files that a command reads, with those that it finds through other files.
#pragma once

#include "base/json.h"
#include "driver/forward.h"

// As argument_file, but without a path for the name of a built-in chip or device, which comes before a file
// of that name.
NamedFile file_of(Arena *arena, Argument argument);

// A copy of a chip file's tree, and the string in such a tree that names its network file, or NULL.
json_t *chip_tree(Arena *arena, const char *chip_path, const char *name_in_errors);
json_t *network_entry(const json_t *chip_tree);

// The network file that a chip file names, if there is such a file. Otherwise NULL.
const char *network_path(Arena *arena, const json_t *chip_tree, const char *chip_path);

// The files of the arguments, the network file of a chip file, and the external data of `model` unless it is
// NULL.
Strings files_read(Arena *arena, Arguments arguments, const char *model);

// Prints the files that a tool would read with this command line, as prerequisites for make.
void print_prerequisites(Arena *arena, int tool, Strings words);
