// Executes a program on one batch of samples: each core in program order, until it blocks.
//
// With no lanes it is a *survey*, which computes nothing. A survey finds every stray address and deadlock,
// how much memory is used, and whether a round depends on the one before.
#pragma once

#include "isa/operands.h"
#include "sim/values/host.h"
#include "sim/values/kernels.h"

// A local or the global memory, which grows to what is touched.
typedef struct {
    float *slots;                  // `lanes` for each element
    uint8_t *marks;                // in a survey: what has happened to each element
    int64_t capacity, used, limit; // in elements
    bool read_early;               // some element was read before it was written
} Store;

typedef struct {
    const CoreProgram *program;
    Store local;
    Scalars scalars;
    int next, round;
    bool blocked;
    const float *product; // of its next mvmul, if that was made with other cores'
    int64_t events[EVENT_COUNT];
    uint32_t set_registers, early_registers; // in a survey
} MachineCore;

// Replicas share a matrix, so cores queue for theirs and then use it together while it is in the cache.
typedef struct {
    Ints *queues;        // of cores, by matrix
    int *wanted;         // the matrices that have a queue, as a ring
    int oldest, waiting; // in that ring
    int open;            // the matrix in use
    ARRAY(float) products;
} Turnstile;

typedef struct Machine Machine;

// One execution of an instruction, as hooks see it.
typedef struct {
    const Machine *machine;
    const Instruction *instruction;
    int core, index;
    int sample; // of lane 0
} Execution;

// Each may be NULL. They are called from several threads, for different samples.
typedef struct {
    void (*multiply)(void *context, const Execution *site, float *out,
                     const float *in); // in place of the ideal product
    void (*finish)(void *context, const Execution *site, float *result,
                   size_t elements); // may change the result
    void *context;
} Hooks;

struct Machine {
    Arena *arena;
    const Program *program;
    const Host *host;
    const Kernels *kernels;
    const SparseMatrix *sparse; // by matrix
    Hooks hooks;
    int lanes, width, thread;
    int sample, rounds;
    MachineCore *cores;
    Store global;
    Ints runnable;
    Turnstile turnstile;
    ARRAY(float) scratch;

    bool survey_passed; // so every instruction is known to be sound
    bool carries_state; // found by a survey, as is the first read of memory that nothing wrote
    const char *early_read;
};

// Of an mvmul.
static inline const ArrayGroup *group_at(const Execution *site) {
    return &site->machine->program->cores.at[site->core].groups.at[site->instruction->c];
}

static inline void multiply_ideally(const Execution *site, float *out, const float *in) {
    const Machine *machine = site->machine;
    int index = group_at(site)->matrix;
    const WeightMatrix *matrix = &machine->program->matrices.at[index];
    if (machine->sparse[index].at)
        machine->kernels->multiply_sparse(out, in, &machine->sparse[index], matrix->columns, machine->lanes);
    else
        machine->kernels->multiply(out, in, matrix->values, matrix->rows, matrix->columns, machine->lanes);
}

// `survey`, unless NULL, has run and tells how much memory to set aside.
Machine *machine_new(Arena *arena, const Host *host, int lanes, const Machine *survey);

// Round k works on samples from `sample + k` on. Memory keeps its contents from any earlier run.
void machine_run(Machine *machine, int sample, int rounds);

// Bytes of a core's memory, or of GLOBAL_MEMORY, for one lane of the last round.
Dense machine_dump(Arena *arena, Machine *machine, int core, AddressRange bytes, int lane);

// survey.c. Operands count elements.
void survey_instruction(Machine *machine, MachineCore *core, const Instruction *instruction,
                        const LocalOperands *operands);
void survey_scalar(MachineCore *core, const Instruction *instruction);
void survey_conclude(Machine *machine);
