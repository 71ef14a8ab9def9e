// Tiles a graph node by node.
#include "tile/tiler.h"

#include "base/number.h"

void require_tasks(const Tiler *tiler, int64_t more) {
    REQUIRE(tiler->tiling->mapping.tasks.count + more <= MAX_TASKS,
            "the network needs more than the limit of %d tasks, at '%s'", MAX_TASKS, tiler->node->name);
}

Boxes cut_box(Tiler *tiler, Box box, int most) {
    tiler->pieces.count = 0;
    int axis = box.rank - 1, inner = 1;
    for (; axis >= 0 && box.size[axis] <= most / inner; axis--)
        inner *= box.size[axis];
    if (axis < 0) {
        PUSH(tiler->arena, tiler->pieces, box);
        return tiler->pieces;
    }
    int unit = inner == 1 && most >= tiler->word ? tiler->word : 1,
        units = (int)ceil_div(box.size[axis], unit);
    int parts = (int)ceil_div(units, MAX(most / inner / unit, 1)), index[MAX_RANK] = {0};
    require_tasks(tiler, (int64_t)parts * volume(axis, box.size));
    do {
        Box piece = box;
        for (int i = 0; i < axis; i++) {
            piece.start[i] += index[i];
            piece.size[i] = 1;
        }
        for (int part = 0; part < parts; part++) {
            int start = even_part(units, parts, part) * unit;
            piece.start[axis] = box.start[axis] + start;
            piece.size[axis] =
                (int)MIN((int64_t)even_part(units, parts, part + 1) * unit, box.size[axis]) - start;
            PUSH(tiler->arena, tiler->pieces, piece);
        }
    } while (next_index(axis, box.size, index));
    return tiler->pieces;
}

void add_task(Tiler *tiler, int worker, Box box) {
    require_tasks(tiler, 1);
    PUSH(tiler->arena, tiler->tiling->mapping.tasks, (Task){tiler->number, worker, NO_CORE, box});
}

void add_tile(Tiler *tiler, int worker, Box box) {
    PUSH(tiler->arena, tiler->tiles, (Tile){.box = box, .holder = worker});
}

static void (*const tilers[])(Tiler *) = {
    [METHOD_VIEW] = NULL,
    [METHOD_CROSSBAR] = tile_conv,
    [METHOD_VECTOR] = tile_vector_node,
    [METHOD_RELAY] = tile_vector_node,
    [METHOD_VECTOR_CONV] = tile_conv,
};

Tiling *tile_graph(Arena *arena, const Problem *problem, const Plan *plan) {
    const Mapping *mapping = &problem->mapping;
    Tiling *tiling = NEW(arena, Tiling, 1);
    tiling->mapping = *mapping;
    tiling->mapping.routing = plan->routing;
    DETACH(arena, tiling->mapping.methods);
    Tiler tiler = {.arena = arena,
                   .problem = problem,
                   .plan = plan,
                   .mapping = mapping,
                   .tiling = tiling,
                   .owner_map = owner_map_new(arena, &mapping->graph),
                   .first_workers = NEW(arena, int, mapping->graph.nodes.count),
                   .is_cache = find_caches(arena, &mapping->graph),
                   .largest = problem->budget.tile,
                   .word = word_elements(&mapping->chip, mapping->target.bits)};
    tiler.word = MIN(tiler.word, tiler.largest);
    for (; tiler.number < mapping->graph.nodes.count; tiler.number++) {
        tiler.node = &mapping->graph.nodes.at[tiler.number];
        tiler.tiles = (Tiles){0};
        Method *method = &tiling->mapping.methods.at[tiler.number].method;
        if (*method == METHOD_RELAY && !plan->routing.relays)
            *method = METHOD_VIEW;
        if (uses_block(*method))
            *method = plan->choices[problem->representatives[tiler.number]].method;
        if (!tilers[*method])
            continue;
        tilers[*method](&tiler);
        owner_map_set(tiler.owner_map, tiler.node->result, tiler.tiles);
    }
    return tiling;
}
