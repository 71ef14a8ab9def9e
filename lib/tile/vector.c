// Tiles a node that runs on the vector unit. Most such nodes follow their input: each task goes to the worker
// that holds the tile it reads, so nothing moves. A matmul, or a node with no input to follow, gets workers
// of its own.
#include "tile/tiler.h"

#include "base/number.h"
#include "pim/price.h"

#include <math.h>

// The input that comes from a cache, or NULL. A cache is too large to move, so its readers come to it.
static const Operand *cached_input(const Tiler *tiler) {
    EACH (input, tiler->node->inputs)
        if (tiler->is_cache[input->tensor])
            return input;
    return NULL;
}

// The most elements of the node's result that one task should make.
static int largest_result(const Tiler *tiler) {
    const Node *node = tiler->node;
    if (node->kind == NODE_MATMUL && cached_input(tiler)) { // one row, which can read the cache where it lies
        const View *view = &node->inputs.at->view;
        return (int)MAX(MIN(tiler->problem->budget.resident / view->size[view->rank - 1],
                            view->size[MAX(view->rank - 2, 0)]),
                        1);
    }
    return MAX(tiler->largest /
                   (node->kind == NODE_REDUCE ? node->reduce.window.size : 1 + node->inputs.count / 4),
               1);
}

// The same for a part of this tile. Each row of a matmul's needs a row of an operand. A matmul's rows
// take long, so they come few at a time, and the next node can start on the first.
static int largest_part(const Tiler *tiler, const Box *tile) {
    if (tiler->node->kind != NODE_MATMUL || !tile->rank)
        return largest_result(tiler);
    int64_t rows =
        MAX(MIN(tiler->largest, LARGEST_MATMUL_OPERAND) / tiler->node->inputs.at->view.size[tile->rank], 1);
    return (int)MIN(largest_result(tiler), rows * tile->size[tile->rank - 1]);
}

// For each element of the result, the element of the input whose holder should make it. A reduction
// takes the middle of each window, as far as those lie inside the input.
static bool anchor_of(const Tiler *tiler, Operand *anchor, Box *anchored) {
    const Node *node = tiler->node;
    const Shape *shape = result_shape(&tiler->mapping->graph, node);
    const Operand *main = main_input(&tiler->mapping->graph, node);
    *anchored = box_of(shape->rank, shape->size);
    const Operand *cache = cached_input(tiler);
    if (node->kind == NODE_MATMUL && cache) {
        *anchor = (Operand){cache->tensor, view_remove_axis(cache->view, shape->rank)};
        return true;
    }
    if (!main || node->kind == NODE_MATMUL)
        return false;
    *anchor = *main;
    if (node->kind != NODE_REDUCE)
        return true;
    const Window *window = &node->reduce.window;
    int axis = node->reduce.axis, middle = (window_extent(window) - 1) / 2 - window->pad, first, end;
    window_taps(&(Window){shape->size[axis], 1, window->stride, -middle}, 0, main->view.size[axis], &first,
                &end);
    if (first == end)
        return false;
    anchored->start[axis] = first;
    anchored->size[axis] = end - first;
    anchor->view = view_slice(main->view, axis, middle + first * window->stride, end - first, window->stride);
    return true;
}

// Narrow tiles are slow to store, or to fill from a transposed input, if the result has longer rows.
static bool has_short_runs(const Tiler *tiler, const View *anchor) {
    const Shape *shape = result_shape(&tiler->mapping->graph, tiler->node);
    int inner = shape->rank - 1;
    while (inner >= 0 && shape->size[inner] == 1)
        inner--;
    bool is_stored = false;
    EACH (output, tiler->mapping->graph.outputs)
        is_stored |= tiler->node->kind == NODE_COPY && output->value.tensor == tiler->node->result;
    if (inner < 0 || tiler->node->kind == NODE_REDUCE || cached_input(tiler) ||
        (!is_stored && abs(anchor->stride[inner]) <= 1))
        return false;
    double runs = 0;
    EACH (tile, tiler->tiles)
        runs += (double)VOLUME(tile->box) / tile->box.size[inner];
    return 2.0 * VOLUME(*shape) / runs < MIN(shape->size[inner], tiler->word);
}

// Fills `tiles` with what each tile of the input accounts for. False unless those are boxes of a useful size.
static bool follow_input(Tiler *tiler) {
    const Shape *shape = result_shape(&tiler->mapping->graph, tiler->node);
    Operand anchor;
    Box anchored;
    if (!anchor_of(tiler, &anchor, &anchored))
        return false;
    Parts parts =
        owner_map_find(tiler->owner_map, &anchor, view_crop(view_dense(shape->rank, shape->size), &anchored));
    Arena *scratch = arena_new(tiler->arena);
    Interner sources = {.arena = scratch};
    int64_t covered = 0, held = 0;
    EACH (part, parts) {
        Box box = region_bounds(&part->move.to, shape);
        int number = part->tile ? intern(&sources, &part->tile, sizeof(const Tile *))
                                : intern(&sources, &part, sizeof(const Part *));
        if (number == tiler->tiles.count)
            add_tile(tiler, part->tile ? part->tile->holder : -1, box);
        tiler->tiles.at[number].box = box_hull(&tiler->tiles.at[number].box, &box);
        held += part->tile ? VOLUME(part->move.to) : 0;
    }
    arena_free(scratch);
    int neighbour = -1;
    EACH (tile, tiler->tiles)
        neighbour = neighbour < 0 ? tile->holder : neighbour;
    EACH (tile, tiler->tiles) {
        Box *box = &tile->box;
        covered += VOLUME(*box);
        neighbour = tile->holder = tile->holder < 0 ? neighbour : tile->holder;
        for (int i = 0; i < box->rank; i++) {
            int end = box->start[i] + box->size[i];
            box->start[i] = box->start[i] == anchored.start[i] ? 0 : box->start[i];
            box->size[i] =
                (end == anchored.start[i] + anchored.size[i] ? shape->size[i] : end) - box->start[i];
        }
    }
    return covered == VOLUME(anchored) && 2 * held >= covered && !has_short_runs(tiler, &anchor.view);
}

static int by_position(const void *left, const void *right) {
    const Box *a = &((const Tile *)left)->box, *b = &((const Tile *)right)->box;
    for (int i = 0; i < a->rank; i++)
        if (a->start[i] != b->start[i])
            return COMPARE(a->start[i], b->start[i]);
    return 0;
}

static int constrained_workers(const Tiler *tiler) {
    return tiler->problem->constraints[tiler->number].cores.count;
}

// Relays load an input and send each row to each worker that reads it. There are enough of them to be no
// slower than the global port, or than the rest of the chip.
static int relay_count(const Tiler *tiler) {
    const Mapping *mapping = tiler->mapping;
    const Graph *graph = &mapping->graph;
    bool *is_loaded = NEW(tiler->arena, bool, graph->tensors.count);
    is_loaded[tiler->node->result] = true;
    double messages = 0;
    for (int i = tiler->number + 1; i < graph->nodes.count; i++) {
        const Node *node = &graph->nodes.at[i];
        EACH (piece, node->pieces)
            is_loaded[node->result] |= piece->from.tensor != ZEROS && is_loaded[piece->from.tensor];
        if (!has_block(tiler->problem, i) || !is_loaded[node->inputs.at->tensor])
            continue;
        const Choice *choice = &tiler->plan->choices[tiler->problem->representatives[i]];
        Shape space = conv_space(graph, node, &choice->block);
        double readers =
            (double)choice->strips *
            (double)MIN(choice->row_lanes, ceil_div(window_extent(&node->conv.rows), node->conv.rows.stride));
        for (int axis = AT_TAP_COLUMN; axis < MAX_RANK; axis++)
            readers *= (double)ceil_div(space.size[axis], choice->share[axis]);
        messages += readers * volume(2, node->inputs.at->view.size);
    }
    int64_t bytes = tensor_bytes(mapping, tiler->node->result);
    double ns = cost_load(&mapping->chip, 0, bytes).ns +
                messages * cost_message(&mapping->chip, 0, typical_partner(&mapping->chip), 1).receiver_ns;
    double allowed_ns = MAX(input_port_ns(mapping), RELAY_TIME_SHARE * tiler->plan->ideal_ns);
    return (int)MAX(MIN(ceil(ns / allowed_ns), mapping->chip.cores / (double)CORES_PER_RELAY), 1);
}

// More workers shorten the node, and each costs the chip a fetch of its operands.
static int useful_workers(const Tiler *tiler) {
    const Mapping *mapping = tiler->mapping;
    const Node *node = tiler->node;
    if (constrained_workers(tiler))
        return constrained_workers(tiler);
    if (node->kind == NODE_COPY)
        return mapping->methods.at[tiler->number].method == METHOD_RELAY
                   ? relay_count(tiler)
                   : MIN(MOST_COPY_WORKERS, mapping->chip.cores);
    int64_t fetched = LEAST_FETCHED_WORDS * (int64_t)tiler->word;
    if (node->kind == NODE_MATMUL) {
        const View *view = &node->inputs.at->view;
        fetched += (int64_t)view->size[view->rank - 1] * (view->rank > 1 ? view->size[view->rank - 2] : 1);
    }
    double ns = vector_work_ns(mapping, node);
    double fetch_ns = 2 * cost_message(&mapping->chip, 0, typical_partner(&mapping->chip),
                                       fetched * element_width(target_widths(&mapping->target).sum))
                              .receiver_ns;
    return (int)MAX(
        1, MIN(MIN(sqrt(ns * mapping->chip.cores / fetch_ns), 2 * ns / fetch_ns), mapping->chip.cores));
}

static bool reads_transposed(const Node *node) {
    EACH (input, node->inputs) {
        const View *view = &input->view;
        for (int i = 0; i < view->rank - 1 && node->kind == NODE_MAP; i++)
            if (view->stride[i] == 1 && view->size[i] > 1 && abs(view->stride[view->rank - 1]) > 1)
                return true;
    }
    return false;
}

// As tile_matmul, for any other node. Those stream, so their workers take turns.
static int tile_evenly(Tiler *tiler, int workers) {
    const Node *node = tiler->node;
    const Shape *shape = result_shape(&tiler->mapping->graph, node);
    Box whole = box_of(shape->rank, shape->size);
    int most = largest_result(tiler), last = whole.rank - 1, column_parts = 1;
    if (node->kind == NODE_COPY)
        most = MIN(most, MOST_COPIED_WORDS * tiler->word);
    most = (int)MIN(most, MAX(ceil_div(VOLUME(whole), workers),
                              node->kind == NODE_MAP || node->kind == NODE_COPY ? tiler->word : 1));
    if (reads_transposed(node))
        column_parts = (int)ceil(whole.size[last] / ceil(sqrt(most))); // square, so that both sides have runs
    for (int part = 0; part < column_parts; part++) {
        Box box = whole;
        if (column_parts > 1) {
            box.start[last] = even_part(whole.size[last], column_parts, part);
            box.size[last] = even_part(whole.size[last], column_parts, part + 1) - box.start[last];
        }
        Boxes pieces = cut_box(tiler, box, most);
        EACH (piece, pieces) {
            int holder = tiler->tiles.count % workers;
            add_tile(tiler, holder, *piece);
        }
    }
    return MIN(workers, tiler->tiles.count);
}

// Whether the node loads an image whose rows are long enough for each of the relays to take a part of them.
static bool relays_share_rows(const Tiler *tiler, int workers) {
    const Shape *shape = result_shape(&tiler->mapping->graph, tiler->node);
    return tiler->mapping->methods.at[tiler->number].method == METHOD_RELAY && shape->rank == 4 &&
           shape->size[1] > 1 && shape->size[2] >= workers &&
           volume(2, shape->size + 2) / workers >= tiler->word &&
           volume(2, shape->size + 2) / workers <= largest_result(tiler);
}

// Each relay serves the same columns in every band of rows. So the bands arrive in order, and all relays work
// on the first one, which the whole chip is waiting for.
static int tile_by_columns(Tiler *tiler, int workers) {
    const int *size = result_shape(&tiler->mapping->graph, tiler->node)->size;
    int most = MIN(largest_result(tiler), MOST_COPIED_WORDS * tiler->word), band = 1;
    while (2 * band <= TALLEST_BAND && (int64_t)2 * band * volume(2, size + 2) <= most)
        band *= 2;
    require_tasks(tiler, size[0] * ceil_div(size[1], band) * workers);
    for (int sample = 0; sample < size[0]; sample++) {
        for (int row = 0; row < size[1]; row += band) {
            for (int worker = 0; worker < workers; worker++) {
                int first = even_part(size[2], workers, worker),
                    end = even_part(size[2], workers, worker + 1);
                add_tile(tiler, worker,
                         (Box){4, {sample, row, first}, {1, MIN(band, size[1] - row), end - first, size[3]}});
            }
        }
    }
    return workers;
}

// Tiles for workers of the node's own.
static void tile_afresh(Tiler *tiler) {
    tiler->tiles.count = 0;
    int workers = useful_workers(tiler);
    int used = tiler->node->kind == NODE_MATMUL    ? tile_matmul(tiler, workers)
               : relays_share_rows(tiler, workers) ? tile_by_columns(tiler, workers)
                                                   : tile_evenly(tiler, workers);
    EACH (tile, tiler->tiles)
        tile->holder += tiler->tiling->workers.count;
    for (int i = 0; i < MAX(used, constrained_workers(tiler)); i++)
        PUSH(tiler->arena, tiler->tiling->workers, (Worker){.node = tiler->number});
}

// Whether following the input would leave the node on far fewer workers than it could use. A conv's strips
// were chosen with its consumers' work in mind, so a consumer asks for no more workers than there are strips.
static bool is_too_concentrated(Tiler *tiler) {
    Arena *scratch = arena_new(tiler->arena);
    Interner holders = {.arena = scratch};
    EACH (tile, tiler->tiles)
        intern(&holders, &tile->holder, sizeof(int));
    arena_free(scratch);
    int origin = tiler->tiling->workers.at[tiler->tiles.at->holder].node, wanted = useful_workers(tiler);
    if (has_block(tiler->problem, origin))
        wanted = MIN(wanted, tiler->plan->choices[origin].strips);
    return tiler->node->kind != NODE_COPY && !cached_input(tiler) &&
           MOST_CONCENTRATION * holders.count < wanted;
}

void tile_vector_node(Tiler *tiler) {
    const State *state = state_after(&tiler->mapping->graph, tiler->node);
    if (node_is_indexed(tiler->node)) {
        tile_indexed_node(tiler);
        return;
    }
    if (state) {
        tile_next_state(tiler, state);
        return;
    }
    if (constrained_workers(tiler) || !follow_input(tiler) || is_too_concentrated(tiler))
        tile_afresh(tiler);
    else if (reduces_rows(tiler))
        share_rows(tiler);
    Tiles coarse = tiler->tiles;
    tiler->tiles = (Tiles){0};
    EACH (tile, coarse) {
        Boxes pieces = cut_box(tiler, tile->box, largest_part(tiler, &tile->box));
        EACH (piece, pieces)
            add_tile(tiler, tile->holder, *piece);
    }
    arena_release(coarse.at);
    SORT(tiler->tiles, by_position);
    EACH (tile, tiler->tiles)
        add_task(tiler, tile->holder, tile->box);
    if (reduces_rows(tiler))
        adopt_rows(tiler);
}
