// Traces of a run: its timeline for Perfetto, and the values of chosen cores as text.
#pragma once

#include "sim/timing/timing.h"
#include "sim/values/machine.h"

typedef struct TraceWriter TraceWriter;

// Chrome's trace format. Pass trace_add and the writer to time_program.
TraceWriter *trace_open(Arena *arena, const Program *program, const char *path, bool by_instruction);
void trace_add(void *context, const TimedSpan *span);
void trace_close(TraceWriter *trace);

// Prints a line for each matrix, vector and transfer instruction of the cores for which `chosen` is set.
// The rounds must run in turn.
Hooks value_trace(bool *chosen);
