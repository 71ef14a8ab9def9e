// What the inspection tools look at: a stream of any stage, or a program in any form.
#pragma once

#include "job/mapping.h"
#include "sim/timing/timing.h"

typedef struct {
    const char *source;
    Stage stage;
    const Graph *graph;     // of spat and sched
    const Mapping *mapping; // of sched
    const Pim *pim;         // of pim0 to pim2, and of sched once its jobs are in order
    const Program *program; // of a program

    // What the last two have in common:
    const Chip *chip; // NULL if a program comes without one
    int cores, bits;
    ARRAY(const Layer) layers;
} Inspected;

// Reads to the end, so that a failure further up the pipe is one here too. `chip` may name one for a program.
Inspected inspected_read(Arena *arena, const char *path, const char *chip);
Inspected inspected_of_stream(Arena *arena, Reader *reader, const char *chip);

// Dies unless the stage is from `first` to `last`. From STAGE_SCHED on, the input then has a chip, and a
// pim or a program.
void inspected_require(Arena *arena, Inspected *inspected, Stage first, Stage last, const char *what);

// `count` instructions that differ only in their addresses.
typedef struct {
    int core, layer;
    Opcode op;
    int64_t count;
    int64_t bytes; // that each moves, if it is a transfer
    int peer;      // of a send or recv
    int group;     // of an mvmul: an index into the groups of the whole chip
} Batch;
void inspected_batches(const Inspected *inspected, void (*visit)(void *context, const Batch *batch),
                       void *context);

typedef struct {
    int core, number; // on its core
    int layer;        // the first that uses it, or NO_LAYER
    int rows, columns, crossbars, zeros;
    int64_t products;
    int bits; // of a weight; 0 if the program does not say
} GroupUse;
typedef ARRAY(GroupUse) GroupUses;
GroupUses inspected_groups(Arena *arena, const Inspected *inspected);

// One round. A program is simulated. Pim IR is estimated, and a span's index is then its call.
Timing *inspected_time(Arena *arena, const Inspected *inspected,
                       void (*on_span)(void *context, const TimedSpan *span), void *context);

// A sample takes several rounds if there is a delay, and a round has several samples if there is a batch.
int inspected_rounds_per_sample(const Inspected *inspected);
int inspected_samples_per_round(const Inspected *inspected);

// Names as plain_text gives them; NO_LAYER is "-".
const char **inspected_layer_names(Arena *arena, const Inspected *inspected);
