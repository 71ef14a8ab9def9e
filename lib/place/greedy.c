// The first placement, from which annealing starts.
#include "place/placer.h"

#include "base/ranked.h"

static int *node_entry(const CoreLoad *load, ptrdiff_t resident) {
    return &ITEM(load->nodes, resident / NODE_BATCH).at[resident % NODE_BATCH];
}

void assign_worker(Placer *placer, int worker, int core) {
    const Profile *profile = &placer->demands[worker].profile;
    if (placer->core_of[worker] != NO_CORE) {
        CoreLoad *old = &placer->loads[placer->core_of[worker]];
        int *entry = old->residents.at;
        while (*entry != worker)
            entry++;
        *entry = old->residents.at[--old->residents.count];
        *node_entry(old, entry - old->residents.at) = *node_entry(old, old->residents.count);
        *node_entry(old, old->residents.count) = 0;
        old->load = profile_plus(old->load, profile, -1);
        add_burst(old->moments, &placer->demands[worker].burst, -1);
        old->crossbars -= placer->workers[worker].crossbars;
    }
    CoreLoad *load = &placer->loads[placer->core_of[worker] = core];
    if (load->residents.count == load->nodes.count * NODE_BATCH)
        PUSH(placer->arena, load->nodes, (NodeBatch){{0}});
    *node_entry(load, PUSH(placer->arena, load->residents, worker)) = placer->workers[worker].node + 1;
    load->load = profile_plus(load->load, profile, 1);
    add_burst(load->moments, &placer->demands[worker].burst, 1);
    load->crossbars += placer->workers[worker].crossbars;
}

void clear_cores(Placer *placer) {
    placer->loads = NEW(placer->arena, CoreLoad, placer->cores);
    EACH (worker, placer->all)
        placer->core_of[*worker] = NO_CORE;
}

static int room_for(const Placer *placer, int worker, int core) {
    bool is_allowed = placer->pins[worker] == NO_CORE || placer->pins[worker] == core;
    return is_allowed
               ? placer->chip->crossbars - placer->loads[core].crossbars - placer->workers[worker].crossbars
               : -1;
}

// Places those of `workers` that have no core yet, the largest first. With `tightly`, each takes the
// fullest core that holds it, whatever that costs.
bool place_greedily(Placer *placer, Ints workers, bool tightly) {
    Ranking queue = {0};
    EACH (worker, workers) {
        // The fraction is below 1, so time only orders the workers of one size.
        double ns = tightly ? 0 : placer->demands[*worker].ns,
               size = placer->workers[*worker].crossbars + ns / (ns + 1e3);
        if (placer->core_of[*worker] == NO_CORE)
            PUSH(placer->arena, queue,
                 (Ranked){placer->pins[*worker] == NO_CORE ? -size : -INFINITY, *worker});
    }
    sort_ranking(queue);
    int next = 0;
    EACH (next_worker, queue) {
        int best = NO_CORE;
        float least = INFINITY;
        for (int seen = 0, tried = 0; seen < placer->cores && tried < MOST_CORES_TRIED; seen++) {
            int core = (next + seen) % placer->cores, room = room_for(placer, next_worker->item, core);
            if (room < 0)
                continue;
            tried++;
            float cost = tightly ? (float)room : cost_of_joining(placer, next_worker->item, core);
            best = cost < least || best == NO_CORE ? core : best;
            least = MIN(least, cost);
        }
        if (best == NO_CORE)
            return false;
        assign_worker(placer, next_worker->item, best);
        next = tightly ? best : best + 1;
    }
    return true;
}
