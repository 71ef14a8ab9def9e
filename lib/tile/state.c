// Tiles the copy into a state, and finds the states that need none.
#include "tile/tiler.h"

#include <assert.h>

// add_state_copies has made the copies out of the states the graph's first nodes.
void tile_next_state(Tiler *tiler, const State *state) {
    const Graph *graph = &tiler->mapping->graph;
    const Tasks *tasks = &tiler->tiling->mapping.tasks;
    int count = tasks->count;
    for (int i = 0; i < count && graph->nodes.at[tasks->at[i].node].kind == NODE_COPY; i++) {
        Task task = tasks->at[i];
        if (graph->nodes.at[task.node].pieces.at->from.tensor != state->tensor)
            continue;
        add_tile(tiler, task.worker, task.box);
        add_task(tiler, task.worker, task.box);
    }
    assert(tasks->count > count);
}

bool *find_caches(Arena *arena, const Graph *graph) {
    bool *is_cache = NEW(arena, bool, graph->tensors.count);
    for (int number = 0; number < graph->nodes.count && graph->states.count; number++) {
        const Node *node = &graph->nodes.at[number];
        const Operand *main = node->kind == NODE_MAP ? main_input(graph, node) : NULL;
        is_cache[node->result] =
            main ? is_cache[main->tensor] : node->kind == NODE_SCATTER && node_reads_state(graph, node);
        EACH (piece, node->pieces)
            is_cache[node->result] |= piece->from.tensor != ZEROS && is_cache[piece->from.tensor];
    }
    return is_cache;
}
