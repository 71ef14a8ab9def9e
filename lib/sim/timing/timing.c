// Sets up a timed run, and sums what its cores did.
#include "sim/deadlock.h"
#include "sim/progress.h"
#include "sim/timing/local_costs.h"

#include <math.h>

const char *const activity_names[] = {"matrix", "vector", "transfer", "scalar", "waiting"};

// Fetch and decode come before the first issue.
enum { FILL_CYCLES = 2 };

double usage_pj(const Usage *usage) {
    double sum = 0;
    for (int account = 0; account < ENERGY_COUNT; account++)
        sum += usage->pj[account];
    return sum;
}

// pimsim-nn knows of absent cores only in the single-file form.
static bool draws_power(const TimedRun *run, const CoreProgram *core) {
    return !core->absent || (run->options.as_pimsim_nn && run->program->directory);
}

static void start_core(TimedRun *run, const CoreProgram *program, int id) {
    const Chip *chip = run->chip;
    TimedCore *core = &run->cores[id];
    *core = (TimedCore){.run = run, .program = program, .usage = &run->timing->cores[id], .id = id};
    if (draws_power(run, program))
        charge(core, NO_LAYER, ENERGY_CONTROL,
               chip->period * (chip->register_read_mw + chip->register_write_mw));
    if (!program->length)
        return;
    core->last_edge = FILL_CYCLES * run->period;
    core->next_edge = core->last_edge + run->period;
    core->entries = NEW(run->arena, RobEntry, run->ring_mask + 1);
    core->micro_ops = NEW(run->arena, MicroOp, chip->rob_size);
    core->group_free = NEW(run->arena, Time, program->groups.count);
    PUSH(run->arena, run->runnable, core);
}

// Times are summed over the cores, and the sums must not overflow.
static Time longest_run(int cores) {
    return MIN(MAX_TIME - 1, INT64_MAX / 2 / cores);
}

static _Noreturn void die_too_long(int cores) {
    die("the run lasts longer than the limit of %.0f simulated seconds", ns_of(longest_run(cores)) / 1e9);
}

// In a window, cores may still wait for others that have reached its end.
static void require_progress(const TimedRun *run, int count) {
    BlockedCore *blocked = NEW(run->arena, BlockedCore, count);
    bool any_at_limit = run->events.count;
    for (int id = 0; id < count; id++) {
        const TimedCore *core = &run->cores[id];
        const Instruction *instruction = core->awaits_transfer ? core->transfer->instruction : NULL;
        if (instruction && opcode_forms[instruction->op] == FORM_GLOBAL)
            instruction = NULL;
        blocked[id] =
            (BlockedCore){id, instruction ? (int)(instruction - core->program->code) : 0, instruction};
        any_at_limit |= core->at_time_limit;
    }
    if (any_at_limit && !run->timing->windowed)
        die_too_long(count);
    require_no_deadlock(run->arena, blocked, count, any_at_limit);
}

static bool any_core_blocked(const TimedRun *run) {
    for (int id = 0; id < run->program->cores.count; id++)
        if (run->cores[id].awaits_transfer)
            return true;
    return false;
}

// As in pimsim-nn, a round counts once its last instruction is next to be fetched.
static int64_t rounds_in_window(const TimedCore *core) {
    int64_t moved = core->usage->instructions, length = core->program->length;
    return !moved ? 0 : length > FILL_CYCLES ? (moved + FILL_CYCLES + 1) / length : moved / length;
}

// A window cuts the last rounds short, so only those that the slowest core has ended are whole.
static void count_whole_rounds(const TimedRun *run, Timing *timing) {
    const TimedCore *slowest = NULL;
    for (const TimedCore *core = run->cores; core < run->cores + run->program->cores.count; core++)
        if (core->program->length &&
            (!slowest || core->round < slowest->round ||
             (core->round == slowest->round && core->round_start > slowest->round_start)))
            slowest = core;
    bool is_cut = timing->windowed && slowest;
    timing->whole_rounds = is_cut ? slowest->round : timing->rounds;
    timing->whole_rounds_end = is_cut ? slowest->round_start : timing->latency;
}

static void sum_up(TimedRun *run, const Program *program) {
    Timing *timing = run->timing;
    int loaded = 0;
    int64_t rounds = INT64_MAX;
    for (TimedCore *core = run->cores; core < run->cores + program->cores.count; core++) {
        Usage *usage = core->usage;
        loaded += draws_power(run, core->program);
        if (core->program->length) {
            usage->instructions = core->round * core->program->length + core->next;
            rounds = MIN(rounds, rounds_in_window(core));
        }
        timing->total.finish = MAX(timing->total.finish, usage->finish);
        timing->total.instructions += usage->instructions;
        for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
            timing->total.time[activity] += usage->time[activity];
        for (int account = 0; account < ENERGY_COUNT; account++)
            timing->total.pj[account] += usage->pj[account];
    }
    for (int layer = NO_LAYER; layer < program->layers.count; layer++)
        timing->layers[layer].start = MIN(timing->layers[layer].start, timing->layers[layer].finish);
    if (timing->windowed)
        timing->rounds = rounds == INT64_MAX ? 0 : rounds;
    else
        timing->latency = timing->total.finish;
    count_whole_rounds(run, timing);
    timing->total.pj[ENERGY_STATIC] = static_mw(run->chip, loaded) * ns_of(timing->latency);
}

Timing *time_program(Arena *arena, const Program *program, TimingOptions options) {
    int count = program->cores.count;
    Timing *timing = NEW(arena, Timing, 1);
    timing->windowed = !options.rounds;
    timing->cores = NEW(arena, Usage, count);
    timing->link_busy = NEW(arena, Time, count);
    timing->layers = NEW(arena, Usage, program->layers.count + 1) + 1;
    for (int layer = NO_LAYER; layer < program->layers.count; layer++)
        timing->layers[layer].start = NEVER;

    Chip chip = *program->chip;
    if (options.as_pimsim_nn)
        chip_follow_pimsim_nn(&chip);
    TimedRun run = {
        .arena = arena_new(arena), .program = program, .chip = &chip, .options = options, .timing = timing};
    run.period = time_of(chip.period);
    Time time_limit = timing->windowed ? time_of(chip.window_ms * 1e6) : longest_run(count);
    run.time_limit = time_limit;
    if (time_limit > longest_run(count))
        die_too_long(count);
    run.counts_control =
        !options.latency_only && (chip.fetch_mw || chip.decode_mw || chip.offset_mw ||
                                  chip.register_read_mw || chip.register_write_mw || chip.scalar_mw);
    run.is_serial = chip.rob_size == 1;
    while ((int)run.ring_mask < chip.rob_size - 1)
        run.ring_mask = 2 * run.ring_mask + 1;
    for (int bits = 0; bits <= MAX_ELEMENT_BITS; bits++)
        run.products[bits] = work_matrix(&chip, bits);
    run.cores = NEW(run.arena, TimedCore, count);
    for (int id = count - 1; id >= 0; id--)
        start_core(&run, &program->cores.at[id], id);

    if (run.is_serial && !options.on_span)
        run.local_costs = local_costs_new(&run);
    run.steady = steady_new(&run);
    run_events(&run);
    progress_clear();
    if (options.latency_only && any_core_blocked(&run)) {
        arena_free(run.arena);
        return NULL;
    }
    require_progress(&run, count);
    for (TimedCore *core = run.cores; core < run.cores + count; core++) {
        core_drain(core);
        core->usage->finish = MAX(core->retired, core->last_edge);
    }
    steady_restore(&run);
    timing->latency = time_limit;
    timing->rounds = options.rounds;
    sum_up(&run, program);
    arena_free(run.arena);
    return timing;
}

// The first of many rounds is no measure of one alone, because the second competes with it for the ports.
// One round alone can deadlock where many do not, if a core relies on what another sends in a later round.
static double time_alone(Arena *arena, const Program *program, const Timing *known, int rounds,
                         bool as_pimsim_nn) {
    const Timing *alone = known->whole_rounds ? known : NULL;
    if (alone && (known->windowed || known->rounds != rounds))
        alone = time_program(
            arena, program,
            (TimingOptions){.rounds = rounds, .as_pimsim_nn = as_pimsim_nn, .latency_only = true});
    return alone ? (double)alone->latency : NAN;
}

SampleTiming time_sample(Arena *arena, const Program *program, const Timing *timing, bool as_pimsim_nn) {
    double first = time_alone(arena, program, timing, 1, as_pimsim_nn);
    SampleTiming sample = {
        program->delay ? time_alone(arena, program, timing, 1 + program->delay, as_pimsim_nn) : first, NAN};
    if (timing->whole_rounds > 1)
        sample.interval = ((double)timing->whole_rounds_end - first) / (double)(timing->whole_rounds - 1);
    return sample;
}
