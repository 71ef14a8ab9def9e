// Computes what a program computes, for any number of samples.
#pragma once

#include "sim/values/machine.h"
#include "sim/values/tape.h"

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
    const Tape *tape;      // if not NULL, it serves the runs that have no hooks or dumps
    const SparseMatrix *sparse;
    Host host;
    struct ThreadMachines *machines; // by thread
} Evaluator;

typedef enum {
    WATCH_NOTHING, // no run will have hooks or dumps
    WATCH_IN_ANY_ORDER,
    WATCH_IN_ORDER, // the hooks need a single order
} Watching;

// The program must have data, and a chip that it fits.
Evaluator *evaluator_new(Arena *arena, Program *program, const Samples *inputs, int rounds, int threads,
                         Watching watching);

// Records a tape for the runs of many samples that nothing will watch. Returns false if there can be none.
bool evaluator_record(Evaluator *evaluator);

typedef struct {
    Dense *outputs, *dumps;
    int lanes;         // the most samples that one machine computed side by side
    const char *fault; // of the first sample that has one, or NULL
} RunOutputs;

// Runs the first `rounds` rounds. The result does not depend on the number of threads.
RunOutputs evaluator_run(Arena *arena, Evaluator *evaluator, int rounds, Hooks hooks, DumpRanges dumps);

// The same, but it returns a fault where evaluator_run dies of it.
RunOutputs evaluator_try(Arena *arena, Evaluator *evaluator, int rounds, Hooks hooks, DumpRanges dumps);
