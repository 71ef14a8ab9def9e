// What each call takes in time and energy, from the chip's costs.
#pragma once

#include "chip/cost.h"
#include "pim/pim.h"

// Times are for one iteration of the call. A send cannot be interrupted, so all of it counts as one.
typedef struct {
    int iterations;
    int entries;      // that an iteration takes in the reorder buffer
    bool computes;    // on the matrix or vector unit; after a send, that takes one more entry for a fence
    float ns;         // until its result is there
    float overlap_ns; // the part of an mvmul or mvwr during which a core that reorders can go on
    float write_ns;   // the part after that, in which an mvmul writes its result
    float port_ns;    // on the port of global memory
    float sender_ns;  // of a send: until the sender is free
    float link_ns;    // of a send or sync: until the link is free
    float lead_ns;    // of a send or store: until it has reached the receiver or the port
    float pj;         // for the whole call
} CallPrice;

// Before placement, cores are virtual, and every link is priced as the one from core 0 to typical_partner.
typedef enum { CORES_VIRTUAL, CORES_PHYSICAL } CoreKind;

static inline int typical_partner(const Chip *chip) {
    return chip->cores > 2 ? 2 : chip->cores - 1;
}

static inline double mvmul_overlap_ns(const Chip *chip, int bits) {
    return chip->rob_size > 1 ? ns_of(work_matrix(chip, bits).time) : 0;
}

// One instruction of a kernel on `core`, with the sldi that it is likely to need. Not for a send.
Cost price_instruction(const Chip *chip, CoreKind cores, int core, const Kernel *kernel, int bits);
MessageCost price_message(const Chip *chip, CoreKind cores, int from, int to, int64_t bytes);

CallPrice *price_calls(Arena *arena, const Pim *pim, CoreKind cores);

// Loads that reach global memory at one instant are served in no defined order, which can move the latency by
// several percent. So the cores that begin with a load start a cycle apart. This is the delay of the nth.
static inline int opening_load_delay(int nth) {
    enum { LONGEST_DELAY = 256 }; // or the padding would grow with the square of the cores
    return nth % LONGEST_DELAY;
}
