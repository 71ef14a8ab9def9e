// Cuts the rounds into batches, and gives each thread machines of its own.
#include "sim/values/values.h"

#include "base/parallel.h"
#include "sim/progress.h"
#include "sim/values/pages.h"
#include "sim/values/sparse.h"

#include <sys/resource.h>
#include <unistd.h>

// Fewer samples than this are quicker one by one than as a batch with idle lanes.
enum { MIN_BATCH = 5 };
enum { MAX_THREADS = 1024 };

typedef struct ThreadMachines {
    Arena *arena;
    Machine *single, *batch;
    float *tape_storage;
} ThreadMachines;

static rlim_t address_space(void) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    return limit.rlim_cur;
}

// Half of the memory that this process may use.
static double spare_bytes(void) {
    return MIN((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE), (double)address_space()) / 2;
}

// Each sample then has matrices of its own, so a batch could share none.
static bool computes_weights(const Program *program) {
    EACH (core, program->cores)
        EACH (group, core->groups)
            if (group->is_computed)
                return true;
    return false;
}

// Every lane of every thread has its own copy of the chip's memory, so large programs get fewer of both.
static void limit_to_memory(Evaluator *evaluator) {
    double elements = (double)evaluator->dry_run->global_elements + 1;
    if (address_space() == RLIM_INFINITY) // room that is never touched then costs nothing
        elements -= (double)range_length(evaluator->dry_run->tables);
    for (int id = 0; id < evaluator->program->cores.count; id++)
        elements += (double)evaluator->dry_run->local_elements[id];
    if (evaluator->program->types.count) // each width has slots of its own: 1 + 1/2 + 1/4 for a byte
        elements *= 1.75;
    double lanes_that_fit = spare_bytes() / (elements * sizeof(float));
    evaluator->batches = lanes_that_fit > LANES && !computes_weights(evaluator->program);
    evaluator->threads =
        (int)MAX(MIN(evaluator->threads, lanes_that_fit / (evaluator->batches ? LANES + 1 : 1)), 1);
}

// A tape holds whole layers where a machine holds tiles, so fewer threads may fit, or none.
static void limit_tape_to_memory(Evaluator *evaluator) {
    double tapes_that_fit = spare_bytes() / ((double)(evaluator->tape->floats + 1) * sizeof(float));
    if (tapes_that_fit < 1)
        evaluator->tape = NULL;
    else
        evaluator->threads = (int)MIN(evaluator->threads, tapes_that_fit);
}

bool evaluator_record(Evaluator *evaluator) {
    if (evaluator->sequential || (double)program_length(evaluator->program) * RECORDING_BYTES > spare_bytes())
        return false;
    if ((evaluator->tape = tape_record(evaluator->arena, &evaluator->host)))
        limit_tape_to_memory(evaluator);
    return evaluator->tape != NULL;
}

// A tape of a single round needs no dry run, since recording it finds all that the dry run would.
static void choose_method(Arena *arena, Evaluator *evaluator, int rounds, Watching watching) {
    bool may_record = watching == WATCH_NOTHING;
    if (may_record && rounds == 1 && evaluator_record(evaluator))
        return;
    evaluator->dry_run = dry_run_program(arena, &evaluator->host);
    evaluator->sequential |= !evaluator->dry_run || evaluator->dry_run->carries_state;
    if (evaluator->dry_run)
        limit_to_memory(evaluator);
    if (may_record && rounds > 1)
        evaluator_record(evaluator);
}

Evaluator *evaluator_new(Arena *arena, Program *program, const Samples *inputs, int rounds, int threads,
                         Watching watching) {
    program_load_data(arena, program);
    Evaluator *evaluator = NEW(arena, Evaluator, 1);
    *evaluator = (Evaluator){.arena = arena,
                             .program = program,
                             .inputs = inputs,
                             .threads = MIN(threads, MAX_THREADS),
                             .sequential = watching == WATCH_IN_ORDER};
    evaluator->sparse = sparse_matrices(arena, program);
    evaluator->host = host_new(arena, program, inputs, 0);
    choose_method(arena, evaluator, rounds, watching);
    evaluator->rounds = evaluator->sequential ? rounds : inputs->count;
    evaluator->machines = NEW(arena, ThreadMachines, evaluator->threads);
    for (int thread = 0; thread < evaluator->threads; thread++)
        evaluator->machines[thread].arena = arena_new(arena);
    return evaluator;
}

typedef struct {
    Evaluator *evaluator;
    Hooks hooks;
    int batches, items; // the items after the batches are single samples
    DumpRanges ranges;
    Arena *arena;
    Dense *dumps;
    _Atomic int finished;
} BatchedRun;

static void keep_dumps(BatchedRun *run, Machine *machine, int lane) {
    for (int i = 0; i < run->ranges.count; i++)
        run->dumps[i] =
            machine_dump(run->arena, machine, run->ranges.at[i].core, run->ranges.at[i].bytes, lane);
}

static void run_item(void *context, int item, int thread) {
    BatchedRun *run = context;
    Evaluator *evaluator = run->evaluator;
    ThreadMachines *own = &evaluator->machines[thread];
    bool is_batch = item < run->batches;
    int sample = is_batch ? item * LANES : run->batches * LANES + item - run->batches;
    Machine **machine = is_batch ? &own->batch : &own->single;
    if (!*machine)
        *machine = machine_new(own->arena, &evaluator->host, is_batch ? LANES : 1, evaluator->dry_run);
    (*machine)->hooks = run->hooks;
    (*machine)->sparse = evaluator->sparse;
    (*machine)->thread = thread;
    machine_run(*machine, sample, 1);
    if (item == run->items - 1)
        keep_dumps(run, *machine, evaluator->host.samples - 1 - sample);
    progress_show("values", (double)++run->finished / run->items);
}

static void run_tape(void *context, int sample, int thread) {
    BatchedRun *run = context;
    Evaluator *evaluator = run->evaluator;
    ThreadMachines *own = &evaluator->machines[thread];
    if (!own->tape_storage)
        own->tape_storage = floats_aligned(own->arena, evaluator->tape->floats);
    tape_run(evaluator->tape, &evaluator->host, evaluator->sparse, own->tape_storage, sample);
    progress_show("values", (double)++run->finished / evaluator->host.samples);
}

// Keeps the earlier fault, so that it does not matter how the threads have shared the samples.
static void take_fault(Fault *first, Machine *machine) {
    if (!machine || !machine->fault.message)
        return;
    if (!fault_precedes(first, machine->fault.sample, machine->fault.layer))
        *first = machine->fault;
    machine->fault = (Fault){0};
}

RunOutputs evaluator_try(Arena *arena, Evaluator *evaluator, int rounds, Hooks hooks, DumpRanges dumps) {
    Fault fault = {0};
    Arena *scratch = arena_new(arena);
    Host without_samples = evaluator->host;
    evaluator->host = host_new(scratch, evaluator->program, evaluator->inputs, rounds);
    BatchedRun run = {.evaluator = evaluator,
                      .hooks = hooks,
                      .ranges = dumps,
                      .arena = arena,
                      .dumps = NEW(arena, Dense, dumps.count)};
    if (evaluator->tape && !hooks.multiply && !hooks.finish && !dumps.count) {
        parallel_for(rounds, evaluator->threads, run_tape, &run);
    } else if (evaluator->sequential) {
        Machine *machine = machine_new(scratch, &evaluator->host, 1, evaluator->dry_run);
        machine->hooks = hooks;
        machine->sparse = evaluator->sparse;
        machine_run(machine, 0, rounds);
        take_fault(&fault, machine);
        keep_dumps(&run, machine, 0);
    } else {
        run.batches = evaluator->batches ? rounds / LANES + (rounds % LANES >= MIN_BATCH) : 0;
        run.items = run.batches + MAX(rounds - run.batches * LANES, 0);
        progress_show("values", 0);
        parallel_for(run.items, evaluator->threads, run_item, &run);
        for (int thread = 0; thread < evaluator->threads; thread++) {
            take_fault(&fault, evaluator->machines[thread].single);
            take_fault(&fault, evaluator->machines[thread].batch);
        }
    }
    progress_clear();
    RunOutputs values = {host_outputs(arena, &evaluator->host, evaluator->inputs->stacked), run.dumps,
                         run.batches ? LANES : 1,
                         fault.message ? arena_printf(arena, "%s", fault.message) : NULL};
    evaluator->host = without_samples;
    arena_free(scratch);
    return values;
}

RunOutputs evaluator_run(Arena *arena, Evaluator *evaluator, int rounds, Hooks hooks, DumpRanges dumps) {
    RunOutputs values = evaluator_try(arena, evaluator, rounds, hooks, dumps);
    REQUIRE(!values.fault, "%s", values.fault);
    return values;
}
