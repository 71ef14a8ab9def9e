// A run-time coordinate is known by the element that it was copied from, so equal ones can be told apart.
#include "onnx/operators/points.h"

#include "base/intern.h"
#include "onnx/builder/lookup.h"

// One axis of the points. A constant coordinate is its own number, and run-time element i is -1 - i.
typedef struct {
    Ints numbers;
    TensorRefs elements;
} Coordinates;

static Coordinates number_coordinates(TensorRef along, int size) {
    GraphBuilder *builder = along.builder;
    Coordinates coordinates = {.numbers = positions_new(builder, VOLUME(along.view))};
    Interner seen = {.arena = builder->arena};
    for (int i = 0; i < coordinates.numbers.count; i++) {
        TensorRef origin = origin_of(along, i);
        if (is_constant(origin)) {
            double position = constant_at(require_data(origin, "indices"), 0);
            coordinates.numbers.at[i] =
                wrap_position(position > -INT_MAX ? (int)MIN(position, INT_MAX) : -INT_MAX, size, "index");
            continue;
        }
        int element = intern(&seen, (int[]){origin.tensor, origin.view.offset}, 2 * sizeof(int));
        if (element == coordinates.elements.count)
            PUSH(builder->arena, coordinates.elements, unsqueeze(origin, 0));
        coordinates.numbers.at[i] = -1 - element;
    }
    return coordinates;
}

// The elements as one view, if they are evenly spaced in one tensor; otherwise absent.
static TensorRef as_one_view(TensorRefs elements) {
    TensorRef first = ITEM(elements, 0);
    int stride = elements.count > 1 ? elements.at[1].view.offset - first.view.offset : 1;
    for (int i = 0; i < elements.count; i++)
        if (elements.at[i].tensor != first.tensor ||
            elements.at[i].view.offset != first.view.offset + (int64_t)i * stride)
            return (TensorRef){0};
    return with_view(first, (View){1, first.view.offset, {elements.count}, {stride}});
}

// The coordinates of `count` points that lie `period` apart.
static AxisList list_every(TensorRef along, const Coordinates *coordinates, int period, int count) {
    Arena *arena = along.builder->arena;
    AxisList list = {.count = count};
    TensorRefs elements = {0};
    for (int i = 0; i < count; i++) {
        int number = coordinates->numbers.at[(ptrdiff_t)i * period];
        if (number < 0)
            PUSH(arena, elements, ITEM(coordinates->elements, -1 - number));
        else
            PUSH(arena, list.fixed, number);
    }
    if (elements.count == count)
        list.indices = as_one_view(elements);
    if (elements.count && !is_present(list.indices))
        list.indices = slice(merge_axes(along, 0, along.view.rank), 0, 0, count, period);
    return list;
}

AxisList list_of(TensorRef indices, int size) {
    Coordinates coordinates = number_coordinates(indices, size);
    return list_every(indices, &coordinates, 1, coordinates.numbers.count);
}

static bool agree_before(const Coordinates *coordinates, int axis, int point) {
    for (int outer = 0; outer < axis; outer++)
        if (coordinates[outer].numbers.at[point] != coordinates[outer].numbers.at[0])
            return false;
    return true;
}

bool find_grid(TensorRef x, const Points *points, AxisList *lists) {
    Coordinates *coordinates = NEW(x.builder->arena, Coordinates, points->rank);
    for (int axis = 0; axis < points->rank; axis++)
        coordinates[axis] = number_coordinates(points->along[axis], x.view.size[axis]);
    int period = 1;
    for (int axis = points->rank - 1; axis >= 0; period *= lists[axis--].count) {
        const int *numbers = coordinates[axis].numbers.at;
        int count = 1;
        while (count * period < points->count && agree_before(coordinates, axis, count * period))
            count++;
        if (points->count % (count * period))
            return false;
        for (int i = 0; i < points->count; i++)
            if (numbers[i] != numbers[(ptrdiff_t)(i / period % count) * period])
                return false;
        lists[axis] = list_every(points->along[axis], &coordinates[axis], period, count);
    }
    return period == points->count;
}

const Grid *find_grid_of_each_sample(TensorRef x, const Points *points) {
    int samples = x.view.size[0];
    if (points->rank < 2 || points->count % samples)
        return NULL;
    Points own = {.count = points->count / samples, .rank = points->rank}, all = *points;
    Coordinates first = number_coordinates(points->along[0], samples);
    for (int i = 0; i < points->count; i++)
        if (first.numbers.at[i] != i / own.count)
            return NULL;
    for (int axis = 1; axis < all.rank; axis++)
        all.along[axis] = reshape(all.along[axis], SHAPE(samples, own.count));
    own.along[0] = broadcast(number(x.builder, 0), SHAPE(own.count));
    Grid *grids = NEW(x.builder->arena, Grid, samples);
    for (int sample = 0; sample < samples; sample++) {
        for (int axis = 1; axis < own.rank; axis++)
            own.along[axis] = pick(all.along[axis], 0, sample);
        AxisList *lists = grids[sample].lists;
        if (!find_grid(x, &own, lists))
            return NULL;
        int indices = 0;
        for (int axis = 1; axis < own.rank; axis++)
            indices += is_present(lists[axis].indices) ? lists[axis].count : 0;
        if (!indices || indices >= own.count)
            return NULL;
    }
    return grids;
}

// A run-time coordinate is looked up among its axis's offsets, which also checks its range.
AxisList flat_list(TensorRef x, const Points *points) {
    GraphBuilder *builder = x.builder;
    AxisList flat = {.count = points->count, .fixed = positions_new(builder, points->count)};
    for (int axis = points->rank - 1, step = 1; axis >= 0; step *= x.view.size[axis--]) {
        AxisList list = list_of(points->along[axis], x.view.size[axis]);
        if (!is_present(list.indices)) {
            for (int i = 0; i < flat.count; i++)
                flat.fixed.at[i] += ITEM(list.fixed, i) * step;
            continue;
        }
        TensorRef position = axis_positions(builder, x.view.size[axis], false),
                  stride = number(builder, step);
        TensorRef offset =
            as_index(gather_rows(FORMULA("position * stride", position, stride), 0, list.indices));
        TensorRef sum = flat.indices;
        flat.indices = is_present(sum) ? as_index(FORMULA("sum + offset", sum, offset)) : offset;
    }
    if (is_present(flat.indices)) {
        TensorRef sum = flat.indices, offset = constant_new(builder, FLOAT32, SHAPE(flat.count));
        for (int i = 0; i < flat.count; i++)
            constant_set(offset, i, flat.fixed.at[i]);
        flat.indices = as_index(FORMULA("sum + offset", sum, offset));
    }
    return flat;
}
