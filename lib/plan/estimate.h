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
    int bits, columns, members, followers;
    double memory;     // elements
    double finish_ns;  // per output element, for the vector work that its owner does
    Cost mvmul, wider; // of no crossbar, and of each one
    double hidden_ns;  // of an mvmul, behind other work
    double meeting_ns, message_ns, element_ns, element_pj;
} Subject;

// One copy of the weights, cut among workers.
typedef struct {
    Choice choice;
    Shape space;
    Footprint footprint;
    int crossbars, sum_parts; // the latter: workers that add into one output
    double parts, fill;       // workers per replica, and their mean size as a share of the largest
    double block_ns, block_pj;
} Replica;
typedef ARRAY(Replica) Replicas;

Subject price_chip(const Sched *sched); // leaves the conv to be filled in

// Completes a replica that has its choice and space. False if a worker does not fit a core.
bool price_replica(const Subject *conv, Replica *replica);

Candidate estimate_candidate(const Subject *conv, const Replica *replica, int sample_lanes, int strips);
