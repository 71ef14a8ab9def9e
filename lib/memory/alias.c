// The rules by which one buffer may become a part of another.
#include "memory/alias.h"

#include "base/number.h"
#include "memory/alias_sets.h"
#include "memory/allocate.h"
#include "pim/lag.h"
#include "spat/region.h"

typedef struct {
    AliasSets sets;
    Pim *pim;
    KernelIndex kernels;
    bool *is_tight; // per core: whether it has a buffer so large that MAX_OPERANDS of them would not fit
    int *places;    // if rounds overlap: for each call, its place in the round; otherwise NULL
    int round_calls;
} Bufferizer;

static void remove_calls(Bufferizer *self, const bool *dropped) {
    Calls *calls = &self->pim->calls;
    int kept = 0;
    for (int at = 0; at < calls->count; at++) {
        if (dropped[at])
            continue;
        if (self->places)
            self->places[kept] = self->places[at];
        calls->at[kept++] = calls->at[at];
    }
    calls->count = kept;
}

// The rules follow one sample, so they need the calls in the order in which it meets them.
static void unfold_rounds(Arena *arena, Bufferizer *self) {
    Calls *calls = &self->pim->calls, round = *calls;
    self->places = sample_order(arena, self->pim);
    self->round_calls = round.count;
    DETACH(arena, round);
    for (int at = 0; at < round.count; at++)
        calls->at[at] = round.at[self->places[at]];
    arena_release(round.at);
}

static void fold_rounds(Arena *arena, Bufferizer *self) {
    Calls *calls = &self->pim->calls, unfolded = *calls;
    int *numbers = NEW(arena, int, self->round_calls); // by place; plus one
    DETACH(arena, unfolded);
    for (int at = 0; at < unfolded.count; at++)
        numbers[self->places[at]] = at + 1;
    calls->count = 0;
    for (int place = 0; place < self->round_calls; place++)
        if (numbers[place])
            calls->at[calls->count++] = unfolded.at[numbers[place] - 1];
    arena_release(unfolded.at);
}

// Whether the sets of the two roots together would live for a whole round.
static bool outlives_round(const Bufferizer *self, int root, int other) {
    if (!self->places)
        return false;
    const Alias *a = &self->sets.aliases[root], *b = &self->sets.aliases[other];
    int first = MIN(a->first_call, b->first_call), last = MAX(a->last_call, b->last_call);
    int rounds = self->pim->calls.at[last].lag - self->pim->calls.at[first].lag;
    return rounds > 1 || (rounds == 1 && self->places[last] >= self->places[first]);
}

static bool is_root(const Bufferizer *self, int buffer) {
    return self->sets.aliases[buffer].parent == buffer;
}

// A call on a part of a buffer needs the whole buffer in memory, so on a tight core no buffer becomes a part.
static bool may_alias(Bufferizer *self, int buffer, int container) {
    const Buffer *part = &self->pim->buffers.at[buffer],
                 *root = &self->pim->buffers.at[root_of(&self->sets, container)];
    return !part->state && part->type == root->type &&
           (!self->is_tight[part->core] || root->size <= part->size) &&
           !outlives_round(self, buffer, root_of(&self->sets, container));
}

// Whether the call copies one run that is the whole of that operand's buffer.
static bool copies_whole(const Pim *pim, const Call *call, int operand) {
    const Kernel *kernel = call_kernel(pim, call);
    return kernel->op == OP_LMV && !kernel->loops && !kernel->rows &&
           kernel->length == pim->buffers.at[call->value[operand]].size;
}

// If a buffer is copied whole into part of a larger one, its producer writes straight into that part.
static bool embed_source(Bufferizer *self, int at) {
    AliasSets *sets = &self->sets;
    const Call *call = &self->pim->calls.at[at];
    int to = call->value[0], from = call->value[1];
    if (!copies_whole(self->pim, call, 1) || copies_whole(self->pim, call, 0) || !is_root(self, from) ||
        sets->aliases[from].last_write > at || !may_alias(self, from, to))
        return false;
    RootSpan part = span_of(sets, (Access){at, 0});
    for (const Access *access = accesses_of(&sets->liveness, to).at; access->call < at; access++)
        if (spans_meet(part, span_of(sets, *access)))
            return false;
    if (is_used_later(sets, part, at, true, false))
        return false;
    alias_into(sets, from, to, call->offset[0]);
    return true;
}

// Whether the call is the first to touch its destination, which shares nothing yet, and fills it in order.
static bool creates_value(const Bufferizer *self, int at) {
    const Call *call = &self->pim->calls.at[at];
    const Kernel *kernel = call_kernel(self->pim, call);
    if (!call->operands || first_local_operand(self->pim, call) || kernel->loops == MAX_RANK)
        return false;
    const Alias *value = &self->sets.aliases[call->value[0]];
    if (!is_root(self, call->value[0]) || value->has_members ||
        first_access(&self->sets.liveness, call->value[0]).call != at)
        return false;
    View written = kernel_view(kernel, 0, call->offset[0]);
    return view_permutes(&written, self->pim->buffers.at[call->value[0]].size) &&
           view_is_contiguous(&written);
}

static bool compose_reader(const Bufferizer *self, Access access, const View *source, View *composed) {
    const Call *call = &self->pim->calls.at[access.call];
    const Kernel *kernel = call_kernel(self->pim, call);
    if (kernel->loops == MAX_RANK || kernel->rows)
        return false;
    View read = kernel_view(kernel, access.operand, call->offset[access.operand]);
    return region_compose(&read, source, composed) &&
           (kernel->length == 1 || composed->stride[kernel->loops] == read.stride[kernel->loops]);
}

// Readers of a strided copy take their operand from its source, if that shortens none of their runs.
static bool read_through_copy(Bufferizer *self, int at) {
    Pim *pim = self->pim;
    const Call *copy = &pim->calls.at[at];
    Accesses accesses = accesses_of(&self->sets.liveness, copy->value[0]);
    const Access *readers = accesses.at; // all but the first, which is the copy
    View source = kernel_view(call_kernel(pim, copy), 1, copy->offset[1]), composed = {0};
    for (int i = 1; i < accesses.count; i++)
        if (!compose_reader(self, readers[i], &source, &composed))
            return false;
    for (int i = 1; i < accesses.count; i++) {
        Call *call = &pim->calls.at[readers[i].call];
        Kernel kernel = *call_kernel(pim, call);
        compose_reader(self, readers[i], &source, &composed);
        memcpy(kernel.loop_stride[readers[i].operand], composed.stride, kernel.loops * sizeof(int));
        call->kernel = kernel_number(&self->kernels, &kernel);
        call->offset[readers[i].operand] = composed.offset;
    }
    alias_into(&self->sets, copy->value[0], copy->value[1], 0);
    return true;
}

// A copy is a view of its source if neither changes later, or if the source is not needed again.
static bool view_source(Bufferizer *self, int at) {
    AliasSets *sets = &self->sets;
    const Call *call = &self->pim->calls.at[at];
    const Kernel *kernel = call_kernel(self->pim, call);
    bool changes = sets->aliases[call->value[0]].last_write > at;
    if (!may_alias(self, call->value[0], call->value[1]) ||
        is_used_later(sets, span_of(sets, (Access){at, 1}), at, !changes, true))
        return false;
    if (kernel->op != OP_LMV || kernel->loops)
        return !changes && read_through_copy(self, at);
    alias_into(sets, call->value[0], call->value[1], call->offset[1]);
    return true;
}

// An element-wise result takes the place of a source that is not needed again.
static void work_in_place(Bufferizer *self, int at) {
    AliasSets *sets = &self->sets;
    const Pim *pim = self->pim;
    const Call *call = &pim->calls.at[at];
    const Kernel *kernel = call_kernel(pim, call);
    for (int i = 1; i < call->operands; i++) {
        RootSpan source = span_of(sets, (Access){at, i});
        bool keeps_much_alive = pim->buffers.at[source.root].size / 2 > pim->buffers.at[call->value[0]].size;
        bool overlaps_other =
            call->operands > 2 && spans_meet(source, span_of(sets, (Access){at, i == 1 ? 2 : 1}));
        if (!keeps_much_alive && may_alias(self, call->value[0], call->value[i]) && !overlaps_other &&
            !memcmp(kernel->loop_stride[i], kernel->loop_stride[0], sizeof kernel->loop_stride[0]) &&
            !is_used_later(sets, source, at, false, true)) {
            alias_into(sets, call->value[0], call->value[i], call->offset[i]);
            return;
        }
    }
}

void bufferize(Arena *arena, Pim *pim) {
    Bufferizer self = {.pim = pim,
                       .kernels = kernel_index(arena, &pim->kernels),
                       .is_tight = NEW(arena, bool, pim->chip.cores)};
    if (pim_delay(pim))
        unfold_rounds(arena, &self);
    remove_calls(&self, find_dead_calls(arena, pim));
    self.sets = alias_sets_new(arena, pim);
    EACH (buffer, pim->buffers)
        self.is_tight[buffer->core] |= MAX_OPERANDS * padded_bytes(pim, buffer) > local_limit(&pim->chip);

    bool *dropped = NEW(arena, bool, pim->calls.count);
    for (int at = 0; at < pim->calls.count; at++)
        dropped[at] = embed_source(&self, at);
    for (int at = 0; at < pim->calls.count; at++) {
        const Kernel *kernel = call_kernel(pim, &pim->calls.at[at]);
        if (dropped[at] || kernel->rows || !creates_value(&self, at))
            continue;
        if (kernel->op == OP_LMV || kernel->op == OP_VMV)
            dropped[at] = view_source(&self, at);
        else if (unit_of(kernel->op) == UNIT_VECTOR && !kernel->columns)
            work_in_place(&self, at);
    }
    resolve_aliases(&self.sets);
    remove_calls(&self, dropped);
    if (self.places)
        fold_rounds(arena, &self);
    pim_compact(arena, pim);
}

void discount_removable_copies(const Pim *pim, CallPrice *prices) {
    Arena *arena = arena_new(NULL);
    bool *is_embedded = NEW(arena, bool, pim->buffers.count); // a buffer can be a part of only one other
    for (int at = 0; at < pim->calls.count; at++) {
        const Call *call = &pim->calls.at[at];
        bool becomes_view = copies_whole(pim, call, 0);
        bool embeds = !becomes_view && copies_whole(pim, call, 1) && !is_embedded[call->value[1]];
        if (embeds)
            is_embedded[call->value[1]] = true;
        if (becomes_view || embeds)
            prices[at] = (CallPrice){.iterations = 1};
    }
    arena_free(arena);
}
