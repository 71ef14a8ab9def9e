// Placement minimises the sum of the squares of the cores' load profiles, which evens out the load at every
// scale of time, profile_plus the time of the transfers. For a pipeline it evens out the time that each core
// spends on a round instead.
#include "place/placer.h"

#include <math.h>

// The cost of the worker's traffic if it were on `core`, leaving out its traffic with `ignored`.
static inline float traffic_cost(const Placer *placer, int worker, int core, int ignored) {
    float cost = 0;
    EACH (traffic, placer->demands[worker].traffic_to) {
        int other = placer->core_of[traffic->worker];
        if (other != core && other != NO_CORE && traffic->worker != ignored)
            cost +=
                traffic->fixed + traffic->flits * (placer->links ? placer->links[core * placer->cores + other]
                                                                 : (float)link_ns(placer->chip, core, other));
    }
    return (float)placer->placing.traffic * cost;
}

// In a pipeline, the cost of a core after it loses one worker and gains another. A round takes the core
// from its first worker's start to its last one's end.
float round_cost(const Placer *placer, int core, int lost, int gained) {
    const Ints *residents = &placer->loads[core].residents;
    float ns = 0, first = INFINITY, last = -INFINITY;
    for (int i = -1; i < residents->count; i++) {
        int worker = i < 0 ? gained : residents->at[i];
        if (worker == NO_WORKER || worker == lost)
            continue;
        ns += placer->demands[worker].ns;
        first = MIN(first, placer->starts[worker]);
        last = MAX(last, placer->starts[worker]);
    }
    return cost_of_load(placer, ns / placer->mean_ns + (float)placer->placing.skew * MAX(last - first, 0));
}

// Workers of one node are busy at the very same time, which the profiles are too coarse to show.
static float contention(const Placer *placer, int worker, int core, int ignored) {
    int same_node = 0;
    EACH (resident, placer->loads[core].residents)
        same_node += placer->workers[*resident].node == placer->workers[worker].node && *resident != worker &&
                     *resident != ignored;
    return CONTENTION_WEIGHT * (float)same_node * placer->demands[worker].ns;
}

float cost_of_joining(const Placer *placer, int worker, int core) {
    return placer->placing.pipelines
               ? round_cost(placer, core, NO_WORKER, worker) - round_cost(placer, core, NO_WORKER, NO_WORKER)
               : 2 * profile_dot(&placer->loads[core].load, &placer->demands[worker].profile) +
                     contention(placer, worker, core, NO_WORKER);
}

// What moving `worker` to `core`, in exchange for `other` unless that is NO_WORKER, would add.
float cost_of_exchange(const Placer *placer, int worker, int core, int other) {
    int home = placer->core_of[worker];
    float cost = traffic_cost(placer, worker, core, other) - traffic_cost(placer, worker, home, other);
    if (other != NO_WORKER)
        cost += traffic_cost(placer, other, home, worker) - traffic_cost(placer, other, core, worker);
    if (placer->placing.pipelines)
        return cost + round_cost(placer, core, other, worker) -
               round_cost(placer, core, NO_WORKER, NO_WORKER) + round_cost(placer, home, worker, other) -
               round_cost(placer, home, NO_WORKER, NO_WORKER);
    cost += contention(placer, worker, core, other) - contention(placer, worker, home, other);
    if (other != NO_WORKER)
        cost += contention(placer, other, home, worker) - contention(placer, other, core, worker);
    const Profile *profile = &placer->demands[worker].profile;
    Profile moved =
        other == NO_WORKER ? *profile : profile_plus(*profile, &placer->demands[other].profile, -1);
    Profile excess =
        profile_plus(profile_plus(placer->loads[core].load, &placer->loads[home].load, -1), &moved, 1);
    return cost + 2 * profile_dot(&moved, &excess);
}
