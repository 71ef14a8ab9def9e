// Lowers the tasks that run on the vector unit: maps, reductions, matmuls and copies.
#include "lower/lowering.h"

#include "base/number.h"

static MemRef new_like(Lowering *lowering, const View *view) {
    return new_value(lowering, view->rank, view->size);
}

static MemRef apply(Lowering *lowering, StepOp op, MemRef to, MemRef a, MemRef b) {
    add_call(lowering, &lowering->own_job,
             make_call_over(&lowering->builder, step_instructions[op].op, step_instructions[op].variant,
                            (MemRef[]){to, a, b}));
    return to;
}

static MemRef converted(Lowering *lowering, MemRef value, int type) {
    if (type_of(lowering, value) == type)
        return value;
    MemRef result = new_typed(lowering, type, value.view.rank, value.view.size);
    ADD(lowering, &lowering->own_job, OP_VRSU, result, value);
    return result;
}

// The result has the `wanted` type if that takes no further instruction, and otherwise the current one.
static MemRef lower_step(Lowering *lowering, const Step *step, const MemRef *values, const Box *box,
                         int wanted) {
    if (step->op == STEP_NUMBER)
        return fetch_number(lowering, step->number, box->rank, box->size);
    MemRef a = values[step->of[0]], b = values[step->of[step->arity - 1]];
    bool converts = step->op == STEP_RELU || has_output_width(step_instructions[step->op].op);
    MemRef result = new_typed(lowering, converts ? wanted : lowering->type, box->rank, box->size);
    if (step->op != STEP_RELU || wanted == lowering->type)
        return apply(lowering, step->op, result, a, b);
    ADD(lowering, &lowering->own_job, OP_VRSL, result, a);
    return result;
}

// An operand that is one number for each row is seldom used twice, so it is repeated less far than others.
static MemRef fetch_map_input(Lowering *lowering, const Operand *input, const Box *box) {
    bool is_per_row = box->rank && !input->view.stride[box->rank - 1];
    return fetch_broadcast(lowering, &(Operand){input->tensor, view_crop(input->view, box)},
                           is_per_row ? SHORT_RUN : LONG_RUN);
}

// `values` has the inputs, and room for the steps.
static MemRef evaluate_map(Lowering *lowering, const Node *node, MemRef *values, const Box *box) {
    MemRef *next = values + node->inputs.count;
    int own_layer = lowering->builder.layer;
    EACH (step, node->steps) {
        EACH (origin, node->origins)
            if (origin->first_step == step - node->steps.at)
                enter_layer(lowering, origin->name, origin->operation);
        *next++ = lower_step(lowering, step, values, box,
                             step == &LAST(node->steps) ? result_type(lowering) : lowering->type);
    }
    lowering->builder.layer = own_layer;
    return next[-1];
}

// Whether the operand is long runs that lie apart on this worker, as the rows that a resize repeats do.
static bool lies_in_long_runs(Lowering *lowering, const Operand *operand, int runs) {
    if (!is_seen_through(lowering->owner_map, operand->tensor))
        return false;
    Parts parts =
        owner_map_find(lowering->owner_map, operand, view_dense(operand->view.rank, operand->view.size));
    int64_t elements = 0;
    bool is_apart = parts.count > 1;
    EACH (part, parts) {
        if (!part->tile || is_remote(lowering, part) ||
            VOLUME(part->move.to) % (VOLUME(operand->view) / runs))
            return false;
        elements += VOLUME(part->move.to);
        is_apart |= !view_is_contiguous(&part->move.from);
    }
    return is_apart && elements == VOLUME(operand->view);
}

// The inputs that are not in `wholes` are read row by row, where they lie.
static MemRef evaluate_by_rows(Lowering *lowering, const Node *node, const MemRef *wholes, const Box *box,
                               int axis) {
    MemRef *values = NEW(lowering->scratch, MemRef, (size_t)node->inputs.count + node->steps.count);
    MemRef result = new_typed(lowering, result_type(lowering), box->rank, box->size);
    Box row = *box;
    row.size[axis] = 1;
    for (int at = 0; at < box->size[axis]; at++, row.start[axis]++) {
        for (int i = 0; i < node->inputs.count; i++)
            values[i] = wholes[i].value < 0 ? fetch_map_input(lowering, &node->inputs.at[i], &row)
                                            : memref_slice(wholes[i], axis, at, 1);
        MemRef value = converted(lowering, evaluate_map(lowering, node, values, &row), result_type(lowering));
        ADD(lowering, &lowering->own_job, OP_LMV, memref_slice(result, axis, at, 1),
            value); // pimbuf removes it
    }
    arena_release(values);
    return result;
}

// A map goes row by row, if that saves copying an operand together.
static MemRef lower_map(Lowering *lowering, const Node *node, const Box *box) {
    int axis = 0;
    while (axis < box->rank - 1 && box->size[axis] == 1)
        axis++;
    bool has_long_rows =
             box->rank && box->size[axis] > 1 && VOLUME(*box) / box->size[axis] >= SHORTEST_MAP_ROW,
         by_rows = false;
    MemRef *values = NEW(lowering->scratch, MemRef, (size_t)node->inputs.count + node->steps.count),
           *next = values;
    EACH (input, node->inputs) {
        bool lies_apart = has_long_rows &&
                          lies_in_long_runs(lowering, &(Operand){input->tensor, view_crop(input->view, box)},
                                            box->size[axis]);
        *next++ = lies_apart ? (MemRef){.value = -1} : fetch_map_input(lowering, input, box);
        by_rows |= lies_apart;
    }
    MemRef result = by_rows ? evaluate_by_rows(lowering, node, values, box, axis)
                            : evaluate_map(lowering, node, values, box);
    arena_release(values);
    return result;
}

MemRef add_dot_products(Lowering *lowering, MemRef to, MemRef a, MemRef b) {
    MemRef values[] = {{to.value, view_insert_axis(to.view, to.view.rank, 1, 1)}, a, b};
    Kernel kernel = kernel_product(OP_VVDMUL, (View[]){values[0].view, a.view, b.view});
    add_call(lowering, &lowering->own_job, make_call(&lowering->builder, &kernel, values));
    return to;
}

static MemRef lower_matmul(Lowering *lowering, const Node *node, const Box *box) {
    Box with_depth = *box;
    with_depth.size[with_depth.rank++] = node->inputs.at->view.size[box->rank];
    MemRef factors[2];
    for (int i = 0; i < 2; i++) {
        const Operand *input = &node->inputs.at[i];
        factors[i] = fetch_broadcast(lowering, &(Operand){input->tensor, view_crop(input->view, &with_depth)},
                                     MIN(with_depth.size[box->rank], 2));
    }
    return add_dot_products(lowering, new_typed(lowering, result_type(lowering), box->rank, box->size),
                            factors[0], factors[1]);
}

// A reduction's values have the axes outer, output, tap, inner; its results have one tap.
enum { OUTER, OUTPUT, TAP, INNER, REDUCTION_RANK };

// A value of these sizes, in which either the taps or the outputs lie side by side.
static MemRef new_taps(Lowering *lowering, View like, bool along_taps) {
    static const int swap[] = {OUTER, TAP, OUTPUT, INNER};
    like = along_taps ? like : view_permute(like, swap);
    MemRef value = new_like(lowering, &like);
    return (MemRef){value.value, along_taps ? value.view : view_permute(value.view, swap)};
}

// Folds the taps in halves, so that a long window takes few instructions.
static void fold_taps(Lowering *lowering, StepOp op, MemRef to, MemRef taps) {
    if (taps.view.size[TAP] == 1)
        ADD(lowering, &lowering->own_job, OP_LMV, to, taps);
    bool along_taps = taps.view.size[INNER] == 1 && taps.view.stride[OUTPUT] != 1;
    for (int count = taps.view.size[TAP]; count > 1; count /= 2) {
        int half = count / 2;
        MemRef low = memref_slice(taps, TAP, 0, half), folded = to;
        if (half > 1)
            folded = new_taps(lowering, low.view, along_taps);
        apply(lowering, op, folded, low, memref_slice(taps, TAP, half, half));
        if (count % 2) {
            MemRef first = memref_slice(folded, TAP, 0, 1);
            apply(lowering, op, first, first, memref_slice(taps, TAP, count - 1, 1));
        }
        taps = folded;
    }
}

static void reduce_windows(Lowering *lowering, StepOp op, MemRef to, MemRef taps) {
    const int *size = taps.view.size, *stride = taps.view.stride;
    bool is_strided = size[INNER] == 1 && size[OUTPUT] > 1 && stride[OUTPUT] > 1;
    bool sums_rows = op == STEP_ADD && size[INNER] == 1 && stride[TAP] == 1 && size[TAP] > size[OUTPUT];
    if (sums_rows) {
        MemRef rows = {taps.value, view_remove_axis(taps.view, INNER)};
        MemRef ones = fetch_number(lowering, 1, 1, &size[TAP]);
        ones.view = view_insert_axis(view_insert_axis(ones.view, 0, size[OUTPUT], 0), 0, size[OUTER], 0);
        add_dot_products(lowering,
                         (MemRef){to.value, view_remove_axis(view_remove_axis(to.view, INNER), TAP)}, rows,
                         ones);
        return;
    }
    if (is_strided && size[TAP] <= size[OUTPUT] && size[TAP] > 1) {
        // No axis is contiguous, so first gather each tap into a row.
        MemRef rows = new_taps(lowering, taps.view, false);
        ADD(lowering, &lowering->own_job, OP_LMV, rows, taps);
        taps = rows;
    }
    fold_taps(lowering, op, to, taps);
}

// Fetching each tap by itself lets the next windows find it, and needs no copy to put taps together.
static MemRef reduce_slabs(Lowering *lowering, const Reduce *reduce, const Operand *input, const Box *box) {
    const Window *window = &reduce->window;
    int axis = reduce->axis;
    MemRef result = new_value(lowering, box->rank, box->size);
    for (int output = 0; output < box->size[axis]; output++) {
        int position = box->start[axis] + output, first, end;
        window_taps(window, position, input->view.size[axis], &first, &end);
        MemRef to = memref_slice(result, axis, output, 1), so_far = to;
        for (int tap = first; tap < end; tap++) {
            int at = position * window->stride - window->pad + tap * window->dilation;
            MemRef slab = fetch_ranges(lowering, input, &(AxisRange){axis, at, 1, 1}, 1);
            so_far = tap == first ? slab : apply(lowering, reduce->op, to, so_far, slab);
        }
        if (end - first < 2)
            ADD(lowering, &lowering->own_job, first == end ? OP_LLDI : OP_LMV, to, so_far);
    }
    return result;
}

static MemRef lower_reduce(Lowering *lowering, const Node *node, const Box *box) {
    const Reduce *reduce = &node->reduce;
    const Window *window = &reduce->window;
    int axis = reduce->axis, length = node->inputs.at->view.size[axis];
    int position = box->start[axis], outputs = box->size[axis];
    int outer = volume(axis, box->size), inner = volume(box->rank - axis - 1, box->size + axis + 1);
    Box across = *box;
    across.start[axis] = 0;
    across.size[axis] = length;
    Operand input = {node->inputs.at->tensor, view_crop(node->inputs.at->view, &across)};
    bool is_outermost = axis + 2 < box->rank && outer == 1 && outputs <= TALLEST_BAND;
    if ((outputs == 1 || is_outermost) && window->size <= MOST_SLABS && inner >= SHORTEST_SLAB)
        return reduce_slabs(lowering, reduce, &input, box);

    // A sum reads zeros beyond the input; a maximum leaves those taps out.
    int start = position * window->stride - window->pad;
    int end = start + (outputs - 1) * window->stride + window_extent(window);
    int low = reduce->op == STEP_ADD ? start : MAX(start, 0),
        high = reduce->op == STEP_ADD ? end : MIN(end, length);
    MemRef source = fetch_ranges(lowering, &input, &(AxisRange){axis, low, high - low, 1}, 1);
    MemRef result = new_value(lowering, box->rank, box->size);
    MemRef to = {result.value, view_dense(REDUCTION_RANK, (int[]){outer, outputs, 1, inner})};
    Window fetched = {window->size, window->stride, window->dilation, low - start};
    for (int output = 0, count; output < outputs; output += count) {
        int first, last, next_first, next_last;
        window_taps(&fetched, output, high - low, &first, &last);
        for (count = 1; output + count < outputs; count++) {
            window_taps(&fetched, output + count, high - low, &next_first, &next_last);
            if (next_first != first || next_last != last)
                break;
        }
        View taps = {REDUCTION_RANK,
                     source.view.offset +
                         (output * window->stride - fetched.pad + first * window->dilation) * inner,
                     {outer, count, last - first, inner},
                     {(high - low) * inner, count > 1 ? window->stride * inner : 0,
                      last - first > 1 ? window->dilation * inner : 0, 1}};
        reduce_windows(lowering, reduce->op, memref_slice(to, OUTPUT, output, count),
                       (MemRef){source.value, taps});
    }
    return result;
}

static View result_view(const Lowering *lowering, const Box *box) {
    const Shape *shape = result_shape(&lowering->mapping->graph, lowering->node);
    return view_crop(view_dense(shape->rank, shape->size), box);
}

static MemRef lower_copy(Lowering *lowering, const Node *node, const Box *box) {
    const Operand *source = &node->pieces.at->from;
    if (node_reads_state(&lowering->mapping->graph, node))
        return read_state(lowering, source->tensor, box);
    if (node->pieces.count == 1 && source->tensor != ZEROS &&
        lowering->mapping->typing.tensors[source->tensor] != lowering->type) // partial sums are added first
        return fetch(lowering, &(Operand){source->tensor, view_crop(source->view, box)});
    return fetch(lowering, &(Operand){node->result, result_view(lowering, box)});
}

void lower_vector_task(Lowering *lowering, const Box *box) {
    static MemRef (*const by_kind[])(Lowering *, const Node *, const Box *) = {
        [NODE_MATMUL] = lower_matmul, [NODE_MAP] = lower_map,       [NODE_REDUCE] = lower_reduce,
        [NODE_COPY] = lower_copy,     [NODE_GATHER] = lower_gather, [NODE_SCATTER] = lower_scatter};
    const Node *node = lowering->node;
    MemRef result = converted(lowering, by_kind[node->kind](lowering, node, box), result_type(lowering));
    PUSH(lowering->scratch, lowering->tiles, (Tile){*box, result.view, result.value});
    const State *state = node->kind == NODE_COPY ? state_after(&lowering->mapping->graph, node) : NULL;
    if (state)
        write_state(lowering, state->tensor, box,
                    converted(lowering, result, lowering->mapping->typing.tensors[state->tensor]));
    int output = lowering->host_globals[node->result];
    if (output >= 0)
        ADD(lowering, &lowering->own_job, OP_ST, {output, result_view(lowering, box)}, result);
}
