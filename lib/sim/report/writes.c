// Counts the writes in the code, and takes their cost from the layers that hold them.
#include "sim/report/writes.h"

#include "base/number.h"

// Adds up the weights, and returns how often the core's most written crossbar is written.
static int count_writes(CrossbarWrites *writes, const CoreProgram *core) {
    Arena *arena = arena_new(NULL);
    int *counts = NEW(arena, int, core_crossbars(core)), most = 0;
    for (const Instruction *at = core->code; at && at < core->code + core->length; at++) {
        if (at->op != OP_MVWR)
            continue;
        const ArrayGroup *group = &core->groups.at[at->c];
        *(group->is_computed ? &writes->computed_weights : &writes->weights) +=
            (double)at->d * group->columns;
        for (int nth = 0; nth < group->crossbars && !at->b; nth++) {
            int count = ++counts[ring_crossbar(group->ring, nth)];
            most = MAX(most, count);
        }
    }
    arena_free(arena);
    return most;
}

CrossbarWrites crossbar_writes(const Program *program, const Timing *timing) {
    CrossbarWrites writes = {0};
    if (!program_writes_crossbars(program))
        return writes;
    int most_writes = 1, working_cores = 0;
    EACH (core, program->cores) {
        int count = count_writes(&writes, core);
        most_writes = MAX(most_writes, count);
        working_cores += core->length > 0;
    }
    writes.rounds_to_wear_out = program->chip->endurance / most_writes;
    double time = 0, pj = 0;
    for (int layer = 0; layer < program->layers.count; layer++) {
        if (is_rewrite_layer(&program->layers.at[layer])) {
            time += (double)usage_working(&timing->layers[layer]) +
                    (double)timing->layers[layer].time[ACTIVITY_WAITING];
            pj += usage_pj(&timing->layers[layer]);
        }
    }
    writes.time_share = percent(time, (double)timing->latency * working_cores) / 100;
    writes.energy_share = percent(pj, usage_pj(&timing->total)) / 100;
    return writes;
}
