// Lowers the tasks that run on the vector unit: maps, reductions and products of two tensors.
#include "lower/builder.h"

#include "base/number.h"

static Value new_like(Builder *builder, const View *view) {
    return new_value(builder, builder->core, view->rank, view->size);
}

static Value apply(Builder *builder, StepOp op, Value to, Value a, Value b) {
    add_over(builder, &builder->main, step_instructions[op].op, step_instructions[op].variant,
             (Value[]){to, a, b});
    return to;
}

Value lower_map(Builder *builder, const Node *node, const Box *box) {
    Value *values = NEW(builder->arena, Value, (size_t)node->inputs.count + node->steps.count),
          *next = values;
    EACH (input, node->inputs)
        *next++ = fetch_broadcast(builder, &(Operand){input->tensor, view_crop(input->view, box)}, LONG_RUN);
    EACH (step, node->steps)
        *next++ = step->op == STEP_NUMBER
                      ? fetch_number(builder, step->number, box->rank, box->size)
                      : apply(builder, step->op, new_value(builder, builder->core, box->rank, box->size),
                              values[step->of[0]], values[step->of[step->arity - 1]]);
    Value result = next[-1];
    arena_release(values);
    return result;
}

static Value dot(Builder *builder, Value to, Value a, Value b) {
    Value values[] = {{to.buffer, view_insert_axis(to.view, to.view.rank, 1, 1)}, a, b};
    Kernel kernel = kernel_product(OP_VVDMUL, (View[]){values[0].view, a.view, b.view});
    add_kernel(builder, &builder->main, &kernel, values, 0);
    return to;
}

Value lower_matmul(Builder *builder, const Node *node, const Box *box) {
    Box with_depth = *box;
    with_depth.size[with_depth.rank++] = node->inputs.at->view.size[box->rank];
    Value factors[2];
    for (int i = 0; i < 2; i++) {
        const Operand *input = &node->inputs.at[i];
        factors[i] = fetch_broadcast(builder, &(Operand){input->tensor, view_crop(input->view, &with_depth)},
                                     MIN(with_depth.size[box->rank], 2));
    }
    return dot(builder, new_value(builder, builder->core, box->rank, box->size), factors[0], factors[1]);
}

// A reduction's values have the axes outer, output, tap, inner; its results have one tap.
enum { OUTER, OUTPUT, TAP, INNER, REDUCTION_RANK };

// A value of these sizes, in which either the taps or the outputs lie side by side.
static Value new_taps(Builder *builder, View like, bool along_taps) {
    static const int swap[] = {OUTER, TAP, OUTPUT, INNER};
    like = along_taps ? like : view_permute(like, swap);
    Value value = new_like(builder, &like);
    return (Value){value.buffer, along_taps ? value.view : view_permute(value.view, swap)};
}

// Folds the taps in halves, so that a long window takes few instructions.
static void fold_taps(Builder *builder, StepOp op, Value to, Value taps) {
    if (taps.view.size[TAP] == 1)
        ADD(builder, &builder->main, OP_LMV, to, taps);
    bool along_taps = taps.view.size[INNER] == 1 && taps.view.stride[OUTPUT] != 1;
    for (int count = taps.view.size[TAP]; count > 1; count /= 2) {
        int half = count / 2;
        Value low = value_slice(taps, TAP, 0, half), folded = to;
        if (half > 1)
            folded = new_taps(builder, low.view, along_taps);
        apply(builder, op, folded, low, value_slice(taps, TAP, half, half));
        if (count % 2) {
            Value first = value_slice(folded, TAP, 0, 1);
            apply(builder, op, first, first, value_slice(taps, TAP, count - 1, 1));
        }
        taps = folded;
    }
}

static void reduce_windows(Builder *builder, StepOp op, Value to, Value taps) {
    const int *size = taps.view.size, *stride = taps.view.stride;
    bool is_strided = size[INNER] == 1 && size[OUTPUT] > 1 && stride[OUTPUT] > 1;
    bool sums_rows = op == STEP_ADD && size[INNER] == 1 && stride[TAP] == 1 && size[TAP] > size[OUTPUT];
    if (sums_rows) {
        Value rows = {taps.buffer, view_remove_axis(taps.view, INNER)};
        Value ones = fetch_number(builder, 1, 1, &size[TAP]);
        ones.view = view_insert_axis(view_insert_axis(ones.view, 0, size[OUTPUT], 0), 0, size[OUTER], 0);
        dot(builder, (Value){to.buffer, view_remove_axis(view_remove_axis(to.view, INNER), TAP)}, rows, ones);
        return;
    }
    if (is_strided && size[TAP] <= size[OUTPUT] && size[TAP] > 1) {
        // No axis is contiguous, so first gather each tap into a row.
        Value rows = new_taps(builder, taps.view, false);
        ADD(builder, &builder->main, OP_LMV, rows, taps);
        taps = rows;
    }
    fold_taps(builder, op, to, taps);
}

// Fetching each tap by itself lets the next windows find it, and needs no copy to put taps together.
static Value reduce_slabs(Builder *builder, const Reduce *reduce, const Operand *input, const Box *box) {
    const Window *window = &reduce->window;
    int axis = reduce->axis;
    Value result = new_value(builder, builder->core, box->rank, box->size);
    for (int output = 0; output < box->size[axis]; output++) {
        int position = box->start[axis] + output, first, end;
        window_taps(window, position, input->view.size[axis], &first, &end);
        Value to = value_slice(result, axis, output, 1), so_far = to;
        for (int tap = first; tap < end; tap++) {
            int at = position * window->stride - window->pad + tap * window->dilation;
            Value slab = fetch_stretches(builder, input, &(Stretch){axis, at, 1, 1}, 1);
            so_far = tap == first ? slab : apply(builder, reduce->op, to, so_far, slab);
        }
        if (end - first < 2)
            ADD(builder, &builder->main, first == end ? OP_LLDI : OP_LMV, to, so_far);
    }
    return result;
}

Value lower_reduce(Builder *builder, const Node *node, const Box *box) {
    enum { MOST_SLABS = 16, SHORTEST_SLAB = 16 };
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
        return reduce_slabs(builder, reduce, &input, box);

    // A sum reads zeros beyond the input; a maximum leaves those taps out.
    int start = position * window->stride - window->pad;
    int end = start + (outputs - 1) * window->stride + window_extent(window);
    int low = reduce->op == STEP_ADD ? start : MAX(start, 0),
        high = reduce->op == STEP_ADD ? end : MIN(end, length);
    Value source = fetch_stretches(builder, &input, &(Stretch){axis, low, high - low, 1}, 1);
    Value result = new_value(builder, builder->core, box->rank, box->size);
    Value to = {result.buffer, view_dense(REDUCTION_RANK, (int[]){outer, outputs, 1, inner})};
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
        reduce_windows(builder, reduce->op, value_slice(to, OUTPUT, output, count),
                       (Value){source.buffer, taps});
    }
    return result;
}
