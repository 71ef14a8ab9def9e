// Fuzzes the readers of .npy, .npz, ONNX .pb and text tensors.
#include "harness.h"
#include "tensor/compare.h"
#include "tensor/npz.h"
#include "tensor/text.h"

#include <stdlib.h>

static void fuzz(Arena *arena, const uint8_t *bytes, size_t size) {
    Bytes file = {.name = "tensor", bytes, size};
    if (is_zip(&file))
        file = npz_extract(arena, &file, npz_names(arena, &file).at[0]);
    Dense dense = is_plain_text(&file) ? text_parse(arena, &file) : dense_parse(arena, &file);
    if (!dense_compare(arena, &dense, &dense, (Tolerance){0}).agree)
        abort();
}
