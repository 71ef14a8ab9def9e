// Operators that read or replace elements at listed positions. Constant positions become views and copies,
// and run-time ones become gather and scatter nodes.
#include "onnx/builder/lookup.h"
#include "onnx/operators/operators.h"
#include "onnx/operators/points.h"

#include <math.h>

// ---- The points that each operator names

// Each element's own position along one axis of a shape.
static TensorRef own_positions(GraphBuilder *builder, Shape shape, int axis) {
    return broadcast(along(iota(builder, shape.size[axis]), axis, shape.rank), shape);
}

// An element of `indices` gives the coordinate along `axis`, and its own position gives the others.
static Points element_points(TensorRef indices, int axis) {
    Points points = {.count = VOLUME(indices.view), .rank = indices.view.rank};
    for (int i = 0; i < points.rank; i++)
        points.along[i] = i == axis ? indices : own_positions(indices.builder, shape_of(indices), i);
    return points;
}

// Each row of `indices` is a position in the axes of x that follow its `batch_axes`.
static Points row_points(TensorRef x, TensorRef indices, int batch_axes) {
    int last = indices.view.rank - 1, width = indices.view.size[last];
    REQUIRE(batch_axes >= 0 && batch_axes <= last && width <= x.view.rank - batch_axes &&
                !memcmp(x.view.size, indices.view.size, batch_axes * sizeof(int)),
            "indices of shape %s do not suit data of shape %s", shape_text(indices), shape_text(x));
    Shape rows = {0};
    for (int axis = 0; axis < last; axis++)
        shape_append(&rows, indices.view.size[axis]);
    Points points = {.count = VOLUME(rows), .rank = batch_axes + width};
    for (int i = 0; i < points.rank; i++)
        points.along[i] =
            i < batch_axes ? own_positions(x.builder, rows, i) : pick(indices, last, i - batch_axes);
    return points;
}

// ---- Reading

// The value's shape, with `axis` replaced by the first `rank` axes of `inner`.
static Shape spliced_shape(TensorRef value, int axis, TensorRef inner, int rank) {
    Shape shape = {0};
    for (int i = 0; i < value.view.rank; i++)
        for (int k = 0; k < (i == axis ? rank : 1); k++)
            shape_append(&shape, i == axis ? inner.view.size[k] : value.view.size[i]);
    return shape;
}

static TensorRef take_list(TensorRef x, int axis, const AxisList *list) {
    return is_present(list->indices) ? gather_rows(x, axis, list->indices) : take(x, axis, list->fixed);
}

TensorRef gather(TensorRef x, int axis, TensorRef indices) {
    Shape shape = spliced_shape(x, axis, indices, indices.view.rank);
    if (!VOLUME(shape))
        return constant_new(x.builder, x.type, shape);
    AxisList list = list_of(indices, x.view.size[axis]);
    return reshape(take_list(x, axis, &list), shape);
}

static TensorRef take_points(TensorRef x, const Points *points, Shape shape) {
    AxisList lists[MAX_RANK];
    if (!VOLUME(shape))
        return constant_new(x.builder, x.type, shape);
    if (!find_grid(x, points, lists)) {
        AxisList flat = flat_list(x, points);
        return reshape(take_list(merge_axes(x, 0, points->rank), 0, &flat), shape);
    }
    // Constant positions come first, since they cost nothing and shorten the rows of the others.
    for (int at_run_time = 0; at_run_time < 2; at_run_time++)
        for (int axis = 0; axis < points->rank; axis++)
            if (is_present(lists[axis].indices) == at_run_time)
                x = take_list(x, axis, &lists[axis]);
    return reshape(x, shape);
}

TensorRef op_gather(OperatorCall *call) {
    TensorRef x = input(call, 0);
    return gather(x, axis_attribute(call, 0, x.view.rank), input(call, 1));
}

TensorRef op_gather_elements(OperatorCall *call) {
    TensorRef x = input(call, 0), indices = input_of_rank(call, 1, x.view.rank, x.view.rank);
    Points points = element_points(indices, axis_attribute(call, 0, x.view.rank));
    return take_points(x, &points, shape_of(indices));
}

TensorRef op_gather_nd(OperatorCall *call) {
    TensorRef x = input(call, 0), indices = input_of_rank(call, 1, 1, MAX_RANK);
    Points points = row_points(x, indices, int_attribute(call, "batch_dims", 0));
    Shape shape = {0};
    for (int axis = 0; axis < indices.view.rank - 1; axis++)
        shape_append(&shape, indices.view.size[axis]);
    for (int axis = points.rank; axis < x.view.rank; axis++)
        shape_append(&shape, x.view.size[axis]);
    return take_points(x, &points, shape);
}

// ---- Replacing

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

static TensorRef overwrite_list(TensorRef x, int axis, const AxisList *list, TensorRef updates) {
    return is_present(list->indices) ? scatter_rows(x, axis, list->indices, updates)
                                     : overwrite(x, axis, list->fixed, updates);
}

static bool is_whole_axis(const AxisList *list, int size) {
    bool is_whole = !is_present(list->indices) && list->count == size;
    for (int i = 0; is_whole && i < size; i++)
        is_whole = ITEM(list->fixed, i) == i;
    return is_whole;
}

// `cut` has a bit for each axis that is not replaced whole.
static TensorRef overwrite_grid(TensorRef x, Axes cut, const AxisList *lists, TensorRef updates) {
    if (!cut)
        return updates;
    int axis = __builtin_ctz(cut);
    cut &= cut - 1;
    return overwrite_list(x, axis, &lists[axis],
                          cut ? overwrite_grid(take_list(x, axis, &lists[axis]), cut, lists, updates)
                              : updates);
}

// Equal positions accumulate, so each pass takes the first update of every position that is left.
static TensorRef accumulate_rows(TensorRef rows, Ints positions, TensorRef updates, const char *text) {
    Arena *arena = rows.builder->arena;
    Ints pass_of = positions_new(rows.builder, rows.view.size[0]);
    for (int pass = 1, left = positions.count; left; pass++) {
        charge_work(rows.builder, positions.count);
        Ints targets = {0}, sources = {0};
        for (int i = 0; i < positions.count; i++)
            if (positions.at[i] >= 0 && pass_of.at[positions.at[i]] < pass) {
                pass_of.at[positions.at[i]] = pass;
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

// How a scatter combines an update with what is there: the operator, and the number that changes nothing.
typedef struct {
    const char *attribute, *operator;
    double neutral;
} ScatterReduction;

static const ScatterReduction *scatter_reduction(const OperatorCall *call) {
    static const ScatterReduction reductions[] = {
        {"add", "Add", 0}, {"mul", "Mul", 1}, {"max", "Max", -INFINITY}, {"min", "Min", INFINITY}};
    for (int i = 0; i < LENGTH(reductions); i++)
        if (attribute_is(call, "reduction", reductions[i].attribute))
            return &reductions[i];
    return NULL;
}

// Which positions are equal is not known, so each update is offered to every row, and is neutral in all but
// one. Looking the indices up among the positions checks their range.
static TensorRef accumulate_at_run_time(TensorRef rows, TensorRef indices, TensorRef updates,
                                        const ScatterReduction *reduction) {
    const char *text = operator_find(reduction->operator)->formula;
    int rank = rows.view.rank + 1;
    TensorRef position = axis_positions(rows.builder, rows.view.size[0], false);
    TensorRef target = along(as_index(gather_rows(position, 0, indices)), 0, rank);
    position = along(position, 1, rank);
    TensorRef offers = choose(as_index(FORMULA("equal(target, position)", target, position)),
                              unsqueeze(updates, 1), number(rows.builder, reduction->neutral));
    TensorRef x = rows, y = pick(combine_along(offers, 0, text), 0, 0);
    return FORMULA(text, x, y);
}

static TensorRef put_grid(TensorRef x, int rank, const AxisList *lists, TensorRef updates) {
    Shape shape = shape_of(x);
    Axes cut = 0;
    for (int axis = 0; axis < rank; axis++) {
        shape = shape_with(shape, axis, lists[axis].count);
        cut |= (Axes)!is_whole_axis(&lists[axis], x.view.size[axis]) << axis;
    }
    return overwrite_grid(x, cut, lists, reshape(updates, shape));
}

static TensorRef put_points(const OperatorCall *call, const Points *points) {
    TensorRef x = input(call, 0), updates = input(call, 2);
    if (!points->count || !VOLUME(x.view))
        return x;
    const ScatterReduction *reduction = scatter_reduction(call);
    AxisList lists[MAX_RANK];
    if (!reduction && find_grid(x, points, lists))
        return put_grid(x, points->rank, lists, updates);
    const Grid *grids = reduction ? NULL : find_grid_of_each_sample(x, points);
    if (grids) {
        int samples = x.view.size[0];
        TensorRef *parts = NEW(x.builder->arena, TensorRef, samples);
        updates = reshape(updates, SHAPE(samples, VOLUME(updates.view) / samples));
        for (int i = 0; i < samples; i++)
            parts[i] = put_grid(slice(x, 0, i, 1, 1), points->rank, grids[i].lists, pick(updates, 0, i));
        return concat(parts, samples, 0);
    }
    AxisList flat = flat_list(x, points);
    TensorRef rows = merge_axes(x, 0, points->rank);
    updates = reshape(updates, shape_with(shape_of(rows), 0, points->count));
    if (!reduction)
        rows = overwrite_list(rows, 0, &flat, updates);
    else if (is_present(flat.indices))
        rows = accumulate_at_run_time(rows, flat.indices, updates, reduction);
    else
        rows = accumulate_rows(rows, flat.fixed, updates, operator_find(reduction->operator)->formula);
    return reshape(rows, shape_of(x));
}

TensorRef op_scatter_nd(OperatorCall *call) {
    Points points = row_points(input(call, 0), input_of_rank(call, 1, 1, MAX_RANK), 0);
    return put_points(call, &points);
}

TensorRef op_scatter_elements(OperatorCall *call) {
    int rank = input(call, 0).view.rank;
    Points points = element_points(input_of_rank(call, 1, rank, rank), axis_attribute(call, 0, rank));
    return put_points(call, &points);
}

// Each sample of the batch has a position of its own, from which its updates are written.
TensorRef op_tensor_scatter(OperatorCall *call) {
    GraphBuilder *builder = call->builder;
    TensorRef cache = input_of_rank(call, 0, 2, MAX_RANK),
              updates = input_of_rank(call, 1, cache.view.rank, cache.view.rank);
    int axis = axis_attribute(call, -2, cache.view.rank), batch = cache.view.size[0],
        count = updates.view.size[axis];
    REQUIRE(axis && count <= cache.view.size[axis] &&
                has_shape(updates, shape_with(shape_of(cache), axis, count)),
            "an update of shape %s does not suit axis %d of a cache of shape %s", shape_text(updates), axis,
            shape_text(cache));
    if (!VOLUME(updates.view))
        return cache;
    TensorRef start = optional_input(call, 2), step = iota(builder, count),
              size = number(builder, cache.view.size[axis]);
    start =
        is_present(start) ? reshape(start, SHAPE(batch, 1)) : broadcast(number(builder, 0), SHAPE(batch, 1));
    TensorRef indices = attribute_is(call, "mode", "circular")
                            ? FORMULA("i = start + step; i - size * floor(i / size)", start, step, size)
                            : FORMULA("start + step", start, step);
    as_index(indices);
    TensorRefs parts = {0};
    for (int sample = 0, together = indices.view.stride[0] ? 1 : batch; sample < batch; sample += together) {
        AxisList list = list_of(pick(indices, 0, sample), cache.view.size[axis]);
        TensorRef part = overwrite_list(slice(cache, 0, sample, together, 1), axis, &list,
                                        slice(updates, 0, sample, together, 1));
        PUSH(builder->arena, parts, part);
    }
    return concat(parts.at, parts.count, 0);
}
