// A list scheduler that moves through time. No core idles while it has work, so there are no gaps to fill
// later, and a send can come between any two iterations of the work on either of its cores.
#include "schedule/schedulers.h"

#include "base/heap.h"
#include "base/ranked.h"
#include "pim/clock.h"
#include "schedule/queue.h"
#include "tuning/tuning.h"

#include <math.h>

// The time at which a job ends or can go on, or at which a core falls free.
typedef struct {
    double time;
    int job, core; // the job is NO_JOB if this concerns only the core
} Wakeup;
typedef ARRAY(Wakeup) Wakeups;

// At one time, jobs end before cores choose their next work. Ties are common, so this has no branches: times
// are not negative, and such doubles are in the order of their bits.
static inline bool is_earlier(const Wakeup *a, const Wakeup *b) {
    int64_t a_time, b_time;
    memcpy(&a_time, &a->time, sizeof a_time);
    memcpy(&b_time, &b->time, sizeof b_time);
    bool wins_tie = a->job + (a->core < b->core) > b->job;
    return a_time - wins_tie < b_time;
}
DEFINE_HEAP(wakeups, Wakeups, Wakeup, is_earlier)

typedef struct {
    CoreClock clock;
    bool is_idle;         // and has no wakeup coming
    JobQueue work, sends; // that are ready; a send is queued on both of its cores
    int last_turn;        // an index into the schedule's turns, or -1
} DispatchedCore;

typedef struct {
    int unmet;                 // dependences
    int call, iteration;       // the next to run
    int first_held, next_held; // a linked list of the jobs that wait at this gate
    bool has_started, has_ended;
    double results_at; // when its mvmuls so far end
} DispatchedJob;

typedef struct {
    Arena *arena;
    const Workload *workload;
    const Job *jobs;
    DispatchPolicy policy;
    Schedule *schedule;
    DispatchedCore *cores;
    DispatchedJob *states;
    Ledger ledger;
    Wakeups wakeups;
    double now, port_free_at;
    double *groups_free_at;
    int finished;
} Dispatcher;

// ---- Ready jobs

// The core next chooses work when its clock is free. `job` ends at that time, unless it is NO_JOB.
static void wake_when_free(Dispatcher *self, int core, int job) {
    self->cores[core].is_idle = false;
    wakeups_push(self->arena, &self->wakeups, (Wakeup){self->cores[core].clock.free_at, job, core});
}

static void wake_if_idle(Dispatcher *self, int number) {
    DispatchedCore *core = &self->cores[number];
    if (!core->is_idle)
        return;
    core->clock.free_at = MAX(core->clock.free_at, self->now);
    wake_when_free(self, number, NO_JOB);
}

static QueuedJob queued(const Dispatcher *self, int job) {
    return (QueuedJob){self->policy.priorities[job], job};
}

static void make_ready(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    DispatchedCore *core = &self->cores[job->core];
    // Jobs run in an order far from that of their numbers, so what they need is seldom in the cache.
    __builtin_prefetch(&self->workload->call_prices[job->first_call]);
    __builtin_prefetch(&self->workload->first_dependent[number]);
    __builtin_prefetch(&self->ledger.memory->first_shared[number]);
    enqueue(self->arena, is_send(job) ? &core->sends : &core->work, queued(self, number));
    wake_if_idle(self, job->core);
    if (is_send(job))
        enqueue(self->arena, &self->cores[job->sender].sends, queued(self, number));
}

static void withdraw(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    DispatchedCore *core = &self->cores[job->core];
    dequeue(is_send(job) ? &core->sends : &core->work, queued(self, number));
    if (is_send(job))
        dequeue(&self->cores[job->sender].sends, queued(self, number));
}

// ---- Backpressure

static bool may_start(const Dispatcher *self, int number) {
    int gate = self->policy.gates ? self->policy.gates[number] : NO_JOB;
    if (gate == NO_JOB || self->states[gate].has_ended || self->states[number].has_started)
        return true;
    int64_t growth = ledger_growth(&self->ledger, number);
    // A task waits at its gate even if it frees as much as it takes. Otherwise it would open its producer's
    // gate,
    // and the results of both would pile up behind it.
    return (growth <= 0 && !ends_task(self->workload->graph, number)) ||
           self->ledger.held[self->jobs[number].core] + growth <= self->policy.budget;
}

// True if the job must wait for its gate, and so has left its queues.
static bool hold_at_gate(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    if (may_start(self, number))
        return false;
    withdraw(self, number);
    DispatchedJob *gate = &self->states[self->policy.gates[number]];
    self->states[number].next_held = gate->first_held;
    gate->first_held = number;
    // A core that was waiting for this send must look at its others.
    if (is_send(job)) {
        wake_if_idle(self, job->core);
        wake_if_idle(self, job->sender);
    }
    return true;
}

// ---- Running jobs

static void start(Dispatcher *self, int number, double time) {
    if (self->states[number].has_started)
        return;
    self->states[number].has_started = true;
    self->schedule->start[number] = (float)time;
    ledger_start(&self->ledger, number);
    const Workload *workload = self->workload;
    for (int i = workload->first_dependent[number]; i < workload->first_dependent[number + 1]; i++) {
        __builtin_prefetch(&self->states[workload->dependents[i]]);
        __builtin_prefetch(&self->jobs[workload->dependents[i]]);
    }
}

static void finish_or_resume(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    if (!is_send(job) && self->states[number].call < job->calls) {
        make_ready(self, number);
        return;
    }
    self->finished++;
    self->schedule->finish[number] = (float)self->now;
    self->schedule->ns = self->now;
    ledger_finish(&self->ledger, number);
    const Workload *workload = self->workload;
    for (int i = workload->first_dependent[number]; i < workload->first_dependent[number + 1]; i++)
        if (!--self->states[workload->dependents[i]].unmet)
            make_ready(self, workload->dependents[i]);
    self->states[number].has_ended = true;
    for (int held = self->states[number].first_held; held != NO_JOB; held = self->states[held].next_held)
        make_ready(self, held);
}

static int next_call(const Dispatcher *self, int number) {
    return self->jobs[number].first_call + self->states[number].call;
}

static const CallPrice *next_price(const Dispatcher *self, int number) {
    return &self->workload->call_prices[next_call(self, number)];
}

static double *group_free_at(const Dispatcher *self, int number) {
    const Pim *pim = &self->workload->graph->pim;
    return &self->groups_free_at[call_group(pim, &pim->calls.at[next_call(self, number)])];
}

static void run_send(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    DispatchedCore *to = &self->cores[job->core], *from = &self->cores[job->sender];
    withdraw(self, number);
    start(self, number, clock_send(&from->clock, &to->clock, self->now, next_price(self, number)));
    to->last_turn = from->last_turn = PUSH(self->arena, self->schedule->turns, (Turn){number, 0});
    wake_when_free(self, job->core, number);
    wake_when_free(self, job->sender, NO_JOB);
}

// When the job can go on: an mvmul waits for its group, and anything else for the job's mvmuls. The store or
// load of a post also waits until the core's last message has left.
static double resumption(const Dispatcher *self, int number) {
    const DispatchedJob *state = &self->states[number];
    if (state->call == self->jobs[number].calls)
        return state->results_at;
    const CallPrice *price = next_price(self, number);
    if (price->overlap_ns > 0)
        return *group_free_at(self, number);
    const Pim *pim = &self->workload->graph->pim;
    bool is_post = price->port_ns > 0 && call_scratch(pim, &pim->calls.at[next_call(self, number)]) >= 0;
    return MAX(state->results_at, is_post ? self->cores[self->jobs[number].core].clock.link_free_at : 0);
}

// Runs iterations of the job's next call: one, or as many as end by `until`. Returns how many.
static int run_call(Dispatcher *self, int number, double until) {
    DispatchedJob *state = &self->states[number];
    CoreClock *clock = &self->cores[self->jobs[number].core].clock;
    const CallPrice *price = next_price(self, number);
    int count = clock_runs_at_once(clock, price) ? price->iterations - state->iteration : 1;
    if (count > 1 && clock->free_at + (double)count * price->ns > until)
        count = MAX((int)((until - clock->free_at) / price->ns), 1);
    double time = clock_begin(clock, clock->free_at, price);
    if (price->port_ns > 0) {
        time = MAX(MAX(time, clock->link_free_at), self->port_free_at);
        self->port_free_at = MAX(self->port_free_at, self->now) + price->port_ns;
    }
    double end = clock_run(clock, time, price, count);
    if (price->overlap_ns > 0) {
        *group_free_at(self, number) = end;
        state->results_at = MAX(state->results_at, end);
    }
    state->iteration += count;
    if (state->iteration == price->iterations) {
        state->iteration = 0;
        state->call++;
    }
    return count;
}

// A job that goes on where it was interrupted, with nothing in between, stays one turn.
static void record_turn(Dispatcher *self, int number, int iterations) {
    DispatchedCore *core = &self->cores[self->jobs[number].core];
    Turns *turns = &self->schedule->turns;
    if (core->last_turn < 0 || turns->at[core->last_turn].job != number)
        core->last_turn = PUSH(self->arena, *turns, (Turn){number, 0});
    Turn *turn = &turns->at[core->last_turn];
    turn->iterations =
        self->states[number].call < self->jobs[number].calls ? turn->iterations + iterations : 0;
}

// Runs the job until it must wait, or until a partner in a send could have waited long enough.
static void run_work(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    DispatchedJob *state = &self->states[number];
    DispatchedCore *core = &self->cores[job->core];
    const double *time = &core->clock.free_at;
    double until = self->now + self->policy.partner_wait_ns;
    int iterations = 0;
    start(self, number, self->now);
    while (state->call < job->calls && resumption(self, number) <= *time &&
           (*time == self->now || *time + next_price(self, number)->ns <= until))
        iterations += run_call(self, number, until);
    if (iterations)
        record_turn(self, number, iterations);
    double resumes = MAX(resumption(self, number), *time);
    bool ends_now = state->call == job->calls && resumes == *time;
    wake_when_free(self, job->core, ends_now ? number : NO_JOB);
    if (ends_now || resumes > *time)
        dequeue(&core->work, queued(self, number));
    if (resumes > *time)
        wakeups_push(self->arena, &self->wakeups, (Wakeup){resumes, number, job->core});
}

// ---- Choosing work

static double top_priority(const DispatchedCore *core) {
    return core->work.count ? LAST(core->work).priority : -INFINITY;
}

// The most urgent send that is worth waiting for, or NO_JOB. A core that has other work waits long only for a
// send that is much more urgent than that work. A send also waits if its receiver has much more urgent work.
static int pick_send(Dispatcher *self, int number) {
    const DispatchedCore *core = &self->cores[number];
    double short_wait = self->policy.partner_wait_ns, own = top_priority(core);
    // During a long job, sends to busy cores must not hide one that an idle core is waiting for.
    int considered = !core->work.count ? 4 * SENDS_CONSIDERED
                     : self->workload->prices[LAST(core->work).job].ns > LONG_JOB * short_wait
                         ? SENDS_CONSIDERED_IN_LONG_JOB
                         : SENDS_CONSIDERED;
    for (int i = 1; i <= MIN(core->sends.count, considered); i++) {
        QueuedJob send = core->sends.at[core->sends.count - i];
        const Job *job = &self->jobs[send.job];
        const CoreClock *partner = &self->cores[job->core == number ? job->sender : job->core].clock;
        if (partner->free_at > self->now + short_wait && !core->work.count)
            continue; // the partner will find this core idle
        double both_free = MAX(partner->free_at, MAX(partner->link_free_at, core->clock.link_free_at));
        double wait = clock_next_issue(partner, both_free) - self->now;
        bool is_urgent =
            send.priority - own > URGENT_SEND_LEAD * wait && wait < LONGEST_PARTNER_WAIT * short_wait;
        bool is_deferred =
            send.priority + DEFERRED_SEND_LAG * short_wait < top_priority(&self->cores[job->core]);
        if ((wait > short_wait && !is_urgent && core->work.count) || is_deferred)
            continue;
        if (!hold_at_gate(self, send.job))
            return send.job;
        i--;
    }
    return NO_JOB;
}

// Behind a running mvmul only a few instructions can issue, and another mvmul makes the most of those.
static int pick_overlapping_mvmul(Dispatcher *self, const DispatchedCore *core) {
    if (clock_drained(&core->clock) <= self->now)
        return NO_JOB;
    for (int i = 1; i <= MIN(core->work.count, MVMULS_CONSIDERED); i++) {
        int job = core->work.at[core->work.count - i].job;
        if (next_price(self, job)->overlap_ns > 0 && resumption(self, job) <= self->now &&
            may_start(self, job))
            return job;
    }
    return NO_JOB;
}

static void serve(Dispatcher *self, int number) {
    DispatchedCore *core = &self->cores[number];
    while (core->work.count && hold_at_gate(self, LAST(core->work).job))
        continue;
    core->clock.free_at = clock_next_issue(&core->clock, self->now);
    if (core->clock.free_at > self->now) {
        wake_when_free(self, number, NO_JOB);
        return;
    }
    int mvmul = pick_overlapping_mvmul(self, core), send = mvmul == NO_JOB ? pick_send(self, number) : NO_JOB;
    if (mvmul != NO_JOB)
        run_work(self, mvmul);
    else if (send != NO_JOB)
        run_send(self, send);
    else if (core->work.count)
        run_work(self, LAST(core->work).job);
    else
        core->is_idle = true;
}

// All jobs that wait for one group wake at once, and their core must choose among all of them.
static bool another_job_wakes_now(const Dispatcher *self) {
    return self->wakeups.count && self->wakeups.at->time == self->now && self->wakeups.at->job != NO_JOB;
}

// ---- Setting out

// The cores that begin with a load do so in the order of its priority.
static void delay_opening_loads(Dispatcher *self) {
    const JobGraph *graph = self->workload->graph;
    Ranking loads = {0};
    for (int job = 0; job < graph->jobs.count; job++)
        if (!same_round(&self->jobs[job]).count && next_price(self, job)->port_ns > 0)
            PUSH(self->arena, loads, (Ranked){-self->policy.priorities[job], job});
    sort_ranking(loads);
    bool *is_delayed = NEW(self->arena, bool, self->workload->cores);
    int delayed = 0;
    EACH (load, loads) {
        int core = self->jobs[load->item].core;
        if (!is_delayed[core])
            self->cores[core].clock.free_at += opening_load_delay(delayed++) * cycle_ns(&graph->pim.chip);
        is_delayed[core] = true;
    }
}

Schedule *dispatch_jobs(Arena *arena, const Workload *workload, const JobMemory *memory,
                        DispatchPolicy policy) {
    const JobGraph *graph = workload->graph;
    Schedule *schedule = schedule_new(arena, workload);
    Arena *scratch = arena_new(arena);
    Dispatcher self = {.arena = scratch,
                       .workload = workload,
                       .jobs = graph->jobs.at,
                       .policy = policy,
                       .schedule = schedule,
                       .cores = NEW(scratch, DispatchedCore, workload->cores),
                       .states = NEW(scratch, DispatchedJob, graph->jobs.count),
                       .ledger = ledger_new(scratch, memory),
                       .groups_free_at = NEW(scratch, double, graph->pim.groups.count)};
    for (int core = 0; core < workload->cores; core++)
        self.cores[core] =
            (DispatchedCore){.clock = clock_new(scratch, &graph->pim.chip), .is_idle = true, .last_turn = -1};
    delay_opening_loads(&self);
    for (int job = graph->jobs.count - 1; job >= 0; job--) {
        self.states[job].unmet = same_round(&self.jobs[job]).count;
        self.states[job].first_held = NO_JOB;
        if (!self.states[job].unmet)
            make_ready(&self, job);
    }
    while (self.wakeups.count) {
        Wakeup wakeup = wakeups_pop(&self.wakeups);
        self.now = wakeup.time;
        if (wakeup.job != NO_JOB)
            finish_or_resume(&self, wakeup.job);
        if (self.cores[wakeup.core].clock.free_at != self.now || self.cores[wakeup.core].is_idle)
            continue;
        if (wakeup.job != NO_JOB && another_job_wakes_now(&self))
            wake_when_free(&self, wakeup.core, NO_JOB);
        else
            serve(&self, wakeup.core);
    }
    assert(self.finished == graph->jobs.count);
    schedule->memory.peak_bytes = self.ledger.peak;
    arena_free(scratch);
    return schedule;
}
