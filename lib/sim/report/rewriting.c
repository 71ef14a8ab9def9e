// Counts the writes in the code, and takes their cost from the layers that hold them.
#include "sim/report/rewriting.h"

#include "base/number.h"

// Adds up the weights, and returns how often the core's most written crossbar is written.
static int count_writes(Rewriting *rewriting, const CoreProgram *core) {
    Arena *arena = arena_new(NULL);
    int *writes = NEW(arena, int, core_crossbars(core)), most = 0;
    for (const Instruction *at = core->code; at && at < core->code + core->length; at++) {
        if (at->op != OP_MVWR)
            continue;
        const ArrayGroup *group = &core->groups.at[at->c];
        *(group->is_computed ? &rewriting->computed_weights : &rewriting->weights) +=
            (double)at->d * group->columns;
        for (int nth = 0; nth < group->crossbars && !at->b; nth++) {
            int count = ++writes[ring_crossbar(group->ring, nth)];
            most = MAX(most, count);
        }
    }
    arena_free(arena);
    return most;
}

Rewriting rewriting_of(const Program *program, const Timing *timing) {
    Rewriting rewriting = {0};
    if (!program_writes_crossbars(program))
        return rewriting;
    int most_writes = 1, working_cores = 0;
    EACH (core, program->cores) {
        int writes = count_writes(&rewriting, core);
        most_writes = MAX(most_writes, writes);
        working_cores += core->length > 0;
    }
    rewriting.rounds_to_wear_out = program->chip->endurance / most_writes;
    double time = 0, pj = 0;
    for (int layer = 0; layer < program->layers.count; layer++) {
        if (is_rewrite_layer(&program->layers.at[layer])) {
            time += (double)usage_working(&timing->layers[layer]) +
                    (double)timing->layers[layer].time[ACTIVITY_WAITING];
            pj += usage_pj(&timing->layers[layer]);
        }
    }
    rewriting.time_share = percent(time, (double)timing->latency * working_cores) / 100;
    rewriting.energy_share = percent(pj, usage_pj(&timing->total)) / 100;
    return rewriting;
}
