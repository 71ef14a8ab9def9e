// Computes what a program computes, for any number of samples.
#pragma once

#include "sim/values/machine.h"

// A range of one memory, to be kept as it is after the last round.
typedef struct {
    int core; // or GLOBAL_MEMORY
    AddressRange bytes;
} DumpRange;
typedef ARRAY(DumpRange) DumpRanges;

// A program that is ready to run. Its machines are reused from run to run.
typedef struct {
    Arena *arena;
    const Program *program;
    const Samples *inputs;
    int rounds; // that have to be computed
    int threads;
    bool sequential;       // rounds run one after another, on one machine with one lane
    bool batches;          // machines may have LANES lanes
    const DryRun *dry_run; // may be NULL
    const SparseMatrix *sparse;
    Host host;
    struct ThreadMachines *machines; // by thread
} Evaluator;

// The program must have data, and a chip that it fits. `sequential` is for hooks that need a single order.
Evaluator *evaluator_new(Arena *arena, Program *program, const Samples *inputs, int rounds, int threads,
                         bool sequential);

typedef struct {
    Dense *outputs, *dumps;
} RunOutputs;

// Runs the first `rounds` rounds. The result does not depend on the number of threads.
RunOutputs evaluator_run(Arena *arena, Evaluator *evaluator, int rounds, Hooks hooks, DumpRanges dumps);
