// Times the input, and counts who holds what.
#include "inspect/census.h"

#include "base/number.h"

typedef struct {
    Interner places;
    Shares shares;
    int last; // neighbouring instructions mostly have the same share
} Counter;

static Share *share_of(Counter *counter, int core, int layer) {
    const Share *last = counter->shares.count ? &counter->shares.at[counter->last] : NULL;
    if (!last || last->core != core || last->layer != layer)
        counter->last = intern(&counter->places, (int[]){core, layer}, sizeof(int[2]));
    if (counter->last == counter->shares.count)
        PUSH(counter->places.arena, counter->shares, (Share){core, layer, 0});
    return &counter->shares.at[counter->last];
}

static void note_presence(void *counter, const Batch *batch) {
    share_of(counter, batch->core, batch->layer);
}

static int by_place(const void *a, const void *b) {
    const Share *left = a, *right = b;
    return left->core != right->core ? COMPARE(left->core, right->core) : COMPARE(left->layer, right->layer);
}

Census census_take(Arena *arena, const Inspected *inspected) {
    Census census = {.names = inspected_layer_names(arena, inspected),
                     .timing = inspected_time(arena, inspected, NULL, NULL),
                     .groups = inspected_groups(arena, inspected),
                     .cores = NEW(arena, Holding, inspected->cores),
                     .layers = NEW(arena, Holding, inspected->layers.count + 1) + 1};
    Counter counter = {.places = {.arena = arena}};
    inspected_batches(inspected, note_presence, &counter);
    EACH (group, census.groups)
        share_of(&counter, group->core, group->layer)->crossbars += group->crossbars;
    census.shares = counter.shares;
    SORT(census.shares, by_place);
    EACH (share, census.shares) {
        census.used_cores += share == census.shares.at || share[-1].core != share->core;
        census.crossbars += share->crossbars;
        census.cores[share->core].partners += share->layer != NO_LAYER;
        census.cores[share->core].crossbars += share->crossbars;
        census.layers[share->layer].partners++;
        census.layers[share->layer].crossbars += share->crossbars;
    }
    return census;
}
