// Times one local instruction on a core that does nothing else.
#include "sim/timing/local_costs.h"

LocalCosts *local_costs_new(const TimedRun *run) {
    LocalCosts *costs = NEW(run->arena, LocalCosts, 1);
    costs->spare_run = *run;
    costs->spare_run.time_limit = NEVER;
    costs->spare_core = (TimedCore){.run = &costs->spare_run, .entries = &costs->spare_entry};
    return costs;
}

LocalCost measure_local_cost(LocalCosts *costs, const Instruction *instruction, const Scalars *scalars) {
    Usage usage = {0}, layer = {0};
    Timing timing = {.layers = &layer};
    TimedCore *core = &costs->spare_core;
    core->run->timing = &timing;
    core->usage = &usage;
    core->scalars = *scalars;
    core->port_free = 0;
    core_issue(core, instruction, core->run->period);
    core->run->timing = NULL;
    core->usage = NULL;
    return (LocalCost){.time = costs->spare_entry.done - core->run->period,
                       usage.pj[ENERGY_LOCAL_MEMORY],
                       usage.pj[ENERGY_VECTOR]};
}
