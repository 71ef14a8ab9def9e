// Collects the parts of an operand on the task's worker: it loads inputs and constants, copies tiles, and
// adds up partial sums. A copy from another worker is a job of its own, so that it can run before the task
// does.
#include "lower/lowering.h"

#include "memory/budget.h"

// One long load and a strided copy beat a load for each element, unless the elements are far apart.
static void load_input(Lowering *lowering, Calls *job, MemRef to, MemRef from) {
    Kernel direct = kernel_over(OP_LD, VARIANT_NONE, (View[]){to.view, from.view});
    int64_t least, greatest;
    view_span(&from.view, &least, &greatest);
    int span = (int)(greatest - least + 1);
    if (direct.length == 1 && direct.loops && span / WIDEST_LOAD_GAP < VOLUME(from.view) &&
        span <= memory_budget(&lowering->pim->chip, &lowering->pim->target).task) {
        MemRef all = new_typed(lowering, type_of(lowering, to), 1, &span), source = {from.value, all.view};
        source.view.offset = (int)least;
        ADD(lowering, job, OP_LD, all, source);
        from.view.offset -= (int)least;
        ADD(lowering, job, OP_LMV, to, {all.value, from.view});
    } else {
        ADD(lowering, job, OP_LD, to, from);
    }
}

// The global with these contents, which is made when it is first needed.
static MemRef constant_global(Lowering *lowering, Global global, const View *shape) {
    global.type = lowering->type;
    struct {
        Operand contents;
        float number;
        int type;
    } key = {global.contents, (float)global.number, global.type};
    int number = intern(&lowering->constant_keys, &key, sizeof key);
    if (number == lowering->constant_globals.count)
        PUSH(lowering->scratch, lowering->constant_globals, new_global(&lowering->builder, global));
    return (MemRef){ITEM(lowering->constant_globals, number), view_dense(shape->rank, shape->size)};
}

// The host lays each view of a constant out in the order in which it is wanted, so it is loaded in one run.
MemRef constant_in_global(Lowering *lowering, Operand constant) {
    Global global = {.kind = GLOBAL_CONSTANT, .size = VOLUME(constant.view), .contents = constant};
    views_collapse(&global.contents.view, 1);
    return constant_global(lowering, global, &constant.view);
}

void load_number(Lowering *lowering, MemRef to, double number) {
    Global global = {.kind = GLOBAL_NUMBER, .size = 1, .number = number};
    ADD(lowering, &lowering->own_job, OP_LD, to, constant_global(lowering, global, &to.view));
}

int part_type(const Lowering *lowering, const Part *part) {
    if (part->tile)
        return lowering->pim->buffers.at[part->tile->holder].type;
    int type = part->tensor == ZEROS ? NO_TYPE : lowering->mapping->typing.tensors[part->tensor];
    return type == NO_TYPE ? lowering->type : type;
}

// Only the parts of a concatenation can differ in type from the whole.
static void bring(Lowering *lowering, Calls *job, MemRef to, const Part *part) {
    if (part_type(lowering, part) != type_of(lowering, to)) {
        MemRef stored = new_typed(lowering, part_type(lowering, part), to.view.rank, to.view.size);
        bring(lowering, job, stored, part);
        ADD(lowering, job, OP_VRSU, to, stored);
    } else if (part->tile && is_remote(lowering, part))
        add_copy_job(&lowering->builder, OP_SEND, to, (MemRef){part->tile->holder, part->move.from});
    else if (part->tile)
        ADD(lowering, job, OP_LMV, to, {part->tile->holder, part->move.from});
    else if (part->tensor == ZEROS)
        ADD(lowering, job, OP_LLDI, to);
    else if (lowering->mapping->graph.tensors.at[part->tensor].kind == TENSOR_INPUT)
        load_input(lowering, job, to, (MemRef){lowering->host_globals[part->tensor], part->move.from});
    else
        ADD(lowering, job, OP_LD, to, constant_in_global(lowering, (Operand){part->tensor, part->move.from}));
}

// Where a part can be added from: its tile, or a new value that it is brought to.
static MemRef addend_of(Lowering *lowering, Calls *job, const Part *part) {
    const Move *move = &part->move;
    if (part->tile && !is_remote(lowering, part) &&
        kernel_over(OP_SEND, VARIANT_NONE, (View[]){move->to, move->from}).length > 1)
        return (MemRef){part->tile->holder, move->from};
    MemRef addend = new_value(lowering, move->to.rank, move->to.size);
    bring(lowering, job, addend, part);
    return addend;
}

// A part that covers everything, a local one if possible.
static const Part *covering_part(const Lowering *lowering, Parts parts, int elements, const Part *except) {
    const Part *best = NULL;
    EACH (part, parts)
        if (part != except && VOLUME(part->move.to) == elements &&
            (!best || (is_remote(lowering, best) && !is_remote(lowering, part))))
            best = part;
    return best;
}

// A few parts are added in the task's own job. Many are added as they arrive, each in a job of its own.
static void sum_parts(Lowering *lowering, MemRef whole, Parts parts) {
    Calls *job = parts.count <= MOST_SUMS_IN_TASK ? &lowering->own_job : &lowering->sum_job;
    const Part *first = covering_part(lowering, parts, VOLUME(whole.view), NULL);
    const Part *second = first && parts.count <= MOST_SUMS_IN_TASK
                             ? covering_part(lowering, parts, VOLUME(whole.view), first)
                             : NULL;
    if (second && memcmp(&first->move.to, &second->move.to, sizeof(View)) != 0)
        second = NULL;
    if (second) {
        MemRef a = addend_of(lowering, job, first), b = addend_of(lowering, job, second);
        ADD(lowering, job, OP_VVADD, {whole.value, first->move.to}, a, b);
    } else if (first) {
        bring(lowering, job, (MemRef){whole.value, first->move.to}, first);
    } else {
        ADD(lowering, job, OP_LLDI, whole);
    }
    finish_job(&lowering->builder, &lowering->sum_job, false);
    EACH (part, parts) {
        if (part == first || part == second)
            continue;
        MemRef to = {whole.value, part->move.to}, addend = addend_of(lowering, job, part);
        ADD(lowering, job, OP_VVADD, to, to, addend);
        finish_job(&lowering->builder, &lowering->sum_job, true);
    }
}

static void gather_as_stored(Lowering *lowering, MemRef to, Parts parts) {
    int64_t elements = 0;
    EACH (part, parts)
        elements += VOLUME(part->move.to);
    if (elements > VOLUME(to.view))
        sum_parts(lowering, to, parts);
    else
        EACH (part, parts)
            bring(lowering, &lowering->own_job, (MemRef){to.value, part->move.to}, part);
}

// The order of `to`'s axes in the storage of its largest part. False if its innermost axis stays so.
static bool is_transposed(const Lowering *lowering, const View *to, Parts parts, int *order) {
    const Part *largest = parts.at;
    EACH (part, parts)
        largest = VOLUME(part->move.to) > VOLUME(largest->move.to) ? part : largest;
    if (largest->tensor == ZEROS ||
        lowering->mapping->graph.tensors.at[largest->tensor].kind == TENSOR_CONSTANT)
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

// A transposed operand is collected in the order in which it is stored, which needs the fewest messages, and
// is then transposed on this worker.
void gather(Lowering *lowering, MemRef to, const Operand *operand, Parts parts) {
    int order[MAX_RANK];
    if (!is_transposed(lowering, &to.view, parts, order)) {
        gather_as_stored(lowering, to, parts);
        return;
    }
    Operand turned = {operand->tensor, view_permute(operand->view, order)};
    MemRef stored = new_value(lowering, turned.view.rank, turned.view.size);
    gather_as_stored(lowering, stored, owner_map_find(lowering->owner_map, &turned, stored.view));
    ADD(lowering, &lowering->own_job, OP_LMV, {to.value, view_permute(to.view, order)}, stored);
}
