// Answers the one question that tiling, transfers and halos follow from: who holds each element of
// this view? The answer is a union of strided boxes, found by looking through copy nodes.
#pragma once

#include "spat/spat.h"

// Two views of equal sizes.
typedef struct {
    View to, from;
} Move;

// A box of a tensor, and where its holder keeps those elements. Tiles of partial sums overlap.
typedef struct {
    Box box;
    View view;
    int holder;
} Tile;
typedef ARRAY(Tile) Tiles;

// `move.from` is in the storage of `tile`'s holder; or, with no tile, in `tensor`, which is then
// an input, a constant or ZEROS.
typedef struct {
    Move move;
    int tensor;
    const Tile *tile;
} Part;
typedef ARRAY(Part) Parts;

typedef struct OwnerMap OwnerMap;

OwnerMap *owner_map_new(Arena *arena, const Graph *graph);

// From now on the tensor is found in these tiles, even if it is a copy.
void owner_map_set(OwnerMap *owner_map, int tensor, Tiles tiles);

bool is_seen_through(const OwnerMap *owner_map, int tensor); // it is a copy without tiles of its own

// The parts that fill `to` with `wanted`, valid until the next call.
Parts owner_map_find(OwnerMap *owner_map, const Operand *wanted, View to);

// The smallest box of `shape` that holds a view of it.
Box region_bounds(const View *view, const Shape *shape);

// `outer` reads a dense tensor that `inner` fills. Gives the one view that reads the same elements
// from `inner`'s storage, under `outer`'s sizes, if there is one.
bool region_compose(const View *outer, const View *inner, View *composed);

// `here` and `there` are the two sides of a move, and `view` is of the same storage as `here`. Gives
// its axes the strides that they have there, or 0 where the move does not tell. Only their order is exact.
View carry_strides(View view, const View *here, const View *there);
