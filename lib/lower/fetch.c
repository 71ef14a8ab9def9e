// Brings operands to a task's core: loads, copies, transfers, and the sums of overlapping tiles.
// A core fetches each region once, so what a sliding window already holds is not sent again.
#include "lower/builder.h"

#include "base/number.h"

static void load(Builder *builder, Draft *draft, Value to, Value from) {
    // One long load and a gather beat a load per element.
    enum { WIDEST_GAP = 16 };
    Kernel direct = kernel_over(OP_LD, VARIANT_NONE, (View[]){to.view, from.view});
    int64_t least, greatest;
    view_span(&from.view, &least, &greatest);
    int span = (int)(greatest - least + 1);
    if (direct.length == 1 && direct.loops && span / WIDEST_GAP < VOLUME(from.view) &&
        span <= builder->pim->chip.local_bytes / element_bytes(builder->pim) / WIDEST_GAP) {
        Value all = new_value(builder, builder->core, 1, &span), source = {from.buffer, all.view};
        source.view.offset = (int)least;
        ADD(builder, draft, OP_LD, all, source);
        from.view.offset -= (int)least;
        ADD(builder, draft, OP_LMV, to, {all.buffer, from.view});
    } else {
        ADD(builder, draft, OP_LD, to, from);
    }
}

// The host lays each view of a constant out in the order in which it is wanted.
static Value constant_global(Builder *builder, int tensor, View view) {
    struct {
        KeyKind kind;
        Operand contents;
    } key = {KEY_GLOBAL, {tensor, view}};
    views_collapse(&key.contents.view, 1);
    int *global = cached(builder, &key, sizeof key);
    if (*global < 0)
        *global = new_global(
            builder, (Global){.kind = GLOBAL_CONSTANT, .size = VOLUME(view), .contents = key.contents});
    return (Value){*global, view_dense(view.rank, view.size)};
}

// Where the port is scarce, one core loads each small constant at the start and hands it to the others.
static void bring_constant(Builder *builder, Draft *draft, Value to, Value constant) {
    enum { SMALL = 1024 };
    if (!builder->mapping->routing.relays || VOLUME(to.view) > SMALL || draft != &builder->main) {
        ADD(builder, draft, OP_LD, to, constant);
        return;
    }
    int *keeper = CACHED(builder, KEY_KEEPER, constant.buffer);
    if (*keeper < 0) {
        *keeper = new_value(builder, builder->core, constant.view.rank, constant.view.size).buffer;
        ADD(builder, &builder->side, OP_LD, {*keeper, constant.view}, constant);
        finish_job(builder, &builder->side);
    }
    Value kept = {*keeper, constant.view};
    if (builder->pim->buffers.at[kept.buffer].core == builder->core)
        ADD(builder, draft, OP_LMV, to, kept);
    else
        route(builder, to, kept);
}

static bool is_remote(const Builder *builder, const Part *part) {
    return part->tile && builder->pim->buffers.at[part->tile->holder].core != builder->core;
}

// Transfers become jobs of their own; the rest goes in `draft`.
static void bring(Builder *builder, Draft *draft, Value to, const Part *part) {
    if (is_remote(builder, part))
        route(builder, to, (Value){part->tile->holder, part->move.from});
    else if (part->tile)
        ADD(builder, draft, OP_LMV, to, {part->tile->holder, part->move.from});
    else if (part->tensor == ZEROS)
        ADD(builder, draft, OP_LLDI, to);
    else if (builder->mapping->graph.tensors.at[part->tensor].kind == TENSOR_INPUT)
        load(builder, draft, to, (Value){builder->input_globals[part->tensor], part->move.from});
    else
        bring_constant(builder, draft, to, constant_global(builder, part->tensor, part->move.from));
}

// Where a part can be added from: its tile, or a new value that it is brought to.
static Value addend_of(Builder *builder, Draft *draft, const Part *part) {
    const Move *move = &part->move;
    if (part->tile && !is_remote(builder, part) &&
        kernel_over(OP_SEND, VARIANT_NONE, (View[]){move->to, move->from}).length > 1)
        return (Value){part->tile->holder, move->from};
    Value addend = new_value(builder, builder->core, move->to.rank, move->to.size);
    bring(builder, draft, addend, part);
    return addend;
}

// A part that covers everything, a local one if possible.
static const Part *covering_part(const Builder *builder, Parts parts, int elements, const Part *except) {
    const Part *best = NULL;
    EACH (part, parts)
        if (part != except && VOLUME(part->move.to) == elements &&
            (!best || (is_remote(builder, best) && !is_remote(builder, part))))
            best = part;
    return best;
}

// A few parts are added in the task's own job. Many are added as they arrive, each in a job of its own.
static void sum_parts(Builder *builder, Value whole, Parts parts) {
    enum { FEW = 3 };
    Draft *draft = parts.count <= FEW ? &builder->main : &builder->side;
    const Part *first = covering_part(builder, parts, VOLUME(whole.view), NULL);
    const Part *second =
        first && parts.count <= FEW ? covering_part(builder, parts, VOLUME(whole.view), first) : NULL;
    if (second && memcmp(&first->move.to, &second->move.to, sizeof(View)) != 0)
        second = NULL;
    if (second) {
        Value a = addend_of(builder, draft, first), b = addend_of(builder, draft, second);
        ADD(builder, draft, OP_VVADD, {whole.buffer, first->move.to}, a, b);
    } else if (first) {
        bring(builder, draft, (Value){whole.buffer, first->move.to}, first);
    } else {
        ADD(builder, draft, OP_LLDI, whole);
    }
    finish_job(builder, &builder->side);
    int base = builder->buffers.at[whole.buffer].writers;
    EACH (part, parts) {
        if (part == first || part == second)
            continue;
        Value to = {whole.buffer, part->move.to}, addend = addend_of(builder, draft, part);
        ADD(builder, draft, OP_VVADD, to, to, addend);
        if (draft == &builder->side)
            finish_addition(builder, draft, whole.buffer, base);
    }
}

static void gather(Builder *builder, Value to, Parts parts) {
    int64_t elements = 0;
    EACH (part, parts)
        elements += VOLUME(part->move.to);
    if (elements > VOLUME(to.view))
        sum_parts(builder, to, parts);
    else
        EACH (part, parts)
            bring(builder, &builder->main, (Value){to.buffer, part->move.to}, part);
}

// The order of `to`'s axes in the storage of its largest part. False if its innermost axis stays so.
static bool is_transposed(const Builder *builder, const View *to, Parts parts, int *order) {
    const Part *largest = parts.at;
    EACH (part, parts)
        largest = VOLUME(part->move.to) > VOLUME(largest->move.to) ? part : largest;
    if (largest->tensor == ZEROS ||
        builder->mapping->graph.tensors.at[largest->tensor].kind == TENSOR_CONSTANT)
        return false;
    View source = carry_strides(*to, &largest->move.to, &largest->move.from);
    int innermost = -1, inner = to->rank - 1;
    while (inner > 0 && to->size[inner] == 1)
        inner--;
    for (int i = 0; i < to->rank; i++)
        innermost = source.stride[i] == 1 ? i : innermost;
    if (innermost < 0 || innermost == inner)
        return false;
    for (int i = 0; i < to->rank; i++)
        order[i] = i == to->rank - 1 ? innermost : i + (i >= innermost);
    return true;
}

// A transposed operand is collected in its own order and turned here, where its runs are longest.
static void collect(Builder *builder, Value to, const Operand *operand, Parts parts) {
    int order[MAX_RANK];
    if (!is_transposed(builder, &to.view, parts, order)) {
        gather(builder, to, parts);
        return;
    }
    Operand turned = {operand->tensor, view_permute(operand->view, order)};
    Value stored = new_value(builder, builder->core, turned.view.rank, turned.view.size);
    gather(builder, stored, owner_map_find(builder->owner_map, &turned, stored.view));
    ADD(builder, &builder->main, OP_LMV, {to.buffer, view_permute(to.view, order)}, stored);
}

static int *held_at(Builder *builder, const Operand *inside, const View *to, int size) {
    int key[4 + 2 * VIEW_KEY] = {KEY_FETCH, builder->core, inside->tensor, size};
    View views[] = {*to, inside->view};
    views_collapse(views, 2);
    return cached(builder, key,
                  (append_view(append_view(key + 4, &views[0]), &views[1]) - key) * sizeof(int));
}

static Value remember(Builder *builder, int *held, Value value) {
    *held = PUSH(builder->arena, builder->holdings, (Holding){value.buffer, value.view.offset});
    return value;
}

static Value recall(const Builder *builder, int held, View view) {
    view.offset = builder->holdings.at[held].offset;
    return (Value){builder->holdings.at[held].buffer, view};
}

// Clears the positions of `value` that lie outside `filled`.
static void clear_around(Builder *builder, Value value, const Box *filled) {
    for (int axis = 0; axis < filled->rank; axis++) {
        int first = filled->start[axis], end = first + filled->size[axis], size = value.view.size[axis];
        if (first > 0)
            ADD(builder, &builder->main, OP_LLDI, value_slice(value, axis, 0, first));
        if (end < size)
            ADD(builder, &builder->main, OP_LLDI, value_slice(value, axis, end, size - end));
        value = value_slice(value, axis, first, end - first);
    }
}

Value fetch_stretches(Builder *builder, const Operand *operand, const Stretch *stretches, int count) {
    Operand inside = *operand;
    Box all = box_of(inside.view.rank, inside.view.size), filled = all;
    bool is_outside = false;
    for (int i = 0; i < count; i++) {
        const Stretch *stretch = &stretches[i];
        int first, end, axis = stretch->axis;
        window_taps(&(Window){stretch->count, 1, stretch->step, -stretch->start}, 0, all.size[axis], &first,
                    &end);
        is_outside |= first == end;
        if (!is_outside)
            inside.view = view_slice(inside.view, axis, stretch->start + first * stretch->step, end - first,
                                     stretch->step);
        all.size[axis] = stretch->count;
        filled.start[axis] = first;
        filled.size[axis] = end - first;
    }
    if (is_outside) {
        Value zeros = new_value(builder, builder->core, all.rank, all.size);
        ADD(builder, &builder->main, OP_LLDI, zeros);
        return zeros;
    }
    REQUIRE(sizes_are_valid(all.rank, all.size), "task %d reads more than %d elements", builder->task,
            INT_MAX);
    View dense = view_dense(all.rank, all.size), to = view_crop(dense, &filled);
    int *held = held_at(builder, &inside, &to, VOLUME(all));
    if (*held >= 0)
        return recall(builder, *held, dense);
    Parts parts = owner_map_find(builder->owner_map, &inside, to);
    const Part *part = parts.at;
    if (parts.count == 1 && part->tile && !is_remote(builder, part) && VOLUME(to) == VOLUME(all) &&
        view_is_contiguous(&part->move.from) && view_is_contiguous(&part->move.to)) {
        dense.offset = part->move.from.offset;
        return remember(builder, held, (Value){part->tile->holder, dense});
    }
    Value whole = remember(builder, held, new_value(builder, builder->core, all.rank, all.size));
    collect(builder, (Value){whole.buffer, to}, &inside, parts);
    if (VOLUME(to) < VOLUME(all))
        clear_around(builder, whole, &filled);
    return whole;
}

// `value`, with its unit axes stretched to `size`.
static Value broadcast(Value value, const int *size) {
    for (int i = 0; i < value.view.rank; i++) {
        if (value.view.size[i] != size[i])
            value.view.stride[i] = 0;
        value.view.size[i] = size[i];
    }
    return value;
}

Value fetch_broadcast(Builder *builder, const Operand *operand, int run) {
    const View *view = &operand->view;
    Operand compact = *operand;
    struct {
        KeyKind kind;
        int buffer, offset, size[MAX_RANK], compact[MAX_RANK];
    } key = {KEY_SPREAD, 0, 0, {0}, {0}};
    for (int i = view->rank - 1, inner = 1; i >= 0; inner *= view->size[i--]) {
        key.compact[i] = compact.view.size[i] = view->stride[i] ? view->size[i] : 1;
        key.size[i] = inner < run ? view->size[i] : key.compact[i];
    }
    Value value = fetch(builder, &compact);
    if (!memcmp(key.size, key.compact, sizeof key.size))
        return broadcast(value, view->size);
    key.buffer = value.buffer;
    key.offset = value.view.offset;
    int *held = cached(builder, &key, sizeof key);
    if (*held < 0) {
        Value spread = new_value(builder, builder->core, view->rank, key.size);
        *held = spread.buffer;
        ADD(builder, &builder->main, OP_LMV, spread, broadcast(value, key.size));
    }
    return broadcast((Value){*held, view_dense(view->rank, key.size)}, view->size);
}

Value fetch_number(Builder *builder, double number, int rank, const int *size) {
    // One row of the number serves every shape whose runs it covers.
    int run[MAX_RANK], length = 1, row = 1, bits;
    for (int i = rank - 1, inner = 1; i >= 0; inner *= size[i--])
        length *= run[i] = inner < LONG_RUN ? size[i] : 1;
    while (row < length)
        row = row < LONG_RUN ? 2 * row : checked_int(round_up(length, LONG_RUN), "a row of numbers");
    memcpy(&bits, &(float){(float)number}, sizeof bits);

    int *held = CACHED(builder, KEY_NUMBER, builder->core, bits, row);
    if (*held >= 0)
        return broadcast((Value){*held, view_dense(rank, run)}, size);
    Value all = new_value(builder, builder->core, 1, &row);
    *held = all.buffer;
    if (!bits) {
        ADD(builder, &builder->main, OP_LLDI, all);
    } else {
        int *global = CACHED(builder, KEY_NUMBER, bits);
        if (*global < 0)
            *global = new_global(builder, (Global){.kind = GLOBAL_NUMBER, .size = 1, .number = number});
        Value one = new_value(builder, builder->core, 1, (int[]){1});
        bring_constant(builder, &builder->main, one, (Value){*global, one.view});
        ADD(builder, &builder->main, OP_LMV, all, broadcast(one, &row));
    }
    return broadcast((Value){all.buffer, view_dense(rank, run)}, size);
}
