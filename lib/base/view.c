// Strided views.
#include "base/view.h"

#include "base/number.h"

#include <stdlib.h>
#include <string.h>

bool sizes_are_valid(int rank, const int *size) {
    int64_t product = 1;
    for (int i = 0; i < rank; i++)
        if (size[i] < 1 || (product *= size[i]) > INT_MAX)
            return false;
    return true;
}

const char *sizes_text(Arena *arena, int rank, const int *size) {
    const char *text = rank ? "" : "scalar";
    for (int i = 0; i < rank; i++)
        text = arena_printf(arena, "%s%s%d", text, i ? "x" : "", size[i]);
    return text;
}

Box box_of(int rank, const int *size) {
    Box box = {.rank = rank};
    for (int i = 0; i < rank; i++)
        box.size[i] = size[i];
    return box;
}

Box box_hull(const Box *a, const Box *b) {
    Box hull = {.rank = a->rank};
    for (int i = 0; i < hull.rank; i++) {
        hull.start[i] = MIN(a->start[i], b->start[i]);
        hull.size[i] = MAX(a->start[i] + a->size[i], b->start[i] + b->size[i]) - hull.start[i];
    }
    return hull;
}

View view_crop(View view, const Box *box) {
    view.offset = view_at(&view, box->start);
    memcpy(view.size, box->size, sizeof view.size);
    return view;
}

View view_permute(View view, const int *order) {
    View permuted = view;
    for (int i = 0; i < view.rank; i++) {
        permuted.size[i] = view.size[order[i]];
        permuted.stride[i] = view.stride[order[i]];
    }
    return permuted;
}

View view_insert_axis(View view, int axis, int size, int stride) {
    REQUIRE(view.rank < MAX_RANK, "a tensor needs more than the limit of %d axes", MAX_RANK);
    for (int i = view.rank++; i > axis; i--) {
        view.size[i] = view.size[i - 1];
        view.stride[i] = view.stride[i - 1];
    }
    view.size[axis] = size;
    view.stride[axis] = stride;
    return view;
}

View view_remove_axis(View view, int axis) {
    for (view.rank--; axis < view.rank; axis++) {
        view.size[axis] = view.size[axis + 1];
        view.stride[axis] = view.stride[axis + 1];
    }
    view.size[view.rank] = view.stride[view.rank] = 0;
    return view;
}

void views_collapse(View *views, int count) {
    int rank = 0;
    for (int axis = 0; axis < views->rank; axis++) {
        int size = views->size[axis];
        if (size == 1)
            continue;
        bool joins = rank > 0;
        for (int v = 0; v < count && joins; v++)
            joins = views[v].stride[rank - 1] == (int64_t)views[v].stride[axis] * size;
        rank += !joins;
        for (int v = 0; v < count; v++) {
            views[v].size[rank - 1] = joins ? views[v].size[rank - 1] * size : size;
            views[v].stride[rank - 1] = views[v].stride[axis];
        }
    }
    for (View *view = views; view < views + count; view++)
        for (; view->rank > rank; view->rank--)
            view->size[view->rank - 1] = view->stride[view->rank - 1] = 0;
}

bool view_reshape(const View *view, int rank, const int *size, View *reshaped) {
    View runs = *view, result = {.rank = rank, .offset = view->offset};
    views_collapse(&runs, 1);
    int run = runs.rank - 1, taken = 1;
    for (int i = rank - 1; i >= 0; i--) {
        result.size[i] = size[i];
        if (size[i] == 1)
            continue;
        if (run < 0 || runs.size[run] / taken % size[i])
            return false;
        result.stride[i] = runs.stride[run] * taken;
        taken *= size[i];
        if (taken == runs.size[run]) {
            run--;
            taken = 1;
        }
    }
    *reshaped = result;
    return true;
}

void view_storage_order(const View *view, int *order) {
    // An axis that does not move through storage stays behind the axis before it.
    int weight[MAX_RANK];
    for (int i = 0; i < view->rank; i++) {
        bool moves = view->size[i] > 1 && view->stride[i];
        weight[i] = moves ? abs(view->stride[i]) : i ? weight[i - 1] : INT_MAX;
        int at = i;
        for (; at > 0 && weight[order[at - 1]] < weight[i]; at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
}

void view_span(const View *view, int64_t *least, int64_t *greatest) {
    *least = *greatest = view->offset;
    for (int i = 0; i < view->rank; i++) {
        int64_t reach = (int64_t)(view->size[i] - 1) * view->stride[i];
        *(reach < 0 ? least : greatest) += reach;
    }
}

bool view_fits(const View *view, int64_t elements) {
    if (!sizes_are_valid(view->rank, view->size))
        return false;
    int64_t least, greatest;
    view_span(view, &least, &greatest);
    return least >= 0 && greatest < elements;
}

bool view_permutes(const View *view, int size) {
    if (view->offset || !view_fits(view, size) || VOLUME(*view) != size)
        return false;
    int order[MAX_RANK] = {0};
    view_storage_order(view, order);
    View stored = view_permute(*view, order);
    return view_is_contiguous(&stored);
}

// Works in squares that stay in the cache, as a transpose needs.
static void copy_plane(float *to, const View *to_view, const LooseFloat *from, const View *from_view) {
    enum { SIDE = 16 };
    int outer = to_view->rank - 2, inner = outer + 1, rows = to_view->size[outer],
        columns = to_view->size[inner];
    ptrdiff_t to_row = to_view->stride[outer], to_column = to_view->stride[inner];
    ptrdiff_t from_row = from_view->stride[outer], from_column = from_view->stride[inner];
    if (to_column == 1 && from_column == 1) {
        for (int row = 0; row < rows; row++)
            memcpy(to + row * to_row, from + row * from_row, columns * sizeof *to);
        return;
    }
    for (int64_t left = 0; left < columns; left += SIDE)
        for (int row = 0; row < rows; row++)
            for (int64_t column = left; column < MIN(left + SIDE, columns); column++)
                to[row * to_row + column * to_column] = from[row * from_row + column * from_column];
}

void view_copy(float *to, View to_view, const LooseFloat *from, View from_view) {
    int order[MAX_RANK] = {0}, index[MAX_RANK] = {0};
    view_storage_order(&to_view, order);
    View views[] = {view_permute(to_view, order), view_permute(from_view, order)};
    views_collapse(views, 2);
    for (int v = 0; v < 2; v++)
        while (views[v].rank < 2)
            views[v] = view_insert_axis(views[v], 0, 1, 0);
    do
        copy_plane(to + view_at(&views[0], index), &views[0], from + view_at(&views[1], index), &views[1]);
    while (next_index(views[0].rank - 2, views[0].size, index));
}
