// Command lines from a table, which also yields --help and --version.
#pragma once

#include "base/arena.h"

#include <stdbool.h>

// Exactly one of the targets is set, and says how the argument is read.
typedef struct {
    const char *name;
    const char *argument; // its name in --help; NULL for a flag
    const char *help;
    char letter;
    bool *flag;
    const char **text;
    Strings *texts; // may be repeated
    double *real;
    int *number; // from `least` to INT_MAX
    int least;
    int *choice; // an index into `choices`, which ends with NULL
    const char *const *choices;

    // An `argument` that says FILE is a file that the tool reads, unless `writes` is set. No output may
    // replace such a file, pimsweep copies it, and pim.mk depends on it.
    bool writes;           // the argument is a path that the tool writes
    bool query;            // the tool prints an answer in place of its usual output
    bool timing;           // an option of pimsim that changes time or energy, and so needs no inputs
    const char *passed_to; // set by pimcc and pimsweep on another tool's option, whose target is left alone
} Option;

typedef struct {
    const char *name;
    const char *operands; // as --help shows them
    int most_operands;
    const char *summary;
    // May be NULL. Ends with an unnamed one, whose `choices` complete the first operand in a shell.
    const Option *options;
} Tool;

// One use of an option.
typedef struct {
    const Option *option;
    const char *value; // NULL for a flag
} Argument;
typedef ARRAY(Argument) Arguments;

typedef struct {
    Arguments arguments;
    Strings operands;
} CommandLine;

// Fills in the options' targets. Refuses arguments that clash, and an output that is an input. Also arranges
// that the tool fails if what it printed on standard output could not be written.
CommandLine parse_command_line(Arena *arena, int argc, char **argv, const Tool *tool);

// Reads one value into the option's target, even if the option is passed on. Dies of a value that it cannot
// take.
void option_store(Arena *arena, const Option *option, const char *text);

static inline Strings parse_options(Arena *arena, int argc, char **argv, const Tool *tool) {
    return parse_command_line(arena, argc, argv, tool).operands;
}

void flush_stdout(void); // ends the process if anything printed so far could not be written

// An argument's value, split around the path of a file that the tool will read, as in NAME=, a.npz and
// :ARRAY.
typedef struct {
    const char *before, *path, *after;
} NamedFile;
NamedFile argument_file(Arena *arena, Argument argument); // the path is NULL unless such a file exists

// The only operand, or NULL for standard input.
static inline const char *sole_operand(Strings operands) {
    return operands.count ? operands.at[0] : NULL;
}

// Whether two assignments, or bare keys, set the same thing, as xbar_size=64x64 and matrix_config.xbar_size.0
// do.
bool keys_overlap(Arena *arena, const char *a, const char *b);
