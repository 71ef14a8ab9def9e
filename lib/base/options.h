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

    // For pimcc and pimsweep, which pass options on. They take an `argument` that says FILE for a file that
    // the tool reads, unless `writes` is set.
    bool query;  // the tool prints an answer in place of its usual output
    bool writes; // the argument is a path that the tool writes
    bool timing; // an option of pimsim that changes time or energy, and so needs no inputs
} Option;

typedef struct {
    const char *name;
    const char *operands; // as --help shows them
    int most_operands;
    const char *summary;
    const Option *options; // ends with an unnamed one; may be NULL
} Tool;

// Fills in the options' targets and returns the operands. Also arranges that the tool fails if
// what it printed on standard output could not be written.
Strings parse_options(Arena *arena, int argc, char **argv, const Tool *tool);

// The only operand, or NULL for standard input.
static inline const char *sole_operand(Strings operands) {
    return operands.count ? operands.at[0] : NULL;
}
