// The ways to run one conv, each with an estimate of what it costs.
#pragma once

#include "plan/plan.h"

// How tasks cut a row of a tensor: each has some of the row's columns, and some of a pixel's channels.
typedef struct {
    float columns;
    int channels, row_columns, pixel_channels;
} RowCut;

// What one worker fetches.
typedef struct {
    RowCut cut;
    float rows, pixels; // how many fetches, and the pixels of each, with those that other tasks read too
    float assumed_ns;   // of each fetch, apart from its bytes, while nothing is known of the sender
} Intake;

// The figures cover all convs that share the workers.
typedef struct {
    Choice choice;
    int worker_crossbars; // of the largest worker
    float crossbars, workers, tasks, pj;
    float total_ns;      // on all workers together
    float worker_ns;     // on the busiest
    float delay_ns;      // from an input row to the output row that it completes
    float live_elements; // of one worker's rows, counted as wide as the sums
    Intake intake;
    RowCut yield;
} Candidate;
typedef ARRAY(Candidate) Candidates;

// The estimates can mislead, so the search also tries lists that differ in these ways.
typedef struct {
    bool is_serial;     // they do not count on a reorder buffer to hide a part of each mvmul
    bool on_crossbars;  // they leave the vector unit out
    bool has_row_lanes; // they include replicas that take turns at the rows
} ListOptions;

// Per node; only representatives have any. Convs of equal sizes share one list.
Candidates *list_candidates(Arena *arena, const Problem *problem, ListOptions options);

// If not, the conv's weights are sure to be on crossbars.
bool may_use_vector_unit(const Graph *graph, const Node *conv, int weight_bits);
