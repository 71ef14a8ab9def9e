// Remembers what each worker has fetched, so that a sliding window does not send again what the worker holds.
#include "lower/lowering.h"

#include "base/number.h"

// The first word of a key of `contents`.
typedef enum { CONTENTS_REGION, CONTENTS_REPEATED, CONTENTS_NUMBER } ContentsKind;

// Numbers the contents of a buffer of `size` elements, in which the view `to` holds `operand`.
static int contents_of(Lowering *lowering, ContentsKind kind, const Operand *operand, const View *to,
                       int size) {
    int key[4 + 2 * VIEW_KEY] = {kind, operand->tensor, size, lowering->type};
    View views[] = {*to, operand->view};
    views_collapse(views, 2);
    const int *end = append_view(append_view(key + 4, &views[0]), &views[1]);
    return intern(&lowering->contents, key, (end - key) * sizeof(int));
}

// Whether the worker holds the contents, and if so where. If not, the caller must `remember` them next.
static bool recall(Lowering *lowering, int contents, MemRef *memref) {
    int number = intern(&lowering->holding_keys, (int[]){lowering->worker, contents}, 2 * sizeof(int));
    if (number == lowering->holdings.count)
        return false;
    memref->value = lowering->holdings.at[number].buffer;
    memref->view.offset = lowering->holdings.at[number].offset;
    return true;
}

static MemRef remember(Lowering *lowering, MemRef memref) {
    PUSH(lowering->scratch, lowering->holdings, (FetchedPlace){memref.value, memref.view.offset});
    return memref;
}

// A buffer that the caller will fill with the contents.
static MemRef remember_new(Lowering *lowering, int contents, const View *shape) {
    MemRef memref = new_value(lowering, shape->rank, shape->size);
    PUSH(lowering->builder.arena, lowering->lowered->fetched, (FetchedBuffer){memref.value, contents});
    return remember(lowering, memref);
}

// Many workers of a matmul need the same operand. If that lies in many parts, only the first collects it, and
// the others get it whole, along a tree. False for the first.
static bool copy_from_peer(Lowering *lowering, int contents, MemRef to) {
    while (lowering->copies.count <= contents)
        PUSH(lowering->scratch, lowering->copies, (Copies){0});
    Copies *copies = &lowering->copies.at[contents];
    int number = PUSH(lowering->scratch, *copies, to);
    if (number)
        add_copy_job(&lowering->builder, OP_SEND, to,
                     (MemRef){copies->at[(number - 1) / PEERS_PER_COPY].value, to.view});
    return number;
}

// Clears the positions of `value` that lie outside `filled`.
static void clear_around(Lowering *lowering, MemRef value, const Box *filled) {
    for (int axis = 0; axis < filled->rank; axis++) {
        int first = filled->start[axis], end = first + filled->size[axis], size = value.view.size[axis];
        if (first > 0)
            ADD(lowering, &lowering->own_job, OP_LLDI, memref_slice(value, axis, 0, first));
        if (end < size)
            ADD(lowering, &lowering->own_job, OP_LLDI, memref_slice(value, axis, end, size - end));
        value = memref_slice(value, axis, first, end - first);
    }
}

MemRef fetch_ranges_as(Lowering *lowering, const Operand *operand, const AxisRange *ranges, int count,
                       int type) {
    int outer = lowering->type;
    lowering->type = type;
    MemRef fetched = fetch_ranges(lowering, operand, ranges, count);
    lowering->type = outer;
    return fetched;
}

MemRef fetch_ranges(Lowering *lowering, const Operand *operand, const AxisRange *ranges, int count) {
    Operand inside = *operand;
    Box all = box_of(inside.view.rank, inside.view.size), filled = all;
    bool is_outside = false;
    for (int i = 0; i < count; i++) {
        const AxisRange *range = &ranges[i];
        int first, end, axis = range->axis;
        window_taps(&(Window){range->count, 1, range->step, -range->start}, 0, all.size[axis], &first, &end);
        is_outside |= first == end;
        if (!is_outside)
            inside.view =
                view_slice(inside.view, axis, range->start + first * range->step, end - first, range->step);
        all.size[axis] = range->count;
        filled.start[axis] = first;
        filled.size[axis] = end - first;
    }
    if (is_outside) {
        MemRef zeros = new_value(lowering, all.rank, all.size);
        ADD(lowering, &lowering->own_job, OP_LLDI, zeros);
        return zeros;
    }
    REQUIRE(sizes_are_valid(all.rank, all.size), "task %d reads more than %d elements",
            lowering->builder.task, INT_MAX);
    View dense = view_dense(all.rank, all.size), to = view_crop(dense, &filled);
    int contents = contents_of(lowering, CONTENTS_REGION, &inside, &to, VOLUME(all));
    MemRef whole = {.view = dense};
    if (recall(lowering, contents, &whole))
        return whole;
    int stored_type = lowering->mapping->typing.tensors[operand->tensor];
    if (stored_type != NO_TYPE && stored_type != lowering->type) {
        // An operand travels, and its partial sums are added, in its own type.
        whole = remember_new(lowering, contents, &dense);
        MemRef stored = fetch_ranges_as(lowering, operand, ranges, count, stored_type);
        ADD(lowering, &lowering->own_job, OP_VRSU, whole, stored);
        return whole;
    }
    Parts parts = owner_map_find(lowering->owner_map, &inside, to);
    const Part *part = parts.at;
    if (parts.count == 1 && part->tile && !is_remote(lowering, part) &&
        part_type(lowering, part) == lowering->type && VOLUME(to) == VOLUME(all) &&
        view_is_contiguous(&part->move.from) && view_is_contiguous(&part->move.to)) {
        dense.offset = part->move.from.offset;
        return remember(lowering, (MemRef){part->tile->holder, dense});
    }
    whole = remember_new(lowering, contents, &dense);
    bool is_passed_on = lowering->node->kind == NODE_MATMUL && parts.count >= FEWEST_PARTS_PASSED_ON;
    if (is_passed_on && copy_from_peer(lowering, contents, whole))
        return whole;
    gather(lowering, (MemRef){whole.value, to}, &inside, parts);
    if (VOLUME(to) < VOLUME(all))
        clear_around(lowering, whole, &filled);
    if (is_passed_on) // the peers must not wait for the rest of the task
        finish_job(&lowering->builder, &lowering->own_job, false);
    return whole;
}

// `value`, with its unit axes stretched to `size`.
static MemRef broadcast(MemRef value, const int *size) {
    for (int i = 0; i < value.view.rank; i++) {
        if (value.view.size[i] != size[i])
            value.view.stride[i] = 0;
        value.view.size[i] = size[i];
    }
    return value;
}

MemRef fetch_broadcast(Lowering *lowering, const Operand *operand, int run) {
    // `compact` has each element once, and `repeated` is broadcast along the inner axes.
    const View *view = &operand->view;
    Operand compact = *operand, repeated = *operand;
    for (int i = view->rank - 1, inner = 1; i >= 0; inner *= view->size[i--]) {
        compact.view.size[i] = view->stride[i] ? view->size[i] : 1;
        repeated.view.size[i] = inner < run ? view->size[i] : compact.view.size[i];
    }
    MemRef source = fetch(lowering, &compact), result = {.view = view_dense(view->rank, repeated.view.size)};
    if (VOLUME(repeated.view) == VOLUME(compact.view))
        return broadcast(source, view->size);
    int contents = contents_of(lowering, CONTENTS_REPEATED, &repeated, &result.view, VOLUME(result.view));
    if (!recall(lowering, contents, &result)) {
        result = remember_new(lowering, contents, &result.view);
        ADD(lowering, &lowering->own_job, OP_LMV, result, broadcast(source, result.view.size));
    }
    return broadcast(result, view->size);
}

MemRef fetch_number(Lowering *lowering, double number, int rank, const int *size) {
    // The number is repeated in one row, whose length is rounded up so that the row serves many shapes.
    int run[MAX_RANK], length = 1, row = 1, bits;
    for (int i = rank - 1, inner = 1; i >= 0; inner *= size[i--]) {
        run[i] = inner < LONG_RUN ? size[i] : 1;
        length *= run[i];
    }
    while (row < length)
        row = row < LONG_RUN ? 2 * row : checked_int(round_up(length, LONG_RUN), "a row of numbers");
    memcpy(&bits, &(float){(float)number}, sizeof bits);

    int contents =
        intern(&lowering->contents, (int[]){CONTENTS_NUMBER, bits, row, lowering->type}, 4 * sizeof(int));
    MemRef all = {.view = view_dense(1, &row)};
    if (!recall(lowering, contents, &all)) {
        all = remember_new(lowering, contents, &all.view);
        if (bits) {
            MemRef one = new_value(lowering, 1, (int[]){1});
            load_number(lowering, one, number);
            ADD(lowering, &lowering->own_job, OP_LMV, all, broadcast(one, &row));
        } else {
            ADD(lowering, &lowering->own_job, OP_LLDI, all);
        }
    }
    return broadcast((MemRef){all.value, view_dense(rank, run)}, size);
}
