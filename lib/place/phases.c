// Divides the workers into phases that each pack into the cores. A segment is one phase, or several if its
// workers do not pack at once.
#include "place/placer.h"

#include "base/search.h"

static Ints worker_range(const Placer *placer, int first, int end) {
    return (Ints){placer->all.at + first, end - first, 0};
}

// The end of the longest run of workers from `first` that packs, up to `end`.
static int packing_end(Placer *placer, int first, int end) {
    int64_t room = (int64_t)placer->cores * placer->chip->crossbars;
    int fitting = first;
    while (fitting < end && (room -= placer->workers[fitting].crossbars) >= 0)
        fitting++;
    for (int step = 1; fitting > first; fitting -= step++) {
        Placer part = *placer;
        part.arena = arena_new(placer->arena);
        part.all = worker_range(placer, first, fitting);
        clear_cores(&part);
        bool packs = place_greedily(&part, part.all, true);
        arena_free(part.arena);
        if (packs)
            break;
        step = MIN(step, MAX(fitting - first - 1, 1));
    }
    return fitting;
}

typedef struct {
    int phase, place;
    Task task;
} PhasedTask;

static int by_node_and_phase(const void *left, const void *right) {
    const PhasedTask *a = left, *b = right;
    if (a->task.node != b->task.node)
        return COMPARE(a->task.node, b->task.node);
    return a->phase != b->phase ? COMPARE(a->phase, b->phase) : COMPARE(a->place, b->place);
}

// Crossbars are allocated in the order of the tasks. So a conv's workers of one phase must do all their tasks
// before those of the next phase begin.
static void order_tasks(Arena *arena, Tiling *tiling) {
    Tasks tasks = tiling->mapping.tasks;
    PhasedTask *order = NEW(arena, PhasedTask, tasks.count);
    for (int i = 0; i < tasks.count; i++) {
        bool on_crossbars = tiling->mapping.methods.at[tasks.at[i].node].method == METHOD_CROSSBAR;
        order[i] =
            (PhasedTask){on_crossbars ? tiling->workers.at[tasks.at[i].worker].phase : 0, i, tasks.at[i]};
    }
    qsort(order, tasks.count, sizeof *order, by_node_and_phase);
    for (int i = 0; i < tasks.count; i++)
        tasks.at[i] = order[i].task;
}

// The first worker of the segment after the one that `worker` is in.
static int planned_end(const Tiling *tiling, Ints cuts, int worker) {
    int next_cut, end = worker;
    FIND_FIRST(next_cut, cuts.count, cuts.at[next_cut] > tiling->workers.at[worker].node);
    while (end < tiling->workers.count &&
           (next_cut == cuts.count || tiling->workers.at[end].node < cuts.at[next_cut]))
        end++;
    return end;
}

bool divide_into_phases(const Problem *problem, Tiling *tiling, Ints cuts) {
    Placer placer = new_placer(arena_new(NULL), problem, tiling);
    placer.demands = NEW(placer.arena, Demand, placer.all.count);
    EACH (worker, placer.all)
        placer.pins[*worker] = NO_CORE;
    int first = 0;
    for (int phase = 0, end; first < placer.all.count; phase++, first = end) {
        end = planned_end(tiling, cuts, first);
        // What is left of a divided segment would leave cores idle, so the next one fills them.
        bool is_remainder = first && planned_end(tiling, cuts, first - 1) > first;
        if (is_remainder && end < placer.all.count)
            end = planned_end(tiling, cuts, end);
        end = packing_end(&placer, first, end);
        if (end == first)
            break;
        for (int worker = first; worker < end; worker++)
            tiling->workers.at[worker].phase = phase;
    }
    order_tasks(placer.arena, tiling);
    arena_free(placer.arena);
    return first == tiling->workers.count;
}
