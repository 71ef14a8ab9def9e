// When rounds overlap, it no longer matters when a worker is busy: the interval is the work of the busiest
// core. So this annealing evens out the work, with each end of a transfer charged to its own core.
#include "place/placer.h"

#include "place/demand.h"

#include <math.h>

// All that one worker sends another.
typedef struct {
    int from, to;
    float sender_ns, receiver_ns, flits; // between two cores; each flit adds the link's time for the receiver
    float copy_ns;                       // on one core
} Flow;

typedef struct {
    Placer *placer;
    ARRAY(Flow) flows;
    Ints *flows_of; // per worker
    float *own_ns;  // per worker: all but its flows
    float *loads;   // per core
    float *changes; // per core: what the move being tried would add
    bool *is_changed;
    Ints changed; // those cores
    float scale_ns;
} Balancer;

// A send within a core needs no copy if one of its buffers can be a part of the other.
static float copy_ns(const Pim *pim, const Call *send) {
    Kernel copy = *call_kernel(pim, send);
    copy.op = OP_LMV;
    if (!copy.loops &&
        copy.length == MIN(pim->buffers.at[send->value[0]].size, pim->buffers.at[send->value[1]].size))
        return 0;
    return (float)(kernel_instructions(&copy) *
                   price_instruction(&pim->chip, CORES_VIRTUAL, 0, &copy,
                                     pim->types.at[operand_type(pim, send, 0)].bits)
                       .ns);
}

static void find_flows(Balancer *self, const Workload *workload) {
    enum { HANDSHAKE_FLITS = 2 };
    Arena *arena = self->placer->arena;
    const Pim *pim = &workload->graph->pim;
    double typical_ns = link_ns(&pim->chip, 0, typical_partner(&pim->chip));
    double waiting_ns = WAIT_IN_BALANCING * cost_mvmul(&pim->chip, pim->target.bits, 1).ns;
    Interner pairs = {.arena = arena};
    EACH (job, workload->graph->jobs) {
        const JobPrice *price = &workload->prices[job - workload->graph->jobs.at];
        if (!is_send(job)) {
            self->own_ns[job->core] += price->busy_ns;
            continue;
        }
        int number = intern(&pairs, (int[]){job->sender, job->core}, 2 * sizeof(int));
        if (number == self->flows.count) {
            PUSH(arena, self->flows, (Flow){.from = job->sender, .to = job->core});
            PUSH(arena, self->flows_of[job->sender], number);
            PUSH(arena, self->flows_of[job->core], number);
        }
        Flow *flow = &ITEM(self->flows, number);
        const Call *send = &pim->calls.at[job->first_call];
        double flits = send_flits(pim, send, HANDSHAKE_FLITS);
        flow->sender_ns += (float)(price->sender_ns + waiting_ns);
        flow->receiver_ns += (float)(MAX(price->ns - flits * typical_ns, 0) + waiting_ns);
        flow->flits += (float)flits;
        flow->copy_ns += copy_ns(pim, send);
    }
}

static inline void charge(Balancer *self, int core, float ns) {
    if (!self->is_changed[core])
        PUSH(self->placer->arena, self->changed, core);
    self->is_changed[core] = true;
    self->changes[core] += ns;
}

// Adds the worker's work to the changes, or with a `sign` of -1 takes it away. Its flows with `ignored` are
// left out.
static inline void charge_worker(Balancer *self, int worker, int ignored, float sign) {
    const Placer *placer = self->placer;
    charge(self, placer->core_of[worker], sign * self->own_ns[worker]);
    EACH (number, self->flows_of[worker]) {
        const Flow *flow = &ITEM(self->flows, *number);
        int from = placer->core_of[flow->from], to = placer->core_of[flow->to];
        if (flow->from == ignored || flow->to == ignored)
            continue;
        if (from == to) {
            charge(self, to, sign * flow->copy_ns);
            continue;
        }
        charge(self, from, sign * flow->sender_ns);
        charge(self, to, sign * (flow->receiver_ns + flow->flits * placer_link_ns(placer, from, to)));
    }
}

// A high power makes the busiest cores count most, and less work on any core is still a gain.
static inline float cost_of_work(const Balancer *self, float ns) {
    enum { GREATEST_RATIO = 8 }; // or the power would overflow
    float ratio = MIN(ns / self->scale_ns, GREATEST_RATIO);
    for (int i = 0; i < BALANCE_SQUARINGS; i++)
        ratio *= ratio;
    return ratio;
}

static void settle(Balancer *self, bool keeps) {
    EACH (core, self->changed) {
        self->loads[*core] += keeps ? self->changes[*core] : 0;
        self->changes[*core] = 0;
        self->is_changed[*core] = false;
    }
    self->changed.count = 0;
}

static void charge_both(Balancer *self, Exchange exchange, float sign) {
    charge_worker(self, exchange.worker, NO_WORKER, sign);
    if (exchange.other != NO_WORKER)
        charge_worker(self, exchange.other, exchange.worker, sign);
}

static void set_cores(Placer *placer, Exchange exchange, int worker_core, int other_core) {
    placer->core_of[exchange.worker] = worker_core;
    if (exchange.other != NO_WORKER)
        placer->core_of[exchange.other] = other_core;
}

// Leaves the changes for `settle`.
static float try_exchange(Balancer *self, Exchange exchange) {
    int home = self->placer->core_of[exchange.worker];
    charge_both(self, exchange, -1);
    set_cores(self->placer, exchange, exchange.core, home);
    charge_both(self, exchange, 1);
    set_cores(self->placer, exchange, home, exchange.core);
    float cost = 0;
    EACH (core, self->changed)
        cost += cost_of_work(self, self->loads[*core] + self->changes[*core]) -
                cost_of_work(self, self->loads[*core]);
    return cost;
}

// Keeps the mean cost of a core at 1, so that the temperature keeps its meaning.
static void rescale(Balancer *self) {
    double cost = 0;
    for (int core = 0; core < self->placer->cores; core++)
        cost += cost_of_work(self, self->loads[core]);
    self->scale_ns =
        (float)MAX(self->scale_ns * pow(cost / self->placer->cores, 1.0 / (1 << BALANCE_SQUARINGS)), 1);
}

void balance_work(Placer *placer, const Workload *workload) {
    Arena *arena = placer->arena;
    Balancer self = {.placer = placer,
                     .flows_of = NEW(arena, Ints, placer->all.count),
                     .own_ns = NEW(arena, float, placer->all.count),
                     .loads = NEW(arena, float, placer->cores),
                     .changes = NEW(arena, float, placer->cores),
                     .is_changed = NEW(arena, bool, placer->cores),
                     .scale_ns = placer->mean_ns};
    find_flows(&self, workload);
    // Each flow is charged by both of its workers.
    EACH (worker, placer->all) {
        charge_worker(&self, *worker, NO_WORKER, 0.5F);
        charge(&self, placer->core_of[*worker], self.own_ns[*worker] / 2);
    }
    settle(&self, true);
    int sweeps = placer->cores > 1 ? BALANCE_SWEEPS : 0;
    uint64_t seed = placer->placing.seed;
    for (int sweep = 0; sweep < sweeps; sweep++) {
        double heat = BALANCE_TEMPERATURE * pow(ANNEAL_COOLING, -(double)sweep / sweeps);
        rescale(&self);
        EACH (worker, placer->all) {
            Exchange exchange = pick_exchange(placer, *worker, &seed);
            if (!may_exchange(placer, exchange))
                continue;
            bool keeps = is_accepted(try_exchange(&self, exchange), heat, &seed);
            settle(&self, keeps);
            if (keeps)
                make_exchange(placer, exchange);
        }
    }
}
