// Times Pim IR without unrolling it. The mapper replays a program to see what spills or looping do to it, and
// the inspection tools to draw the stages before pimemit.
#pragma once

#include "pim/price.h"

// One core's part in a call.
typedef struct {
    int call, core;
    double start, end;
} ReplayedCall;
typedef void ReplayVisitor(void *context, const ReplayedCall *replayed);

// The latency of one round. `visit` may be NULL.
double replay_latency(const Pim *pim, const CallPrice *prices, ReplayVisitor *visit, void *context);

// The time between rounds, once the looped program has settled.
double replay_interval(const Pim *pim, const CallPrice *prices);
