// Views and copies. A copy is laid out like its main source, so that channels stay innermost.
#include "onnx/builder/arrange.h"

// A reader's cost grows with the copies that it fetches through, so a longer chain is cut by a map.
enum { MAX_COPY_DEPTH = 32, WORK_PER_PIECE = 64 };

TensorRef permute(TensorRef value, const int *order) {
    return with_view(value, view_permute(value.view, order));
}

TensorRef move_axis(TensorRef value, int from, int to) {
    int size = value.view.size[from], stride = value.view.stride[from];
    return with_view(value, view_insert_axis(view_remove_axis(value.view, from), to, size, stride));
}

TensorRef slice(TensorRef value, int axis, int start, int count, int step) {
    if (!count || !VOLUME(value.view))
        return constant_new(value.builder, value.type, shape_with(shape_of(value), axis, count));
    return with_view(value, view_slice(value.view, axis, start, count, step));
}

TensorRef pick(TensorRef value, int axis, int position) {
    value = slice(value, axis, position, 1, 1);
    return with_view(value, view_remove_axis(value.view, axis));
}

TensorRef unsqueeze(TensorRef value, int axis) {
    return with_view(value, view_insert_axis(value.view, axis, 1, 0));
}

TensorRef with_rank(TensorRef value, int rank) {
    while (value.view.rank < rank)
        value = unsqueeze(value, 0);
    return value;
}

TensorRef along(TensorRef value, int axis, int rank) {
    while (value.view.rank < rank - axis)
        value = unsqueeze(value, value.view.rank);
    return with_rank(value, rank);
}

Shape broadcast_shape(const TensorRef *values, int count) {
    int rank = 0;
    for (int i = 0; i < count; i++)
        rank = MAX(rank, values[i].view.rank);
    Shape shape = {0};
    for (int axis = 0; axis < rank; axis++) {
        int size = 1;
        for (int i = 0, setter = 0; i < count; i++) {
            int own_axis = axis - (rank - values[i].view.rank);
            if (own_axis < 0 || values[i].view.size[own_axis] == 1)
                continue;
            REQUIRE(size == 1 || size == values[i].view.size[own_axis], "shapes %s and %s do not broadcast",
                    shape_text(values[setter]), shape_text(values[i]));
            size = values[i].view.size[own_axis];
            setter = i;
        }
        shape_append(&shape, size);
    }
    return shape;
}

TensorRef broadcast(TensorRef value, Shape shape) {
    View view = with_rank(value, shape.rank).view;
    for (int axis = 0; axis < view.rank; axis++) {
        REQUIRE(view.rank == shape.rank && (view.size[axis] == 1 || view.size[axis] == shape.size[axis]),
                "shape %s does not broadcast to %s", shape_text(value),
                sizes_text(value.builder->arena, shape.rank, shape.size));
        view.stride[axis] *= view.size[axis] > 1;
        view.size[axis] = shape.size[axis];
    }
    return VOLUME(shape) ? with_view(value, view) : constant_new(value.builder, value.type, shape);
}

void storage_order(TensorRef value, int *order) {
    // The host stores an input in whatever order its reader likes, so channels may count as innermost.
    if (info_of(value)->channels_first) {
        const Shape *whole = &value.builder->graph.tensors.at[value.tensor].shape;
        int channels = whole->size[1], plane = volume(whole->rank - 2, whole->size + 2);
        for (int *stride = value.view.stride; stride < value.view.stride + value.view.rank; stride++) {
            if (abs(*stride) < plane)
                *stride *= channels;
            else if (abs(*stride) < plane * channels)
                *stride /= plane;
        }
    }
    view_storage_order(&value.view, order);
}

void invert_order(int rank, const int *order, int *inverse) {
    for (int i = 0; i < rank; i++)
        inverse[order[i]] = i;
}

static int64_t layout_priority(TensorRef value) {
    int64_t elements = 1;
    for (int axis = 0; axis < value.view.rank; axis++)
        if (value.view.stride[axis] || !value.view.size[axis])
            elements *= value.view.size[axis];
    return is_constant(value) ? elements : 2 * (elements + INT_MAX) + !info_of(value)->copy_depth;
}

const TensorRef *main_value(const TensorRef *values, int count) {
    const TensorRef *best = values;
    for (const TensorRef *value = values + 1; value < values + count; value++)
        if (layout_priority(*value) > layout_priority(*best))
            best = value;
    return best;
}

// A copy in the making. Its pieces are in the order of its storage.
typedef struct {
    TensorRef like; // for the builder and the type
    Shape shape;
    int order[MAX_RANK];
    Node node;
    bool constant, unrounded;
    int depth;
} CopyBuilder;

static CopyBuilder copy_begin(TensorRef like, Shape shape) {
    CopyBuilder copy = {like, shape, .node.kind = NODE_COPY, .constant = true};
    storage_order(like, copy.order);
    return copy;
}

static void copy_put(CopyBuilder *copy, const int *start, TensorRef part) {
    if (!VOLUME(part.view))
        return;
    charge_work(part.builder, WORK_PER_PIECE);
    Piece piece = {.rank = part.view.rank, .from = operand_of(permute(part, copy->order))};
    for (int i = 0; i < piece.rank; i++)
        piece.start[i] = start[copy->order[i]];
    if (is_all(part, 0)) {
        piece.from.tensor = ZEROS;
        piece.from.view = view_dense(piece.rank, piece.from.view.size);
    }
    copy->constant &= is_constant(part);
    copy->unrounded |= part.unrounded;
    copy->depth = MAX(copy->depth, info_of(part)->copy_depth + 1);
    PUSH(part.builder->arena, copy->node.pieces, piece);
}

static void copy_constant_piece(TensorRef result, const Piece *piece) {
    const TensorInfo *to = info_of(result), *from = &result.builder->info.at[piece->from.tensor];
    View view = result.view;
    for (int axis = 0; axis < view.rank; axis++)
        view = view_slice(view, axis, piece->start[axis], piece->from.view.size[axis], 1);
    if (!to->doubles && !from->doubles) {
        view_copy((float *)to->floats, view, from->floats, piece->from.view);
        return;
    }
    int index[MAX_RANK] = {0};
    do
        store_element(to, view_at(&view, index), stored_element(from, view_at(&piece->from.view, index)));
    while (next_index(view.rank, view.size, index));
}

static TensorRef copy_end(CopyBuilder *copy) {
    GraphBuilder *builder = copy->like.builder;
    Shape stored = {0};
    for (int i = 0; i < copy->shape.rank; i++)
        shape_append(&stored, copy->shape.size[copy->order[i]]);
    TensorRef result;
    if (copy->constant) {
        result = constant_new(builder, copy->like.type, stored);
        EACH (piece, copy->node.pieces)
            if (piece->from.tensor != ZEROS)
                copy_constant_piece(result, piece);
        arena_release(copy->node.pieces.at);
    } else {
        REQUIRE(copy->node.pieces.count <= MAX_PIECES_PER_NODE, "needs %d pieces, over the limit of %d",
                copy->node.pieces.count, MAX_PIECES_PER_NODE);
        result = node_add(builder, copy->node, stored);
        info_of(result)->copy_depth = copy->depth;
    }
    if (copy->depth >= MAX_COPY_DEPTH) {
        Node identity = {.kind = NODE_MAP};
        PUSH(builder->arena, identity.inputs, operand_of(result));
        result = node_add(builder, identity, stored);
    }
    int inverse[MAX_RANK];
    invert_order(stored.rank, copy->order, inverse);
    result.unrounded = copy->unrounded;
    return with_type(permute(result, inverse), copy->like.type);
}

// Axes that a reshape mixes must lie together and in order. Each such group goes where its longest
// axis is stored.
static void order_for_reshape(TensorRef value, const Shape *shape, int *order) {
    const View *view = &value.view;
    int stored[MAX_RANK], place[MAX_RANK];
    storage_order(value, stored);
    invert_order(view->rank, stored, place);
    View groups = view_dense(view->rank, view->size);
    for (int axis = 0, first = 0, longest = 0, taken = 0; axis < view->rank; axis++) {
        longest = axis == first || view->size[axis] >= view->size[longest] ? axis : longest;
        while (volume(taken, shape->size) < volume(axis + 1, view->size))
            taken++;
        if (volume(taken, shape->size) == volume(axis + 1, view->size))
            for (; first <= axis; first++)
                groups.stride[first] = MAX_RANK - place[longest];
    }
    view_storage_order(&groups, order);
}

TensorRef reshape(TensorRef value, Shape shape) {
    REQUIRE(VOLUME(shape) == VOLUME(value.view), "shape %s cannot be reshaped to %s", shape_text(value),
            sizes_text(value.builder->arena, shape.rank, shape.size));
    if (!VOLUME(shape))
        return constant_new(value.builder, value.type, shape);
    View view;
    if (!view_reshape(&value.view, shape.rank, shape.size, &view)) {
        CopyBuilder copy = copy_begin(value, shape_of(value));
        order_for_reshape(value, &shape, copy.order);
        copy_put(&copy, (int[MAX_RANK]){0}, value);
        value = copy_end(&copy);
        if (!view_reshape(&value.view, shape.rank, shape.size, &view))
            abort();
    }
    return with_view(value, view);
}

TensorRef merge_axes(TensorRef value, int first, int count) {
    Shape shape = {0};
    for (int axis = 0; axis <= value.view.rank; axis++) {
        if (axis == first)
            shape_append(&shape, volume(count, value.view.size + first));
        if (axis < value.view.rank && (axis < first || axis >= first + count))
            shape_append(&shape, value.view.size[axis]);
    }
    return reshape(value, shape);
}

TensorRef split_axis(TensorRef value, int axis, int outer) {
    int size = value.view.size[axis];
    REQUIRE(outer > 0 && size % outer == 0, "axis %d of shape %s does not divide by %d", axis,
            shape_text(value), outer);
    View view = value.view;
    view.size[axis] = size / outer;
    return with_view(value,
                     view_insert_axis(view, axis, outer, outer > 1 ? view.stride[axis] * (size / outer) : 0));
}

TensorRef concat(const TensorRef *values, int count, int axis) {
    TensorRef largest = *main_value(values, count);
    int64_t length = 0;
    for (const TensorRef *value = values; value < values + count; value++) {
        // Exporters start a growing tensor from an empty one of any shape.
        bool fits = has_shape(*value, shape_with(shape_of(largest), axis, value->view.size[axis]));
        REQUIRE(fits || !VOLUME(value->view), "shapes %s and %s differ on another axis than %d",
                shape_text(largest), shape_text(*value), axis);
        length += fits ? value->view.size[axis] : 0;
    }
    if (length == largest.view.size[axis])
        return largest;
    CopyBuilder copy = copy_begin(largest, shape_with(shape_of(largest), axis, length));
    int start[MAX_RANK] = {0};
    for (const TensorRef *value = values; value < values + count; value++) {
        copy_put(&copy, start, *value);
        start[axis] += VOLUME(value->view) ? value->view.size[axis] : 0;
    }
    return copy_end(&copy);
}

TensorRef pad(TensorRef value, const int *before, const int *after, TensorRef fill) {
    Shape shape = {0};
    for (int axis = 0; axis < value.view.rank; axis++)
        shape_append(&shape, (int64_t)before[axis] + value.view.size[axis] + after[axis]);
    if (has_shape(value, shape))
        return value;
    CopyBuilder copy = copy_begin(value, shape);
    int start[MAX_RANK] = {0};
    for (int i = 0; i < shape.rank; i++) {
        int axis = copy.order[i], size = value.view.size[axis];
        copy_put(&copy, start, broadcast(fill, shape_with(shape, axis, before[axis])));
        start[axis] = before[axis] + size;
        copy_put(&copy, start, broadcast(fill, shape_with(shape, axis, after[axis])));
        start[axis] = before[axis];
        shape.size[axis] = size;
    }
    copy_put(&copy, start, value);
    return copy_end(&copy);
}

Ints positions_new(GraphBuilder *builder, int64_t count) {
    charge_work(builder, 2 * count);
    return (Ints){NEW(builder->arena, int, count), (int)count, (int)count};
}

// How many positions from `first` on are evenly spaced, or are all zeros.
static int run_length(Ints positions, int first) {
    const int *at = positions.at + first;
    int length = 1;
    while (first + length < positions.count && (at[length] < 0) == (at[0] < 0) &&
           at[length] - at[length - 1] == at[1] - at[0])
        length++;
    return length;
}

static TensorRef take_run(TensorRef value, int axis, const int *positions, int length) {
    if (positions[0] < 0)
        return broadcast(number(value.builder, 0), shape_with(shape_of(value), axis, length));
    return slice(value, axis, positions[0], length, length > 1 ? positions[1] - positions[0] : 1);
}

static TensorRef take_runs(TensorRef value, int axis, Ints positions) {
    CopyBuilder copy = copy_begin(value, shape_with(shape_of(value), axis, positions.count));
    for (int start[MAX_RANK] = {0}, length; start[axis] < positions.count; start[axis] += length) {
        length = run_length(positions, start[axis]);
        copy_put(&copy, start, take_run(value, axis, positions.at + start[axis], length));
    }
    return copy_end(&copy);
}

// Whether the positions are one run, repeated at even distances. Two strides can say that.
static bool is_lattice(Ints positions, int length) {
    const int *at = positions.at;
    for (int i = 0; i < positions.count; i++)
        if (at[i] < 0 || (i >= length && at[i] - at[i - length] != at[length] - at[0]))
            return false;
    return positions.count && positions.count % length == 0;
}

TensorRef take_axes(TensorRef value, const Ints *positions) {
    Shape shape = {0};
    int rank = value.view.rank;
    for (int axis = 0; axis < rank; axis++)
        shape_append(&shape, positions[axis].at ? positions[axis].count : value.view.size[axis]);
    if (!VOLUME(shape))
        return constant_new(value.builder, value.type, shape);

    // All lattices go into one view, and so into at most one piece.
    bool irregular[MAX_RANK] = {0};
    Shape regular = shape_of(value);
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (!positions[axis].at)
            continue;
        const int *at = positions[axis].at;
        int length = run_length(positions[axis], 0), runs = shape.size[axis] / length;
        irregular[axis] = !is_lattice(positions[axis], length) || (runs > 1 && value.view.rank == MAX_RANK);
        if (irregular[axis])
            continue;
        regular = shape_with(regular, axis, shape.size[axis]);
        int stride = value.view.stride[axis];
        value = take_run(value, axis, at, length);
        if (runs > 1)
            value.view = view_insert_axis(value.view, axis, runs, (at[length] - at[0]) * stride);
    }
    value = reshape(value, regular);
    for (int axis = 0; axis < rank; axis++)
        if (irregular[axis])
            value = take_runs(value, axis, positions[axis]);
    return value;
}

TensorRef take(TensorRef value, int axis, Ints positions) {
    Ints by_axis[MAX_RANK] = {0};
    by_axis[axis] = positions;
    return take_axes(value, by_axis);
}
