// A quick model of latency, for choosing among candidates. Rows move through the network as a wave, so
// place on the wave is counted in frames: each layer works for one frame, from when its first rows are
// there. At each place the wave is as slow as the slowest worker then active, or as all their work
// spread over the chip. A p-norm stands for that maximum, which gives each layer's share of the blame.
#pragma once

#include "plan/candidates.h"

// Near the present choices, a candidate adds to the latency
// work * total_ns + (worker_ns / pace_ns)^WAVE_NORM * pace_ns / WAVE_NORM.
typedef struct {
    double work, pace_ns;
} Blame;

enum { WAVE_NORM = 4 };

static inline double raised(double ratio) { // to WAVE_NORM
    return ratio * ratio * ratio * ratio;
}

typedef struct Wave Wave;
Wave *wave_new(Arena *arena, const Problem *problem);
double wave_start(const Wave *wave, int node); // in frames

// Both arrays are per node, and only leaders' entries count. `haste` scales the workers' times against
// the spread work. Returns the latency.
double wave_blame(Wave *wave, const Candidate *const *chosen, double haste, Blame *blames);
