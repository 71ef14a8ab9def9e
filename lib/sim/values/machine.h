// The interpreter: it executes a program on one sample, or on a batch with a sample in each lane.
#pragma once

#include "sim/values/dry_run.h"
#include "sim/values/kernels.h"
#include "sim/values/matrix_queue.h"
#include "sim/values/memory.h"

typedef struct Machine Machine;

// One execution of an instruction, as hooks see it.
typedef struct {
    const Machine *machine;
    const Instruction *instruction;
    int core, index;
    int sample;      // of lane 0
    int64_t address; // of the result in local memory; only for the hook `finish`
} Execution;

// Each may be NULL. They are called from several threads, for different samples. They do not see the work on
// no sample that overlapped rounds do while they fill and drain.
typedef struct {
    void (*multiply)(void *context, const Execution *execution, float *out,
                     const float *in); // in place of the ideal product
    void (*finish)(void *context, const Execution *execution, float *result,
                   size_t elements); // may change the result
    void *context;
} Hooks;

// What the program has last written into one group of the ring.
typedef struct {
    int instruction; // the mvwr
    float *weights;  // only if they are computed
} WrittenGroup;

// The first sample that had an index outside its table, or wrote wrong weights. Threads cannot end the
// process, so the run goes on, with row 0 in place of the index.
typedef struct {
    int sample, layer;
    const char *message; // NULL if there is none
} Fault;

// Whether the fault would be met no later than one at that place, if the samples and layers ran in order.
static inline bool fault_precedes(const Fault *fault, int sample, int layer) {
    return fault->message && (fault->sample != sample ? fault->sample < sample : fault->layer <= layer);
}

struct Machine {
    Arena *arena;
    const Program *program;
    const Host *host;
    const SimdKernels *kernels;
    const SparseMatrix *sparse; // by matrix
    Hooks hooks;
    int lanes, thread;
    int sample; // of lane 0 in the first round
    Sequencer sequencer;
    const DryRun *dry_run;           // may be NULL
    SimulatedMemory *locals, global; // each slot holds a float for each lane; see machine.c
    WrittenGroup **written;          // by core and group
    MatrixQueues queues;
    ARRAY(float) scratch;
    int32_t (*indices)[LANES]; // by core: the last that it has loaded
    Fault fault;
};

// The group that an mvmul uses.
static inline const ArrayGroup *group_at(const Execution *execution) {
    return &execution->machine->program->cores.at[execution->core].groups.at[execution->instruction->c];
}

static inline const WrittenGroup *written_at(const Execution *execution) {
    return &execution->machine->written[execution->core][execution->instruction->c];
}

// The weights by which it multiplies. A program that computes any runs with one lane.
static inline WeightMatrix weights_at(const Execution *execution) {
    const ArrayGroup *group = group_at(execution);
    WeightMatrix matrix = execution->machine->program->matrices.at[group->matrix];
    matrix.values = group->is_computed ? written_at(execution)->weights : matrix.values;
    return matrix;
}

// The registers and widths of the core.
static inline const Scalars *scalars_at(const Execution *execution) {
    return &execution->machine->sequencer.cores[execution->core].scalars;
}

// The type to which the result is rounded, or NULL.
static inline const ValueType *rounding_at(const Execution *execution) {
    return program_type(execution->machine->program,
                        rounding_type(scalars_at(execution), execution->instruction));
}

// A weight of zero adds nothing, even if its input is infinite or NaN.
void multiply_ideally(const Execution *execution, float *out, const float *in);

// `dry_run`, unless NULL, tells how much memory to set aside.
Machine *machine_new(Arena *arena, const Host *host, int lanes, const DryRun *dry_run);

// Round k loads samples from `sample + k` on, and the program's delay adds to the rounds. Memory keeps its
// contents from any earlier run.
void machine_run(Machine *machine, int sample, int rounds);

// Bytes of a core's memory, or of GLOBAL_MEMORY, for one lane of the last round.
Dense machine_dump(Arena *arena, Machine *machine, int core, AddressRange bytes, int lane);
