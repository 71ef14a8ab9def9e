// What the tilers of convs and of other nodes share.
#pragma once

#include "spat/region.h"
#include "tile/tile.h"

typedef ARRAY(Box) Boxes;

typedef struct {
    Arena *arena;
    const Problem *problem;
    const Plan *plan;
    const Mapping *mapping;
    Tiling *tiling;
    OwnerMap *owner_map;  // whose holders are workers, and whose tiles never overlap
    int *first_workers;   // per representative
    const bool *is_cache; // by tensor
    int largest, word;    // elements of a tile, and of one access to memory

    int number; // of the node being tiled
    const Node *node;
    Tiles tiles;
    Boxes pieces;
} Tiler;

static inline int even_part(int size, int parts, int part) {
    return (int)((int64_t)size * part / parts);
}

// Cuts a box along its outer axes into even pieces of at most `most` elements, valid until the next call.
Boxes cut_box(Tiler *tiler, Box box, int most);

void require_tasks(const Tiler *tiler, int64_t more); // dies if they would be over the limit
void add_task(Tiler *tiler, int worker, Box box);
void add_tile(Tiler *tiler, int worker, Box box);

// ---- matmul.c

// Adds the tiles of a matmul, whose holders count from 0. Returns how many of the `workers` it uses.
int tile_matmul(Tiler *tiler, int workers);

// ---- rows.c

bool reduces_rows(const Tiler *tiler); // each of them whole; the next two are only for such a node
void share_rows(Tiler *tiler);         // the workers that hold parts of a tile's rows divide that tile
void adopt_rows(Tiler *tiler);         // later readers of the rows follow the node's tiles

// ---- The methods

// Each adds the node's tasks and workers, and sets its tiles.
void tile_conv(Tiler *tiler);
void tile_vector_node(Tiler *tiler);
void tile_indexed_node(Tiler *tiler);
void tile_next_state(Tiler *tiler,
                     const State *state); // a copy into a state has the tasks of the copy out of it

// By tensor: whether it is a state that a scatter updates in place, or follows from one element by element.
bool *find_caches(Arena *arena, const Graph *graph);
