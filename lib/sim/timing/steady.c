// Skips the rounds of a steady state without changing the results.
//
// What happens next depends only on the chip's state, with all times taken relative to the present. So if
// that state equals the one of some rounds ago, the same period repeats for as long as rounds remain. The run
// drops as many whole periods as fit, simulates the rest, and adds the dropped periods' time and energy at
// the end.
#include "sim/timing/state.h"

// The search gives up after this many rounds, so that an irregular run does not keep paying for it.
enum { MAX_CHECKS = 1024 };

typedef struct {
    uint64_t hash;
    Time origin;         // the reference core's present; times are hashed relative to it
    Time latest;         // the greatest time in the state
    int64_t first_round; // the reference core's; rounds are hashed relative to it
    int64_t last_round;  // the greatest of any core
} Fingerprint;

typedef struct SteadyState {
    const TimedCore *reference; // the state is checked once in each of its rounds
    int64_t checked_round, checks;
    Fingerprint earlier;
    Timing then, now; // what had been spent at the two ends of the period
    int64_t periods, period_rounds;
    Time period_time;
} SteadyState;

static void mix(Fingerprint *print, int64_t value) {
    print->hash ^= value;
    print->hash = random_next(&print->hash);
}

// 0 marks a resource that was never used and NEVER an unknown time, so neither moves with the origin.
static void mix_time(Fingerprint *print, Time time) {
    bool is_real = time && time < NEVER;
    mix(print, is_real ? time - print->origin : time + NEVER);
    print->latest = MAX(print->latest, is_real ? time : 0);
}

static void mix_timestamp(Fingerprint *print, Timestamp when) {
    mix_time(print, time_at(when));
    mix(print, when % DELTAS);
}

static void mix_entry(Fingerprint *print, const RobEntry *entry) {
    mix(print, entry ? (intptr_t)entry->instruction : 0);
    mix_time(print, entry ? entry->issued : 0);
}

static void mix_core(Fingerprint *print, const TimedCore *core) {
    const int64_t counts[] = {core->next,
                              core->layer_end,
                              core->round - print->first_round,
                              core->stalled,
                              core->decoded,
                              core->awaits_transfer,
                              core->newest - core->oldest,
                              core->decoded ? core->checked - core->oldest : 0,
                              core->scalars.input_bits,
                              core->scalars.output_bits,
                              core->control.read_address,
                              core->control.written_register,
                              core->control.written_value,
                              core->control.write_coincides};
    const Time times[] = {core->next_edge,     core->last_edge, core->retired,     core->vector_free,
                          core->transfer_free, core->slot_free, core->last_commit, core->port_free,
                          core->link_free,     core->arrival};
    for (int i = 0; i < LENGTH(counts); i++)
        mix(print, counts[i]);
    for (int i = 0; i < LENGTH(times); i++)
        mix_time(print, times[i]);
    for (int i = 0; i < core->program->groups.count; i++)
        mix_time(print, core->group_free[i]);
    for (int i = 0; i < EVENT_COUNT; i++)
        mix(print, core->signals[i]);
    for (int i = 0; i < REGISTER_COUNT; i++)
        mix(print, core->scalars.registers[i]);
    for (int i = 0; i < LENGTH(core->control.read_values); i++)
        mix(print, (int64_t)core->control.read_values[i]);
    mix_timestamp(print, core->resume_at);
    mix_entry(print, core->in_slot);
    mix_entry(print, core->awaits_transfer ? core->transfer : NULL);
    for (unsigned position = core->oldest; position != core->newest + core->decoded; position++) {
        const RobEntry *entry = entry_at(core, position);
        const LocalOperands *operands = &entry->operands;
        const int64_t fields[] = {entry->input_bits,      entry->result_bytes,    entry->waited,
                                  operands->result.start, operands->result.end,   operands->first.start,
                                  operands->first.end,    operands->second.start, operands->second.end};
        for (int i = 0; i < LENGTH(fields); i++)
            mix(print, fields[i]);
        mix_entry(print, entry);
        mix_time(print, entry->done);
    }
    for (int i = 0; i < core->micro_op_count; i++) {
        mix_timestamp(print, core->micro_ops[i].when);
        mix_entry(print, core->micro_ops[i].entry);
        mix(print, core->micro_ops[i].kind);
    }
    print->last_round = MAX(print->last_round, core->round);
    print->latest = core->at_time_limit ? NEVER : print->latest;
}

static Fingerprint fingerprint(const TimedRun *run, const TimedCore *reference) {
    Fingerprint print = {.origin = reference->last_edge, .first_round = reference->round};
    uint64_t sum = 0; // the order within the heap does not matter
    EACH (event, run->events) {
        print.hash = (uint64_t)event->core << 16 | event->kind << 8 | event->event_register;
        mix_timestamp(&print, event->when);
        mix_time(&print, event->sent);
        sum += print.hash;
    }
    print.hash = sum;
    mix_time(&print, run->global_free);
    for (int id = 0; id < run->program->cores.count; id++)
        if (run->cores[id].program->length)
            mix_core(&print, &run->cores[id]);
    return print;
}

static Timing snapshot(const TimedRun *run) {
    Timing copy = *run->timing;
    size_t cores = run->program->cores.count, layers = run->program->layers.count + 1;
    copy.cores = arena_copy(run->arena, copy.cores, cores * sizeof(Usage));
    copy.link_busy = arena_copy(run->arena, copy.link_busy, cores * sizeof(Time));
    copy.layers = (Usage *)arena_copy(run->arena, copy.layers - 1, layers * sizeof(Usage)) + 1;
    return copy;
}

SteadyState *steady_new(TimedRun *run) {
    SteadyState *steady = NEW(run->arena, SteadyState, 1);
    if (!run->options.on_span && run->runnable.count)
        steady->reference = run->runnable.at[0];
    return steady;
}

// This is Brent's cycle detection: the state to compare with is replaced after 1, 2, 4, 8 and so on checks.
void steady_check(TimedRun *run) {
    SteadyState *steady = run->steady;
    if (!steady->reference || steady->reference->round == steady->checked_round)
        return;
    steady->checked_round = steady->reference->round;
    Fingerprint print = fingerprint(run, steady->reference);
    if (!steady->checks++ || print.hash != steady->earlier.hash) {
        if (!(steady->checks & (steady->checks - 1))) {
            steady->earlier = print;
            steady->then = snapshot(run);
        }
        steady->reference = steady->checks < MAX_CHECKS ? steady->reference : NULL;
        return;
    }
    steady->reference = NULL;
    steady->now = snapshot(run);
    steady->period_rounds = print.first_round - steady->earlier.first_round;
    steady->period_time = print.origin - steady->earlier.origin;
    steady->periods = MAX(run->time_limit - 1 - print.latest, 0) / steady->period_time;
    if (run->options.rounds) {
        steady->periods =
            MIN(steady->periods, (run->options.rounds - 1 - print.last_round) / steady->period_rounds);
        run->options.rounds -= (int)(steady->periods * steady->period_rounds);
    }
    run->time_limit -= steady->periods * steady->period_time;
}

static void add_periods(const SteadyState *steady, Usage *usage, const Usage *then, const Usage *now) {
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        usage->time[activity] += steady->periods * (now->time[activity] - then->time[activity]);
    for (int component = 0; component < ENERGY_COUNT; component++)
        usage->pj[component] += (double)steady->periods * (now->pj[component] - then->pj[component]);
    usage->instructions += steady->periods * (now->instructions - then->instructions);
    if (usage->finish)
        usage->finish += steady->periods * steady->period_time;
}

void steady_restore(TimedRun *run) {
    const SteadyState *steady = run->steady;
    const Timing *then = &steady->then, *now = &steady->now;
    Timing *timing = run->timing;
    if (!steady->periods)
        return;
    for (int id = 0; id < run->program->cores.count; id++) {
        add_periods(steady, &timing->cores[id], &then->cores[id], &now->cores[id]);
        timing->link_busy[id] += steady->periods * (now->link_busy[id] - then->link_busy[id]);
        run->cores[id].round += steady->periods * steady->period_rounds;
        run->cores[id].round_start += steady->periods * steady->period_time;
    }
    for (int layer = NO_LAYER; layer < run->program->layers.count; layer++)
        add_periods(steady, &timing->layers[layer], &then->layers[layer], &now->layers[layer]);
    timing->global_port_busy += steady->periods * (now->global_port_busy - then->global_port_busy);
    timing->widthless += steady->periods * (now->widthless - then->widthless);
}
