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
                       .per_crossbar = {one.ns - none.ns, one.pj - none.pj},
                       .overlap_ns = mvmul_overlap_ns(chip, bits.activation),
                       .hidden_ns = mvmul_overlap_ns(chip, bits.activation) *
                                    (1 - pow(chip->rob_size, -OVERLAP_EXPONENT)),
                       .rendezvous_ns = WAIT_IN_ESTIMATE * one.ns,
                       .message_ns = empty.sender_ns + empty.receiver_ns,
                       .byte_ns = (full.sender_ns + full.receiver_ns) / bytes,
                       .byte_pj = full.pj / bytes};
}

static double vector_ns(const Estimator *self, double length) {
    return cost_vector(self->chip, self->bits.sum, (int)MIN(length, INT_MAX / 8), 2).ns;
}

static double move_ns(const Estimator *self, double length) {
    return cost_move(self->chip, (int64_t)length * element_width(self->bits.activation)).ns;
}

static Footprint footprint_of(const Estimator *self, const Choice *choice) {
    Box box = box_of(MAX_RANK, choice->share);
    return block_footprint(self->node, &choice->block, &box, slice_height(self->chip, choice->method));
}

// The last share along an axis may be smaller than the others.
static double fill_along(const Estimator *self, const Replica *replica, int axis) {
    int size = replica->space.size[axis], share = replica->choice.share[axis],
        parts = (int)ceil_div(size, share);
    if (size % share == 0)
        return 1;
    Choice last = replica->choice;
    last.share[axis] = size % share;
    if (last.method == METHOD_VECTOR_CONV)
        return (double)size / parts / share;
    Footprint footprint = footprint_of(self, &last);
    return (parts - 1 +
            (double)block_crossbars(self->node, &footprint, self->columns, INT_MAX) / replica->crossbars) /
           parts;
}

// What `count` vector instructions of two sources add to a row of blocks.
static void add_vector_work(const Estimator *self, double count, double length, RowWork *work) {
    Cost cost = cost_vector(self->chip, self->bits.sum, (int)MIN(length, INT_MAX / 8), 2);
    work->ns += count * (cost.ns + cycle_ns(self->chip));
    work->pj += count * cost.pj;
    work->instructions += count;
}

static RowWork vector_conv_work(const Estimator *self, const Replica *replica, double blocks) {
    const Footprint *footprint = &replica->footprint;
    const Positions *columns = &footprint->columns.reads;
    double rows = footprint->rows.reads.count, outputs = blocks * footprint->outputs;
    RowWork work = {0};
    if (is_depthwise(self->node)) {
        double runs =
            columns->advance == positions_grain(columns) && footprint->outputs < LONG_RUN ? 1 : blocks;
        add_vector_work(self, rows * columns->count * runs, outputs / runs, &work);
        add_vector_work(self, rows - 1, columns->count * outputs, &work);
        add_vector_work(self, columns->count - 1, outputs, &work);
    } else {
        int groups = replica->choice.share[AT_GROUP], taps = footprint->patch / footprint->inputs;
        add_vector_work(self, outputs, (double)footprint->patch / groups, &work);
        if (taps > 1)
            work.ns +=
                blocks * (rows * move_ns(self, footprint->patch / rows) +
                          (groups > 1 ? taps * groups * move_ns(self, replica->choice.share[AT_INPUT]) : 0));
    }
    add_vector_work(self, self->node->inputs.count > 2, outputs, &work);
    if (self->bits.activation != self->bits.sum) // the new rows are widened
        add_vector_work(self, 1,
                        blocks * columns->advance * footprint->rows.reads.advance * footprint->inputs, &work);
    return work;
}

RowWork row_work(const Estimator *self, const Replica *replica, double blocks) {
    if (replica->choice.method == METHOD_VECTOR_CONV)
        return vector_conv_work(self, replica, blocks);
    // The products that are issued together share one wait.
    int slices = replica->footprint.slices;
    double waits = (double)ceil_div(slices, overlapped_slices(self->chip->rob_size, slices)) *
                   ceil(blocks / (1 + replica->choice.block.duplicates)) * blocks / ceil(blocks);
    return (RowWork){blocks * replica->block_ns - (blocks * slices - waits) * self->overlap_ns,
                     blocks * replica->block_pj, waits * self->hidden_ns, 0};
}

// False if a worker does not fit a core's crossbars.
static bool price_crossbars(const Estimator *self, Replica *replica) {
    const Footprint *footprint = &replica->footprint;
    int64_t crossbars = 0;
    for (int number = 0; number < footprint->slices; number++) {
        Slice slice = block_slice(self->node, footprint, number);
        int64_t width = slice_width(footprint, &slice), wide = ceil_div(width, self->columns);
        if ((crossbars += wide) > self->chip->crossbars / (1 + replica->choice.block.duplicates) ||
            width * footprint->patch > INT_MAX)
            return false;
        bool only_sets =
            number == footprint->lead && self->node->inputs.count < 3 && slice.rows * slice.columns == 1;
        replica->block_ns +=
            self->mvmul.ns + (double)wide * self->per_crossbar.ns +
            (only_sets ? 0 : slice.rows * vector_ns(self, (double)slice.columns * footprint->outputs));
        replica->block_pj += self->mvmul.pj + (double)wide * self->per_crossbar.pj;
    }
    if (!reads_in_place(footprint)) {
        const Positions *columns = &footprint->columns.reads;
        int runs = columns->pitch == positions_grain(columns) ? 1 : columns->count;
        replica->block_ns += footprint->rows.reads.count * runs *
                             move_ns(self, (double)columns->count / runs * footprint->inputs);
    }
    replica->crossbars = (int)crossbars;
    return true;
}

bool price_replica(const Estimator *self, Replica *replica) {
    replica->footprint = footprint_of(self, &replica->choice);
    if (replica->choice.method == METHOD_CROSSBAR && !price_crossbars(self, replica))
        return false;
    replica->parts = replica->fill = 1;
    double sum_parts = 1;
    for (int axis = AT_TAP_ROW; axis < MAX_RANK; axis++) {
        double parts = (double)ceil_div(replica->space.size[axis], replica->choice.share[axis]);
        replica->parts *= parts;
        sum_parts *= axis == AT_GROUP || axis == AT_OUTPUT ? 1 : parts;
        replica->fill *= fill_along(self, replica, axis);
    }
    replica->sum_parts = (int)sum_parts;
    return true;
}

// Both cores' time for `bytes` in `messages`.
static double transfer_ns(const Estimator *self, double messages, double bytes) {
    return messages * (self->message_ns + self->rendezvous_ns) + bytes * self->byte_ns;
}

// Each worker fetches its share of computed weights, turns it, and writes it before its first product.
static void add_writes(const Estimator *self, const Replica *replica, Candidate *candidate) {
    const Footprint *footprint = &replica->footprint;
    GroupShape share = {replica->crossbars, footprint->patch, footprint->outputs, self->bits.weight};
    Cost writes = cost_program(self->chip, share);
    double ns =
        transfer_ns(self, TYPICAL_STRIPS, (double)share.rows * share.columns * element_width(share.bits)) +
        share.rows * vector_ns(self, share.columns) + writes.ns;
    candidate->total_ns += (float)(candidate->workers * ns);
    candidate->worker_ns += (float)ns;
    candidate->pj += (float)(candidate->workers * writes.pj);
}

Candidate estimate_candidate(const Estimator *self, const Replica *replica) {
    const Footprint *footprint = &replica->footprint;
    const AxisAccess *y = &footprint->rows, *x = &footprint->columns;
    const int *space = replica->space.size;
    int strips = replica->choice.strips, row_lanes = replica->choice.row_lanes;
    int turn = blocks_per_turn(self->node, space, strips);
    double turns = turn ? ceil((double)space[AT_BLOCK_COLUMN] / turn) / strips : 1; // in one row of one strip
    double blocks = space[AT_BLOCK_COLUMN] / turns / strips, most_blocks = ceil(blocks);
    int grain = positions_grain(&x->reads);

    // One task: new rows come in, and finished rows go to their owners.
    double pixels = MIN(((blocks - 1) * x->reads.advance + positions_extent(&x->reads, 1) - 1) / grain + 1,
                        self->input[2]);
    double rows_in = MIN(y->reads.count, ceil((double)row_lanes * y->reads.advance / y->reads.pitch));
    int input_bytes = element_width(self->bits.activation), sum_bytes = element_width(self->bits.sum);
    double input_elements = pixels * footprint->inputs;
    double assumed_ns = transfer_ns(self, MESSAGES_PER_INPUT_ROW, 0);
    if (footprint->inputs < MIN(self->input[3], self->chip->crossbar_rows))
        assumed_ns += pixels * move_ns(self, footprint->inputs);
    double in_ns = assumed_ns + transfer_ns(self, 0, input_elements * input_bytes);
    // The halo is the sums that a scattering strip makes for its neighbours.
    double output_elements = self->output[2] / turns / strips * footprint->outputs;
    double halo = (double)(positions_extent(&x->writes, 1) - x->writes.advance) * footprint->outputs *
                  (strips - 1) / strips;
    double sent_sums = output_elements * (replica->sum_parts - 1) / replica->sum_parts + halo;
    double messages = (replica->sum_parts > 1) + (halo > 0 ? 2.0 * (strips - 1) / strips : 0);
    double out_ns = transfer_ns(self, messages, sent_sums * sum_bytes) +
                    (sent_sums > 0 ? vector_ns(self, sent_sums) : 0) +
                    output_elements * self->finish_ns / replica->sum_parts;
    double traffic_ns = rows_in * in_ns + y->writes.advance * out_ns;
    RowWork work = row_work(self, replica, blocks);
    double task_ns = work.ns + traffic_ns, longest_ns = task_ns * most_blocks / blocks;

    double workers = replica->parts * (double)replica_count(&replica->choice);
    double tasks =
        (double)self->sharers * space[AT_BLOCK_ROW] * space[AT_SAMPLE] * replica->parts * strips * turns;
    double worker_tasks = self->sharers * ceil(turns) * (double)ceil_div(space[AT_BLOCK_ROW], row_lanes) *
                          (double)ceil_div(space[AT_SAMPLE], replica->choice.sample_lanes);
    double live_elements = y->reads.count * input_elements * input_bytes / sum_bytes +
                           (double)positions_extent(&y->writes, 1) * (output_elements + halo);
    int crossbars = replica->crossbars * (1 + replica->choice.block.duplicates);
    double weights = local_weights(&replica->choice);
    Candidate candidate = {
        .choice = replica->choice,
        .worker_crossbars = crossbars,
        .crossbars = (float)(workers * crossbars * replica->fill),
        .workers = (float)workers,
        // The consumers have a task for each row of results, at about half the compile time.
        .tasks = (float)(tasks * ((1 + y->writes.advance * self->consumers) / 2.0 +
                                  work.instructions / INSTRUCTIONS_PER_TASK)),
        .pj = (float)(tasks * replica->fill *
                      (work.pj +
                       (rows_in * input_elements * input_bytes + y->writes.advance * sent_sums * sum_bytes) *
                           self->byte_pj)),
        // A smaller last share saves products but not messages, so its saving counts half.
        .total_ns = (float)(tasks * (task_ns - work.hidden_ns) * (1 + replica->fill) / 2 +
                            workers * transfer_ns(self, weights > 0, weights * sum_bytes)),
        .worker_ns = (float)(worker_tasks * longest_ns),
        // A result waits for the rows up to the middle of its window, and then for its partial sums.
        .delay_ns =
            (float)(self->sharers *
                    (longest_ns * (space[AT_BLOCK_ROW] > 1 ? 1 + (window_extent(&self->node->conv.rows) - 1) /
                                                                     2.0 / y->reads.advance
                                                           : 1) +
                     MIN(replica->sum_parts - 1, MOST_SERIAL_SUMS) * transfer_ns(self, 1, 0))),
        .live_elements =
            (float)(weights + (space[AT_BLOCK_ROW] > 1 ? live_elements : live_elements / blocks)),
        .intake = {{(float)(self->input[2] / turns / strips), footprint->inputs, self->input[2],
                    self->input[3]},
                   (float)(tasks / workers * rows_in),
                   (float)pixels,
                   (float)assumed_ns},
        .yield = {(float)(self->output[2] / turns / strips), footprint->outputs, self->output[2],
                  self->output[3]},
    };
    if (self->node->has_computed_weights)
        add_writes(self, replica, &candidate);
    return candidate;
}
