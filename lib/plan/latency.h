// A quick model of latency, for choosing among candidates.
//
// Layers overlap: one starts as soon as the first rows of its input exist. The model measures progress in
// frames, where a frame is one pass over all rows of a layer. So each layer is active for one frame, from a
// start that follows from the windows before it. A 3x3 conv starts two rows after its producer, and a layer
// behind a global pool starts a whole frame after.
//
// Progress is as slow as the slowest worker that is active, or as all active work spread over the chip,
// whichever is slower. A p-norm replaces that maximum, so that the latency has a slope in every layer's time.
#pragma once

#include "plan/candidates.h"

enum { LATENCY_NORM = 4 };

static inline double fourth_power(double x) { // x to the LATENCY_NORM
    return x * x * x * x;
}

// How the latency depends on one conv. Near the present choices, a candidate adds
// work * total_ns + (worker_ns / frame_ns)^LATENCY_NORM * frame_ns / LATENCY_NORM.
typedef struct {
    double work, frame_ns;
} Sensitivity;

typedef struct LatencyModel LatencyModel;
LatencyModel *latency_model_new(Arena *arena, const Problem *problem);

// Returns the latency of the `chosen` candidates, and sets the sensitivities. Both arrays are per node, and
// only the entries of representatives count. `worker_time` weighs workers' times against the spread work.
double model_latency(LatencyModel *model, const Candidate *const *chosen, double worker_time,
                     Sensitivity *sensitivities);
