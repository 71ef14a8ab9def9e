// Shapes, boxes and strided views, counted in elements. Views compose, collapse and are bounded
// by the rules of MLIR's memref dialect. Entries past `rank` are always zero, so that all three
// can be compared and hashed as bytes.
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

enum { MAX_RANK = 8 };

typedef struct {
    int rank;
    int size[MAX_RANK];
} Shape;

// The positions from `start`, inclusive, to `start + size` along each axis.
typedef struct {
    int rank;
    int start[MAX_RANK], size[MAX_RANK];
} Box;

// Position p is at offset + sum(p[i] * stride[i]). A stride may be zero or negative.
typedef struct {
    int rank, offset;
    int size[MAX_RANK], stride[MAX_RANK];
} View;

// The product of the sizes, which a reader has checked with `sizes_are_valid`.
static inline int volume(int rank, const int *size) {
    int product = 1;
    for (int i = 0; i < rank; i++)
        product *= size[i];
    return product;
}
#define VOLUME(thing) volume((thing).rank, (thing).size)

bool sizes_are_valid(int rank, const int *size);                 // positive, with a product that fits an int
const char *sizes_text(Arena *arena, int rank, const int *size); // "1x3x224x224", or "scalar"

// Steps `index` to the next position in row-major order; false after the last one.
static inline bool next_index(int rank, const int *size, int *index) {
    for (int i = rank - 1; i >= 0; i--) {
        if (++index[i] < size[i])
            return true;
        index[i] = 0;
    }
    return false;
}

static inline int view_at(const View *view, const int *index) {
    int offset = view->offset;
    for (int i = 0; i < view->rank; i++)
        offset += index[i] * view->stride[i];
    return offset;
}

// Row-major from offset 0.
static inline View view_dense(int rank, const int *size) {
    View view = {.rank = rank};
    for (int i = rank - 1, stride = 1; i >= 0; stride *= size[i--]) {
        view.size[i] = size[i];
        view.stride[i] = stride;
    }
    return view;
}

static inline View view_slice(View view, int axis, int start, int count, int step) {
    view.offset += start * view.stride[axis];
    view.size[axis] = count;
    if (count > 1)
        view.stride[axis] *= step;
    return view;
}

static inline bool view_is_contiguous(const View *view) {
    for (int i = view->rank - 1, stride = 1; i >= 0; stride *= view->size[i--])
        if (view->size[i] > 1 && view->stride[i] != stride)
            return false;
    return true;
}

Box box_of(int rank, const int *size);
Box box_hull(const Box *a, const Box *b); // the smallest box around both
View view_crop(View view, const Box *box);
View view_permute(View view, const int *order); // new axis i is old axis order[i]
View view_insert_axis(View view, int axis, int size, int stride);
View view_remove_axis(View view, int axis); // keeps its first position

// The same elements in the same order under other sizes. False if strides cannot express that.
bool view_reshape(const View *view, int rank, const int *size, View *reshaped);

// Drops unit axes and joins neighbours wherever all of the equally sized views allow it.
void views_collapse(View *views, int count);

// The axes from the largest stride to the smallest, which is the order of the view's storage.
void view_storage_order(const View *view, int *order);

// The least and greatest offsets that the view touches.
void view_span(const View *view, int64_t *least, int64_t *greatest);
bool view_fits(const View *view, int64_t elements);

// Whether the view is all of `size` dense elements, with at most its axes reordered.
bool view_permutes(const View *view, int size);

// A float at any address, as in a model's file.
typedef float LooseFloat __attribute__((aligned(1)));

// Copies between two views of equal sizes.
void view_copy(float *to, View to_view, const LooseFloat *from, View from_view);
