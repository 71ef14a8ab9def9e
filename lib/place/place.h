// Gives each worker a core.
#pragma once

#include "place/demand.h"
#include "tile/tile.h"

typedef struct {
    double traffic; // weight of the time that transfers take
    bool balances;  // even out the cores' total work, whenever it falls, as suits overlapped rounds
    uint64_t seed;
} PlaceSettings;

// The moves that annealing tries for each of so many workers. Among more workers, each has more places to
// try. Workers with very few tasks are not worth more time than the other passes spend on them, except on a
// mesh so large that the distances decide the latency.
static inline int moves_per_worker(const Tiling *tiling, int workers) {
    int cores = MIN(tiling->mapping.chip.cores, workers);
    int64_t moves = MIN(MAX(2 * workers, FEWEST_MOVES_PER_WORKER), MOST_MOVES_PER_WORKER);
    int64_t for_tasks =
        (int64_t)MOST_MOVES_PER_TASK * tiling->mapping.tasks.count / MAX(tiling->workers.count, 1);
    int64_t for_mesh =
        cores > LARGE_MESH ? MIN(moves * cores / LARGE_MESH, MOST_MOVES_ON_LARGE_MESH / workers) : 0;
    return (int)MAX(MIN(moves, for_tasks), for_mesh);
}

// Whether the workers fit the cores' crossbars: `tightly` at all, and otherwise with room to choose.
// Dies if the problem's constraints do not suit them.
bool workers_pack(const Problem *problem, const Tiling *tiling, bool tightly);

// Sets each worker's phase, and puts the tasks in the order of the phases. False if a worker fits no core.
bool divide_into_phases(const Problem *problem, Tiling *tiling, Ints cuts);

// For workers that pack. The workload is the tiling's, on virtual cores.
Ints place_workers(Arena *arena, const Problem *problem, const Tiling *tiling, const Workload *workload,
                   PlaceSettings placing);
