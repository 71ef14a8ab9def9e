// Cuts the rounds into batches, and gives each thread machines of its own.
#include "sim/values/values.h"

#include "base/parallel.h"
#include "sim/progress.h"
#include "sim/values/sparse.h"

#include <sys/resource.h>
#include <unistd.h>

// Fewer samples than this are quicker one by one than as a batch with idle lanes.
enum { LEAST_BATCH = 5 };
enum { MAX_THREADS = 1024 };

typedef struct Worker {
    Arena *arena;
    Machine *single, *batch;
} Worker;

// An sld makes addresses depend on values, which neither a survey nor a batch can follow.
static bool loads_scalars(const Program *program) {
    EACH (core, program->cores)
        for (int i = 0; i < core->length; i++)
            if (core->code[i].op == OP_SLD)
                return true;
    return false;
}

static double spare_bytes(void) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    return MIN((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE), (double)limit.rlim_cur) / 2;
}

static void survey(Evaluator *evaluator) {
    Machine *machine = machine_new(evaluator->arena, &evaluator->host, 0, NULL);
    machine_run(machine, 0, 1);
    evaluator->survey = machine;
    evaluator->in_turn |= machine->carries_state;

    double elements = (double)machine->global.used + 1;
    for (int id = 0; id < evaluator->program->cores.count; id++)
        elements += (double)machine->cores[id].local.used;
    double lanes_that_fit = spare_bytes() / (elements * sizeof(float));
    evaluator->batches = lanes_that_fit > LANES;
    evaluator->threads =
        (int)MAX(MIN(evaluator->threads, lanes_that_fit / (evaluator->batches ? LANES + 1 : 1)), 1);
}

Evaluator *evaluator_new(Arena *arena, Program *program, const Samples *inputs, int rounds, int threads,
                         bool in_turn) {
    program_load_data(arena, program);
    Evaluator *evaluator = NEW(arena, Evaluator, 1);
    *evaluator = (Evaluator){.arena = arena,
                             .program = program,
                             .inputs = inputs,
                             .threads = MIN(threads, MAX_THREADS),
                             .in_turn = in_turn};
    evaluator->sparse = sparse_matrices(arena, program);
    evaluator->host = host_new(arena, program, inputs, 0);
    if (loads_scalars(program))
        evaluator->in_turn = true;
    else
        survey(evaluator);
    evaluator->rounds = evaluator->in_turn ? rounds : inputs->count;
    evaluator->workers = NEW(arena, Worker, evaluator->threads);
    for (int thread = 0; thread < evaluator->threads; thread++)
        evaluator->workers[thread].arena = arena_new(arena);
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
} Run;

static void keep_dumps(Run *run, Machine *machine, int lane) {
    for (int i = 0; i < run->ranges.count; i++)
        run->dumps[i] =
            machine_dump(run->arena, machine, run->ranges.at[i].core, run->ranges.at[i].bytes, lane);
}

static void run_item(void *context, int item, int thread) {
    Run *run = context;
    Evaluator *evaluator = run->evaluator;
    Worker *worker = &evaluator->workers[thread];
    bool is_batch = item < run->batches;
    int sample = is_batch ? item * LANES : run->batches * LANES + item - run->batches;
    Machine **machine = is_batch ? &worker->batch : &worker->single;
    if (!*machine)
        *machine = machine_new(worker->arena, &evaluator->host, is_batch ? LANES : 1, evaluator->survey);
    (*machine)->hooks = run->hooks;
    (*machine)->sparse = evaluator->sparse;
    (*machine)->thread = thread;
    machine_run(*machine, sample, 1);
    if (item == run->items - 1)
        keep_dumps(run, *machine, evaluator->host.samples - 1 - sample);
    progress_show("values", (double)++run->finished / run->items);
}

RunOutputs evaluator_run(Arena *arena, Evaluator *evaluator, int rounds, Hooks hooks, DumpRanges dumps) {
    Arena *scratch = arena_new(arena);
    evaluator->host = host_new(scratch, evaluator->program, evaluator->inputs, rounds);
    Run run = {.evaluator = evaluator,
               .hooks = hooks,
               .ranges = dumps,
               .arena = arena,
               .dumps = NEW(arena, Dense, dumps.count)};
    if (evaluator->in_turn) {
        Machine *machine = machine_new(scratch, &evaluator->host, 1, evaluator->survey);
        machine->hooks = hooks;
        machine->sparse = evaluator->sparse;
        machine_run(machine, 0, rounds);
        keep_dumps(&run, machine, 0);
    } else {
        run.batches = evaluator->batches ? rounds / LANES + (rounds % LANES >= LEAST_BATCH) : 0;
        run.items = run.batches + MAX(rounds - run.batches * LANES, 0);
        progress_show("values", 0);
        parallel_for(run.items, evaluator->threads, run_item, &run);
    }
    progress_clear();
    RunOutputs values = {host_outputs(arena, &evaluator->host, evaluator->inputs->stacked), run.dumps};
    arena_free(scratch);
    return values;
}
