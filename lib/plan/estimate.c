// Estimates follow the lowering of one task, with typical partners for its transfers.
#include "plan/estimate.h"

#include "base/number.h"
#include "pim/price.h"

#include <math.h>

Estimator estimator_new(const Mapping *mapping, const Node *conv) {
    enum { LONG = 1024 };
    const Chip *chip = &mapping->chip;
    Widths bits = conv_widths(mapping, conv);
    int partner = typical_partner(chip), bytes = LONG * element_width(bits.activation);
    Cost none = cost_product(chip, (GroupShape){.bits = bits.weight}, bits.activation, bits.sum),
         one =
             cost_product(chip, (GroupShape){.crossbars = 1, .bits = bits.weight}, bits.activation, bits.sum);
    MessageCost empty = cost_message(chip, 0, partner, 1), full = cost_message(chip, 0, partner, bytes);
    return (Estimator){.chip = chip,
                       .node = conv,
                       .bits = bits,
                       .columns = chip_columns(chip, bits.weight),
                       .budget = memory_budget(chip, &mapping->target),
                       .mvmul = none,
                       .wider = {one.ns - none.ns, one.pj - none.pj},
                       .hidden_ns = mvmul_overlap_ns(chip, bits.activation) *
                                    (1 - pow(chip->rob_size, -OVERLAP_EXPONENT)),
                       .rendezvous_ns = WAIT_IN_ESTIMATE * one.ns,
                       .message_ns = empty.sender_ns + empty.receiver_ns,
                       .byte_ns = (full.sender_ns + full.receiver_ns) / bytes,
                       .byte_pj = full.pj / bytes};
}

static double vector_ns(const Estimator *conv, double length) {
    return cost_vector(conv->chip, conv->bits.sum, (int)MIN(length, INT_MAX / 8), 2).ns;
}

static double move_ns(const Estimator *conv, double length) {
    return cost_move(conv->chip, (int64_t)length * element_width(conv->bits.activation)).ns;
}

static Footprint footprint_of(const Estimator *conv, const Choice *choice) {
    Box box = box_of(MAX_RANK, choice->share);
    return block_footprint(conv->node, &choice->block, &box, conv->chip->crossbar_rows);
}

// The last share along an axis may be smaller than the others.
static double fill_along(const Estimator *conv, const Replica *replica, int axis) {
    int size = replica->space.size[axis], share = replica->choice.share[axis],
        parts = (int)ceil_div(size, share);
    if (size % share == 0)
        return 1;
    Choice last = replica->choice;
    last.share[axis] = size % share;
    Footprint footprint = footprint_of(conv, &last);
    return (parts - 1 +
            (double)block_crossbars(conv->node, &footprint, conv->columns, INT_MAX) / replica->crossbars) /
           parts;
}

bool price_replica(const Estimator *conv, Replica *replica) {
    const Footprint *footprint = &replica->footprint;
    replica->footprint = footprint_of(conv, &replica->choice);
    int64_t crossbars = 0;
    for (int number = 0; number < footprint->slices; number++) {
        Slice slice = block_slice(conv->node, footprint, number);
        int64_t width = slice_width(footprint, &slice), wide = ceil_div(width, conv->columns);
        if ((crossbars += wide) > conv->chip->crossbars || width * footprint->patch > INT_MAX)
            return false;
        bool only_sets =
            number == footprint->lead && conv->node->inputs.count < 3 && slice.rows * slice.columns == 1;
        replica->block_ns +=
            conv->mvmul.ns + (double)wide * conv->wider.ns +
            (only_sets ? 0 : slice.rows * vector_ns(conv, (double)slice.columns * footprint->outputs));
        replica->block_pj += conv->mvmul.pj + (double)wide * conv->wider.pj;
    }
    if (!reads_in_place(footprint)) {
        const Positions *columns = &footprint->columns.reads;
        int runs = columns->pitch == positions_grain(columns) ? 1 : columns->count;
        replica->block_ns += footprint->rows.reads.count * runs *
                             move_ns(conv, (double)columns->count / runs * footprint->inputs);
    }
    replica->crossbars = (int)crossbars;
    replica->parts = replica->fill = 1;
    double sum_parts = 1;
    for (int axis = AT_TAP_ROW; axis < MAX_RANK; axis++) {
        double parts = (double)ceil_div(replica->space.size[axis], replica->choice.share[axis]);
        replica->parts *= parts;
        sum_parts *= axis == AT_GROUP || axis == AT_OUTPUT ? 1 : parts;
        replica->fill *= fill_along(conv, replica, axis);
    }
    replica->sum_parts = (int)sum_parts;
    return true;
}

// Both cores' time for `bytes` in `messages`.
static double transfer_ns(const Estimator *conv, double messages, double bytes) {
    return messages * (conv->message_ns + conv->rendezvous_ns) + bytes * conv->byte_ns;
}

Candidate estimate_candidate(const Estimator *conv, const Replica *replica, int sample_lanes, int strips) {
    const Footprint *footprint = &replica->footprint;
    const AxisAccess *y = &footprint->rows, *x = &footprint->columns;
    const int *space = replica->space.size;
    double blocks = (double)space[AT_BLOCK_COLUMN] / strips, most_blocks = ceil(blocks);
    int grain = positions_grain(&x->reads);

    // One task: new rows come in, and finished rows go to their owners.
    double pixels = MIN(((blocks - 1) * x->reads.advance + positions_extent(&x->reads, 1) - 1) / grain + 1,
                        conv->input[2]);
    double rows_in = MIN(y->reads.count, ceil((double)y->reads.advance / y->reads.pitch));
    int input_bytes = element_width(conv->bits.activation), sum_bytes = element_width(conv->bits.sum);
    double brought = pixels * footprint->inputs;
    double in_ns = transfer_ns(conv, MESSAGES_PER_INPUT_ROW, brought * input_bytes);
    if (footprint->inputs < MIN(conv->input[3], conv->chip->crossbar_rows))
        in_ns += pixels * move_ns(conv, footprint->inputs);
    double made = (double)conv->output[2] / strips * footprint->outputs;
    double halo = (double)(positions_extent(&x->writes, 1) - x->writes.advance) * footprint->outputs *
                  (strips - 1) / strips;
    double summed = made * (replica->sum_parts - 1) / replica->sum_parts + halo;
    double messages = (replica->sum_parts > 1) + (halo > 0 ? 2.0 * (strips - 1) / strips : 0);
    double out_ns = transfer_ns(conv, messages, summed * sum_bytes) +
                    (summed > 0 ? vector_ns(conv, summed) : 0) + made * conv->finish_ns / replica->sum_parts;
    double traffic_ns = rows_in * in_ns + y->writes.advance * out_ns;
    double task_ns = blocks * replica->block_ns + traffic_ns, longest_ns = task_ns * most_blocks / blocks;

    double workers = replica->parts * sample_lanes * strips;
    double rows = (double)conv->sharers * space[AT_BLOCK_ROW],
           tasks = rows * space[AT_SAMPLE] * replica->parts * strips;
    double held = y->reads.count * brought * input_bytes / sum_bytes +
                  (double)positions_extent(&y->writes, 1) * (made + halo);
    Candidate candidate = {
        .choice = replica->choice,
        .worker_crossbars = replica->crossbars,
        .crossbars = (float)(workers * replica->crossbars * replica->fill),
        .workers = (float)workers,
        .tasks = (float)(tasks * (1 + y->writes.advance * conv->consumers) / 2),
        .pj = (float)(tasks * replica->fill *
                      (blocks * replica->block_pj +
                       (rows_in * brought * input_bytes + y->writes.advance * summed * sum_bytes) *
                           conv->byte_pj)),
        .total_ns = (float)(tasks * (task_ns - blocks * footprint->slices * conv->hidden_ns) *
                            (1 + replica->fill) / 2),
        .worker_ns = (float)(rows * (double)ceil_div(space[AT_SAMPLE], sample_lanes) * longest_ns),
        .delay_ns =
            (float)(conv->sharers *
                    (longest_ns * (space[AT_BLOCK_ROW] > 1 ? 1 + (window_extent(&conv->node->conv.rows) - 1) /
                                                                     2.0 / y->reads.advance
                                                           : 1) +
                     MIN(replica->sum_parts - 1, 8) * transfer_ns(conv, 1, 0))),
        .memory_share =
            (float)((space[AT_BLOCK_ROW] > 1 ? held : held / blocks) / (double)MAX(conv->budget.task, 1)),
    };
    candidate.choice.sample_lanes = sample_lanes;
    candidate.choice.strips = strips;
    return candidate;
}
