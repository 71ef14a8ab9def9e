// Finds dependences, value by value. A job that reads any part of a value waits for all jobs that have
// written any part of it. Jobs that only write a value are taken to write different parts, and do not wait
// for each other.
#include "job/job.h"

#include "base/number.h"

enum { END = -1 };

// A node of a linked list of jobs.
typedef struct {
    int job, next;
} JobLink;

// The heads of one value's lists.
typedef struct {
    int writers, readers; // the readers are those since the last write
    int before_sums;      // while jobs accumulate into the value, its writers before them; otherwise END
} ValueHistory;

typedef struct {
    Arena *arena, *scratch;
    const JobGraph *graph;
    ValueHistory *histories[3]; // by address space
    Ints *holders;              // by core; see ring_take
    ARRAY(JobLink) links;
    Dependences found; // job by job
    int job;           // being examined
    int *needed_by;    // per job: the last job that was found to depend on it
} DependenceFinder;

static ValueHistory *history_of(const DependenceFinder *finder, const Call *call, int operand) {
    return &finder->histories[operand_space(&finder->graph->pim, call, operand)][call->value[operand]];
}

static void depend_on(DependenceFinder *finder, int list, DependenceKind kind) {
    for (; list != END; list = ITEM(finder->links, list).next) {
        int job = ITEM(finder->links, list).job;
        if (finder->needed_by[job] != finder->job)
            PUSH(finder->arena, finder->found, (Dependence){job, kind, 0});
        finder->needed_by[job] = finder->job;
    }
}

// The list with the present job at its head.
static int with_job(DependenceFinder *finder, int list) {
    return list != END && ITEM(finder->links, list).job == finder->job
               ? list
               : PUSH(finder->scratch, finder->links, (JobLink){finder->job, list});
}

// An mvwr waits for the products of the groups that it overwrites, and for the rows before its own.
static void take_crossbars(DependenceFinder *finder, int number) {
    const Pim *pim = &finder->graph->pim;
    const Group *group = &pim->groups.at[number];
    Ints *holders = &finder->holders[group->core];
    depend_on(finder, finder->histories[SPACE_CROSSBAR][number].writers, READ_AFTER_WRITE);
    while (holders->count < group->ring.size)
        PUSH(finder->scratch, *holders, 0);
    for (int nth = 0; group->ring.size && nth < group_crossbars(pim, group); nth++) {
        int overwritten = ring_take(&ITEM(*holders, 0), group->ring, nth, number);
        if (overwritten >= 0)
            depend_on(finder, finder->histories[SPACE_CROSSBAR][overwritten].readers, WRITE_AFTER_READ);
    }
}

static void examine_crossbars(DependenceFinder *finder, const Call *call) {
    ValueHistory *weights = &finder->histories[SPACE_CROSSBAR][call_group(&finder->graph->pim, call)];
    if (call_op(&finder->graph->pim, call) == OP_MVWR) {
        take_crossbars(finder, call->value[0]);
    } else if (weights->writers != END) {
        depend_on(finder, weights->writers, READ_AFTER_WRITE);
        weights->readers = with_job(finder, weights->readers);
    }
}

static void examine_call(DependenceFinder *finder, const Call *call, bool accumulates) {
    ValueHistory *result = history_of(finder, call, 0);
    bool updates = false;
    if (unit_of(call_op(&finder->graph->pim, call)) == UNIT_MATRIX)
        examine_crossbars(finder, call);
    for (int i = 1; i < call->operands; i++) {
        ValueHistory *source = history_of(finder, call, i);
        updates |= source == result;
        if (source == result)
            continue;
        depend_on(finder, source->writers, READ_AFTER_WRITE);
        source->readers = with_job(finder, source->readers);
    }
    depend_on(finder, result->readers, WRITE_AFTER_READ);
    if (updates && accumulates && result->before_sums != END && result->readers == END) {
        depend_on(finder, result->before_sums, READ_AFTER_WRITE);
        result->writers = with_job(finder, result->writers);
    } else if (updates) {
        // This job now stands for all earlier writers and readers, since it waits for them.
        depend_on(finder, result->writers, READ_AFTER_WRITE);
        *result = (ValueHistory){with_job(finder, END), END, accumulates ? result->writers : END};
    } else {
        result->writers = with_job(finder, result->writers);
        result->before_sums = END;
    }
}

// The next round's store to scratch memory must not overtake this round's loads of it.
static void add_carried_dependences(DependenceFinder *finder, Job *job) {
    const Pim *pim = &finder->graph->pim;
    for (const Call *call = &pim->calls.at[job->first_call];
         call < &pim->calls.at[job->first_call + job->calls]; call++) {
        if (call_op(pim, call) != OP_ST || call_scratch(pim, call) < 0)
            continue;
        DETACH(finder->arena, job->after);
        for (int list = history_of(finder, call, 0)->readers; list != END;
             list = ITEM(finder->links, list).next)
            PUSH(finder->arena, job->after, (Dependence){ITEM(finder->links, list).job, WRITE_AFTER_READ, 1});
    }
}

static ValueHistory *empty_histories(Arena *arena, int count) {
    return memset(NEW(arena, ValueHistory, count), END, count * sizeof(ValueHistory));
}

void find_dependences(Arena *arena, JobGraph *graph) {
    const Pim *pim = &graph->pim;
    Arena *scratch = arena_new(arena);
    DependenceFinder finder = {.arena = arena,
                               .scratch = scratch,
                               .graph = graph,
                               .histories = {[SPACE_LOCAL] = empty_histories(scratch, pim->buffers.count),
                                             [SPACE_GLOBAL] = empty_histories(scratch, pim->globals.count),
                                             [SPACE_CROSSBAR] = empty_histories(scratch, pim->groups.count)},
                               .needed_by = NEW(scratch, int, graph->jobs.count)};
    int cores = 0; // before placement, each worker is one
    EACH (group, pim->groups)
        cores = MAX(cores, group->core + 1);
    finder.holders = NEW(scratch, Ints, cores);
    RESERVE(scratch, finder.links, (size_t)pim->calls.count * MAX_OPERANDS);
    RESERVE(arena, finder.found, 2 * (size_t)graph->jobs.count + 1);
    for (; finder.job < graph->jobs.count; finder.job++) {
        Job *job = &graph->jobs.at[finder.job];
        int first = finder.found.count;
        finder.needed_by[finder.job] = finder.job;
        for (int i = 0; i < job->calls; i++)
            examine_call(&finder, &pim->calls.at[job->first_call + i], job->accumulates);
        job->after.count = job->after.capacity = finder.found.count - first;
    }
    Dependence *next = finder.found.at;
    EACH (job, graph->jobs) {
        job->after.at = next;
        next += job->after.count;
        add_carried_dependences(&finder, job);
    }
    arena_free(scratch);
}
