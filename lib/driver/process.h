// Runs tools as one pipeline, without a shell.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdio.h>

enum { STATUS_USAGE = 2, STATUS_TIMEOUT = 124, STATUS_SIGNAL = 128 }; // as in the shell and timeout(1)

// A tool's name and then its arguments.
typedef Strings Command;

void command_add(Arena *arena, Command *command, const char *const *words); // up to a NULL
#define ADD_WORDS(arena, command, ...) command_add(arena, command, (const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    ARRAY(Command) commands;
    FILE *input;        // read from its start; NULL is our own standard input
    FILE *output;       // NULL is our own standard output, unless `captures` is set
    bool captures;      // the output goes to Outcome.printed
    const char *folder; // to run in; NULL is the current one
    double timeout;     // in seconds; 0 is none
    bool verbose;       // print the commands and their time
} Pipeline;

// When a tool fails, those after it only repeat that their input was cut short. So the outcome is that of the
// first to fail.
typedef struct {
    int status;
    const char *tool;     // that failed
    const char *messages; // what it and the tools before it printed on standard error
    const char *reason;   // one line; NULL if nothing failed, or if only our own output's reader left
    const char *printed;
} Outcome;

// The tools beside this program come before those on the PATH. They end when this process does, even by
// SIGKILL.
Outcome run_pipeline(Arena *arena, Pipeline pipeline);

// Runs one command with the other settings of `pipeline`.
Outcome run_command(Arena *arena, Pipeline pipeline, Command command);

_Noreturn void become_command(Arena *arena, Command command);

const char *program_folder(Arena *arena); // where this program lies
