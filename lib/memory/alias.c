// The rules by which one value may live in another's buffer.
#include "memory/alias.h"

#include "memory/alias_sets.h"
#include "spat/region.h"

typedef struct {
    Sharing sharing;
    Pim *pim;
    bool *dropped; // per call
    Interner kernel_numbers;
} Folding;

static void remove_calls(Pim *pim, const bool *dropped) {
    int kept = 0;
    for (int at = 0; at < pim->calls.count; at++)
        if (!dropped[at])
            pim->calls.at[kept++] = pim->calls.at[at];
    pim->calls.count = kept;
}

static void drop_unread(Arena *arena, Pim *pim) {
    bool *read = NEW(arena, bool, pim->buffers.count), *dropped = NEW(arena, bool, pim->calls.count);
    for (int at = pim->calls.count - 1; at >= 0; at--) {
        const Call *call = &pim->calls.at[at];
        Opcode op = call_kernel(pim, call)->op;
        dropped[at] = op != OP_ST && !read[call->buffer[0]];
        for (int i = 1; i < call->operands && !dropped[at] && op != OP_LD; i++)
            read[call->buffer[i]] = true;
    }
    remove_calls(pim, dropped);
}

static bool is_root(const Folding *folding, int value) {
    return folding->sharing.values[value].host == value;
}

// A value that is copied whole into a larger one is made there in the first place.
static bool embed_source(Folding *folding, int at) {
    Sharing *sharing = &folding->sharing;
    const Call *call = &folding->pim->calls.at[at];
    const Kernel *kernel = call_kernel(folding->pim, call);
    int to = call->buffer[0], from = call->buffer[1];
    if (kernel->op != OP_LMV || kernel->loops || kernel->length != folding->pim->buffers.at[from].size ||
        kernel->length == folding->pim->buffers.at[to].size || !is_root(folding, from) ||
        sharing->values[from].last_write > at)
        return false;
    Extent room = extent_of(sharing, (Access){at, 0});
    const Tenancy *host = &sharing->values[to];
    for (const Access *access = &sharing->accesses[host->first_access]; access->call < at; access++)
        if (extents_meet(room, extent_of(sharing, *access)))
            return false;
    if (is_used_later(sharing, room, at, true, false))
        return false;
    move_in(sharing, from, to, call->offset[0]);
    return true;
}

// Whether the call is the first to touch its destination, a value by itself, and fills it in order.
static bool creates_value(const Folding *folding, int at) {
    const Call *call = &folding->pim->calls.at[at];
    const Kernel *kernel = call_kernel(folding->pim, call);
    if (kernel->op == OP_ST || kernel->loops == MAX_RANK)
        return false;
    const Tenancy *value = &folding->sharing.values[call->buffer[0]];
    if (!is_root(folding, call->buffer[0]) || value->has_guests ||
        folding->sharing.accesses[value->first_access].call != at)
        return false;
    View written = kernel_view(kernel, 0, call->offset[0]);
    return view_permutes(&written, folding->pim->buffers.at[call->buffer[0]].size) &&
           view_is_contiguous(&written);
}

static bool compose_reader(const Folding *folding, Access access, const View *source, View *composed) {
    const Call *call = &folding->pim->calls.at[access.call];
    const Kernel *kernel = call_kernel(folding->pim, call);
    if (kernel->loops == MAX_RANK)
        return false;
    View read = kernel_view(kernel, access.operand, call->offset[access.operand]);
    return region_compose(&read, source, composed) &&
           (kernel->length == 1 || composed->stride[kernel->loops] == read.stride[kernel->loops]);
}

// Readers of a strided copy take their operand from its source, if that shortens none of their runs.
static bool read_through_copy(Folding *folding, int at) {
    Pim *pim = folding->pim;
    const Call *copy = &pim->calls.at[at];
    const Tenancy *value = &folding->sharing.values[copy->buffer[0]];
    const Access *readers = &folding->sharing.accesses[value->first_access];
    View source = kernel_view(call_kernel(pim, copy), 1, copy->offset[1]), composed;
    for (int i = 1; i < value->accesses; i++)
        if (!compose_reader(folding, readers[i], &source, &composed))
            return false;
    for (int i = 1; i < value->accesses; i++) {
        Call *call = &pim->calls.at[readers[i].call];
        Kernel kernel = *call_kernel(pim, call);
        compose_reader(folding, readers[i], &source, &composed);
        memcpy(kernel.step[readers[i].operand], composed.stride, kernel.loops * sizeof(int));
        call->kernel = kernel_number(&folding->kernel_numbers, &pim->kernels, &kernel);
        call->offset[readers[i].operand] = composed.offset;
    }
    move_in(&folding->sharing, copy->buffer[0], copy->buffer[1], 0);
    return true;
}

// A copy is a view of its source if neither changes later, or if the source is not needed again.
static bool view_source(Folding *folding, int at) {
    Sharing *sharing = &folding->sharing;
    const Call *call = &folding->pim->calls.at[at];
    const Kernel *kernel = call_kernel(folding->pim, call);
    bool changes = sharing->values[call->buffer[0]].last_write > at;
    if (is_used_later(sharing, extent_of(sharing, (Access){at, 1}), at, !changes, true))
        return false;
    if (kernel->op != OP_LMV || kernel->loops)
        return !changes && read_through_copy(folding, at);
    move_in(sharing, call->buffer[0], call->buffer[1], call->offset[1]);
    return true;
}

// An element-wise result takes the place of a source that is not needed again.
static void work_in_place(Folding *folding, int at) {
    Sharing *sharing = &folding->sharing;
    const Pim *pim = folding->pim;
    const Call *call = &pim->calls.at[at];
    const Kernel *kernel = call_kernel(pim, call);
    for (int i = 1; i < call->operands; i++) {
        Extent source = extent_of(sharing, (Access){at, i});
        bool pins_much = pim->buffers.at[source.root].size / 2 > pim->buffers.at[call->buffer[0]].size;
        bool shared = call->operands > 2 && extents_meet(source, extent_of(sharing, (Access){at, 3 - i}));
        if (!pins_much && !shared && !memcmp(kernel->step[i], kernel->step[0], sizeof kernel->step[0]) &&
            !is_used_later(sharing, source, at, false, true)) {
            move_in(sharing, call->buffer[0], call->buffer[i], call->offset[i]);
            return;
        }
    }
}

void bufferize(Arena *arena, Pim *pim) {
    drop_unread(arena, pim);
    Folding folding = {sharing_new(arena, pim), pim, NEW(arena, bool, pim->calls.count),
                       renumber_kernels(arena, pim)};

    for (int at = 0; at < pim->calls.count; at++)
        folding.dropped[at] = embed_source(&folding, at);
    for (int at = 0; at < pim->calls.count; at++) {
        const Kernel *kernel = call_kernel(pim, &pim->calls.at[at]);
        if (folding.dropped[at] || !creates_value(&folding, at))
            continue;
        if (kernel->op == OP_LMV || kernel->op == OP_VMV)
            folding.dropped[at] = view_source(&folding, at);
        else if (unit_of(kernel->op) == UNIT_VECTOR && !kernel->columns)
            work_in_place(&folding, at);
    }
    resolve_hosts(&folding.sharing);
    remove_calls(pim, folding.dropped);
    pim_compact(arena, pim);
}
