// Prices jobs as the sums of their calls.
#include "schedule/workload.h"

#include "base/number.h"
#include "memory/alias.h"
#include "tuning/tuning.h"

static void price_jobs(Arena *arena, Workload *workload, CoreKind cores) {
    const JobGraph *graph = workload->graph;
    const Pim *pim = &graph->pim;
    workload->call_prices = price_calls(arena, pim, cores);
    discount_removable_copies(pim, workload->call_prices);
    float hidden_share = MAX(1 - ENTRIES_PER_PRODUCT / (float)pim->chip.rob_size, 0);
    float signal_ns = (float)(SIGNAL_CYCLES * cycle_ns(&pim->chip) +
                              SIGNAL_LINKS * link_ns(&pim->chip, 0, typical_partner(&pim->chip)));
    workload->prices = NEW(arena, JobPrice, graph->jobs.count);
    for (int number = 0; number < graph->jobs.count; number++) {
        const Job *job = &graph->jobs.at[number];
        JobPrice *sum = &workload->prices[number];
        for (int at = job->first_call; at < job->first_call + job->calls; at++) {
            const Call *call = &pim->calls.at[at];
            CallPrice *price = &workload->call_prices[at];
            sum->ns += price->ns * (float)price->iterations;
            sum->busy_ns += (price->ns - hidden_share * price->overlap_ns) * (float)price->iterations;
            sum->sender_ns += price->sender_ns;
            workload->pj += price->pj;
            if (price->port_ns == 0)
                continue;
            workload->port_ns += price->port_ns * (float)price->iterations;
            if (call_scratch(pim, call) >= 0) { // it comes with a sync or a wait
                price->entries++;
                price->ns += signal_ns / (float)price->iterations;
                sum->ns += signal_ns;
            }
            if (call_op(pim, call) == OP_LD && pim->globals.at[call->value[1]].kind == GLOBAL_INPUT)
                sum->input_ns += price->port_ns * (float)price->iterations;
        }
    }
}

Workload *workload_new(Arena *arena, const JobGraph *graph, Tasks tasks, CoreKind cores) {
    Workload *workload = NEW(arena, Workload, 1);
    workload->graph = graph;
    workload->tasks = tasks;
    EACH (job, graph->jobs)
        workload->cores = MAX(workload->cores, job->core + 1);
    price_jobs(arena, workload, cores);
    rank_jobs(arena, workload);
    return workload;
}

double busiest_ns(const Workload *workload) {
    Arena *arena = arena_new(NULL);
    double *loads = NEW(arena, double, workload->cores), most = 0;
    for (int number = 0; number < workload->graph->jobs.count; number++) {
        const Job *job = &workload->graph->jobs.at[number];
        loads[job->core] += workload->prices[number].busy_ns;
        if (is_send(job))
            loads[job->sender] += workload->prices[number].sender_ns;
    }
    for (int core = 0; core < workload->cores; core++)
        most = MAX(most, loads[core]);
    arena_free(arena);
    return most;
}
