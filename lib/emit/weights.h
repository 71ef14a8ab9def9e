// Cuts each group's weights out of the constants while those arrive, so that few are in memory at one time.
#pragma once

#include "isa/artifact.h"
#include "pim/pim.h"
#include "stream/stream.h"

// Reads the rest of the stream, and sets each group's matrix in `files`. Returns the constants by tensor, of
// which only those that globals hold are still there; NULL if the stream has no data.
float **write_weights(Arena *arena, const Pim *pim, Reader *reader, Artifact *artifact, int *files);
