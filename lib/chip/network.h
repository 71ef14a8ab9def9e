// What a flit costs between two places: from the network file, or else by distance on the mesh.
#pragma once

#include "chip/chip.h"

enum { GLOBAL_MEMORY = -1, MAX_TABLE_CORES = 4096 };

Cost network_estimate(const Chip *chip, int from, int to); // for a link that no table has

// `to` is a core or GLOBAL_MEMORY.
static inline Cost network_link(const Chip *chip, int from, int to) {
    int covered = chip->link_rows.count;
    if (from >= covered || to >= covered)
        return network_estimate(chip, from, to);
    return to == GLOBAL_MEMORY ? chip->link_rows.at[from].to_global : chip->links[from * covered + to];
}

void network_load(Arena *arena, Chip *chip, const char *path);     // fills link_rows
void network_expand(Arena *arena, Chip *chip, const char *source); // checks link_rows, and fills the rest
void network_scale(Arena *arena, Chip *chip, Cost factor);         // the table, or a hop that is not stated
void network_print(const Chip *chip, int cores, FILE *file);
