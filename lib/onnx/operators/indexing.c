// Operators that cut, join, pad or index tensors, at positions that are known at compile time.
#include "onnx/operators/operators.h"

TensorRef op_concat(OperatorCall *call) {
    for (int i = 0; i < MAX(call->inputs.count, 1); i++)
        input(call, i);
    int rank = main_value(call->inputs.at, call->inputs.count)->view.rank;
    return concat(call->inputs.at, call->inputs.count, axis_attribute(call, 1, rank));
}

TensorRef op_split(OperatorCall *call) {
    TensorRef x = input(call, 0);
    int axis = axis_attribute(call, 0, x.view.rank), length = x.view.size[axis], count = call->outputs.count;
    Ints sizes = int_list(call, "split", 1);
    REQUIRE((sizes.count ? sizes.count : int_attribute(call, "num_outputs", count)) == count,
            "split or num_outputs does not match the %d outputs", count);
    int start = 0;
    for (int i = 0; i < count; i++) {
        int size = sizes.count ? sizes.at[i] : (int)MIN(ceil_div(length, count), length - start);
        REQUIRE(size >= 0 && (i + 1 < count ? size <= length - start : size == length - start),
                "split does not add up to the %d positions of axis %d", length, axis);
        set_output(call, i, slice(x, axis, start, size, 1));
        start += size;
    }
    return call->outputs.at[0];
}

static int clamped(int position, int size, int least, int most) {
    return MAX(MIN(position < 0 ? position + size : position, most), least);
}

TensorRef op_slice(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Ints starts = int_list(call, "starts", 1), ends = int_list(call, "ends", 2);
    Ints axes = axis_list(call, 3, x.view.rank), steps = int_list(call, "steps", 4);
    REQUIRE(starts.at && ends.count == starts.count && axes.count >= starts.count &&
                (!steps.count || steps.count == starts.count),
            "starts, ends, axes and steps differ in length");
    for (int i = 0; i < starts.count; i++) {
        int size = x.view.size[axes.at[i]], step = steps.count ? steps.at[i] : 1, backwards = step < 0;
        REQUIRE(step, "steps has a 0");
        int start = clamped(starts.at[i], size, 0, size - backwards);
        int64_t span = clamped(ends.at[i], size, -backwards, size - backwards) - start;
        int count = size ? (int)MAX(ceil_div(backwards ? -span : span, abs(step)), 0) : 0;
        x = slice(x, axes.at[i], start, count, step);
    }
    return x;
}

// The position inside an axis of `size` that one outside it repeats.
static int repeated_position(const char *mode, int64_t position, int64_t size) {
    if (!strcmp(mode, "edge") || size == 1)
        return (int)MAX(MIN(position, size - 1), 0);
    int64_t period = !strcmp(mode, "wrap") ? size : 2 * (size - 1);
    position -= floor_div(position, period) * period;
    return (int)(position < size ? position : period - position);
}

TensorRef op_pad(OperatorCall *call) {
    TensorRef x = input(call, 0), fill = optional_input(call, 2);
    Ints axes = axis_list(call, 3, x.view.rank), pads = int_list(call, "pads", 1);
    REQUIRE(pads.count == 2 * axes.count, "pads has %d items for %d axes", pads.count, axes.count);
    int before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    for (int i = 0; i < axes.count; i++) { // negative pads crop, before anything is added
        int axis = axes.at[i], head = pads.at[i], tail = pads.at[axes.count + i];
        int64_t kept = (int64_t)x.view.size[axis] + MIN(head, 0) + MIN(tail, 0);
        REQUIRE(kept >= 0, "pads removes more than axis %d has", axis);
        x = slice(x, axis, -MIN(head, 0), (int)kept, 1);
        before[axis] = MAX(head, 0);
        after[axis] = MAX(tail, 0);
    }
    const char *mode = text_attribute(call, "mode", "constant");
    if (!strcmp(mode, "constant")) {
        fill = is_present(fill) && VOLUME(fill.view) ? reshape(fill, (Shape){0})
                                                     : number_attribute(call, "value", 0);
        return pad(x, before, after, fill);
    }
    REQUIRE(VOLUME(x.view), "mode '%s' has no elements to repeat", mode);
    Ints positions[MAX_RANK] = {0};
    for (int axis = 0; axis < x.view.rank; axis++) {
        if (before[axis] || after[axis])
            positions[axis] =
                positions_new(call->builder, (int64_t)before[axis] + x.view.size[axis] + after[axis]);
        for (int i = 0; i < positions[axis].count; i++)
            positions[axis].at[i] = repeated_position(mode, i - before[axis], x.view.size[axis]);
    }
    return take_axes(x, positions);
}

// The value's shape, with `axis` replaced by the first `rank` axes of `inner`.
static Shape spliced_shape(TensorRef value, int axis, TensorRef inner, int rank) {
    Shape shape = {0};
    for (int i = 0; i < value.view.rank; i++)
        for (int k = 0; k < (i == axis ? rank : 1); k++)
            shape_append(&shape, i == axis ? inner.view.size[k] : value.view.size[i]);
    return shape;
}

TensorRef gather(TensorRef x, int axis, TensorRef indices) {
    Ints positions = int_elements(indices, "indices");
    EACH (position, positions)
        *position = wrap_position(*position, x.view.size[axis], "index");
    return reshape(take(x, axis, positions), spliced_shape(x, axis, indices, indices.view.rank));
}

TensorRef op_gather(OperatorCall *call) {
    TensorRef x = input(call, 0);
    return gather(x, axis_attribute(call, 0, x.view.rank), input(call, 1));
}

TensorRef op_gather_elements(OperatorCall *call) {
    TensorRef x = input(call, 0), indices = input_of_rank(call, 1, x.view.rank, x.view.rank);
    int axis = axis_attribute(call, 0, x.view.rank), index[MAX_RANK] = {0};
    Ints positions = int_elements(indices, "indices");
    EACH (position, positions) {
        int flat = 0;
        for (int i = 0; i < x.view.rank; i++)
            flat = flat * x.view.size[i] +
                   wrap_position(i == axis ? *position : index[i], x.view.size[i], "index");
        *position = flat;
        next_index(indices.view.rank, indices.view.size, index);
    }
    return reshape(take(merge_axes(x, 0, x.view.rank), 0, positions), shape_of(indices));
}

// Each row of `indices` is a position in the axes of x that follow its `batch_axes`. Yields those
// positions in x with all of these axes merged.
static Ints flat_positions(TensorRef x, TensorRef indices, int batch_axes) {
    int last = indices.view.rank - 1, width = indices.view.size[last];
    REQUIRE(batch_axes >= 0 && batch_axes <= last && width <= x.view.rank - batch_axes &&
                !memcmp(x.view.size, indices.view.size, batch_axes * sizeof(int)),
            "indices of shape %s do not suit data of shape %s", shape_text(indices), shape_text(x));
    Ints listed = int_elements(indices, "indices");
    Ints flat = positions_new(x.builder, volume(last, indices.view.size));
    for (int row = 0; row < flat.count; row++) {
        flat.at[row] = row / volume(last - batch_axes, indices.view.size + batch_axes);
        for (int i = 0; i < width; i++) {
            int size = x.view.size[batch_axes + i];
            flat.at[row] = flat.at[row] * size + wrap_position(listed.at[row * width + i], size, "index");
        }
    }
    return flat;
}

TensorRef op_gather_nd(OperatorCall *call) {
    TensorRef x = input(call, 0), indices = input_of_rank(call, 1, 1, MAX_RANK);
    int batch_axes = int_attribute(call, "batch_dims", 0), last = indices.view.rank - 1;
    Ints positions = flat_positions(x, indices, batch_axes);
    x = merge_axes(x, 0, batch_axes + indices.view.size[last]);
    return reshape(take(x, 0, positions), spliced_shape(x, 0, indices, last));
}

// Puts slice i of `updates` at positions[i] along an axis. The last of equal positions wins.
static TensorRef overwrite(TensorRef x, int axis, Ints positions, TensorRef updates) {
    int size = x.view.size[axis];
    Ints sources = positions_new(x.builder, size);
    for (int i = 0; i < size; i++)
        sources.at[i] = positions.count + i;
    for (int i = 0; i < positions.count; i++)
        sources.at[positions.at[i]] = i;
    bool replaces_all = positions.count == size;
    for (int i = 0; i < size; i++)
        replaces_all &= sources.at[i] < size;
    return take(replaces_all ? updates : concat((TensorRef[]){updates, x}, 2, axis), axis, sources);
}

// Whether flat positions in the first `rank` axes are every combination of a list for each axis,
// in order, as an assignment to a slice makes them.
static bool find_grid(TensorRef x, int rank, Ints flat, Ints *lists) {
    int period = 1;
    for (int axis = rank - 1, stride = 1; axis >= 0;
         period *= lists[axis].count, stride *= x.view.size[axis--]) {
        int size = x.view.size[axis], outer = stride * size;
        for (int i = 0; i < flat.count && flat.at[i] / outer == flat.at[0] / outer; i += period)
            PUSH(x.builder->arena, lists[axis], flat.at[i] / stride % size);
        if (flat.count % ((int64_t)period * lists[axis].count))
            return false;
        for (int i = 0; i < flat.count; i++)
            if (flat.at[i] / stride % size != lists[axis].at[i / period % lists[axis].count])
                return false;
    }
    return period == flat.count;
}

static TensorRef overwrite_grid(TensorRef x, int axis, int rank, const Ints *lists, TensorRef updates) {
    if (axis == rank)
        return updates;
    return overwrite(x, axis, lists[axis],
                     overwrite_grid(take(x, axis, lists[axis]), axis + 1, rank, lists, updates));
}

// Equal positions accumulate, so each round takes the first update of every position that is left.
static TensorRef accumulate_rows(TensorRef rows, Ints positions, TensorRef updates, const char *text) {
    Arena *arena = rows.builder->arena;
    Ints round_of = positions_new(rows.builder, rows.view.size[0]);
    for (int round = 1, left = positions.count; left; round++) {
        charge_work(rows.builder, positions.count);
        Ints targets = {0}, sources = {0};
        for (int i = 0; i < positions.count; i++)
            if (positions.at[i] >= 0 && round_of.at[positions.at[i]] < round) {
                round_of.at[positions.at[i]] = round;
                PUSH(arena, targets, positions.at[i]);
                PUSH(arena, sources, i);
                positions.at[i] = -1;
                left--;
            }
        TensorRef x = take(rows, 0, targets), y = take(updates, 0, sources);
        rows = overwrite(rows, 0, targets, FORMULA(text, x, y));
    }
    return rows;
}

TensorRef op_scatter_nd(OperatorCall *call) {
    static const char *const reductions[][2] = {
        {"add", "Add"}, {"mul", "Mul"}, {"max", "Max"}, {"min", "Min"}};
    TensorRef x = input(call, 0), indices = input_of_rank(call, 1, 1, MAX_RANK), updates = input(call, 2);
    Ints positions = flat_positions(x, indices, 0), lists[MAX_RANK] = {0};
    if (!positions.count || !VOLUME(x.view))
        return x;
    int rank = indices.view.size[indices.view.rank - 1];
    const char *text = NULL;
    for (int i = 0; i < LENGTH(reductions); i++)
        if (attribute_is(call, "reduction", reductions[i][0]))
            text = operator_find(reductions[i][1])->formula;
    if (!text && find_grid(x, rank, positions, lists)) {
        Shape shape = shape_of(x);
        for (int axis = 0; axis < rank; axis++)
            shape = shape_with(shape, axis, lists[axis].count);
        return overwrite_grid(x, 0, rank, lists, reshape(updates, shape));
    }
    TensorRef rows = merge_axes(x, 0, rank);
    updates = reshape(updates, shape_with(shape_of(rows), 0, positions.count));
    rows = text ? accumulate_rows(rows, positions, updates, text) : overwrite(rows, 0, positions, updates);
    return reshape(rows, shape_of(x));
}

TensorRef op_trilu(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 2, MAX_RANK), zero = number(call->builder, 0);
    TensorRef k = require_constant(optional_input(call, 1), "k");
    k = is_present(k) ? reshape(k, (Shape){0}) : zero;
    TensorRef row = unsqueeze(iota(call->builder, x.view.size[x.view.rank - 2]), 1);
    TensorRef column = iota(call->builder, x.view.size[x.view.rank - 1]);
    const char *outside = int_attribute(call, "upper", 1) ? "less(column, row + k)" : "less(row + k, column)";
    return choose(FORMULA(outside, row, column, k), zero, x);
}
