// Where the search starts, and the steps that it can take.
#pragma once

#include "search/trial.h"

typedef struct {
    int bits;
    Goal goal;
    int effort;
    Scheduler scheduler;
    bool only_im2col;
    const char *plan; // a file, or NULL
} Request;

static inline bool decide(Verdict verdict, bool otherwise) {
    return verdict == UNDECIDED ? otherwise : verdict == ALWAYS;
}

// For latency, on the whole chip.
Tactics first_tactics(const Problem *problem, const Candidates *lists, const Request *request);

// Hardware that promises little brings ever finer workers, whose traffic can cost more than they gain.
// Leaving it idle gives a larger chip the very mapping of the smaller one. If half of the rest might
// still be as good, `doubt` gets that.
Tactics without_surplus(Tactics tactics, const Problem *problem, const Candidates *lists, Tactics *doubt);

Tactics pipelined(Tactics tactics); // each core keeps to a few neighbouring layers
Tactics thrifty(Tactics tactics);   // energy counts for more than time

// One setting, which depends on the round, up or down as `direction` is 1 or -1.
Tactics varied(Tactics tactics, int round, int direction);
