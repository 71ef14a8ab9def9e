// A view addresses a tensor's flat storage, while tiles are boxes of its shape. So a view is first
// cut where it carries from one axis into the next, and then clipped to each tile that it meets.
#include "spat/region.h"

#include "base/boxtree.h"
#include "base/number.h"

// A move with no carries: its axis i advances by step[i] along the tensor's axis along[i].
typedef struct {
    View to;
    int origin[MAX_RANK], along[MAX_RANK], step[MAX_RANK];
} AlignedMove;

typedef struct Aligner Aligner;
struct Aligner {
    const Shape *shape;
    View layout;
    void (*visit)(Aligner *aligner, const AlignedMove *aligned);
    void *context;
};

static Move move_slice(const Move *move, int axis, int start, int count) {
    return (Move){view_slice(move->to, axis, start, count, 1), view_slice(move->from, axis, start, count, 1)};
}

static View split_axis(View view, int axis, int inner) {
    int outer = view.size[axis] / inner;
    view.size[axis] = inner;
    return view_insert_axis(view, axis, outer, view.stride[axis] * inner);
}

// The axis of the move that is first to leave the tensor along `along`, or -1; `fit` of its
// positions stay inside.
static int first_to_carry(const AlignedMove *aligned, int along, int length, int *fit) {
    int64_t low = aligned->origin[along], high = low;
    for (unsigned seen = 0;;) {
        int axis = -1;
        for (int i = 0; i < aligned->to.rank; i++)
            if (aligned->along[i] == along && !(seen >> i & 1) &&
                (axis < 0 || abs(aligned->step[i]) < abs(aligned->step[axis])))
                axis = i;
        if (axis < 0)
            return -1;
        seen |= 1U << axis;
        int step = aligned->step[axis];
        int64_t reach = (int64_t)step * (aligned->to.size[axis] - 1);
        if (high + reach >= length || low + reach < 0) {
            *fit = (int)(step > 0 ? (length - 1 - high) / step : low / -step) + 1;
            return axis;
        }
        *(step > 0 ? &high : &low) += reach;
    }
}

// Fills `aligned` and returns -1, or returns the axis to cut after `fit` positions.
static int try_align(const Aligner *aligner, const Move *move, AlignedMove *aligned, int *fit) {
    const Shape *shape = aligner->shape;
    const int *layout = aligner->layout.stride;
    *aligned = (AlignedMove){.to = move->to};
    for (int a = 0, rest = move->from.offset; a < shape->rank; rest %= layout[a++])
        aligned->origin[a] = rest / layout[a];
    for (int i = 0; i < move->from.rank; i++) {
        int stride = move->from.stride[i], along = 0;
        aligned->along[i] = -1;
        if (move->from.size[i] == 1 || !stride)
            continue;
        while (layout[along] > abs(stride))
            along++;
        assert(layout[along] > 0);
        *fit = 1;
        if (stride % layout[along])
            return i;
        aligned->along[i] = along;
        aligned->step[i] = stride / layout[along];
    }
    for (int along = shape->rank - 1, axis; along >= 0; along--)
        if (shape->size[along] > 1 && (axis = first_to_carry(aligned, along, shape->size[along], fit)) >= 0)
            return axis;
    return -1;
}

static void align(Aligner *aligner, Move move) {
    AlignedMove aligned;
    for (int axis, fit; (axis = try_align(aligner, &move, &aligned, &fit)) >= 0;) {
        int along = aligned.along[axis], size = move.to.size[axis];
        bool repeats = along >= 0 && (int64_t)fit * abs(aligned.step[axis]) == aligner->shape->size[along] &&
                       size / fit > 1 && move.to.rank < MAX_RANK;
        int taken = repeats ? size / fit * fit : fit;
        Move head = move_slice(&move, axis, 0, taken);
        align(aligner,
              repeats ? (Move){split_axis(head.to, axis, fit), split_axis(head.from, axis, fit)} : head);
        if (taken == size)
            return;
        move = move_slice(&move, axis, taken, size - taken);
    }
    aligner->visit(aligner, &aligned);
}

static void align_move(const Move *move, const Shape *shape, void (*visit)(Aligner *, const AlignedMove *),
                       void *context) {
    View views[] = {move->to, move->from};
    views_collapse(views, 2);
    align(&(Aligner){shape, view_dense(shape->rank, shape->size), visit, context},
          (Move){views[0], views[1]});
}

static Box bounds_of(const AlignedMove *aligned, int rank) {
    Box box = {.rank = rank};
    for (int a = 0; a < rank; a++) {
        box.start[a] = aligned->origin[a];
        box.size[a] = 1;
    }
    for (int i = 0; i < aligned->to.rank; i++) {
        if (aligned->along[i] < 0)
            continue;
        int reach = aligned->step[i] * (aligned->to.size[i] - 1);
        box.start[aligned->along[i]] += MIN(reach, 0);
        box.size[aligned->along[i]] += abs(reach);
    }
    return box;
}

// The move's source, in the storage of a tile that holds all of it.
static View view_in_tile(const AlignedMove *aligned, const Tile *tile) {
    View from = aligned->to;
    from.offset = tile->view.offset;
    for (int a = 0; a < tile->box.rank; a++)
        from.offset += (aligned->origin[a] - tile->box.start[a]) * tile->view.stride[a];
    for (int i = 0; i < from.rank; i++)
        from.stride[i] = aligned->along[i] < 0 || from.size[i] == 1
                             ? 0
                             : aligned->step[i] * tile->view.stride[aligned->along[i]];
    return from;
}

typedef struct {
    Tiles tiles;
    BoxTree *tree;
    const Node *copy; // its pieces stand in for tiles until owner_map_set gives it some
} TensorTiles;

struct OwnerMap {
    Arena *arena;
    const Graph *graph;
    TensorTiles *tensors;
    int tensor; // being searched
    Parts found, through_copies;
    Ints met;
};

static void clip(OwnerMap *owner_map, AlignedMove aligned, const Tile *tile, int along);

static void clip_positions(OwnerMap *owner_map, AlignedMove aligned, const Tile *tile, int axis,
                           int64_t start, int64_t count) {
    aligned.origin[aligned.along[axis]] += (int)start * aligned.step[axis];
    aligned.to = view_slice(aligned.to, axis, (int)start, (int)count, 1);
    clip(owner_map, aligned, tile, aligned.along[axis]);
}

// The positions p of an axis with least <= p * step <= greatest.
static void positions_between(int64_t least, int64_t greatest, int step, int size, int64_t *first,
                              int64_t *end) {
    *first = MAX(ceil_div(step > 0 ? least : -greatest, abs(step)), 0);
    *end = MIN(floor_div(step > 0 ? greatest : -least, abs(step)) + 1, size);
}

static void clip(OwnerMap *owner_map, AlignedMove aligned, const Tile *tile, int along) {
    Box bounds = bounds_of(&aligned, tile->box.rank);
    for (; along < bounds.rank; along++) {
        int64_t low = bounds.start[along], high = low + bounds.size[along] - 1;
        int64_t start = tile->box.start[along], last = start + tile->box.size[along] - 1;
        if (low >= start && high <= last)
            continue;
        if (high < start || low > last)
            return;
        int axis = 0, step = 0;
        for (int i = 0; i < aligned.to.rank; i++)
            if (aligned.along[i] == along && aligned.to.size[i] > 1 && abs(aligned.step[i]) > abs(step))
                step = aligned.step[axis = i];
        int size = aligned.to.size[axis];
        *(step > 0 ? &high : &low) -= (int64_t)step * (size - 1);
        int64_t meets, meets_end, inside, inside_end;
        positions_between(start - high, last - low, step, size, &meets, &meets_end);
        positions_between(start - low, last - high, step, size, &inside, &inside_end);
        for (int64_t p = meets, count; p < meets_end; p += count) {
            count = p == inside ? MAX(inside_end - inside, 1) : 1;
            clip_positions(owner_map, aligned, tile, axis, p, count);
        }
        return;
    }
    Move move = {aligned.to, view_in_tile(&aligned, tile)};
    if (owner_map->tensors[owner_map->tensor].copy)
        PUSH(owner_map->arena, owner_map->through_copies, (Part){move, tile->holder, NULL});
    else
        PUSH(owner_map->arena, owner_map->found, (Part){move, owner_map->tensor, tile});
}

static void clip_to_tiles(Aligner *aligner, const AlignedMove *aligned) {
    OwnerMap *owner_map = aligner->context;
    const TensorTiles *owners = &owner_map->tensors[owner_map->tensor];
    Box bounds = bounds_of(aligned, aligner->shape->rank);
    owner_map->met.count = 0;
    boxtree_find(owners->tree, &bounds, owner_map->arena, &owner_map->met);
    EACH (tile, owner_map->met)
        clip(owner_map, *aligned, &owners->tiles.at[*tile], 0);
}

OwnerMap *owner_map_new(Arena *arena, const Graph *graph) {
    OwnerMap *owner_map = NEW(arena, OwnerMap, 1);
    *owner_map =
        (OwnerMap){.arena = arena, .graph = graph, .tensors = NEW(arena, TensorTiles, graph->tensors.count)};
    EACH (node, graph->nodes) {
        TensorTiles *owners = &owner_map->tensors[node->result];
        owners->copy = node->kind == NODE_COPY ? node : NULL;
        EACH (piece, node->pieces) {
            Tile tile = {piece_box(piece), piece->from.view, piece->from.tensor};
            if (tile.holder == ZEROS)
                tile.view = (View){0};
            PUSH(arena, owners->tiles, tile);
        }
    }
    return owner_map;
}

void owner_map_set(OwnerMap *owner_map, int tensor, Tiles tiles) {
    owner_map->tensors[tensor] = (TensorTiles){.tiles = tiles};
}

bool is_seen_through(const OwnerMap *owner_map, int tensor) {
    return owner_map->tensors[tensor].copy;
}

Parts owner_map_find(OwnerMap *owner_map, const Operand *wanted, View to) {
    owner_map->found.count = owner_map->through_copies.count = 0;
    PUSH(owner_map->arena, owner_map->through_copies, (Part){{to, wanted->view}, wanted->tensor, NULL});
    for (int next = 0; next < owner_map->through_copies.count; next++) {
        Part part = owner_map->through_copies.at[next];
        TensorTiles *owners = part.tensor == ZEROS ? NULL : &owner_map->tensors[part.tensor];
        if (!owners || !owners->tiles.count) {
            PUSH(owner_map->arena, owner_map->found, part);
            continue;
        }
        if (!owners->tree)
            owners->tree =
                boxtree_new(owner_map->arena, &owners->tiles.at->box, owners->tiles.count, sizeof(Tile));
        owner_map->tensor = part.tensor;
        align_move(&part.move, &owner_map->graph->tensors.at[part.tensor].shape, clip_to_tiles, owner_map);
    }
    return owner_map->found;
}

static void widen_bounds(Aligner *aligner, const AlignedMove *aligned) {
    Box *all = aligner->context, box = bounds_of(aligned, aligner->shape->rank);
    *all = all->rank < 0 ? box : box_hull(all, &box);
}

Box region_bounds(const View *view, const Shape *shape) {
    Box bounds = {.rank = -1};
    align_move(&(Move){*view, *view}, shape, widen_bounds, &bounds);
    return bounds;
}

bool region_compose(const View *outer, const View *inner, View *composed) {
    Shape shape = {.rank = inner->rank};
    memcpy(shape.size, inner->size, sizeof shape.size);
    Aligner aligner = {.shape = &shape, .layout = view_dense(shape.rank, shape.size)};
    AlignedMove aligned;
    int fit;
    if (try_align(&aligner, &(Move){*outer, *outer}, &aligned, &fit) >= 0)
        return false;
    *composed = view_in_tile(&aligned, &(Tile){.box = box_of(shape.rank, shape.size), .view = *inner});
    return true;
}

View carry_strides(View view, const View *here, const View *there) {
    for (int axis = 0; axis < view.rank; axis++) {
        int64_t stride = abs(view.stride[axis]);
        view.stride[axis] = 0;
        for (int i = 0; i < here->rank; i++) {
            int64_t step = abs(here->stride[i]);
            if (here->size[i] > 1 && step < stride * view.size[axis] && stride < step * here->size[i])
                view.stride[axis] = (int)(there->stride[i] * MAX(stride / step, 1));
        }
    }
    return view;
}
