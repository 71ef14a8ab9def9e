// Tiles a matmul. Its workers all wait for the same operands and are all waited for, so each gets an equal
// part, and the largest part sets the time. A square part needs the least of the operands, while one of whole
// rows spares the next node, which is usually a softmax, from collecting them.
#include "tile/tiler.h"

#include "base/number.h"
#include "pim/price.h"

#include <math.h>

// The time of one worker, with the sending that it does for the others.
static double tile_ns(const Tiler *tiler, const Box *tile, int column_parts) {
    const Chip *chip = &tiler->mapping->chip;
    Box with_depth = *tile;
    int depth = with_depth.size[with_depth.rank++] = tiler->node->inputs.at->view.size[tile->rank];
    int bits = target_widths(&tiler->mapping->target).sum;
    double moved = column_parts > 1 ? VOLUME(*tile) : 0;
    EACH (input, tiler->node->inputs) {
        View read = view_crop(input->view, &with_depth);
        moved += distinct_elements(&read);
    }
    MessageCost cost =
        price_message(chip, CORES_VIRTUAL, 0, 0, (int64_t)(moved / column_parts + 1) * element_width(bits));
    return VOLUME(*tile) * cost_vector(chip, bits, depth, 2).ns +
           column_parts * (cost.sender_ns + cost.receiver_ns);
}

// Into how many parts each axis is cut, if the last has `column_parts` and there may be `most` tiles to each.
static Shape cut_outermost_first(const Shape *shape, int column_parts, int most) {
    Shape parts = {shape->rank, {0}};
    for (int axis = 0; axis < shape->rank - 1; axis++) {
        parts.size[axis] = (int)ceil_div(shape->size[axis], ceil_div(shape->size[axis], most));
        most = MAX(most / shape->size[axis], 1);
    }
    parts.size[shape->rank - 1] = column_parts;
    return parts;
}

static Shape choose_parts(const Tiler *tiler, const Shape *shape, int workers) {
    // A worker keeps the operand of its columns through all of its tasks.
    int columns = shape->size[shape->rank - 1], depth = tiler->node->inputs.at->view.size[shape->rank];
    int fewest = (int)ceil_div(columns, MAX(tiler->problem->budget.resident / depth, 1));
    Shape best = {0};
    double least_ns = INFINITY;
    for (int column_parts = fewest; column_parts <= MAX(MIN(columns, workers), fewest); column_parts++) {
        Shape parts = cut_outermost_first(shape, column_parts, MAX(workers / column_parts, 1));
        Box largest = {.rank = shape->rank};
        for (int axis = 0; axis < shape->rank; axis++)
            largest.size[axis] = (int)ceil_div(shape->size[axis], parts.size[axis]);
        double ns = tile_ns(tiler, &largest, column_parts);
        best = ns < least_ns ? parts : best;
        least_ns = MIN(least_ns, ns);
    }
    return best;
}

int tile_matmul(Tiler *tiler, int workers) {
    const Shape *shape = result_shape(&tiler->mapping->graph, tiler->node);
    if (!shape->rank) {
        add_tile(tiler, 0, (Box){0});
        return 1;
    }
    Shape parts = choose_parts(tiler, shape, workers), cuts = parts;
    int count = VOLUME(parts);
    assert(count > 0);
    require_tasks(tiler, count);
    workers = MIN(workers, count);
    // If the result is cheap to hand on, workers take turns at its rows, so that the next layers can start.
    int rows = shape->rank - 2, depth = tiler->node->inputs.at->view.size[shape->rank];
    if (rows >= 0)
        cuts.size[rows] =
            MIN(parts.size[rows] * (depth > shape->size[rows + 1] ? TURNS_PER_MATMUL_WORKER : 1),
                shape->size[rows]);
    View numbering = view_dense(parts.rank, parts.size);
    int index[MAX_RANK] = {0};
    do {
        Box box = {.rank = shape->rank};
        int part[MAX_RANK] = {0};
        for (int axis = 0; axis < shape->rank; axis++) {
            assert(parts.size[axis] > 0 && cuts.size[axis] > 0);
            box.start[axis] = even_part(shape->size[axis], cuts.size[axis], index[axis]);
            box.size[axis] = even_part(shape->size[axis], cuts.size[axis], index[axis] + 1) - box.start[axis];
            part[axis] = index[axis] % parts.size[axis];
        }
        add_tile(tiler, even_part(workers, count, view_at(&numbering, part)), box);
    } while (next_index(cuts.rank, cuts.size, index));
    return workers;
}
