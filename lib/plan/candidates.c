// Enumerates blocks, shares of the weights and numbers of replicas.
#include "plan/estimate.h"

#include "base/number.h"

#include <math.h>

// 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, ...
static int64_t next_size(int64_t size) {
    return size + MAX(1, (int64_t)1 << (63 - __builtin_clzll(size)) >> 2);
}

// 1, 2, 3, 4, 6, 8, 12, ...
static int64_t next_count(int64_t count) {
    return count + MAX(1, (int64_t)1 << (63 - __builtin_clzll(count)) >> 1);
}

// Even shares of at most `most`, rounded up to whole vectors where that still fits.
static int even_share(const Estimator *estimator, int size, int64_t most) {
    int64_t share = ceil_div(size, ceil_div(size, most)),
            rounded = round_up(share, estimator->chip->vector_width);
    return (int)MIN(rounded <= most ? rounded : share, size);
}

// Only if a worker fits a core's crossbars, and one block's patch and products fit its memory.
static void add_replica(const Estimator *estimator, Replica replica, Replicas *replicas) {
    if (!price_replica(estimator, &replica))
        return;
    const Footprint *footprint = &replica.footprint;
    int64_t products =
        (int64_t)footprint->rows.writes.count * footprint->columns.writes.count * footprint->outputs;
    if (MAX(footprint->patch, products) <= estimator->budget.operand)
        PUSH(estimator->arena, *replicas, replica);
}

// Tries the widest share of the output channels that fits a core, and then ever narrower ones.
static void add_output_shares(const Estimator *estimator, Replica replica, Replicas *replicas) {
    const int outputs = replica.space.size[AT_OUTPUT],
              unit = MIN(estimator->columns, 2 * estimator->chip->vector_width);
    int last = 0;
    for (int64_t parts = 1; last != 1; parts = next_count(parts)) {
        int64_t share = ceil_div(outputs, parts);
        share = MIN(share > estimator->columns ? round_up(share, estimator->columns)
                    : share > unit / 2         ? round_up(share, unit)
                                               : share,
                    outputs);
        replica.choice.share[AT_OUTPUT] = (int)share;
        int before = replicas->count;
        if (share != last)
            add_replica(estimator, replica, replicas);
        last = (int)share;
        if (!block_may_split(&replica.choice.block, replica.choice.share, AT_OUTPUT) ||
            (replicas->count > before &&
             (LAST(*replicas).crossbars == LAST(*replicas).footprint.slices || share <= unit / 2)))
            return;
    }
}

// Tries the shares of the input channels that fill one slice, two, three, and so on.
static void add_input_shares(const Estimator *estimator, Replica replica, int64_t pixels, int64_t most_slices,
                             Replicas *replicas) {
    int *share = replica.choice.share, per_group = replica.space.size[AT_INPUT], last = 0;
    for (int64_t slices = 1; slices <= most_slices && last < estimator->input[3];
         slices = next_count(slices)) {
        int64_t channels = MIN(slices * estimator->chip->crossbar_rows, estimator->budget.operand) / pixels;
        if (channels >= estimator->chip->crossbar_rows)
            channels -= channels % estimator->chip->crossbar_rows;
        if (!channels)
            continue;
        share[AT_INPUT] = channels % estimator->chip->crossbar_rows
                              ? even_share(estimator, per_group, channels)
                              : (int)MIN(channels, per_group);
        share[AT_GROUP] = channels < per_group
                              ? 1
                              : even_share(estimator, replica.space.size[AT_GROUP], channels / per_group);
        int before = replicas->count;
        if (share[AT_INPUT] * share[AT_GROUP] != last)
            add_output_shares(estimator, replica, replicas);
        last = share[AT_INPUT] * share[AT_GROUP];
        // The outputs of several groups cannot be shared out, so fewer groups may be all that fits.
        while (slices == 1 && replicas->count == before && share[AT_GROUP] > 1) {
            share[AT_GROUP] /= 2;
            add_output_shares(estimator, replica, replicas);
        }
        if (share[AT_GROUP] > 1 && slices >= pixels)
            return; // more groups only add zeros
    }
}

static void add_tap_shares(const Estimator *estimator, const Graph *graph, Block block, Replicas *replicas) {
    const Window *rows = &estimator->node->conv.rows, *columns = &estimator->node->conv.columns;
    Replica replica = {.choice = {.method = METHOD_CROSSBAR, .block = block},
                       .space = conv_space(graph, estimator->node, &block)};
    int *share = replica.choice.share;
    bool splits_rows = block_may_split(&block, share, AT_TAP_ROW) && block.rows.step == 1;
    bool splits_columns =
        splits_rows && block_may_split(&block, share, AT_TAP_COLUMN) && block.columns.step == 1;
    share[AT_TAP_ROW] = rows->size;
    share[AT_TAP_COLUMN] = columns->size;
    for (;;) {
        int64_t pixels = (int64_t)block_access(block.rows, rows, 0, share[AT_TAP_ROW]).reads.count *
                         block_access(block.columns, columns, 0, share[AT_TAP_COLUMN]).reads.count;
        // Wider blocks are for filling slices, not for making more of them.
        int64_t taps = (int64_t)rows->size * columns->size;
        bool is_narrow = block.rows.step == 1 && block.columns.step == 1;
        add_input_shares(
            estimator, replica, pixels,
            MIN(estimator->chip->crossbars, is_narrow ? INT_MAX : MIN(taps + 1, MOST_SLICES_OF_WIDE_BLOCK)),
            replicas);
        int axis = share[AT_TAP_ROW] > 1 ? AT_TAP_ROW : AT_TAP_COLUMN;
        if (share[axis] == 1 || !(axis == AT_TAP_ROW ? splits_rows : splits_columns))
            return;
        share[axis] = share[axis] < 4 ? 1 : (share[axis] + 1) / 2;
    }
}

// The time of all products of a conv, and their sums.
static double products_ns(const Estimator *estimator, const Replica *replica) {
    const int *space = replica->space.size;
    RowWork work = row_work(estimator, replica, space[AT_BLOCK_COLUMN]);
    return (work.ns - work.hidden_ns) * space[AT_BLOCK_ROW] * replica->parts * replica->fill;
}

// On the vector unit, workers share out the groups, or else the outputs. Such replicas are offered only if
// they are about as fast as the crossbars. Otherwise any model would fit any chip, however slowly it then
// ran.
static void add_vector_replicas(const Estimator *estimator, const Graph *graph, Replicas *replicas) {
    double crossbar_ns = INFINITY;
    EACH (other, *replicas)
        crossbar_ns = MIN(crossbar_ns, products_ns(estimator, other));
    Replica replica = {
        .choice = {.method = METHOD_VECTOR_CONV, .block = {.rows.step = 1, .columns.step = 1}}};
    replica.space = conv_space(graph, estimator->node, &replica.choice.block);
    memcpy(replica.choice.share + AT_TAP_ROW, replica.space.size + AT_TAP_ROW,
           (MAX_RANK - AT_TAP_ROW) * sizeof(int));
    int axis = replica.space.size[AT_GROUP] > 1 ? AT_GROUP : AT_OUTPUT, *share = &replica.choice.share[axis];
    int size = *share, word = word_elements(estimator->chip, estimator->bits.sum), last = 0;
    for (int64_t parts = 1; parts <= MIN(size, estimator->chip->cores); parts = next_size(parts)) {
        *share = (int)ceil_div(size, parts);
        *share = (int)MIN(round_up(*share, *share > word       ? word
                                           : *share > word / 2 ? word / 2
                                           : *share > word / 4 ? word / 4
                                                               : 1),
                          size);
        int before = replicas->count;
        if (*share != last &&
            local_weights(&replica.choice) <= (double)MIN(estimator->budget.task, MOST_LOCAL_WEIGHTS))
            add_replica(estimator, replica, replicas);
        if (replicas->count > before &&
            products_ns(estimator, &LAST(*replicas)) > VECTOR_CONV_HANDICAP * crossbar_ns)
            replicas->count--;
        last = *share;
    }
}

typedef ARRAY(BlockAxis) BlockAxes;

// The blocks worth trying along one axis. A step above 1 is tried only while a crossbar can still hold a
// useful number of channels for each position that the block reads.
static BlockAxes list_axes(const Estimator *estimator, const Window *window, int axis, int most_step) {
    int per_group = estimator->input[3] / estimator->node->conv.groups;
    int channels = estimator->node->conv.groups > 1
                       ? MAX(per_group, MIN(estimator->input[3], FEWEST_GROUPED_CHANNELS))
                       : MIN(per_group, MAX(estimator->chip->crossbar_rows / MOST_POSITIONS_PER_SLICE, 1));
    BlockAxes axes = {0};
    for (int64_t step = 1; step <= (estimator->only_im2col ? 1 : MIN(most_step, estimator->output[axis]));
         step = next_size(step)) {
        for (int scatters = 0;
             scatters <= (window_extent(window) > window->stride && !estimator->only_im2col); scatters++) {
            BlockAxis option = {scatters, (int)step};
            if (block_is_possible(option, window, estimator->input[axis], estimator->output[axis]) &&
                (step == 1 || (int64_t)block_access(option, window, 0, window->size).reads.count * channels <=
                                  estimator->chip->crossbar_rows))
                PUSH(estimator->arena, axes, option);
        }
    }
    return axes;
}

typedef struct {
    double worker_ns, ns, crossbars;
    int largest;
    const Replica *replica;
} ReplicaScore;

static int by_time(const void *left, const void *right) {
    const ReplicaScore *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(a->ns, b->ns) : COMPARE(a->replica, b->replica);
}

// Prunes each replica for which another is clearly faster, needs no more crossbars, and has workers that are
// no larger and no slower. Returns how many are left, at the start of `scores`.
static int keep_promising(const Estimator *estimator, Replicas replicas, ReplicaScore *scores) {
    for (int i = 0; i < replicas.count; i++) {
        Replica *replica = &replicas.at[i];
        replica->choice.sample_lanes = replica->choice.row_lanes = 1;
        replica->choice.strips = MIN(TYPICAL_STRIPS, replica->space.size[AT_BLOCK_COLUMN]);
        Candidate one = estimate_candidate(estimator, replica);
        scores[i] = (ReplicaScore){row_work(estimator, replica, 1).ns * replica->space.size[AT_BLOCK_ROW],
                                   one.total_ns, replica->crossbars * replica->parts * replica->fill,
                                   replica->crossbars, replica};
    }
    qsort(scores, replicas.count, sizeof *scores, by_time);
    int kept = 0;
    for (int i = 0; i < replicas.count; i++) {
        bool beaten = false;
        for (const ReplicaScore *other = scores; other < scores + kept && !beaten; other++)
            beaten = other->ns * CLEARLY_FASTER < scores[i].ns && other->crossbars <= scores[i].crossbars &&
                     other->largest <= scores[i].largest && other->worker_ns <= scores[i].worker_ns;
        if (!beaten)
            scores[kept++] = scores[i];
    }
    return kept;
}

// Adds a candidate, and the same with ever more duplicates, as far as a task's products can use them.
static void add_candidates(Arena *arena, const Estimator *estimator, Replica replica,
                           Candidates *candidates) {
    const Chip *chip = estimator->chip;
    int strips = replica.choice.strips, turn = blocks_per_turn(estimator->node, replica.space.size, strips);
    int blocks = turn ? turn : (int)ceil_div(replica.space.size[AT_BLOCK_COLUMN], strips), most = 1;
    if (estimator->overlap_ns > 0 && replica.crossbars && !estimator->only_im2col)
        most = MIN(MIN(chip->rob_size / overlapped_slices(chip->rob_size, replica.footprint.slices),
                       chip->crossbars / replica.crossbars),
                   MIN(blocks, 1 + MOST_DUPLICATES));
    for (int64_t wanted = 1, sets = 0; wanted <= most; wanted = next_count(wanted)) {
        int64_t fewest = wanted == 1 ? 1 : ceil_div(blocks, ceil_div(blocks, wanted));
        replica.choice.block.duplicates = (int)fewest - 1;
        if (fewest > sets)
            PUSH(arena, *candidates, estimate_candidate(estimator, &replica));
        sets = fewest;
    }
}

// Adds the candidates that have the replica's lanes, and from `fewest` strips on.
static void add_strips(Arena *arena, const Estimator *estimator, Replica replica, int fewest,
                       Candidates *candidates) {
    Choice *choice = &replica.choice;
    int blocks = replica.space.size[AT_BLOCK_COLUMN];
    double most_replicas = MAX(1, (double)MOST_WORKERS_PER_CORE * estimator->chip->cores / replica.parts),
           most = most_replicas / choice->sample_lanes / choice->row_lanes;
    choice->strips = 0;
    for (int64_t wanted = 1; choice->strips < blocks && (double)wanted <= most; wanted = next_size(wanted)) {
        int before = choice->strips;
        choice->strips = (int)ceil_div(blocks, ceil_div(blocks, wanted)); // the fewest that are no wider
        if (choice->strips > before && choice->strips >= fewest)
            add_candidates(arena, estimator, replica, candidates);
    }
}

// Row lanes fetch the rows of a window more than once, so they come in only when the samples and the columns
// are nearly all shared out. Blocks that scatter rows would have to send each other every partial sum.
static void add_lanes(Arena *arena, const Estimator *estimator, Replica replica, Candidates *candidates) {
    Choice *choice = &replica.choice;
    int samples = replica.space.size[AT_SAMPLE];
    choice->row_lanes = 1;
    for (int64_t lanes = 1; lanes <= samples; lanes = next_count(lanes)) {
        choice->sample_lanes = (int)lanes;
        add_strips(arena, estimator, replica, 1, candidates);
    }
    choice->sample_lanes = samples;
    int rows =
        estimator->has_row_lanes && !choice->block.rows.scatters ? replica.space.size[AT_BLOCK_ROW] : 1;
    for (int64_t lanes = 2; lanes <= MIN(rows, MOST_ROW_LANES); lanes = next_count(lanes)) {
        choice->row_lanes = (int)lanes;
        add_strips(arena, estimator, replica,
                   (int)ceil_div(replica.space.size[AT_BLOCK_COLUMN], WIDEST_STRIP_OF_ROW_LANE), candidates);
    }
}

static Candidates candidates_of(Arena *arena, Estimator *estimator, const Graph *graph) {
    estimator->arena = arena_new(arena);
    BlockAxes rows = list_axes(estimator, &estimator->node->conv.rows, 1, TALLEST_BLOCK_STEP);
    BlockAxes columns = list_axes(estimator, &estimator->node->conv.columns, 2, INT_MAX);
    Replicas replicas = {0};
    EACH (y, rows)
        EACH (x, columns)
            add_tap_shares(estimator, graph, (Block){.rows = *y, .columns = *x}, &replicas);
    if (estimator->may_use_vector_unit)
        add_vector_replicas(estimator, graph, &replicas);
    ReplicaScore *scores = NEW(estimator->arena, ReplicaScore, replicas.count);
    Candidates candidates = {0};
    for (int i = 0, kept = keep_promising(estimator, replicas, scores); i < kept; i++)
        add_lanes(arena, estimator, *scores[i].replica, &candidates);
    arena_free(estimator->arena);
    return candidates;
}

static Candidate constrained_candidate(const Estimator *estimator, const Graph *graph,
                                       const Constraint *constraint) {
    Replica replica = {.choice = constraint->choice,
                       .space = conv_space(graph, estimator->node, &constraint->choice.block)};
    REQUIRE(price_replica(estimator, &replica), "%s: one worker needs more than a core's %d crossbars",
            constraint->place, estimator->chip->crossbars);
    return estimate_candidate(estimator, &replica);
}

// The nodes whose tasks follow a conv's tiles, and so land on its workers.
typedef struct {
    int nodes;
    double ns;
} Consumers;

static Consumers *find_consumers(Arena *arena, const Problem *problem) {
    const Graph *graph = &problem->mapping.graph;
    Consumers *consumers = NEW(arena, Consumers, graph->nodes.count);
    const int *origins = find_origins(arena, problem);
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = &graph->nodes.at[i];
        int conv = origins[node->result];
        if (conv >= 0 && conv != i && node->kind != NODE_COPY) {
            consumers[conv].nodes++;
            consumers[conv].ns += vector_work_ns(&problem->mapping, node);
        }
    }
    return consumers;
}

// Only crossbars round weights, so a conv stays there if the options ask for narrow ones. So does a small
// conv that is not depthwise: it would gain little, and whoever studies a crossbar's errors expects it there.
bool may_use_vector_unit(const Graph *graph, const Node *conv, int weight_bits) {
    return !conv->has_computed_weights && (conv->weight_bits || weight_bits >= FEWEST_VECTOR_WEIGHT_BITS) &&
           (is_depthwise(conv) || volume(3, result_shape(graph, conv)->size) >= FEWEST_VECTOR_CONV_PIXELS);
}

Candidates *list_candidates(Arena *arena, const Problem *problem, ListOptions options) {
    const Graph *graph = &problem->mapping.graph;
    Candidates *lists = NEW(arena, Candidates, graph->nodes.count);
    const Consumers *consumers = find_consumers(arena, problem);
    Interner kinds = {.arena = arena};
    Ints examples = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        if (problem->representatives[i] != i)
            continue;
        Estimator estimator = estimator_new(&problem->mapping, &graph->nodes.at[i]);
        if (options.is_serial)
            estimator.overlap_ns = estimator.hidden_ns = 0;
        const Shape *result = result_shape(graph, estimator.node);
        estimator.input = estimator.node->inputs.at->view.size;
        estimator.output = result->size;
        estimator.may_use_vector_unit = !problem->only_crossbars && !options.on_crossbars &&
                                        may_use_vector_unit(graph, estimator.node, estimator.bits.weight);
        estimator.only_im2col = problem->only_im2col || estimator.node->has_computed_weights;
        estimator.has_row_lanes = options.has_row_lanes && !estimator.only_im2col;
        estimator.sharers = problem->sharers[i];
        estimator.consumers = MAX(consumers[i].nodes, 1);
        estimator.finish_ns = consumers[i].ns / VOLUME(*result);
        // The finishing time is rounded, so that nearly equal convs share a list.
        struct {
            Conv conv;
            Shape result;
            Widths bits;
            int input[4], may_use_vector_unit, has_computed_weights, operands, sharers, consumers, finish;
        } key = {estimator.node->conv,
                 *result,
                 estimator.bits,
                 {estimator.input[0], estimator.input[1], estimator.input[2], estimator.input[3]},
                 estimator.may_use_vector_unit,
                 estimator.node->has_computed_weights,
                 estimator.node->inputs.count,
                 estimator.sharers,
                 estimator.consumers,
                 (int)MIN(estimator.finish_ns / estimator.per_crossbar.ns * FINISH_TIME_STEPS, INT_MAX)};
        if (problem->constraints[i].place) {
            PUSH(arena, lists[i], constrained_candidate(&estimator, graph, &problem->constraints[i]));
            continue;
        }
        int kind = intern(&kinds, &key, sizeof key);
        if (kind == examples.count) {
            PUSH(arena, examples, i);
            lists[i] = candidates_of(arena, &estimator, graph);
        }
        lists[i] = lists[ITEM(examples, kind)];
    }
    return lists;
}
