// What it costs to hand one conv's rows on to the next. A worker gets a message from each worker that made a
// part of what it reads, so the cost depends on both candidates, and is least if they cut the tensor alike.
#pragma once

#include "plan/candidates.h"

// The time on each of the sender's workers, and on each of the receiver's beyond what its estimate assumes.
typedef struct {
    double sender_ns, receiver_ns;
} Handover;

// The chip's prices.
typedef struct {
    double send_ns, receive_ns;    // of one message without its bytes, and with the wait for the partner
    double move_ns, word_elements; // of a copy within a core: one word's time, and its elements
} HandoverPrices;

HandoverPrices handover_prices(const Mapping *mapping);

Handover estimate_handover(const HandoverPrices *prices, const Candidate *sender, const Candidate *receiver);
