// Skips the rounds of a steady state, exactly.
//
// A run depends only on its state, and not on where in time that lies. So once the whole chip is as it was
// some rounds ago, only later, it will repeat that period for as long as rounds remain. The run then goes
// on with that many fewer rounds, and the periods left out are added to its results.
#include "sim/timing/clockwork.h"

// A state that has not recurred by then is taken to be irregular.
enum { MOST_CHECKS = 1024 };

typedef struct {
    uint64_t hash;
    Time origin, latest;
    int64_t first_round, last_round;
} Fingerprint;

typedef struct Steady {
    const TimedCore *pace; // the state is checked once in each of its rounds
    int64_t checked_round, checks;
    Fingerprint earlier;
    Timing then, now; // what had been spent at the two ends of the period
    int64_t periods, period_rounds;
    Time period_time;
} Steady;

static void mix(Fingerprint *print, int64_t value) {
    print->hash ^= value;
    print->hash = random_next(&print->hash);
}

// 0 is the time of what has never been used.
static void mix_time(Fingerprint *print, Time time) {
    bool is_real = time && time < NEVER;
    mix(print, is_real ? time - print->origin : time + NEVER);
    print->latest = MAX(print->latest, is_real ? time : 0);
}

static void mix_moment(Fingerprint *print, Moment when) {
    mix_time(print, time_at(when));
    mix(print, when % PHASES);
}

static void mix_entry(Fingerprint *print, const Entry *entry) {
    mix(print, entry ? (intptr_t)entry->instruction : 0);
    mix_time(print, entry ? entry->issued : 0);
}

static void mix_core(Fingerprint *print, const TimedCore *core) {
    const int64_t counts[] = {core->next,
                              core->layer_end,
                              core->round - print->first_round,
                              core->stalled,
                              core->staged,
                              core->exposed,
                              core->newest - core->oldest,
                              core->staged ? core->checked - core->oldest : 0,
                              core->scalars.input_bits,
                              core->scalars.output_bits,
                              core->control.read_address,
                              core->control.written_register,
                              core->control.written_value,
                              core->control.write_coincides};
    const Time times[] = {core->front,         core->left,      core->retired,     core->vector_free,
                          core->transfer_free, core->slot_free, core->last_commit, core->port_free,
                          core->link_free,     core->arrival};
    for (int i = 0; i < LENGTH(counts); i++)
        mix(print, counts[i]);
    for (int i = 0; i < LENGTH(times); i++)
        mix_time(print, times[i]);
    for (int i = 0; i < core->program->groups.count; i++)
        mix_time(print, core->group_free[i]);
    for (int i = 0; i < EVENT_COUNT; i++)
        mix(print, core->events[i]);
    for (int i = 0; i < REGISTER_COUNT; i++)
        mix(print, core->scalars.registers[i]);
    for (int i = 0; i < LENGTH(core->control.read_values); i++)
        mix(print, (int64_t)core->control.read_values[i]);
    mix_moment(print, core->parked);
    mix_entry(print, core->in_slot);
    mix_entry(print, core->exposed ? core->transfer : NULL);
    for (unsigned position = core->oldest; position != core->newest + core->staged; position++) {
        const Entry *entry = entry_at(core, position);
        const Operands *operands = &entry->operands;
        const int64_t fields[] = {entry->input_bits,      entry->result_bytes,    entry->waited,
                                  operands->result.start, operands->result.end,   operands->first.start,
                                  operands->first.end,    operands->second.start, operands->second.end};
        for (int i = 0; i < LENGTH(fields); i++)
            mix(print, fields[i]);
        mix_entry(print, entry);
        mix_time(print, entry->done);
    }
    for (int i = 0; i < core->step_count; i++) {
        mix_moment(print, core->steps[i].when);
        mix_entry(print, core->steps[i].entry);
        mix(print, core->steps[i].kind);
    }
    print->last_round = MAX(print->last_round, core->round);
    print->latest = core->cut_off ? NEVER : print->latest;
}

static Fingerprint fingerprint(const Clockwork *state, const TimedCore *pace) {
    Fingerprint print = {.origin = pace->left, .first_round = pace->round};
    uint64_t sum = 0; // the order within the heap does not matter
    EACH (event, state->agenda) {
        print.hash = (uint64_t)event->core << 16 | event->kind << 8 | event->event_register;
        mix_moment(&print, event->when);
        mix_time(&print, event->sent);
        sum += print.hash;
    }
    print.hash = sum;
    mix_time(&print, state->global_free);
    for (int id = 0; id < state->program->cores.count; id++)
        if (state->cores[id].program->length)
            mix_core(&print, &state->cores[id]);
    return print;
}

static Timing snapshot(const Clockwork *state) {
    Timing copy = *state->timing;
    size_t cores = state->program->cores.count, layers = state->program->layers.count + 1;
    copy.cores = arena_copy(state->arena, copy.cores, cores * sizeof(Usage));
    copy.link_busy = arena_copy(state->arena, copy.link_busy, cores * sizeof(Time));
    copy.layers = (Usage *)arena_copy(state->arena, copy.layers - 1, layers * sizeof(Usage)) + 1;
    return copy;
}

Steady *steady_new(Clockwork *state) {
    Steady *steady = NEW(state->arena, Steady, 1);
    if (!state->options.on_span && state->runnable.count)
        steady->pace = state->runnable.at[0];
    return steady;
}

// Brent's search for a cycle: the state to compare with is renewed after 1, 2, 4... checks.
void steady_check(Clockwork *state) {
    Steady *steady = state->steady;
    if (!steady->pace || steady->pace->round == steady->checked_round)
        return;
    steady->checked_round = steady->pace->round;
    Fingerprint print = fingerprint(state, steady->pace);
    if (!steady->checks++ || print.hash != steady->earlier.hash) {
        if (!(steady->checks & (steady->checks - 1))) {
            steady->earlier = print;
            steady->then = snapshot(state);
        }
        steady->pace = steady->checks < MOST_CHECKS ? steady->pace : NULL;
        return;
    }
    steady->pace = NULL;
    steady->now = snapshot(state);
    steady->period_rounds = print.first_round - steady->earlier.first_round;
    steady->period_time = print.origin - steady->earlier.origin;
    steady->periods = MAX(state->horizon - 1 - print.latest, 0) / steady->period_time;
    if (state->options.rounds) {
        steady->periods =
            MIN(steady->periods, (state->options.rounds - 1 - print.last_round) / steady->period_rounds);
        state->options.rounds -= (int)(steady->periods * steady->period_rounds);
    }
    state->horizon -= steady->periods * steady->period_time;
}

static void add_periods(const Steady *steady, Usage *usage, const Usage *then, const Usage *now) {
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        usage->time[activity] += steady->periods * (now->time[activity] - then->time[activity]);
    for (int component = 0; component < ENERGY_COUNT; component++)
        usage->pj[component] += (double)steady->periods * (now->pj[component] - then->pj[component]);
    usage->instructions += steady->periods * (now->instructions - then->instructions);
    if (usage->finish)
        usage->finish += steady->periods * steady->period_time;
}

void steady_restore(Clockwork *state) {
    const Steady *steady = state->steady;
    const Timing *then = &steady->then, *now = &steady->now;
    Timing *timing = state->timing;
    if (!steady->periods)
        return;
    for (int id = 0; id < state->program->cores.count; id++) {
        add_periods(steady, &timing->cores[id], &then->cores[id], &now->cores[id]);
        timing->link_busy[id] += steady->periods * (now->link_busy[id] - then->link_busy[id]);
        state->cores[id].round += steady->periods * steady->period_rounds;
    }
    for (int layer = NO_LAYER; layer < state->program->layers.count; layer++)
        add_periods(steady, &timing->layers[layer], &then->layers[layer], &now->layers[layer]);
    timing->global_port_busy += steady->periods * (now->global_port_busy - then->global_port_busy);
    timing->widthless += steady->periods * (now->widthless - then->widthless);
}
