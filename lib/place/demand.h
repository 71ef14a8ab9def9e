// What each worker asks of its core, and of the network: all that placement needs to know.
#pragma once

#include "schedule/workload.h"

enum { PERIODS = 16, FEATURES = 2 * PERIODS };

// A worker's work in each of 16 periods of the run, and then in each of 8, 4, 2 and 1. Each level is scaled
// so that a sum of squares is a time, and can be added to the time of the traffic.
typedef struct {
    float at[FEATURES];
} Profile;

// Between two barriers, a worker may be busy for only a moment, which those periods are too long to show. Its
// burst is its work in each of `count` moments, from `first`, scaled likewise. Other workers have none.
enum { MOMENTS = 256 };

typedef struct {
    int first, count;
    float *at;
} Burst;

// The traffic with another worker. If they are on different cores, it takes fixed + flits * the link's time.
typedef struct {
    int worker;
    float fixed, flits;
} Traffic;

typedef struct {
    Profile profile;
    Burst burst;
    float ns; // of work, less what a reorder buffer hides
    ARRAY(Traffic) traffic_to;
} Demand;

// Of all the messages of a send, each with its handshake.
double send_flits(const Pim *pim, const Call *send, int handshake_flits);

// Per worker. The workload is on virtual cores, and `cores` is how many physical ones there will be.
Demand *measure_demands(Arena *arena, const Workload *workload, int workers, int cores);
