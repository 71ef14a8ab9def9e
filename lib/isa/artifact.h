// Writes a program piece by piece, in bounded memory, as an artifact directory or a stream.
// program.h has the reader.
#pragma once

#include "isa/program.h"

typedef struct {
    const char *directory; // NULL for a stream on standard output
    bool json;             // core_N.json beside core_N.pim
    bool full_network;     // write the network table however many cores there are
} ArtifactOptions;

typedef struct Artifact Artifact;

// Until the commit, the directory is untouched; if the process exits first, nothing is left behind.
Artifact *artifact_open(Arena *arena, ArtifactOptions options);

// Returns the number for ArrayGroup.matrix. Equal matrices get the same number.
// Equal matrices share a number only if they are of one `variety`, so that each can have one type.
int artifact_add_matrix(Artifact *artifact, int rows, int columns, const float *values, int variety);

// Cores come in order from 0, empty ones included. Nothing of `core` is needed after the call.
void artifact_add_core(Artifact *artifact, const CoreProgram *core);

// Takes from `rest` its chip, bits, layers, inputs, outputs, memory_size, delay, has_data, image and
// image_elements.
void artifact_commit(Artifact *artifact, const Program *rest);

// Writes a program that was read. Absent cores become empty ones.
void artifact_copy(Arena *arena, Program *program, ArtifactOptions options);
