// Sets up a timed run, and sums what its cores did.
#include "sim/deadlock.h"
#include "sim/progress.h"
#include "sim/timing/clockwork.h"

const char *const activity_names[] = {"matrix", "vector", "transfer", "scalar", "waiting"};
const char *const component_names[] = {"crossbar",      "dac",     "adc",     "vector", "local_memory",
                                       "global_memory", "network", "control", "static"};

// Fetch and decode come before the first issue.
enum { FILL_CYCLES = 2 };

double usage_pj(const Usage *usage) {
    double sum = 0;
    for (int component = 0; component < ENERGY_COUNT; component++)
        sum += usage->pj[component];
    return sum;
}

static void start_core(Clockwork *state, const CoreProgram *program, int id) {
    const Chip *chip = state->chip;
    TimedCore *core = &state->cores[id];
    *core =
        (TimedCore){.chip_state = state, .program = program, .usage = &state->timing->cores[id], .id = id};
    if (!program->absent)
        charge(core, NO_LAYER, ENERGY_CONTROL,
               chip->period * (chip->register_read_mw + chip->register_write_mw));
    if (!program->length)
        return;
    core->left = FILL_CYCLES * state->period;
    core->front = core->left + state->period;
    core->entries = NEW(state->arena, Entry, state->ring_mask + 1);
    core->steps = NEW(state->arena, PendingStep, chip->rob_size);
    core->group_free = NEW(state->arena, Time, program->groups.count);
    PUSH(state->arena, state->runnable, core);
}

// Times are summed over the cores, and the sums must not overflow.
static Time longest_run(int cores) {
    return MIN(MAX_TIME - 1, INT64_MAX / 2 / cores);
}

static _Noreturn void die_too_long(int cores) {
    die("the run lasts longer than the limit of %.0f simulated seconds", ns_of(longest_run(cores)) / 1e9);
}

// In a window, cores may still wait for others that have reached its end.
static void require_progress(const Clockwork *state, int count) {
    Blocked *blocked = NEW(state->arena, Blocked, count);
    bool any_cut_off = state->agenda.count;
    for (int id = 0; id < count; id++) {
        const TimedCore *core = &state->cores[id];
        const Instruction *instruction = core->exposed ? core->transfer->instruction : NULL;
        if (instruction && opcode_forms[instruction->op] == FORM_GLOBAL)
            instruction = NULL;
        blocked[id] = (Blocked){id, instruction ? (int)(instruction - core->program->code) : 0, instruction};
        any_cut_off |= core->cut_off;
    }
    if (any_cut_off && !state->timing->windowed)
        die_too_long(count);
    require_no_deadlock(state->arena, blocked, count, any_cut_off);
}

// As in pimsim-nn, a round counts once its last instruction is next to be fetched.
static int64_t rounds_in_window(const TimedCore *core) {
    int64_t moved = core->usage->instructions, length = core->program->length;
    return !moved ? 0 : length > FILL_CYCLES ? (moved + FILL_CYCLES + 1) / length : moved / length;
}

static void sum_up(Clockwork *state, const Program *program) {
    Timing *timing = state->timing;
    int loaded = 0;
    int64_t rounds = INT64_MAX;
    for (TimedCore *core = state->cores; core < state->cores + program->cores.count; core++) {
        Usage *usage = core->usage;
        loaded += !core->program->absent;
        if (core->program->length) {
            usage->instructions = core->round * core->program->length + core->next;
            rounds = MIN(rounds, rounds_in_window(core));
        }
        timing->total.finish = MAX(timing->total.finish, usage->finish);
        timing->total.instructions += usage->instructions;
        for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
            timing->total.time[activity] += usage->time[activity];
        for (int component = 0; component < ENERGY_COUNT; component++)
            timing->total.pj[component] += usage->pj[component];
    }
    for (int layer = NO_LAYER; layer < program->layers.count; layer++)
        timing->layers[layer].start = MIN(timing->layers[layer].start, timing->layers[layer].finish);
    if (timing->windowed)
        timing->rounds = rounds == INT64_MAX ? 0 : rounds;
    else
        timing->latency = timing->total.finish;
    timing->total.pj[ENERGY_STATIC] = static_mw(state->chip, loaded) * ns_of(timing->latency);
}

Timing *time_program(Arena *arena, const Program *program, TimingOptions options) {
    program_require_fit(program, program->chip);
    int count = program->cores.count;
    Timing *timing = NEW(arena, Timing, 1);
    timing->windowed = !options.rounds;
    timing->cores = NEW(arena, Usage, count);
    timing->link_busy = NEW(arena, Time, count);
    timing->layers = NEW(arena, Usage, program->layers.count + 1) + 1;
    for (int layer = NO_LAYER; layer < program->layers.count; layer++)
        timing->layers[layer].start = NEVER;

    Chip chip = *program->chip;
    chip.rounds_down = options.as_pimsim_nn;
    Clockwork state = {
        .arena = arena_new(arena), .program = program, .chip = &chip, .options = options, .timing = timing};
    state.period = time_of(chip.period);
    Time horizon = timing->windowed ? time_of(chip.window_ms * 1e6) : longest_run(count);
    state.horizon = horizon;
    if (horizon > longest_run(count))
        die_too_long(count);
    state.counts_control = chip.fetch_mw || chip.decode_mw || chip.offset_mw || chip.register_read_mw ||
                           chip.register_write_mw || chip.scalar_mw;
    while ((int)state.ring_mask < chip.rob_size - 1)
        state.ring_mask = 2 * state.ring_mask + 1;
    for (int bits = 0; bits <= MAX_ELEMENT_BITS; bits++)
        state.products[bits] = work_matrix(&chip, bits);
    state.cores = NEW(state.arena, TimedCore, count);
    for (int id = count - 1; id >= 0; id--)
        start_core(&state, &program->cores.at[id], id);

    state.steady = steady_new(&state);
    fabric_run(&state);
    progress_clear();
    require_progress(&state, count);
    for (TimedCore *core = state.cores; core < state.cores + count; core++) {
        core_drain(core);
        core->usage->finish = MAX(core->retired, core->left);
    }
    steady_restore(&state);
    timing->latency = horizon;
    timing->rounds = options.rounds;
    sum_up(&state, program);
    arena_free(state.arena);
    return timing;
}
