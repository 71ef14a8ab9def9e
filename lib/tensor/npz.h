// NumPy's .npz format: a zip archive with one .npy file for each named array.
#pragma once

#include "tensor/bytes.h"

bool is_zip(const Bytes *bytes);

// The names of the arrays, in the archive's order. An archive that has none is an error.
Strings npz_names(Arena *arena, const Bytes *archive);
bool npz_has(Strings names, const char *name);

// The .npy file of one array. If `name` is NULL, the archive must have only one.
Bytes npz_extract(Arena *arena, const Bytes *archive, const char *name);
