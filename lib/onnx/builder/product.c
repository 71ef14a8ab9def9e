// Convolutions and matrix products, as conv nodes where the weights are constant.
#include "onnx/builder/compute.h"

#include "onnx/builder/formula.h"
#include "spat/region.h"

static const Window POINT = {.size = 1, .stride = 1, .dilation = 1};

// If x is the whole of a copy that only adds zeros around its rows and columns, the window pads.
static TensorRef absorb_padding(TensorRef x, Conv *conv) {
    const Node *copy = producer_of(x);
    if (!copy || copy->kind != NODE_COPY || x.view.offset)
        return x;
    const Piece *inner = NULL;
    EACH (piece, copy->pieces) {
        if (piece->from.tensor != ZEROS && inner)
            return x;
        inner = piece->from.tensor == ZEROS ? inner : piece;
    }
    const Shape *shape = result_shape(&x.builder->graph, copy);
    if (!inner || VOLUME(x.view) != VOLUME(*shape))
        return x;
    View whole = view_dense(shape->rank, shape->size), view = x.view;
    int before[4] = {0}, matched = 0;
    for (int axis = 0; axis < 4; axis++) {
        if (x.view.size[axis] == 1)
            continue;
        int i = 0;
        while (i < whole.rank &&
               (whole.size[i] != x.view.size[axis] || whole.stride[i] != x.view.stride[axis]))
            i++;
        if (i == whole.rank || matched >> i & 1)
            return x;
        matched |= 1 << i;
        before[axis] = inner->start[i];
        view.size[axis] = inner->from.view.size[i];
        view.stride[axis] = inner->from.view.stride[i];
    }
    if (view.size[0] != x.view.size[0] || view.size[3] != x.view.size[3])
        return x;
    conv->rows.pad = checked_int((int64_t)conv->rows.pad + before[1], "the padding");
    conv->columns.pad = checked_int((int64_t)conv->columns.pad + before[2], "the padding");
    view.offset = inner->from.view.offset;
    x.tensor = inner->from.tensor;
    return with_view(x, view);
}

// Operands and result are as the conv node has them.
static TensorRef conv_node(TensorRef x, TensorRef weights, TensorRef bias, Conv conv, int rows, int columns) {
    Node node = {.kind = NODE_CONV, .conv = conv, .weight_bits = x.builder->weight_bits};
    Arena *arena = x.builder->arena;
    x = absorb_padding(x, &node.conv);
    PUSH(arena, node.inputs, operand_of(x));
    PUSH(arena, node.inputs, operand_of(weights));
    if (is_present(bias) && !is_all(bias, 0))
        PUSH(arena, node.inputs, operand_of(bias));
    return node_add(x.builder, node, SHAPE(x.view.size[0], rows, columns, weights.view.size[3]));
}

// Replaces `axis` by two: the window's positions, and then its taps.
static TensorRef unfold(TensorRef x, int axis, Window window, int outputs) {
    int before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    int64_t reach = (int64_t)(outputs - 1) * window.stride + window_extent(&window) - window.pad;
    before[axis] = MAX(window.pad, 0);
    after[axis] = checked_int(MAX(reach - x.view.size[axis], 0), "the padding");
    x = pad(x, before, after, number(x.builder, 0));
    checked_int(
        checked_mul(VOLUME(x.view) / x.view.size[axis], (int64_t)outputs * window.size, "the unfolded input"),
        "the size of the unfolded input");
    int tap_stride = window.size > 1 ? x.view.stride[axis] * window.dilation : 0;
    x = slice(x, axis, before[axis] - window.pad, outputs, window.stride);
    return with_view(x, view_insert_axis(x.view, axis + 1, window.size, tap_stride));
}

// The first sliding axis joins the batch, and its taps join the channels.
static TensorRef convolve_unfolded(TensorRef x, TensorRef weights, TensorRef bias, int groups,
                                   SlidingWindows sliding) {
    int batch = x.view.size[0], rank = x.view.rank;
    x = unfold(x, 2, sliding.window[0], sliding.outputs[0]);        // N C O K ...
    x = move_axis(split_axis(move_axis(x, 2, 1), 2, groups), 4, 3); // N O G K C/G ...
    x = merge_axes(merge_axes(x, 2, 3), 0, 2);
    weights = merge_axes(move_axis(weights, 2, 1), 1, 2);
    sliding.rank--;
    memmove(sliding.window, sliding.window + 1, (rank - 3) * sizeof *sliding.window);
    memmove(sliding.outputs, sliding.outputs + 1, (rank - 3) * sizeof *sliding.outputs);
    return move_axis(split_axis(convolve(x, weights, bias, groups, sliding), 0, batch), 1, 2);
}

TensorRef convolve(TensorRef x, TensorRef weights, TensorRef bias, int groups, SlidingWindows sliding) {
    REQUIRE(VOLUME(x.view) && VOLUME(weights.view), "computes with a tensor that has no elements");
    if (is_present(bias) && (!is_constant(bias) || !sliding.rank)) {
        x = convolve(x, weights, (TensorRef){0}, groups, sliding);
        bias = along(bias, 1, x.view.rank);
        return FORMULA("x + bias", x, bias);
    }
    if (!sliding.rank)
        return merge_axes(contract(unsqueeze(split_axis(x, 1, groups), 2), split_axis(weights, 0, groups)), 1,
                          2);
    if (sliding.rank > 2 || !is_constant(weights))
        return convolve_unfolded(x, weights, bias, groups, sliding);
    if (sliding.rank == 1) {
        sliding =
            (SlidingWindows){2, .window = {POINT, sliding.window[0]}, .outputs = {1, sliding.outputs[0]}};
        return pick(convolve(unsqueeze(x, 2), unsqueeze(weights, 2), bias, groups, sliding), 2, 0);
    }
    // The mapper cuts strips across the columns, so a single column is laid down as a row.
    int down = x.view.size[3] == 1 && x.view.size[2] > 1, across = !down;
    Conv conv = {sliding.window[down], sliding.window[across], groups};
    TensorRef y =
        conv_node(PERMUTE(x, 0, 2 + down, 2 + across, 1), PERMUTE(weights, 2 + down, 2 + across, 1, 0), bias,
                  conv, sliding.outputs[down], sliding.outputs[across]);
    return PERMUTE(y, 0, 3, 1 + down, 1 + across);
}

// If x's last axis flattens axes in another order than they are stored in, as after a Flatten of
// feature maps, the weights' first axis takes the stored order and x needs no copy.
static void unflatten(TensorRef *x, TensorRef *weights) {
    const Node *copy = producer_of(*x);
    if (!copy || copy->kind != NODE_COPY || copy->pieces.count != 1 || !view_is_contiguous(&x->view))
        return;
    TensorRef source = with_view(*x, copy->pieces.at[0].from.view);
    source.tensor = copy->pieces.at[0].from.tensor;
    int length = weights->view.size[0], rank = source.view.rank, first = rank;
    while (first > 0 && volume(rank - first, source.view.size + first) < length)
        first--;
    if (VOLUME(source.view) != VOLUME(x->view) || volume(rank - first, source.view.size + first) != length ||
        rank == MAX_RANK)
        return;
    int stored[MAX_RANK], order[MAX_RANK], weights_order[MAX_RANK];
    storage_order(source, stored);
    Shape unflattened = {0};
    for (int i = 0, next = first; i < rank; i++) {
        if (i < first)
            order[i] = i;
        else
            shape_append(&unflattened, source.view.size[i]);
        if (stored[i] >= first) {
            weights_order[next - first] = stored[i] - first;
            order[next++] = stored[i];
        }
    }
    View view = view_permute(source.view, order);
    if (!view_reshape(&view, x->view.rank, x->view.size, &view))
        return;
    *x = with_view(source, view);
    weights_order[rank - first] = rank - first;
    shape_append(&unflattened, weights->view.size[1]);
    *weights = reshape(permute(reshape(*weights, unflattened), weights_order), shape_of(*weights));
}

// The [N, H, W, C] shape in which a conv reads the rows of x: its producer's, if that has the form.
static Shape image_shape(TensorRef x) {
    int channels = x.view.size[x.view.rank - 1];
    Shape produced = x.builder->graph.tensors.at[x.tensor].shape;
    if (producer_of(x) && produced.rank == 4 && produced.size[3] == channels &&
        VOLUME(produced) == VOLUME(x.view) && view_is_contiguous(&x.view))
        return produced;
    View rows = view_remove_axis(x.view, x.view.rank - 1);
    views_collapse(&rows, 1);
    if (rows.rank > 3)
        return SHAPE(1, 1, VOLUME(rows), channels);
    Shape shape = shape_of(with_rank(with_view(x, rows), 3));
    shape_append(&shape, channels);
    return shape;
}

// Each axis but the last is a row (only x has it), a group (both have) or a column (only the weights).
static TensorRef contract_with_weights(TensorRef x, TensorRef weights) {
    enum { ROW, GROUP, COLUMN, ROLES };
    int last = x.view.rank - 1, stored[MAX_RANK], order[MAX_RANK], count[ROLES] = {0}, placed = 0;
    storage_order(x, stored);
    Shape shape = {0};
    for (int role = 0; role < ROLES; role++)
        for (int i = 0; i <= last; i++) {
            int axis = role == ROW ? stored[i] : i;
            if (axis == last || role != (weights.view.size[axis] == 1 ? ROW
                                         : x.view.size[axis] > 1      ? GROUP
                                                                      : COLUMN))
                continue;
            order[placed++] = axis;
            count[role]++;
            shape_append(&shape, MAX(x.view.size[axis], weights.view.size[axis]));
        }
    order[last] = last;
    int groups = volume(count[GROUP], shape.size + count[ROW]);
    x = merge_axes(permute(x, order), count[ROW], last + 1 - count[ROW]);
    weights = move_axis(merge_axes(permute(weights, order), 0, last), 0, 1);
    if (groups == 1)
        unflatten(&x, &weights);
    x = reshape(x, image_shape(x));
    TensorRef y = conv_node(x, with_rank(weights, 4), (TensorRef){0}, (Conv){POINT, POINT, groups},
                            x.view.size[1], x.view.size[2]);
    int inverse[MAX_RANK];
    invert_order(last, order, inverse);
    return permute(reshape(y, shape), inverse);
}

static bool comes_from_scatter(TensorRef value) {
    const Node *node;
    while ((node = producer_of(value)) && node->kind == NODE_COPY && node->pieces.at->from.tensor != ZEROS)
        value.tensor = node->pieces.at->from.tensor;
    return node && node->kind == NODE_SCATTER;
}

// PyTorch scales both the query and the keys. Scaling a whole cache in every round would cost as much as the
// product, so the other operand takes that factor too.
static void move_scale_off_cache(TensorRef *cache, TensorRef *other) {
    const Node *map = producer_of(*cache);
    if (!map || map->kind != NODE_MAP || map->inputs.count != 1 || map->steps.count != 2 ||
        map->steps.at[0].op != STEP_NUMBER || map->steps.at[1].op != STEP_MUL ||
        VOLUME(other->view) >= VOLUME(cache->view))
        return;
    TensorRef unscaled = *cache;
    unscaled.tensor = map->inputs.at->tensor;
    if (!comes_from_scatter(unscaled) || !region_compose(&cache->view, &map->inputs.at->view, &unscaled.view))
        return;
    TensorRef x = *other, factor = number(x.builder, map->steps.at[0].number);
    *other = FORMULA("x * factor", x, factor);
    *cache = unscaled;
}

TensorRef contract(TensorRef a, TensorRef b) {
    int rank = MAX(a.view.rank, b.view.rank);
    REQUIRE(VOLUME(a.view) && VOLUME(b.view), "computes with a tensor that has no elements");
    a = with_rank(a, rank);
    b = with_rank(b, rank);
    Shape result = broadcast_shape((TensorRef[]){pick(a, rank - 1, 0), pick(b, rank - 1, 0)}, 2);
    if (is_constant(a) && is_constant(b) && a.type->kind != 'f' &&
        needs_doubles(a.type)) // a node would round
        return pick(reduce(FORMULA("a * b", a, b), STEP_ADD, axes_from(rank - 1, rank)), rank - 1, 0);
    if (is_constant(a) || is_constant(b))
        return is_constant(b) ? contract_with_weights(a, b) : contract_with_weights(b, a);
    move_scale_off_cache(&b, &a);
    move_scale_off_cache(&a, &b);
    Shape products = result;
    shape_append(&products, a.view.size[rank - 1]);
    Node node = {.kind = NODE_MATMUL};
    PUSH(a.builder->arena, node.inputs, operand_of(broadcast(a, products)));
    PUSH(a.builder->arena, node.inputs, operand_of(broadcast(b, products)));
    return node_add(a.builder, node, result);
}

static bool holds_indices(TensorRef value) {
    return is_index_tensor(&value.builder->graph.tensors.at[value.tensor]);
}

TensorRef matmul(TensorRef a, TensorRef b) {
    int a_last = a.view.rank - 1, b_inner = MAX(b.view.rank - 2, 0);
    REQUIRE(a.view.rank && b.view.rank && a.view.size[a_last] == b.view.size[b_inner],
            "shapes %s and %s cannot be multiplied", shape_text(a), shape_text(b));
    // Rotary embeddings multiply positions by frequencies in this way, and a crossbar would round them.
    if (a.view.size[a_last] == 1 && a.view.rank > 1 && b.view.rank > 1 &&
        (holds_indices(a) || holds_indices(b)))
        return FORMULA("a * b", a, b);
    b = move_axis(b, b_inner, b.view.rank - 1);
    if (a.view.rank == 1 || b.view.rank == 1)
        return contract(a, b);
    // The operand that is stored along the sum gives the result its rows.
    if (a.view.stride[a_last] != 1 && b.view.stride[b_inner + 1] == 1) {
        TensorRef transposed = contract(unsqueeze(a, a_last - 1), unsqueeze(b, b_inner + 1));
        return move_axis(transposed, transposed.view.rank - 1, transposed.view.rank - 2);
    }
    return contract(unsqueeze(a, a_last), unsqueeze(b, b_inner));
}
