// Counts a program's useful work, and divides it by what the run cost.
#include "sim/report/efficiency.h"

#include "base/number.h"

#include <math.h>

static double capacity(const Chip *chip, const ArrayGroup *group, int bits) {
    return (double)group->crossbars * chip->crossbar_rows * chip_columns(chip, bits);
}

static double weights(const ArrayGroup *group) {
    return (double)group->rows * group->columns - group->zeros;
}

// A group of unknown shape is taken to be full.
static double program_macs(const Program *program) {
    double macs = 0;
    EACH (core, program->cores)
        for (int i = 0; i < core->length; i++) {
            const Instruction *at = &core->code[i];
            const ArrayGroup *group = at->op == OP_MVMUL ? &core->groups.at[at->c] : NULL;
            if (group)
                macs += group->rows ? weights(group) : capacity(program->chip, group, at->a);
        }
    return macs;
}

static double fill_pct(const Program *program) {
    double used = 0, all = 0;
    EACH (core, program->cores)
        EACH (group, core->groups) {
            if (!group->rows || !program->bits)
                return NAN;
            used += weights(group);
            all += capacity(program->chip, group, program_type_bits(program, group->type));
        }
    return all ? percent(used, all) : NAN;
}

static bool has_mvmul(const CoreProgram *core, const LayerSpan *span) {
    for (int i = span->first; i < span->first + span->count; i++)
        if (core->code[i].op == OP_MVMUL)
            return true;
    return false;
}

double digital_share(const Program *program) {
    Arena *arena = arena_new(NULL);
    bool *is_analog = NEW(arena, bool, program->layers.count);
    EACH (core, program->cores)
        EACH (span, core->spans)
            is_analog[span->layer] = is_analog[span->layer] || has_mvmul(core, span);
    double digital = 0, all = 0;
    for (int layer = 0; layer < program->layers.count; layer++) {
        all += program->layers.at[layer].macs;
        digital += is_analog[layer] ? 0 : program->layers.at[layer].macs;
    }
    arena_free(arena);
    return all > 0 ? digital / all : 0;
}

Efficiency efficiency_of(const Program *program, const Timing *timing) {
    Efficiency efficiency = {.area = chip_area(program->chip), .fill_pct = fill_pct(program)};
    EACH (layer, program->layers)
        efficiency.macs += layer->macs;
    efficiency.of_network = efficiency.macs > 0;
    if (!efficiency.of_network)
        efficiency.macs = program_macs(program);
    double macs = efficiency.macs * (double)timing->rounds;
    if (macs > 0) {
        efficiency.tops = tera_operations(macs, ns_of(timing->latency));
        efficiency.tops_per_w = 2 * macs / usage_pj(&timing->total);
        efficiency.tops_per_mm2 = efficiency.tops / efficiency.area.mm2;
    }
    return efficiency;
}
