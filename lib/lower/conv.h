// What the lowerings of a conv on crossbars and on the vector unit share.
#pragma once

#include "lower/lowering.h"

// One row of a task's blocks.
typedef struct {
    Lowering *lowering;
    const Node *node;
    const Block *block;
    const Box *box;
    Footprint footprint;
    Operand input; // [rows][columns][groups][channels] of the sample, as far as the task reads them
    int sample, block_row, blocks;
    int first_output; // channel
} BlockRow;

// ---- conv.c

bool is_inside(const BlockRow *self, int patch_row); // the input, and not its padding

// [blocks][patch_rows][read columns][channels] of some of the rows that the blocks read.
MemRef fetch_patch_rows(const BlockRow *self, int first, int patch_rows);
MemRef fetch_patches(const BlockRow *self); // [blocks][patch]

// ---- vector_conv.c

int multiply_on_vector_unit(const BlockRow *self); // returns the buffer of the products, [blocks][outputs]
