// Placement minimises the sum of the squares of the cores' load profiles, which evens out the load at every
// scale of time, plus the time of the transfers.
#include "place/placer.h"

#include <math.h>

static inline float traffic_ns(const Placer *placer, const Traffic *traffic, int core, int other) {
    return other == core ? 0 : traffic->fixed + traffic->flits * placer_link_ns(placer, core, other);
}

// What moving the worker would add to the cost of its traffic, leaving out its traffic with `ignored`.
static inline float traffic_change(const Placer *placer, int worker, int from, int to, int ignored) {
    float before = 0, after = 0, weight = (float)placer->placing.traffic;
    EACH (traffic, placer->demands[worker].traffic_to) {
        int other = placer->core_of[traffic->worker];
        if (other != NO_CORE && traffic->worker != ignored) {
            before += traffic_ns(placer, traffic, from, other);
            after += traffic_ns(placer, traffic, to, other);
        }
    }
    return weight * after - weight * before;
}

// Workers of one node are busy at the very same time, which the profiles are too coarse to show.
static inline float contention(const Placer *placer, int worker, int core, int ignored) {
    int node = placer->workers[worker].node, same_node = -(placer->core_of[worker] == core);
    EACH (batch, placer->loads[core].nodes)
        for (int i = 0; i < NODE_BATCH; i++)
            same_node += batch->at[i] == node + 1;
    if (ignored != NO_WORKER)
        same_node -= (placer->core_of[ignored] == core) & (placer->workers[ignored].node == node);
    // The burst of a node without crossbars, such as a matmul, is spread over all cores and ends with the
    // last.
    bool is_barrier = placer->demands[worker].burst.count && !placer->workers[worker].crossbars;
    return (is_barrier ? BARRIER_CONTENTION_WEIGHT : CONTENTION_WEIGHT) * (float)same_node *
           placer->demands[worker].ns;
}

static float burst_dot(const Burst *burst, const float *moments) {
    float sum = 0;
    for (int i = 0; i < burst->count; i++)
        sum += burst->at[i] * moments[burst->first + i];
    return sum;
}

static float burst_overlap(const Burst *a, const Burst *b) {
    float sum = 0;
    for (int moment = MAX(a->first, b->first); moment < MIN(a->first + a->count, b->first + b->count);
         moment++)
        sum += a->at[moment - a->first] * b->at[moment - b->first];
    return sum;
}

// What moving a worker's burst adds to the sum of the squares, if `other` moves the opposite way.
static float burst_change(const Placer *placer, int worker, int from, int to, int other) {
    const Burst *burst = &placer->demands[worker].burst;
    return 2 * (burst_dot(burst, placer->loads[to].moments) - burst_dot(burst, placer->loads[from].moments) +
                burst_overlap(burst, burst) -
                (other == NO_WORKER ? 0 : burst_overlap(burst, &placer->demands[other].burst)));
}

float cost_of_joining(const Placer *placer, int worker, int core) {
    return 2 * profile_dot(&placer->loads[core].load, &placer->demands[worker].profile) +
           2 * burst_dot(&placer->demands[worker].burst, placer->loads[core].moments) +
           contention(placer, worker, core, NO_WORKER);
}

// What moving `worker` to `core`, in exchange for `other` unless that is NO_WORKER, would add.
float cost_of_exchange(const Placer *placer, int worker, int core, int other) {
    int home = placer->core_of[worker];
    float cost = traffic_change(placer, worker, home, core, other);
    if (other != NO_WORKER)
        cost += traffic_change(placer, other, core, home, worker);
    cost += contention(placer, worker, core, other) - contention(placer, worker, home, other) +
            burst_change(placer, worker, home, core, other);
    if (other != NO_WORKER)
        cost += burst_change(placer, other, core, home, worker) + contention(placer, other, home, worker) -
                contention(placer, other, core, worker);
    const Profile *profile = &placer->demands[worker].profile;
    Profile moved =
        other == NO_WORKER ? *profile : profile_plus(*profile, &placer->demands[other].profile, -1);
    Profile excess =
        profile_plus(profile_plus(placer->loads[core].load, &placer->loads[home].load, -1), &moved, 1);
    return cost + 2 * profile_dot(&moved, &excess);
}
