// The settings that the search starts from, and the ways in which it varies them.
#pragma once

#include "search/trial.h"

// What the command line asks for.
typedef struct {
    Target target;
    Goal goal;
    int effort;
    Scheduler scheduler;
    MatmulUnit matmuls;
    bool only_im2col, only_crossbars;
    bool only_resident; // no crossbar may be written
    const char *plan;   // a file, or NULL
} Request;

static inline bool stated_or(OptionalBool stated, bool otherwise) {
    return stated == OPTIONAL_UNSET ? otherwise : stated == OPTIONAL_TRUE;
}

// For latency, on the whole chip.
TrialSettings default_settings(const Problem *problem, const Candidates *lists, const Request *request);

// Leaves idle the cores, and then the crossbars, from which the latency model expects little gain. More
// hardware means finer workers, whose traffic can cost more than they gain.
// `modelled_ns` gets the model's latency.
TrialSettings without_surplus(TrialSettings settings, const Problem *problem, double *modelled_ns);

TrialSettings relisted(Arena *arena, TrialSettings settings, const Problem *problem, ListOptions options);

// A small image has too few columns to give every core a strip. This shares out its rows too, if the model
// promises a clear gain. `ns_without` gets the model's latency without that.
bool enable_row_lanes(Arena *arena, TrialSettings *settings, const Problem *problem, double *ns_without);

// Plans as for a large memory, if that is a change and the values are likely to fit all the same.
bool enable_full_tasks(TrialSettings *settings, const Problem *problem);

int smaller_size(int size); // the next of 1, 2, 3, 4, 6, 8, 12, ... below a size above 1

TrialSettings for_least_work(TrialSettings settings, double busiest); // see CostWeights
TrialSettings for_energy(TrialSettings settings);                     // energy counts for more than time

// For a network that does not fit: one phase, and the ring, take these shares of a core's crossbars.
TrialSettings in_phases(TrialSettings settings, double phase_share, double ring_share);

// Changes one setting, which depends on `variation`, up or down as `direction` is 1 or -1.
TrialSettings varied(TrialSettings settings, int variation, int direction);
