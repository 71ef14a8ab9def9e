// What the parts of placement share.
#pragma once

#include "place/place.h"

enum { NO_WORKER = -1 };

// Node numbers plus one, in batches that the processor compares at once.
enum { NODE_BATCH = 16 };
typedef struct {
    int at[NODE_BATCH];
} NodeBatch;

typedef struct {
    Profile load;
    float moments[MOMENTS]; // the sum of its workers' bursts
    int crossbars;
    Ints residents;
    ARRAY(NodeBatch) nodes; // of the residents, in their order; 0 where there is none
} CoreLoad;

typedef struct {
    Arena *arena;
    const Chip *chip;
    PlaceSettings placing;
    const Worker *workers;
    const Demand *demands;
    int cores;
    Ints all;            // the numbers of the workers that are being placed
    int *pins, *core_of; // per worker: the core that the plan gives it, and that it has; or NO_CORE
    CoreLoad *loads;
    float *links;  // the mean of there and back, if the table is small
    float *starts; // per worker: when its layer starts in the latency model
    float mean_ns;
} Placer;

static inline float profile_dot(const Profile *a, const Profile *b) {
    enum { LANES = 8 };
    float sums[LANES] = {0}, sum = 0;
    for (int i = 0; i < FEATURES; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += a->at[i + lane] * b->at[i + lane];
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

static inline Profile profile_plus(Profile a, const Profile *b, float sign) {
    for (int i = 0; i < FEATURES; i++)
        a.at[i] += sign * b->at[i];
    return a;
}

static inline void add_burst(float *moments, const Burst *burst, float sign) {
    for (int i = 0; i < burst->count; i++)
        moments[burst->first + i] += sign * burst->at[i];
}

// ---- place.c

Placer new_placer(Arena *arena, const Problem *problem, const Tiling *tiling); // with no worker placed

// ---- cost.c

// In a pipeline, for a core whose round is `ratio` times the mean. The cube makes the slowest core count
// most.
static inline float cost_of_load(const Placer *placer, float ratio) {
    return ratio * ratio * ratio * placer->mean_ns;
}

float round_cost(const Placer *placer, int core, int lost, int gained);
float cost_of_joining(const Placer *placer, int worker, int core);
float cost_of_exchange(const Placer *placer, int worker, int core, int other);

// ---- greedy.c

void assign_worker(Placer *placer, int worker, int core);
void clear_cores(Placer *placer);
bool place_greedily(Placer *placer, Ints workers, bool tightly);
void place_in_ranges(Placer *placer); // for a pipeline

// ---- anneal.c

void anneal(Placer *placer, Ints workers, double moves_each, double temperature);
