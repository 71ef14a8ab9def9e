// One pass over the jobs in their order. Each write makes a new group, so a group is written once in a round.
// Whatever lies ahead in the ring is overwritten, which is what was written longest ago.
#include "memory/crossbars.h"

#include "base/ranked.h"
#include "job/builder.h"
#include "memory/budget.h"

enum { NONE = -1 };

// The state of one of the graph's original groups.
typedef struct {
    double products;
    int last_job; // that was seen to use it
    bool is_resident;
    int written;      // the new group that its last write made, or NONE
    int64_t position; // of that write, in crossbars that the core had written before
    Call write;       // the mvwr that lowering has made for computed weights
} GroupState;

typedef struct {
    int64_t wanted;   // crossbars of all its groups
    int largest_job;  // crossbars that one job needs at once
    int free;         // crossbars that may still go to resident groups
    int size;         // of the ring
    int64_t position; // crossbars written so far
} CoreRing;

typedef struct {
    JobBuilder builder;
    Arena *scratch;
    Pim *pim;
    GroupState *groups;
    CoreRing *rings;
    Ints used;           // the groups that have products, in the order of their first
    int *rewrite_layers; // by layer: the layer of its writes, plus one
    Interner slice_keys;
    Ints slice_globals;
} RingAllocator;

static void count_job(RingAllocator *self, const Job *job, int number) {
    const Pim *pim = self->pim;
    CoreRing *ring = &self->rings[job->core];
    int needed = 0;
    for (int at = job->first_call; at < job->first_call + job->calls; at++) {
        const Call *call = &pim->calls.at[at];
        if (call_op(pim, call) == OP_MVWR)
            self->groups[call->value[0]].write = *call;
        if (call_op(pim, call) != OP_MVMUL)
            continue;
        const Group *group = &pim->groups.at[call->group];
        GroupState *state = &self->groups[call->group];
        int crossbars = group_crossbars(pim, group);
        if (!state->products) {
            PUSH(self->scratch, self->used, call->group);
            ring->wanted += crossbars;
        }
        needed += state->last_job == number ? 0 : crossbars;
        state->last_job = number;
        state->products += kernel_instructions(call_kernel(pim, call));
    }
    ring->largest_job = MAX(ring->largest_job, needed);
}

// A write hides behind the work on the groups before it. So the groups with least work stay resident, and
// among equals the earliest, which have no work before them.
static void choose_residents(RingAllocator *self, int ring_size) {
    const Pim *pim = self->pim;
    int all = pim->chip.crossbars;
    for (CoreRing *ring = self->rings; ring < self->rings + pim->chip.cores; ring++) {
        ring->free = ring->wanted <= all ? all : all - MIN(MAX(ring_size, ring->largest_job), all);
        ring->size = (int)MIN(ring->wanted, all);
    }
    Ranking by_work = {0};
    for (int i = 0; i < self->used.count; i++)
        PUSH(self->scratch, by_work, (Ranked){self->groups[self->used.at[i]].products, i});
    sort_ranking(by_work);
    EACH (ranked, by_work) {
        int number = self->used.at[ranked->item];
        const Group *group = &pim->groups.at[number];
        CoreRing *ring = &self->rings[group->core];
        int crossbars = group_crossbars(pim, group);
        if (group_is_computed(pim, group) || crossbars > ring->free)
            continue;
        self->groups[number].is_resident = true;
        ring->free -= crossbars;
        ring->size -= crossbars;
    }
}

// The writes of a layer are a layer of their own, so that reports tell their cost apart.
static int rewrite_layer(RingAllocator *self, int layer) {
    Arena *arena = self->builder.arena;
    if (!self->rewrite_layers[layer]) {
        Layer writes = {.name = arena_printf(arena, "%s (writing)", self->pim->layers.at[layer].name),
                        .operation = REWRITE_OPERATION};
        self->rewrite_layers[layer] = 1 + PUSH(arena, self->pim->layers, writes);
    }
    return self->rewrite_layers[layer] - 1;
}

// Replicas load their weights from one global.
static int weights_global(RingAllocator *self, const Group *group) {
    int key[] = {group->matrix, group->first_row, group->rows, group->type};
    int slice = intern(&self->slice_keys, key, sizeof key);
    if (slice == self->slice_globals.count) {
        Global global = {.kind = GLOBAL_WEIGHTS,
                         .size = group->rows * group_columns(self->pim, group),
                         .type = group->type};
        PUSH(self->scratch, self->slice_globals, new_global(&self->builder, global));
    }
    return ITEM(self->slice_globals, slice);
}

// The rows pass through local memory a few at a time.
static void load_and_write(RingAllocator *self, int number, Calls *job) {
    JobBuilder *builder = &self->builder;
    const Group *group = &self->pim->groups.at[number];
    int columns = group_columns(self->pim, group);
    int64_t most_rows = MAX(memory_budget(&self->pim->chip, &self->pim->target).task / columns, 1);
    int rows = (int)ceil_div(group->rows, ceil_div(group->rows, most_rows));
    for (int first = 0; first < group->rows; first += rows) {
        int elements = MIN(rows, group->rows - first) * columns;
        MemRef staged = new_buffer(builder, group->core, group->type, 1, &elements);
        View part = staged.view;
        part.offset = first * columns;
        PUSH(self->scratch, *job,
             make_call_over(builder, OP_LD, VARIANT_NONE, (MemRef[]){staged, {group->global, part}}));
        PUSH(self->scratch, *job,
             make_call_over(builder, OP_MVWR, VARIANT_NONE, (MemRef[]){{number, part}, staged}));
    }
}

static void add_write_job(RingAllocator *self, const Call *product) {
    Pim *pim = self->pim;
    GroupState *state = &self->groups[product->group];
    Group group = pim->groups.at[product->group];
    CoreRing *ring = &self->rings[group.core];
    group.ring = (RingPlace){ring->size, (int)(ring->position % ring->size)};
    group.global = group_is_computed(pim, &group) ? 0 : weights_global(self, &group);
    state->written = PUSH(self->builder.arena, pim->groups, group);
    state->position = ring->position;
    ring->position += group_crossbars(pim, &group);

    Calls job = {0};
    self->builder.layer = rewrite_layer(self, product->layer);
    if (group_is_computed(pim, &group)) {
        PUSH(self->scratch, job, state->write);
        job.at->value[0] = state->written;
        job.at->layer = self->builder.layer;
    } else {
        load_and_write(self, state->written, &job);
    }
    finish_job(&self->builder, &job, false);
}

static bool needs_write(const RingAllocator *self, const Call *call) {
    if (call_op(self->pim, call) != OP_MVMUL || self->groups[call->group].is_resident)
        return false;
    const GroupState *state = &self->groups[call->group];
    const CoreRing *ring = &self->rings[self->pim->groups.at[call->group].core];
    return state->written == NONE || ring->position > state->position + ring->size;
}

// Writing one of a job's groups may overwrite another, which is then written again. All fit the ring
// together, so this ends.
static void add_job_with_writes(RingAllocator *self, Calls job, bool accumulates) {
    for (bool has_written = true; has_written;) {
        has_written = false;
        EACH (call, job) {
            if (needs_write(self, call)) {
                add_write_job(self, call);
                has_written = true;
            }
        }
    }
    EACH (call, job)
        if (call_op(self->pim, call) == OP_MVMUL && !self->groups[call->group].is_resident)
            call->group = self->groups[call->group].written;
    finish_job(&self->builder, &job, accumulates);
}

static void insert_writes(RingAllocator *self) {
    JobGraph old = take_jobs(self->builder.graph);
    EACH (job, old.jobs) {
        Call *calls = &old.pim.calls.at[job->first_call];
        self->builder.task = job->task;
        if (call_op(self->pim, calls) != OP_MVWR)
            add_job_with_writes(self, (Calls){calls, job->calls, job->calls}, job->accumulates);
    }
    release_jobs(&old);
}

void allocate_crossbars(Arena *arena, JobGraph *graph, int ring_size) {
    Pim *pim = &graph->pim;
    bool computes_weights = false;
    EACH (matrix, pim->matrices)
        computes_weights |= matrix->is_computed;
    if (!ring_size && !computes_weights)
        return;
    Arena *scratch = arena_new(arena);
    RingAllocator self = {.builder = {arena, graph, kernel_index(arena, &pim->kernels), 0, 0},
                          .scratch = scratch,
                          .pim = pim,
                          .groups = NEW(scratch, GroupState, pim->groups.count),
                          .rings = NEW(scratch, CoreRing, pim->chip.cores),
                          .rewrite_layers = NEW(scratch, int, pim->layers.count),
                          .slice_keys = {.arena = scratch}};
    for (int group = 0; group < pim->groups.count; group++)
        self.groups[group] = (GroupState){.last_job = NONE, .written = NONE};
    for (int job = 0; job < graph->jobs.count; job++)
        count_job(&self, &graph->jobs.at[job], job);
    choose_residents(&self, ring_size);
    insert_writes(&self);
    arena_free(scratch);
}

int most_writes_per_round(const Pim *pim) {
    Arena *arena = arena_new(NULL);
    int64_t *written = NEW(arena, int64_t, pim->chip.cores), most = 1;
    EACH (group, pim->groups) {
        if (!group->ring.size)
            continue;
        written[group->core] += group_crossbars(pim, group);
        most = MAX(most, ceil_div(written[group->core], group->ring.size));
    }
    arena_free(arena);
    return (int)most;
}
