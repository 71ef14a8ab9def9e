// Counts the pieces that two ways of cutting a row leave, across its columns and across its channels.
#include "plan/handover.h"

#include "base/number.h"
#include "pim/price.h"

#include <math.h>

HandoverPrices handover_prices(const Mapping *mapping) {
    const Chip *chip = &mapping->chip;
    MessageCost empty = price_message(chip, CORES_VIRTUAL, 0, 0, 1);
    double wait_ns = WAIT_IN_HANDOVER * cost_mvmul(chip, mapping->target.bits, 1).ns +
                     MESSAGES_IN_HANDOVER * empty.receiver_ns;
    return (HandoverPrices){empty.sender_ns + wait_ns, empty.receiver_ns + wait_ns, cost_move(chip, 1).ns,
                            MAX(chip->local.word_bytes / element_width(mapping->target.bits), 1)};
}

// The mean number of parts of size `part` that a range of `length` meets, if both start at multiples of
// `grain`.
static double parts_met(double length, double part, double grain) {
    return 1 + MAX(length - grain, 0) / part;
}

static double column_pieces(const RowCut *made, const Intake *read) {
    double part = (double)made->columns * read->cut.row_columns / made->row_columns; // a pool may lie between
    double own = read->cut.columns, grain = 1;
    if (read->pixels <= own && fabs(part - own) < 1e-3)
        grain = own;
    else if (read->pixels <= own && part == floor(part) && own == floor(own))
        grain = gcd((int)part, (int)own);
    return MIN(parts_met(read->pixels, part, grain), MIN(read->pixels, read->cut.row_columns / part));
}

static double channel_pieces(const RowCut *made, const RowCut *read) {
    return read->channels == read->pixel_channels
               ? (double)ceil_div(read->channels, made->channels)
               : parts_met(read->channels, made->channels, gcd(read->channels, made->channels));
}

Handover estimate_handover(const HandoverPrices *prices, const Candidate *sender, const Candidate *receiver) {
    const Intake *read = &receiver->intake;
    double across = column_pieces(&sender->yield, read), deep = channel_pieces(&sender->yield, &read->cut);
    // A piece with only some of a worker's channels is packed or unpacked pixel by pixel.
    double channels = read->cut.channels / deep;
    double copies_ns = read->pixels > across
                           ? read->pixels * deep * ceil(channels / prices->word_elements) * prices->move_ns
                           : 0;
    double sender_ns = across * deep * prices->send_ns + (channels < sender->yield.channels ? copies_ns : 0);
    double receiver_ns = across * deep * prices->receive_ns + (deep > 1 ? copies_ns : 0);
    return (Handover){read->rows * sender_ns * receiver->workers / sender->workers,
                      read->rows * (receiver_ns - read->assumed_ns)};
}
