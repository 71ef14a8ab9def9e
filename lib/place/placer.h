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
    float *links; // the mean of there and back, if the table is small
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

static inline float placer_link_ns(const Placer *placer, int core, int other) {
    return placer->links ? placer->links[core * placer->cores + other]
                         : (float)link_ns(placer->chip, core, other);
}

// ---- place.c

Placer new_placer(Arena *arena, const Problem *problem, const Tiling *tiling); // with no worker placed

// ---- cost.c

float cost_of_joining(const Placer *placer, int worker, int core);
float cost_of_exchange(const Placer *placer, int worker, int core, int other);

// ---- greedy.c

void assign_worker(Placer *placer, int worker, int core);
void clear_cores(Placer *placer);
bool place_greedily(Placer *placer, Ints workers, bool tightly);

// ---- anneal.c

// A worker moves to a core, from which `other` comes in its place unless that is NO_WORKER.
typedef struct {
    int worker, core, other;
} Exchange;

Exchange pick_exchange(const Placer *placer, int worker, uint64_t *seed);
bool may_exchange(const Placer *placer, Exchange exchange);
bool is_accepted(float cost, double heat, uint64_t *seed);
void make_exchange(Placer *placer, Exchange exchange);

void anneal(Placer *placer, Ints workers, double moves_each, double temperature);

// ---- balance.c

void balance_work(Placer *placer, const Workload *workload); // of workers that all have a core
