// Traces of a run: its timeline for Perfetto, and the values of chosen cores as text.
#pragma once

#include "sim/timing/timing.h"
#include "sim/values/machine.h"

typedef struct Timeline Timeline;

// Chrome's trace format. Pass timeline_add and the timeline to time_program.
Timeline *timeline_open(Arena *arena, const Program *program, const char *path, bool by_instruction);
void timeline_add(void *context, const TimedSpan *span);
void timeline_close(Timeline *timeline);

// Prints a line for each matrix, vector and transfer instruction of the cores for which `chosen` is set.
// The rounds must run in turn.
Hooks value_trace(bool *chosen);
