// The options that a driver accepts on behalf of the stages and pimsim, taken from their own tables.
#pragma once

#include "base/options.h"
#include "driver/process.h"
#include "stream/stream.h"

// A stage's tool has the number of the Stage that it writes.
enum { TOOL_SIMULATOR = STAGE_COUNT, TOOL_COUNT, TOOL_DRIVER = -1 };
extern const Tool *const driven_tools[TOOL_COUNT];

// The driver's own options, and then the tools'. The first to have a name keeps it.
const Option *with_passed_options(Arena *arena, const Option *own);

// Parses a driver's command line, in which no value may be empty: that is nearly always an unset variable.
CommandLine parse_driver_line(Arena *arena, int argc, char **argv, const Tool *driver);

const Option *find_option(const Option *options, const char *name); // NULL if there is none
int receiver_of(const Option *option);                              // a tool's number, or TOOL_DRIVER

// A tool's name, and those of the arguments that go to it.
Command tool_command(Arena *arena, int tool, Arguments arguments);

// The path in a form that no tool takes for an option.
const char *as_operand(Arena *arena, const char *path);
