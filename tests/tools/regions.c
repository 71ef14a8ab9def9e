// Checks the region algebra against plain enumeration, on seeded random views, tilings and copies.
#include "base/number.h"
#include "spat/region.h"

#include <stdio.h>

enum { TRIALS = 3000, LONGEST = 6, PER_HOLDER = 100000 };

static uint64_t seed = 1;

static Shape random_shape(void) {
    Shape shape = {.rank = random_below(&seed, 5)};
    for (int i = 0; i < shape.rank; i++)
        shape.size[i] = 1 + random_below(&seed, LONGEST);
    return shape;
}

// Any strides at all, so that views carry between axes, run backwards and repeat.
static View random_view(const Shape *shape, int elements) {
    for (int reach = elements;; reach = reach * 3 / 4) {
        View view = view_dense(shape->rank, shape->size);
        view.offset = random_below(&seed, elements);
        for (int i = 0; i < view.rank; i++)
            view.stride[i] =
                random_below(&seed, 2) ? random_below(&seed, 2 * reach + 1) - reach : MIN(reach, 1);
        if (view_fits(&view, elements))
            return view;
    }
}

static void cut_randomly(Arena *arena, Box box, Tiles *tiles) {
    int axis = box.rank ? random_below(&seed, box.rank) : -1;
    if (axis < 0 || box.size[axis] == 1 || !random_below(&seed, 4)) {
        int holder = tiles->count;
        PUSH(arena, *tiles, (Tile){box, view_dense(box.rank, box.size), holder});
        return;
    }
    Box first = box;
    first.size[axis] = 1 + random_below(&seed, box.size[axis] - 1);
    box.start[axis] += first.size[axis];
    box.size[axis] -= first.size[axis];
    cut_randomly(arena, first, tiles);
    cut_randomly(arena, box, tiles);
}

// A name for each element of the tensor: its holder and its place there.
static int *name_elements(Arena *arena, const Shape *shape, Tiles tiles) {
    int *names = NEW(arena, int, VOLUME(*shape));
    EACH (tile, tiles) {
        View in_tensor = view_crop(view_dense(shape->rank, shape->size), &tile->box);
        int index[MAX_RANK] = {0};
        do
            names[view_at(&in_tensor, index)] = 1 + tile->holder * PER_HOLDER + view_at(&tile->view, index);
        while (next_index(shape->rank, tile->box.size, index));
    }
    return names;
}

// Tensor 0 is tiled, and tensor 1 is a copy of a view of it. Returns how many parts a view of the copy has.
static int check_once(Arena *arena) {
    Graph graph = {0};
    Shape tiled = random_shape(), copied = random_shape(), wanted = random_shape();
    PUSH(arena, graph.tensors, (Tensor){TENSOR_COMPUTED, tiled, {0}});
    PUSH(arena, graph.tensors, (Tensor){TENSOR_COMPUTED, copied, {0}});
    View inner = random_view(&copied, VOLUME(tiled)), outer = random_view(&wanted, VOLUME(copied));
    Node copy = {.kind = NODE_COPY, .result = 1};
    PUSH(arena, copy.pieces, (Piece){.rank = copied.rank, .from = {0, inner}});
    PUSH(arena, graph.nodes, copy);
    Tiles tiles = {0};
    cut_randomly(arena, box_of(tiled.rank, tiled.size), &tiles);
    OwnerMap *owner_map = owner_map_new(arena, &graph);
    owner_map_set(owner_map, 0, tiles);

    int *found = NEW(arena, int, VOLUME(wanted)), *sources = NEW(arena, int, VOLUME(copied)),
        index[MAX_RANK] = {0};
    Parts parts = owner_map_find(owner_map, &(Operand){1, outer}, view_dense(wanted.rank, wanted.size));
    EACH (part, parts) {
        do
            found[view_at(&part->move.to, index)] +=
                1 + part->tile->holder * PER_HOLDER + view_at(&part->move.from, index);
        while (next_index(part->move.to.rank, part->move.to.size, index));
    }
    for (int i = 0; i < VOLUME(copied); i++, next_index(copied.rank, copied.size, index))
        sources[i] = view_at(&inner, index);
    const int *names = name_elements(arena, &tiled, tiles);
    View composed;
    bool composes = region_compose(&outer, &inner, &composed);
    for (int i = 0; i < VOLUME(wanted); i++, next_index(wanted.rank, wanted.size, index)) {
        int source = sources[view_at(&outer, index)];
        REQUIRE(found[i] == names[source], "element %d is found in the wrong place, or not once", i);
        REQUIRE(!composes || view_at(&composed, index) == source, "the composed view misses element %d", i);
    }
    return parts.count;
}

int main(void) {
    long parts = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Arena *arena = arena_new(NULL);
        parts += check_once(arena);
        arena_free(arena);
    }
    printf("%d views in %ld parts\n", TRIALS, parts);
    return 0;
}
