// Tiles a conv. Each worker moves down one strip of the input, one task for each row of blocks. Several
// workers may add into one tile of the result; one of them owns it, and so runs the nodes that read it.
#include "tile/tiler.h"

#include "base/number.h"

// How a choice divides a conv's space.
typedef struct {
    const Choice *choice;
    Shape space;
    int parts[MAX_RANK]; // of the weights' axes; 1 for the others
    int per_replica;     // their product
    int first_worker;
} Division;

static Box weights_box(const Division *division, const int *part) {
    Box box = {.rank = MAX_RANK, .size = {1, 1, 1}};
    for (int axis = AT_TAP_ROW; axis < MAX_RANK; axis++) {
        box.start[axis] = part[axis] * division->choice->share[axis];
        box.size[axis] = MIN(division->choice->share[axis], division->space.size[axis] - box.start[axis]);
    }
    return box;
}

static int worker_of(const Division *division, int replica, const int *part) {
    View numbering = view_dense(MAX_RANK, division->parts);
    return division->first_worker + replica * division->per_replica + view_at(&numbering, part);
}

static Footprint footprint_at(const Tiler *tiler, const Division *division, const int *part) {
    Box box = weights_box(division, part);
    return block_footprint(tiler->node, &division->choice->block, &box,
                           slice_height(&tiler->mapping->chip, division->choice->method));
}

static Division divide(Tiler *tiler) {
    int representative = tiler->problem->representatives[tiler->number];
    const Choice *choice = &tiler->plan->choices[representative];
    Division division = {
        choice, conv_space(&tiler->mapping->graph, tiler->node, &choice->block), {1, 1, 1}, 0, 0};
    for (int axis = AT_TAP_ROW; axis < MAX_RANK; axis++)
        division.parts[axis] = (int)ceil_div(division.space.size[axis], choice->share[axis]);
    division.per_replica = volume(MAX_RANK, division.parts);
    int64_t replicas = replica_count(choice);
    require_tasks(tiler, MIN(replicas, MAX_TASKS + 1) * division.per_replica);
    if (representative == tiler->number)
        tiler->first_workers[representative] = tiler->tiling->workers.count;
    for (int replica = 0; replica < replicas && representative == tiler->number; replica++) {
        int part[MAX_RANK] = {0};
        do {
            Footprint footprint = footprint_at(tiler, &division, part);
            int64_t crossbars =
                choice->method != METHOD_CROSSBAR
                    ? 0
                    : block_crossbars(tiler->node, &footprint,
                                      chip_columns(&tiler->mapping->chip,
                                                   conv_widths(tiler->mapping, tiler->node).weight),
                                      INT_MAX / 2);
            PUSH(tiler->arena, tiler->tiling->workers,
                 (Worker){.node = representative,
                          .crossbars = (int)MIN(crossbars * (1 + choice->block.duplicates), INT_MAX)});
        } while (next_index(MAX_RANK, division.parts, part));
    }
    division.first_worker = tiler->first_workers[representative];
    return division;
}

// Some block columns of one strip.
typedef struct {
    int strip, first, count;
} ColumnSpan;
typedef ARRAY(ColumnSpan) ColumnSpans;

// A strip is cut into several spans if one task's products would be over its budget.
static ColumnSpans list_spans(Tiler *tiler, const Division *division, const Footprint *footprint) {
    int64_t products =
        (int64_t)footprint->rows.writes.count * footprint->columns.writes.count * footprint->outputs;
    int most =
        (int)MIN(MAX(tiler->problem->budget.task / (products + footprint->patch), 1), MOST_BLOCKS_PER_TASK);
    int blocks = division->space.size[AT_BLOCK_COLUMN], strips = division->choice->strips;
    ColumnSpans spans = {0};
    int turn = blocks_per_turn(tiler->node, division->space.size, strips);
    for (int first = 0; turn && first < blocks; first += MIN(turn, most))
        PUSH(tiler->arena, spans,
             (ColumnSpan){spans.count % strips, first, MIN(MIN(turn, most), blocks - first)});
    if (turn)
        return spans;
    for (int strip = 0; strip < strips; strip++) {
        int first = even_part(blocks, strips, strip), count = even_part(blocks, strips, strip + 1) - first;
        for (int part = 0, parts = (int)ceil_div(count, most); part < parts; part++) {
            int start = even_part(count, parts, part);
            PUSH(tiler->arena, spans,
                 (ColumnSpan){strip, first + start, even_part(count, parts, part + 1) - start});
        }
    }
    return spans;
}

// The first output column that belongs to block `block` or a later one: halos are split in the middle.
static int first_owned(const Positions *writes, int block, int blocks, int columns) {
    int64_t column = (int64_t)block * writes->advance + writes->first +
                     (positions_extent(writes, 1) - writes->advance) / 2;
    return !block ? 0 : block == blocks ? columns : (int)MIN(MAX(column, 0), columns);
}

// The workers that add into a box take turns at owning it, or share it if it is large.
static void own_sums(Tiler *tiler, const Division *division, int replica, Box box, int rotation) {
    const int *parts = division->parts;
    int adders = parts[AT_TAP_ROW] * parts[AT_TAP_COLUMN] * parts[AT_INPUT];
    int per_group = division->space.size[AT_OUTPUT], part[MAX_RANK] = {0};
    for (part[AT_GROUP] = 0; part[AT_GROUP] < parts[AT_GROUP]; part[AT_GROUP]++) {
        for (part[AT_OUTPUT] = 0; part[AT_OUTPUT] < parts[AT_OUTPUT]; part[AT_OUTPUT]++) {
            Box weights = weights_box(division, part);
            box.start[3] = weights.start[AT_GROUP] * per_group + weights.start[AT_OUTPUT];
            box.size[3] = weights.size[AT_GROUP] * weights.size[AT_OUTPUT];
            int least = (int)MAX(tiler->word, (int64_t)LEAST_SHARED_WORDS * tiler->word / adders);
            Boxes pieces =
                cut_box(tiler, box, MIN(tiler->largest, MAX(least, (int)ceil_div(VOLUME(box), adders))));
            for (int i = 0; i < pieces.count; i++) {
                int adder = (int)(((int64_t)i * adders / pieces.count + rotation) % adders);
                part[AT_INPUT] = adder % parts[AT_INPUT];
                part[AT_TAP_COLUMN] = adder / parts[AT_INPUT] % parts[AT_TAP_COLUMN];
                part[AT_TAP_ROW] = adder / parts[AT_INPUT] / parts[AT_TAP_COLUMN];
                add_tile(tiler, worker_of(division, replica, part), pieces.at[i]);
            }
        }
    }
}

// Tall layers move their rows in bands, as far as those stay small and delay the next layer little.
static int choose_band(const Tiler *tiler, const Footprint *footprint, ColumnSpans spans) {
    int rows = result_shape(&tiler->mapping->graph, tiler->node)->size[1], band = 1;
    int64_t row =
        (int64_t)positions_extent(&footprint->columns.writes, ITEM(spans, 0).count) * footprint->outputs;
    while (2 * band <= TALLEST_BAND && 2 * row * band <= tiler->largest / 2 &&
           rows >= (int64_t)2 * band * tiler->plan->bands)
        band *= 2;
    return band;
}

// If a conv reads every row of its input, it fetches them in the bands in which they were made.
static int input_band(Tiler *tiler, const Footprint *footprint) {
    Operand pixel = tiler->node->inputs.at[0];
    const Positions *reads = &footprint->rows.reads;
    pixel.view.size[0] = pixel.view.size[2] = pixel.view.size[3] = 1;
    pixel.view.size[1] = MIN(pixel.view.size[1], TALLEST_BAND);
    Parts parts = owner_map_find(tiler->owner_map, &pixel, view_dense(4, pixel.view.size));
    int band = 1;
    EACH (part, parts)
        band = part->tile && !part->move.to.offset ? VOLUME(part->move.to) : band;
    return positions_grain(reads) == 1 && reads->count >= reads->advance ? band : 1;
}

static void add_conv_tasks(Tiler *tiler, const Division *division, Box rows, ColumnSpans spans,
                           int first_replica) {
    EACH (span, spans) {
        int part[MAX_RANK] = {0};
        do {
            Box box = weights_box(division, part);
            box.start[AT_SAMPLE] = rows.start[0];
            box.start[AT_BLOCK_ROW] = rows.start[1];
            box.size[AT_BLOCK_ROW] = rows.size[1];
            box.start[AT_BLOCK_COLUMN] = span->first;
            box.size[AT_BLOCK_COLUMN] = span->count;
            add_task(tiler, worker_of(division, first_replica + span->strip, part), box);
        } while (next_index(MAX_RANK, division->parts, part));
    }
}

// The first replica of the lane that has this row.
static int lane_start(const Choice *choice, int sample, int block_row) {
    return (sample % choice->sample_lanes * choice->row_lanes + block_row % choice->row_lanes) *
           choice->strips;
}

void tile_conv(Tiler *tiler) {
    Division division = divide(tiler);
    const Choice *choice = division.choice;
    const int *space = division.space.size, *result = result_shape(&tiler->mapping->graph, tiler->node)->size;
    Footprint footprint = footprint_at(tiler, &division, (int[MAX_RANK]){0});
    const Positions *writes = &footprint.columns.writes;
    ColumnSpans spans = list_spans(tiler, &division, &footprint);
    Block block = {choice->block.rows, choice->block.columns, input_band(tiler, &footprint),
                   choose_band(tiler, &footprint, spans), choice->block.duplicates};
    if (choice->row_lanes > 1) { // a band stays within one lane's rows
        block.band = gcd(block.band, footprint.rows.writes.advance);
        block.input_band = gcd(block.input_band, footprint.rows.reads.advance);
    }
    PUSH(tiler->arena, tiler->tiling->mapping.blocks, (NodeBlock){tiler->number, block});
    int together = MAX(
        MIN(block.input_band / footprint.rows.reads.advance, block.band / footprint.rows.writes.advance), 1);
    require_tasks(tiler, (int64_t)MIN((double)space[AT_SAMPLE] * space[AT_BLOCK_ROW] / together *
                                          spans.count * division.per_replica,
                                      INT_MAX));
    for (int sample = 0; sample < space[AT_SAMPLE]; sample++) {
        for (int row = 0; row < space[AT_BLOCK_ROW]; row += together)
            add_conv_tasks(tiler, &division,
                           (Box){2, {sample, row}, {1, MIN(together, space[AT_BLOCK_ROW] - row)}}, spans,
                           lane_start(choice, sample, row));
        for (int row = 0; row < result[1]; row += block.band) {
            int first_replica = lane_start(choice, sample, row / footprint.rows.writes.advance);
            EACH (span, spans) {
                int first = first_owned(writes, span->first, space[AT_BLOCK_COLUMN], result[2]);
                int end = first_owned(writes, span->first + span->count, space[AT_BLOCK_COLUMN], result[2]);
                Box box = {4, {sample, row, first}, {1, MIN(block.band, result[1] - row), end - first}};
                if (first < end)
                    own_sums(tiler, &division, first_replica + span->strip, box, sample + row / block.band);
            }
        }
    }
}
