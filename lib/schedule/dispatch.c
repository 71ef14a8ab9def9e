// A scheduler that moves through time. No core idles while it has work, so there are no gaps to fill
// later, and a transfer can come between any two steps of the work on either of its cores.
#include "memory/ledger.h"
#include "schedule/queues.h"
#include "schedule/schedule.h"

#include "base/ranked.h"

#include <assert.h>
#include <math.h>

// Jobs in the policy's order, if it has a budget.
typedef struct {
    Ints jobs;
    int first; // no job before it is still to start
} Sequence;

typedef struct {
    double free_at, link_free_at;
    Queue work, transfers; // that are ready; a transfer is queued on both of its cores
    Queue parked;          // ready but for memory, the first in the policy's order last
    Sequence in_order;     // its own jobs
    int last_slot;         // plus one
    double slot_start;
    bool asleep;
    double *retirements; // with a larger reorder buffer: when each entry is free, as a ring
    int oldest;
} Core;

typedef struct {
    int needs, call, step; // still unmet; and the next to run
    bool started;
    double results_at; // of its mvmuls so far
} Progress;

typedef struct {
    Arena *arena;
    const JobGraph *graph;
    const Job *jobs;
    Policy policy;
    Schedule *schedule;
    Core *cores;
    Progress *progress;
    Ledger ledger;
    Sequence in_order;
    Events events;
    double now, port_free_at;
    double *groups_free_at;
    int rob_size, finished;
} Dispatcher;

static void wake(Dispatcher *self, int number) {
    Core *core = &self->cores[number];
    if (!core->asleep)
        return;
    core->asleep = false;
    core->free_at = MAX(core->free_at, self->now);
    post_event(self->arena, &self->events, (Event){core->free_at, -1 - number});
}

// `subject` is that of the event at which the core is served again: its own, or a job's that ends then.
static void occupy(Dispatcher *self, int number, double until, int subject) {
    self->cores[number].free_at = until;
    self->cores[number].asleep = false;
    post_event(self->arena, &self->events, (Event){until, subject});
}

static Entry entry_of(const Dispatcher *self, int job) {
    return (Entry){self->policy.urgency[job], job};
}

static void make_ready(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    Core *core = &self->cores[job->core];
    enqueue(self->arena, job->peer == NO_CORE ? &core->work : &core->transfers, entry_of(self, number));
    wake(self, job->core);
    if (job->peer != NO_CORE)
        enqueue(self->arena, &self->cores[job->peer].transfers, entry_of(self, number));
}

static void withdraw(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    Core *core = &self->cores[job->core];
    dequeue(job->peer == NO_CORE ? &core->work : &core->transfers, entry_of(self, number));
    if (job->peer != NO_CORE)
        dequeue(&self->cores[job->peer].transfers, entry_of(self, number));
}

static int first_open(const Dispatcher *self, Sequence *sequence) {
    while (sequence->first < sequence->jobs.count &&
           self->progress[sequence->jobs.at[sequence->first]].started)
        sequence->first++;
    return sequence->first < sequence->jobs.count ? sequence->jobs.at[sequence->first] : -1;
}

// The chip's first job in the policy's order may always start, so the chip never stalls.
static bool has_room(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    if (!self->policy.budget || self->progress[number].started)
        return true;
    int64_t growth = ledger_growth(&self->ledger, job), held = self->ledger.held[job->core] + growth;
    return growth <= 0 || held <= self->policy.budget || first_open(self, &self->in_order) == number ||
           (held <= 3 * self->policy.budget / 2 &&
            first_open(self, &self->cores[job->core].in_order) == number);
}

static bool park_unless_room(Dispatcher *self, int number) {
    if (has_room(self, number))
        return false;
    withdraw(self, number);
    enqueue(self->arena, &self->cores[self->jobs[number].core].parked,
            (Entry){-(float)self->policy.order[number], number});
    if (self->jobs[number].peer != NO_CORE) {
        wake(self, self->jobs[number].core);
        wake(self, self->jobs[number].peer);
    }
    return true;
}

static void unpark(Dispatcher *self, int core) {
    Queue *parked = &self->cores[core].parked;
    if (parked->count && has_room(self, LAST(*parked).job))
        make_ready(self, parked->at[--parked->count].job);
}

static void start(Dispatcher *self, int number, double time) {
    if (self->progress[number].started)
        return;
    self->progress[number].started = true;
    self->schedule->start[number] = (float)time;
    ledger_start(&self->ledger, &self->jobs[number]);
}

static void finish_or_resume(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    if (job->peer == NO_CORE && self->progress[number].call < job->calls) {
        make_ready(self, number);
        return;
    }
    self->finished++;
    self->schedule->finish[number] = (float)self->now;
    self->schedule->ns = self->now;
    ledger_finish(&self->ledger, job);
    for (int i = self->graph->first_user[number]; i < self->graph->first_user[number + 1]; i++)
        if (!--self->progress[self->graph->users[i]].needs)
            make_ready(self, self->graph->users[i]);
    unpark(self, job->core);
    if (job->peer != NO_CORE)
        unpark(self, job->peer);
}

// When the core can issue one more instruction. Entries retire in order, so a running mvmul holds up
// those behind it.
static double next_issue(const Core *core, double time) {
    return core->retirements ? MAX(time, core->retirements[core->oldest]) : time;
}

static void issue(const Dispatcher *self, Core *core, double end) {
    if (!core->retirements)
        return;
    double before = core->retirements[(core->oldest + self->rob_size - 1) % self->rob_size];
    core->retirements[core->oldest] = MAX(end, before);
    core->oldest = (core->oldest + 1) % self->rob_size;
}

// Returns when the last of a step's instructions can issue.
static double issue_all_but_one(const Dispatcher *self, Core *core, double time, int entries) {
    for (int i = 1; i < MIN(entries, self->rob_size + 1) && core->retirements; i++)
        issue(self, core, time = next_issue(core, time));
    return entries ? next_issue(core, time) : time;
}

static void run_transfer(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    Core *to = &self->cores[job->core], *from = &self->cores[job->peer];
    double time =
        MAX(MAX(self->now, MAX(to->free_at, from->free_at)), MAX(to->link_free_at, from->link_free_at));
    int entries = self->graph->workload->paces.at[job->first_call].entries;
    time = issue_all_but_one(self, to, issue_all_but_one(self, from, time, entries), entries);
    withdraw(self, number);
    start(self, number, time);
    from->link_free_at = time + job->link_ns;
    to->last_slot = from->last_slot =
        1 + PUSH(self->arena, self->schedule->slots, (Slot){number, 0, job->ns, job->ns});
    issue(self, to, time + job->ns);
    issue(self, from, time + job->peer_ns);
    occupy(self, job->core, time + job->ns, number);
    occupy(self, job->peer, time + job->peer_ns, -1 - job->peer);
}

static const Pace *next_pace(const Dispatcher *self, int number) {
    return &self->graph->workload->paces.at[self->jobs[number].first_call + self->progress[number].call];
}

static double *group_free_at(const Dispatcher *self, int number) {
    const Call *call =
        &self->graph->workload->pim.calls.at[self->jobs[number].first_call + self->progress[number].call];
    return &self->groups_free_at[call->group];
}

// An mvmul waits for its group, and anything else for the job's mvmuls.
static double resumption(const Dispatcher *self, int number) {
    bool is_done = self->progress[number].call == self->jobs[number].calls;
    return !is_done && next_pace(self, number)->unattended_ns > 0 ? *group_free_at(self, number)
                                                                  : self->progress[number].results_at;
}

// Runs steps of the job's next call from `time`: one, or as many as end by `until`. Returns how many.
static int run_call(Dispatcher *self, int number, double *time, double until) {
    Progress *progress = &self->progress[number];
    Core *core = &self->cores[self->jobs[number].core];
    const Pace *pace = next_pace(self, number);
    int count = pace->port_ns > 0 || core->retirements ? 1 : pace->steps - progress->step;
    if (count > 1 && *time + (double)count * pace->ns > until)
        count = MAX((int)((until - *time) / pace->ns), 1);
    *time = issue_all_but_one(self, core, *time, pace->entries);
    if (pace->port_ns > 0) {
        *time = MAX(*time, self->port_free_at);
        self->port_free_at = MAX(self->port_free_at, self->now) + pace->port_ns;
    }
    *time += (double)count * pace->ns;
    if (pace->entries)
        issue(self, core, *time);
    if (pace->unattended_ns > 0) {
        *group_free_at(self, number) = *time;
        progress->results_at = MAX(progress->results_at, *time);
        *time -= pace->unattended_ns;
    }
    progress->step = (progress->step + count) % pace->steps;
    progress->call += !progress->step;
    return count;
}

// Runs the job until it has held the core long enough for others to want a turn, or must wait.
static void run_steps(Dispatcher *self, int number) {
    const Job *job = &self->jobs[number];
    Progress *progress = &self->progress[number];
    Core *core = &self->cores[job->core];
    double time = self->now, until = time + self->policy.partner_wait;
    int steps = 0;
    start(self, number, time);
    while (progress->call < job->calls && resumption(self, number) <= time &&
           (time == self->now || time + next_pace(self, number)->ns <= until))
        steps += run_call(self, number, &time, until);
    if (steps && (!core->last_slot || self->schedule->slots.at[core->last_slot - 1].job != number)) {
        core->last_slot = 1 + PUSH(self->arena, self->schedule->slots, (Slot){.job = number});
        core->slot_start = self->now;
    }
    double resumes = MAX(resumption(self, number), time);
    if (steps) {
        Slot *slot = &self->schedule->slots.at[core->last_slot - 1];
        *slot = (Slot){number, progress->call < job->calls ? slot->steps + steps : 0,
                       (float)(time - core->slot_start), (float)(resumes - core->slot_start)};
    }
    bool ends_now = progress->call == job->calls && resumes == time;
    occupy(self, job->core, time, ends_now ? number : -1 - job->core);
    if (ends_now || resumes > time)
        dequeue(&core->work, entry_of(self, number));
    if (resumes > time)
        post_event(self->arena, &self->events, (Event){resumes, number});
}

static double top_urgency(const Core *core) {
    return core->work.count ? LAST(core->work).urgency : -INFINITY;
}

// The most urgent transfer that is worth its wait, or -1. A core waits beyond its partner_wait, up to
// LONGEST_WAIT times, only for what is more urgent than its own work by URGENT times the wait. A
// receiver puts off what is less urgent than its own work by DEFERRED times its partner_wait.
static int pick_transfer(Dispatcher *self, int number) {
    enum { CONSIDERED = 12, LONGEST_WAIT = 8, URGENT = 30, DEFERRED = 30 };
    const Core *core = &self->cores[number];
    double partner_wait = self->policy.partner_wait, own = top_urgency(core);
    for (int i = 1; i <= MIN(core->transfers.count, core->work.count ? CONSIDERED : 4 * CONSIDERED); i++) {
        Entry entry = core->transfers.at[core->transfers.count - i];
        const Job *job = &self->jobs[entry.job];
        const Core *partner = &self->cores[job->core == number ? job->peer : job->core];
        double wait =
            next_issue(partner, MAX(partner->free_at, MAX(partner->link_free_at, core->link_free_at))) -
            self->now;
        if (partner->free_at > self->now + partner_wait && !core->work.count)
            continue; // the partner will find this core idle
        bool is_urgent = entry.urgency - own > URGENT * wait && wait < LONGEST_WAIT * partner_wait;
        bool can_wait = entry.urgency + DEFERRED * partner_wait < top_urgency(&self->cores[job->core]);
        if ((wait > partner_wait && !is_urgent && core->work.count) || can_wait)
            continue;
        if (!park_unless_room(self, entry.job))
            return entry.job;
        i--;
    }
    return -1;
}

// Behind a running mvmul only a few instructions can issue, and another mvmul makes the most of those.
static int pick_companion(Dispatcher *self, const Core *core) {
    enum { CONSIDERED = 8 };
    if (!core->retirements ||
        core->retirements[(core->oldest + self->rob_size - 1) % self->rob_size] <= self->now)
        return -1;
    for (int i = 1; i <= MIN(core->work.count, CONSIDERED); i++) {
        int job = core->work.at[core->work.count - i].job;
        if (next_pace(self, job)->unattended_ns > 0 && resumption(self, job) <= self->now &&
            has_room(self, job))
            return job;
    }
    return -1;
}

static void serve(Dispatcher *self, int number) {
    Core *core = &self->cores[number];
    while (core->work.count && park_unless_room(self, LAST(core->work).job))
        continue;
    if (next_issue(core, self->now) > self->now) {
        occupy(self, number, next_issue(core, self->now), -1 - number);
        return;
    }
    int companion = pick_companion(self, core), transfer = companion < 0 ? pick_transfer(self, number) : -1;
    if (companion >= 0)
        run_steps(self, companion);
    else if (transfer >= 0)
        run_transfer(self, transfer);
    else if (core->work.count)
        run_steps(self, LAST(core->work).job);
    else
        core->asleep = true;
    unpark(self, number);
    if (first_open(self, &self->in_order) >= 0)
        unpark(self, self->jobs[first_open(self, &self->in_order)].core);
}

// Cores that begin by loading start a cycle apart, the most urgent first, as pimemit will have them.
static void stagger_loads(Dispatcher *self) {
    const Workload *workload = self->graph->workload;
    Ranking loads = {0};
    for (int job = 0; job < workload->jobs.count; job++)
        if (!self->jobs[job].needs && workload->paces.at[self->jobs[job].first_call].port_ns > 0)
            PUSH(self->arena, loads, (Ranked){-self->policy.urgency[job], job});
    sort_ranking(loads);
    bool *is_staggered = NEW(self->arena, bool, self->graph->cores);
    int cycles = 0;
    EACH (load, loads) {
        int core = self->jobs[load->item].core;
        if (!is_staggered[core])
            self->cores[core].free_at += cycles++ * cycle_ns(&workload->pim.chip);
        is_staggered[core] = true;
    }
}

Schedule *dispatch_jobs(Arena *arena, const JobGraph *graph, Policy policy) {
    const Workload *workload = graph->workload;
    int count = workload->jobs.count;
    Schedule *schedule = NEW(arena, Schedule, 1);
    *schedule = (Schedule){.start = NEW(arena, float, count), .finish = NEW(arena, float, count)};
    RESERVE(arena, schedule->slots, count); // in the caller's arena from the start
    Arena *scratch = arena_new(arena);
    Dispatcher self = {.arena = scratch,
                       .graph = graph,
                       .jobs = workload->jobs.at,
                       .policy = policy,
                       .schedule = schedule,
                       .cores = NEW(scratch, Core, graph->cores),
                       .progress = NEW(scratch, Progress, count),
                       .ledger = ledger_new(scratch, workload, graph->cores),
                       .groups_free_at = NEW(scratch, double, workload->pim.groups.count),
                       .rob_size = workload->pim.chip.rob_size};
    for (int core = 0; core < graph->cores; core++)
        self.cores[core] =
            (Core){.free_at = policy.release ? policy.release[core] : 0,
                   .asleep = true,
                   .retirements = self.rob_size > 1 ? NEW(scratch, double, self.rob_size) : NULL};
    int *by_order = NEW(scratch, int, policy.budget ? count : 0);
    for (int job = 0; job < count && policy.budget; job++)
        by_order[policy.order[job]] = job;
    for (int i = 0; i < count && policy.budget; i++)
        PUSH(scratch, self.cores[self.jobs[by_order[i]].core].in_order.jobs, by_order[i]);
    self.in_order.jobs = (Ints){by_order, policy.budget ? count : 0, 0};
    stagger_loads(&self);
    for (int job = count - 1; job >= 0; job--)
        if (!(self.progress[job].needs = self.jobs[job].needs))
            make_ready(&self, job);
    while (self.events.count) {
        Event event = next_event(&self.events);
        self.now = event.time;
        if (event.subject >= 0)
            finish_or_resume(&self, event.subject);
        int core = event.subject < 0 ? -1 - event.subject : self.jobs[event.subject].core;
        if (self.cores[core].free_at == event.time && !self.cores[core].asleep)
            serve(&self, core);
    }
    assert(self.finished == count);
    schedule->peak = self.ledger.peak;
    arena_free(scratch);
    return schedule;
}
