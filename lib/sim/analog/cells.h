// The cells of one manufactured chip: how far each is from its level, and how much a read of it varies.
//
// Replicas share their levels, so only the errors are stored, at a byte each.
#pragma once

#include "sim/analog/coding.h"

// Of one group: a BytePanel for each panel and converted slice. Each is NULL if it would tell nothing.
typedef struct {
    char *errors, *variances;
} GroupCells;

typedef struct {
    GroupCells **groups; // by core and group
    float variance;      // of a read of any converted slice, in levels, where the groups store none
    bool is_perfect;     // every read gives the whole levels
    const struct ChipProgrammer *programmer; // NULL if programming leaves no errors
} ChipCells;

// Programs the resident groups.
ChipCells cells_manufacture(Arena *arena, const WeightCoding *coding, uint64_t seed, int threads);

// Programs one group anew, as a write does. `defect_key` chooses the stuck cells, and `key` all other errors.
GroupCells cells_write(Arena *arena, const ChipCells *chip, const WholeMatrix *matrix, uint64_t key,
                       uint64_t defect_key);

static inline size_t byte_panel_size(int rows) {
    return sizeof(BytePanel) + (size_t)rows * PANEL;
}

// `index` counts converted slices within panels.
static inline BytePanel *byte_panel_at(char *panels, int rows, size_t index) {
    return panels ? (BytePanel *)(panels + index * byte_panel_size(rows)) : NULL;
}
