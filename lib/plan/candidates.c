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
static int even_share(const Subject *conv, int size, int64_t most) {
    int64_t share = ceil_div(size, ceil_div(size, most)), rounded = round_up(share, conv->chip->vector_width);
    return (int)MIN(rounded <= most ? rounded : share, size);
}

static void add_replica(const Subject *conv, Replica replica, Replicas *replicas) {
    if (price_replica(conv, &replica))
        PUSH(conv->arena, *replicas, replica);
}

// The widest shares of the outputs that fit a core, then ever narrower ones.
static void add_output_shares(const Subject *conv, Replica replica, Replicas *replicas) {
    const int outputs = replica.space.size[AT_OUTPUT],
              unit = MIN(conv->columns, 2 * conv->chip->vector_width);
    int last = 0;
    for (int64_t parts = 1; last != 1; parts = next_count(parts)) {
        int64_t share = ceil_div(outputs, parts);
        share = MIN(share > conv->columns ? round_up(share, conv->columns)
                    : share > unit / 2    ? round_up(share, unit)
                                          : share,
                    outputs);
        replica.choice.share[AT_OUTPUT] = (int)share;
        int before = replicas->count;
        if (share != last)
            add_replica(conv, replica, replicas);
        last = (int)share;
        if (replica.choice.share[AT_GROUP] > 1 ||
            (replicas->count > before &&
             (LAST(*replicas).crossbars == LAST(*replicas).footprint.slices || share <= unit / 2)))
            return;
    }
}

// The channels that fill one slice, two, three...
static void add_input_shares(const Subject *conv, Replica replica, int64_t pixels, int64_t most_slices,
                             Replicas *replicas) {
    int *share = replica.choice.share, per_group = replica.space.size[AT_INPUT], last = 0;
    for (int64_t slices = 1; slices <= most_slices && last < conv->input[3]; slices = next_count(slices)) {
        int64_t channels = slices * conv->chip->crossbar_rows / pixels;
        if (channels >= conv->chip->crossbar_rows)
            channels -= channels % conv->chip->crossbar_rows;
        if (!channels)
            continue;
        share[AT_INPUT] = channels % conv->chip->crossbar_rows ? even_share(conv, per_group, channels)
                                                               : (int)MIN(channels, per_group);
        share[AT_GROUP] =
            channels < per_group ? 1 : even_share(conv, replica.space.size[AT_GROUP], channels / per_group);
        int before = replicas->count;
        if (share[AT_INPUT] * share[AT_GROUP] != last)
            add_output_shares(conv, replica, replicas);
        last = share[AT_INPUT] * share[AT_GROUP];
        // The outputs of several groups cannot be shared out, so fewer groups may be all that fits.
        while (slices == 1 && replicas->count == before && share[AT_GROUP] > 1) {
            share[AT_GROUP] /= 2;
            add_output_shares(conv, replica, replicas);
        }
        if (share[AT_GROUP] > 1 && slices >= pixels)
            return; // more groups only add zeros
    }
}

static void add_tap_shares(const Subject *conv, const Graph *graph, Block block, Replicas *replicas) {
    const Window *rows = &conv->node->conv.rows, *columns = &conv->node->conv.columns;
    Replica replica = {.choice = {.block = block}, .space = conv_space(graph, conv->node, &block)};
    bool splits_rows = !block.rows.scatters && block.rows.step == 1;
    bool splits_columns = splits_rows && !block.columns.scatters && block.columns.step == 1;
    int *share = replica.choice.share;
    share[AT_TAP_ROW] = rows->size;
    share[AT_TAP_COLUMN] = columns->size;
    for (;;) {
        int64_t pixels = (int64_t)block_reach(block.rows, rows, 0, share[AT_TAP_ROW]).reads.count *
                         block_reach(block.columns, columns, 0, share[AT_TAP_COLUMN]).reads.count;
        // Wider blocks are for filling slices, not for making more of them.
        int64_t taps = (int64_t)rows->size * columns->size;
        bool is_narrow = block.rows.step == 1 && block.columns.step == 1;
        add_input_shares(conv, replica, pixels,
                         MIN(conv->chip->crossbars, is_narrow ? INT_MAX : MIN(taps + 1, 8)), replicas);
        int axis = share[AT_TAP_ROW] > 1 ? AT_TAP_ROW : AT_TAP_COLUMN;
        if (share[axis] == 1 || !(axis == AT_TAP_ROW ? splits_rows : splits_columns))
            return;
        share[axis] = share[axis] < 4 ? 1 : (share[axis] + 1) / 2;
    }
}

typedef ARRAY(BlockAxis) BlockAxes;

// `channels` is the least that a patch is worth having of each pixel.
static BlockAxes list_axes(const Subject *conv, const Window *window, int axis, int most_step,
                           bool only_im2col) {
    int per_group = conv->input[3] / conv->node->conv.groups;
    int channels = conv->node->conv.groups > 1 ? MAX(per_group, MIN(conv->input[3], 8))
                                               : MIN(per_group, MAX(conv->chip->crossbar_rows / 8, 1));
    BlockAxes axes = {0};
    for (int64_t step = 1; step <= MIN(most_step, conv->output[axis]); step = next_size(step)) {
        for (int scatters = 0; scatters <= (window_extent(window) > window->stride && !only_im2col);
             scatters++) {
            BlockAxis option = {scatters, (int)step};
            if (block_is_possible(option, window, conv->input[axis], conv->output[axis]) &&
                (step == 1 || (int64_t)block_reach(option, window, 0, window->size).reads.count * channels <=
                                  conv->chip->crossbar_rows))
                PUSH(conv->arena, axes, option);
        }
    }
    return axes;
}

typedef struct {
    double worker_ns, ns, crossbars;
    int largest;
    const Replica *replica;
} Merit;

static int by_time(const void *left, const void *right) {
    const Merit *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(a->ns, b->ns) : COMPARE(a->replica, b->replica);
}

// Keeps the replicas that no other beats clearly in time while being as small and as finely divided.
static int keep_promising(const Subject *conv, Replicas replicas, Merit *merits) {
    for (int i = 0; i < replicas.count; i++) {
        const Replica *replica = &replicas.at[i];
        Candidate one =
            estimate_candidate(conv, replica, 1, (int)MIN(4, replica->space.size[AT_BLOCK_COLUMN]));
        merits[i] = (Merit){replica->block_ns * replica->space.size[AT_BLOCK_ROW], one.total_ns,
                            replica->crossbars * replica->parts * replica->fill, replica->crossbars, replica};
    }
    qsort(merits, replicas.count, sizeof *merits, by_time);
    int kept = 0;
    for (int i = 0; i < replicas.count; i++) {
        bool beaten = false;
        for (const Merit *other = merits; other < merits + kept && !beaten; other++)
            beaten = other->ns * 1.05 < merits[i].ns && other->crossbars <= merits[i].crossbars &&
                     other->largest <= merits[i].largest && other->worker_ns <= merits[i].worker_ns;
        if (!beaten)
            merits[kept++] = merits[i];
    }
    return kept;
}

static Candidates candidates_of(Arena *arena, Subject *conv, const Graph *graph, bool only_im2col) {
    enum { TALLEST_STEP = 4 };
    conv->arena = arena_new(arena);
    BlockAxes rows = list_axes(conv, &conv->node->conv.rows, 1, only_im2col ? 1 : TALLEST_STEP, only_im2col);
    BlockAxes columns = list_axes(conv, &conv->node->conv.columns, 2, only_im2col ? 1 : INT_MAX, only_im2col);
    Replicas replicas = {0};
    EACH (y, rows)
        EACH (x, columns)
            add_tap_shares(conv, graph, (Block){.rows = *y, .columns = *x}, &replicas);
    Merit *merits = NEW(conv->arena, Merit, replicas.count);
    Candidates candidates = {0};
    for (int i = 0, kept = keep_promising(conv, replicas, merits); i < kept; i++) {
        const Replica *replica = merits[i].replica;
        int samples = replica->space.size[AT_SAMPLE], blocks = replica->space.size[AT_BLOCK_COLUMN];
        double most_lanes = MAX(1, 2.0 * conv->chip->cores / replica->parts);
        for (int64_t lanes = 1; (double)lanes <= MIN(samples, most_lanes); lanes = next_count(lanes)) {
            for (int64_t wanted = 1, strips = 0; strips < blocks && (double)(lanes * wanted) <= most_lanes;
                 wanted = next_size(wanted)) {
                int64_t fewest = ceil_div(blocks, ceil_div(blocks, wanted)); // with strips no wider
                if (fewest > strips)
                    PUSH(arena, candidates, estimate_candidate(conv, replica, (int)lanes, (int)fewest));
                strips = fewest;
            }
        }
    }
    arena_free(conv->arena);
    return candidates;
}

static Candidate ordered_candidate(const Subject *conv, const Graph *graph, const Order *order) {
    Replica replica = {.choice = order->choice, .space = conv_space(graph, conv->node, &order->choice.block)};
    REQUIRE(price_replica(conv, &replica), "%s: one worker needs more than a core's %d crossbars",
            order->place, conv->chip->crossbars);
    return estimate_candidate(conv, &replica, order->choice.sample_lanes, order->choice.strips);
}

// The nodes whose tasks follow a conv's tiles, and so land on its workers.
typedef struct {
    int nodes;
    double ns;
} Followers;

static Followers *find_followers(Arena *arena, const Problem *problem) {
    const Graph *graph = &problem->sched.graph;
    Followers *followers = NEW(arena, Followers, graph->nodes.count);
    int *conv_of = NEW(arena, int, graph->tensors.count); // plus one
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = &graph->nodes.at[i];
        const Operand *main = node->kind == NODE_MATMUL ? NULL : main_input(graph, node);
        int conv = conv_of[node->result] = node->kind == NODE_CONV ? i + 1 : main ? conv_of[main->tensor] : 0;
        if (conv && node->kind != NODE_CONV && node->kind != NODE_COPY) {
            followers[conv - 1].nodes++;
            followers[conv - 1].ns += vector_work_ns(&problem->sched, node);
        }
    }
    return followers;
}

Candidates *list_candidates(Arena *arena, const Problem *problem, bool only_im2col) {
    const Graph *graph = &problem->sched.graph;
    Candidates *lists = NEW(arena, Candidates, graph->nodes.count);
    const Followers *followers = find_followers(arena, problem);
    Subject conv = price_chip(&problem->sched);
    Interner kinds = {.arena = arena};
    Ints examples = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        if (problem->leaders[i] != i)
            continue;
        conv.node = &graph->nodes.at[i];
        const Shape *result = result_shape(graph, conv.node);
        conv.input = conv.node->inputs.at->view.size;
        conv.output = result->size;
        conv.members = problem->members[i];
        conv.followers = MAX(followers[i].nodes, 1);
        conv.finish_ns = followers[i].ns / VOLUME(*result);
        struct {
            Conv conv;
            Shape result;
            int input[4], operands, members, followers, finish;
        } key = {conv.node->conv,
                 *result,
                 {conv.input[0], conv.input[1], conv.input[2], conv.input[3]},
                 conv.node->inputs.count,
                 conv.members,
                 conv.followers,
                 (int)MIN(conv.finish_ns / conv.wider.ns * 32, INT_MAX)};
        if (problem->orders[i].place) {
            PUSH(arena, lists[i], ordered_candidate(&conv, graph, &problem->orders[i]));
            continue;
        }
        int kind = intern(&kinds, &key, sizeof key);
        if (kind == examples.count) {
            PUSH(arena, examples, i);
            lists[i] = candidates_of(arena, &conv, graph, only_im2col);
        }
        lists[i] = lists[ITEM(examples, kind)];
    }
    return lists;
}
