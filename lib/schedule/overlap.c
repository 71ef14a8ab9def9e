// Folds the ideal pipeline into one round. All of the round's dependences and gates follow the order of the
// positions' fractions, so they cannot form a cycle.
#include "schedule/overlap.h"

#include "pim/lag.h"

#include <math.h>

static void set_lags(Arena *arena, JobGraph *graph, const double *positions) {
    DETACH(arena, graph->pim.calls);
    EACH (job, graph->jobs)
        for (int at = job->first_call; at < job->first_call + job->calls; at++)
            graph->pim.calls.at[at].lag = (int)positions[job - graph->jobs.at];
}

// Per buffer: the jobs that write it, but for those that only add to it.
static Ints *find_writers(Arena *arena, const JobGraph *graph) {
    const Pim *pim = &graph->pim;
    Ints *writers = NEW(arena, Ints, pim->buffers.count);
    for (int number = 0; number < graph->jobs.count; number++) {
        const Job *job = &graph->jobs.at[number];
        for (int at = job->first_call; at < job->first_call + job->calls && !job->accumulates; at++) {
            if (operand_space(pim, &pim->calls.at[at], 0) != SPACE_LOCAL)
                continue;
            Ints *list = &writers[pim->calls.at[at].value[0]];
            if (!list->count || LAST(*list) != number)
                PUSH(arena, *list, number);
        }
    }
    return writers;
}

// The jobs that overwrite what this one has from the last round wait for it, which saves a copy.
static void protect_carried(Arena *arena, JobGraph *round, const double *positions, const Ints *writers,
                            int number) {
    const Job *job = &round->jobs.at[number];
    for (int at = job->first_call; at < job->first_call + job->calls; at++) {
        const Call *call = &round->pim.calls.at[at];
        EACH_LOCAL (i, &round->pim, call) {
            EACH (writer, writers[call->value[i]]) {
                Dependences *after = &round->jobs.at[*writer].after;
                if (job_lag(round, *writer) + 1 == call->lag && positions[number] - 1 < positions[*writer] &&
                    (!after->count || LAST(*after).job != number))
                    PUSH(arena, *after, (Dependence){number, WRITE_AFTER_READ, 0});
            }
        }
    }
}

static JobGraph *fold_dependences(Arena *arena, const JobGraph *lagged, const double *positions) {
    JobGraph *round = arena_copy(arena, lagged, sizeof *round);
    DETACH(arena, round->jobs);
    for (int job = 0; job < round->jobs.count; job++) {
        Dependences *after = &round->jobs.at[job].after;
        *after = (Dependences){0};
        EACH_SAME_ROUND (dependence, &lagged->jobs.at[job])
            if (job_lag(lagged, dependence->job) == job_lag(lagged, job))
                PUSH(arena, *after, *dependence);
    }
    Arena *scratch = arena_new(arena);
    const Ints *writers = find_writers(scratch, lagged);
    for (int job = 0; job < round->jobs.count; job++)
        protect_carried(arena, round, positions, writers, job);
    arena_free(scratch);
    return round;
}

// The positions of a buffer's first and last jobs.
typedef struct {
    double first, last;
    int first_call; // plus one
} PlannedLife;

static PlannedLife *plan_lives(Arena *arena, const JobGraph *graph, const double *positions) {
    const Pim *pim = &graph->pim;
    PlannedLife *lives = NEW(arena, PlannedLife, pim->buffers.count);
    EACH (job, graph->jobs) {
        double position = positions[job - graph->jobs.at];
        for (int at = job->first_call; at < job->first_call + job->calls; at++) {
            EACH_LOCAL (i, pim, &pim->calls.at[at]) {
                PlannedLife *life = &lives[pim->calls.at[at].value[i]];
                if (!life->first_call || position < life->first)
                    *life = (PlannedLife){position, life->last, at + 1};
                life->last = MAX(life->last, position);
            }
        }
    }
    return lives;
}

// A value that lives for a round or more is copied just before its first call; see split_long_lives. The
// dispatcher must leave time for that, or every core that meets this one later would wait.
static void price_copies(Arena *arena, Workload *round, const double *positions) {
    const Pim *pim = &round->graph->pim;
    PlannedLife *lives = plan_lives(arena, round->graph, positions);
    round->call_prices = arena_copy(arena, round->call_prices, pim->calls.count * sizeof(CallPrice));
    for (int buffer = 0; buffer < pim->buffers.count; buffer++) {
        double copies = floor(lives[buffer].last - lives[buffer].first);
        if (!copies)
            continue;
        int call = lives[buffer].first_call - 1;
        int64_t bytes = buffer_bytes(pim, &pim->buffers.at[buffer]);
        double ns = copies * cost_move(&pim->chip, bytes).ns +
                    (fills_result(pim, &pim->calls.at[call]) ? 0 : cost_fill(&pim->chip, bytes).ns);
        CallPrice *price = &round->call_prices[call];
        price->ns += (float)(ns / price->iterations);
        if (price->sender_ns > 0) { // the sender waits for it too
            price->sender_ns += (float)ns;
            price->link_ns += (float)ns;
        }
    }
    arena_release(lives);
}

Overlap *overlap_rounds(Arena *arena, const Workload *workload, const double *positions) {
    Overlap *overlap = NEW(arena, Overlap, 1);
    *overlap = (Overlap){.lagged = *workload->graph, .round = *workload};
    set_lags(arena, &overlap->lagged, positions);
    Workload *round = &overlap->round;
    round->graph = fold_dependences(arena, &overlap->lagged, positions);
    list_dependents(arena, round);
    price_copies(arena, round, positions);

    // A job's earliest and latest starts are both its place in the ideal pipeline.
    int count = round->graph->jobs.count;
    round->length = (float)busiest_ns(workload);
    round->head = NEW(arena, float, count);
    round->tail = NEW(arena, float, count);
    for (int job = 0; job < count; job++) {
        double fraction = positions[job] - floor(positions[job]);
        PUSH(arena, overlap->order, (Ranked){fraction, job});
        round->head[job] = (float)(fraction * round->length);
        round->tail[job] = round->length - round->head[job];
    }
    sort_ranking(overlap->order);
    return overlap;
}

int *find_round_gates(Arena *arena, const Overlap *overlap, double lead) {
    const JobGraph *graph = overlap->round.graph;
    int *gates = NEW(arena, int, graph->jobs.count), *latest = NEW(arena, int, overlap->round.cores);
    for (int core = 0; core < overlap->round.cores; core++)
        latest[core] = NO_JOB;
    const Ranked *passed = overlap->order.at;
    EACH (next, overlap->order) {
        for (; passed->key + lead < next->key; passed++)
            latest[graph->jobs.at[passed->item].core] = passed->item;
        gates[next->item] = latest[graph->jobs.at[next->item].core];
    }
    return gates;
}
