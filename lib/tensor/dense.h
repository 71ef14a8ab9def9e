// Tensors in files: .npy, .npz and ONNX .pb of any element type in, float32 .npy out.
#pragma once

#include "base/view.h"
#include "tensor/bytes.h"
#include "tensor/element.h"

#include <stdio.h>

enum { MAX_DENSE_RANK = MAX_RANK + 1 }; // with a leading axis of samples

// Row-major. A size may be 0, and VOLUME fits an int.
typedef struct {
    int rank, size[MAX_DENSE_RANK];
    float *at;
    // The elements as the file had them, if a float cannot hold every value of their type. Otherwise NULL.
    const ElementType *exact_type;
    const void *exact;
} Dense;

// `argument` is as tensor/source.h says. The format is told by the content.
Dense dense_read(Arena *arena, const char *argument);
Dense dense_parse(Arena *arena, const Bytes *bytes); // a .npy or .pb file

// Checks declared sizes against the limits, narrows them into `size`, and returns their product.
int dense_sizes(int rank, const int64_t *declared, int *size, const char *place);

void dense_fill(Arena *arena, Dense *dense, const ElementType *type, const void *elements); // after its sizes

// A long double holds every value of every element type, but is slow, so use it only where a double fails.
long double dense_exact_at(const Dense *tensor, int index);

const char *dense_position(Arena *arena, const Dense *tensor, int offset); // an element's indices, as "0,2,1"

Dense npy_parse(Arena *arena, const Bytes *bytes);
void npy_write(FILE *file, const Dense *dense); // the caller checks the file for errors
