// Quick estimates of what a conv costs under a choice. They only rank candidates: a whole plan is
// priced by lowering and scheduling it.
#pragma once

#include "plan/candidates.h"

// The conv being estimated, and the chip's prices.
typedef struct {
    Arena *arena;
    const Chip *chip;
    const Node *node;
    const int *input, *output; // sizes
    Widths bits;
    int columns, sharers;
    int consumers; // nodes that run on the conv's workers, because they read its tiles
    bool may_use_vector_unit, has_row_lanes;
    bool only_im2col; // and no duplicates
    Budget budget;
    double finish_ns;         // per output element, for the vector work that its owner does
    Cost mvmul, per_crossbar; // of an mvmul on no crossbar, and what each crossbar adds
    double overlap_ns,
        hidden_ns; // the part of an mvmul that can overlap, and what other workers fill of that
    double rendezvous_ns, message_ns, byte_ns, byte_pj;
} Estimator;

// One copy of the weights, cut among workers.
typedef struct {
    Choice choice;
    Shape space;
    Footprint footprint;
    int crossbars;             // of the largest worker, without duplicates
    int sum_parts;             // workers that add into one output
    double parts, fill;        // workers per replica, and their mean size as a share of the largest
    double block_ns, block_pj; // on crossbars
} Replica;
typedef ARRAY(Replica) Replicas;

Estimator estimator_new(const Mapping *mapping,
                        const Node *conv); // leaves its sizes and readers to be filled in

// Completes a replica that has its choice and space. False if a worker does not fit a core.
bool price_replica(const Estimator *self, Replica *replica);

// The products of one row of blocks, and their sums.
typedef struct {
    double ns, pj;
    double hidden_ns;    // the part of that time which a reorder buffer hides behind other work
    double instructions; // of a conv on the vector unit, which can be very many
} RowWork;

RowWork row_work(const Estimator *self, const Replica *replica, double blocks);

// The weights that a worker keeps in local memory.
static inline double local_weights(const Choice *choice) {
    return choice->method == METHOD_VECTOR_CONV ? volume(MAX_RANK - AT_TAP_ROW, choice->share + AT_TAP_ROW)
                                                : 0;
}

Candidate estimate_candidate(const Estimator *self,
                             const Replica *replica); // with its choice's lanes and strips
