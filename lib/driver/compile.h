// Runs a range of the compiler's stages.
#pragma once

#include "driver/forward.h"

typedef struct {
    Arguments arguments; // each stage takes its own
    Pipeline settings;   // the timeout and verbosity of every run, and the first stage's input
    const char *source;  // the first stage's operand; NULL for its standard input
    Stage first, last;
    const char *target; // a program's directory, or else a file; NULL for the output of `settings`
    const char *stem;   // if set, the stages run one at a time, through STEM.spat and so on
} Compilation;

// The target is changed only if every stage succeeds.
Outcome compile(Arena *arena, Compilation compilation);

// The stage that reads what is in this file, from its start: STAGE_SPAT unless it is a stream, and
// STAGE_COUNT if it is a finished program. `path` names the file in errors.
Stage stage_to_read(Arena *arena, FILE *file, const char *path);
