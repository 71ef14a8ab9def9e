// Puts the calls in the order of the turns, and cuts a loop in two where a turn ends inside it.
#include "job/sync.h"

#include "base/number.h"
#include "pim/lag.h"

typedef struct {
    int dependences_met, calls_done, iterations_done;
} JobProgress;

typedef struct {
    Arena *arena, *scratch;
    const JobGraph *graph;
    Pim *program;
    KernelIndex kernels;
    JobProgress *progress;
    bool *is_done;     // per job
    CallRange *ranges; // per job
    Ints waiting;      // jobs, each of which depends on the next
} JobSequencer;

// A send is never cut, because both of its cores would have to agree on where.
static int iterations_of(const Pim *pim, const Call *call) {
    return call_op(pim, call) == OP_SEND ? 1 : kernel_iterations(call_kernel(pim, call));
}

static Call some_iterations(JobSequencer *self, Call call, int first, int count) {
    Kernel kernel = *call_kernel(self->program, &call);
    for (int i = 0; i < call.operands; i++)
        call.offset[i] += first * kernel.loop_stride[i][0];
    kernel = kernel_shortened(kernel, count);
    call.kernel = kernel_number(&self->kernels, &kernel);
    return call;
}

static void run_iterations(JobSequencer *self, int number, int iterations) {
    const Job *job = &self->graph->jobs.at[number];
    JobProgress *progress = &self->progress[number];
    if (!progress->calls_done && !progress->iterations_done)
        self->ranges[number].first = self->program->calls.count;
    while (iterations && progress->calls_done < job->calls) {
        const Call *call = &self->graph->pim.calls.at[job->first_call + progress->calls_done];
        int all = iterations_of(self->program, call),
            count = MIN(iterations, all - progress->iterations_done);
        Call part = count < all ? some_iterations(self, *call, progress->iterations_done, count) : *call;
        self->ranges[number].last = PUSH(self->arena, self->program->calls, part);
        iterations -= count;
        progress->iterations_done += count;
        if (progress->iterations_done == all) {
            progress->iterations_done = 0;
            self->is_done[number] = ++progress->calls_done == job->calls;
        }
    }
}

// A job of a smaller lag has worked on the sample in an earlier round.
static bool is_met(const JobSequencer *self, int job, const Dependence *dependence) {
    return self->is_done[dependence->job] ||
           job_lag(self->graph, dependence->job) < job_lag(self->graph, job);
}

// First finishes whatever the job depends on.
static void take_turn(JobSequencer *self, Turn turn) {
    PUSH(self->scratch, self->waiting, turn.job);
    while (self->waiting.count) {
        int job = LAST(self->waiting), *met = &self->progress[job].dependences_met;
        Dependences after = same_round(&self->graph->jobs.at[job]);
        while (*met < after.count && is_met(self, job, &after.at[*met]))
            ++*met;
        if (*met < after.count) {
            PUSH(self->scratch, self->waiting, after.at[*met].job);
            continue;
        }
        self->waiting.count--;
        run_iterations(self, job, job == turn.job && turn.iterations ? turn.iterations : INT_MAX);
    }
}

// Turns jump about among the jobs, and waiting for memory would be most of this pass. A job's record is
// fetched first, since it tells where its calls and dependences are.
// Unless it is inlined, gcc drops a function that only prefetches.
static inline __attribute__((always_inline)) void prefetch_turns(const JobSequencer *self, Turns turns,
                                                                 int now) {
    enum { NEAR = 6, FAR = 12 };
    if (now + FAR >= turns.count)
        return;
    int far = turns.at[now + FAR].job;
    const Job *near = &self->graph->jobs.at[turns.at[now + NEAR].job];
    __builtin_prefetch(&self->graph->jobs.at[far]);
    __builtin_prefetch(&self->progress[far]);
    __builtin_prefetch(&self->ranges[far]);
    __builtin_prefetch(&self->graph->pim.calls.at[near->first_call]);
    __builtin_prefetch(near->after.at);
}

Pim *sequence_jobs(Arena *arena, const JobGraph *graph, Turns turns) {
    Arena *scratch = arena_new(arena);
    Pim *program = arena_copy(arena, &graph->pim, sizeof(Pim));
    JobSequencer self = {.arena = arena,
                         .scratch = scratch,
                         .graph = graph,
                         .program = program,
                         .kernels = kernel_index(arena, &program->kernels),
                         .progress = NEW(scratch, JobProgress, graph->jobs.count),
                         .is_done = NEW(scratch, bool, graph->jobs.count),
                         .ranges = NEW(scratch, CallRange, graph->jobs.count)};
    program->calls = (Calls){0};
    RESERVE(arena, program->calls, (size_t)graph->pim.calls.count + turns.count);
    for (int turn = 0; turn < turns.count; turn++) {
        prefetch_turns(&self, turns, turn);
        take_turn(&self, turns.at[turn]);
    }
    for (int job = 0; job < graph->jobs.count; job++)
        if (!self.is_done[job])
            take_turn(&self, (Turn){job, 0});
    synchronise(arena, graph, self.ranges, program, &self.kernels);
    split_long_lives(arena, program, &self.kernels);
    arena_free(scratch);
    pim_compact(arena, program);
    return program;
}
