// Times one core: in-order issue, the reorder buffer, and the vector and matrix units.
#include "sim/progress.h"
#include "sim/timing/local_costs.h"

enum { SOFTMAX_PASSES = 3, PROGRESS_EVERY = 1 << 18 };

// An index comes through the transfer unit, so it follows the store that made it and precedes its use.
static inline Unit timed_unit(const Instruction *instruction) {
    return is_index_load(instruction) ? UNIT_TRANSFER : unit_of(instruction->op);
}

void core_schedule(TimedCore *core, Timestamp when, RobEntry *entry, MicroOpKind kind) {
    int place = core->micro_op_count++;
    for (; place && core->micro_ops[place - 1].when <= when; place--)
        core->micro_ops[place] = core->micro_ops[place - 1];
    core->micro_ops[place] = (MicroOp){when, entry, kind};
}

// An mvmul or mvwr waits in the matrix unit's one input slot for a cycle, and then until its group is free.
static inline void leave_slot(TimedCore *core, RobEntry *entry) {
    Time *group_free = &core->group_free[entry->instruction->c];
    core->in_slot = *group_free == NEVER ? entry : NULL;
    core->slot_free = MAX(entry->issued + core->run->period, *group_free);
    if (core->in_slot)
        return;
    *group_free = NEVER;
    core_schedule(core, timestamp(core->slot_free, DELTA_MATRIX), entry,
                  entry->instruction->op == OP_MVMUL ? MICRO_MULTIPLY : MICRO_PROGRAM);
}

void core_end(TimedCore *core, RobEntry *entry, Timestamp now, Time end) {
    Time period = core->run->period;
    // An end that falls exactly on an edge is seen by that edge only if it was known a cycle earlier.
    // Otherwise SystemC, which pimsim-nn runs on, would process the edge first.
    bool known_early = now <= timestamp(end - period, DELTA_TIMED);
    Time seen = (Time)((uint64_t)(end - known_early) / period + 1) * period;
    entry->done = seen + period;
    Unit unit = timed_unit(entry->instruction);
    if (unit == UNIT_VECTOR) {
        core->vector_free = entry->done;
    } else if (unit == UNIT_TRANSFER) {
        core->transfer_free = entry->done;
    } else {
        core->group_free[entry->instruction->c] = entry->done;
        entry->done = core->last_commit = MAX(seen, core->last_commit) + period;
        if (core->in_slot)
            leave_slot(core, core->in_slot);
    }
}

static inline void write_result(TimedCore *core, RobEntry *entry, Timestamp now) {
    Work work = work_write(&core->run->chip->local, entry->result_bytes);
    if (entry->instruction->op == OP_VSOFTMAX)
        work = (Work){SOFTMAX_PASSES * work.time, SOFTMAX_PASSES * work.pj};
    core_end(core, entry, now, access_local(core, entry, time_at(now), work));
}

void core_receive(TimedCore *core, RobEntry *entry, Timestamp when) {
    if (runs_at_once(core->run, when))
        write_result(core, entry, when);
    else
        core_schedule(core, when, entry, MICRO_WRITE);
}

static inline void schedule_write(TimedCore *core, RobEntry *entry, Timestamp now, Time time) {
    core_receive(core, entry, timestamp(time, time > time_at(now) ? DELTA_TIMED : DELTA_LATE));
}

static inline void multiply(TimedCore *core, RobEntry *entry, Timestamp now) {
    const Chip *chip = core->run->chip;
    const ArrayGroup *group = &core->program->groups.at[entry->instruction->c];
    MatrixWork product =
        work_group(chip, &core->run->products[entry->input_bits],
                   (GroupShape){group->crossbars, group->rows, group->columns, entry->instruction->a});
    Work read = work_read(&chip->local, matrix_read_bytes(chip, element_width(entry->input_bits)));
    charge(core, entry->layer, ENERGY_DAC, product.dac_pj);
    charge(core, entry->layer, ENERGY_CROSSBAR, product.crossbar_pj);
    charge(core, entry->layer, ENERGY_ADC, product.adc_pj);
    schedule_write(core, entry, now, access_local(core, entry, time_at(now), read) + product.time);
}

static void program_rows(TimedCore *core, RobEntry *entry, Timestamp now) {
    const Chip *chip = core->run->chip;
    const Instruction *mvwr = entry->instruction;
    GroupShape rows = {
        .rows = mvwr->d, .columns = core->program->groups.at[mvwr->c].columns, .bits = mvwr->a};
    Work read = work_read(&chip->local, (int64_t)rows.rows * rows.columns * element_width(rows.bits)),
         work = work_program(chip, rows);
    charge(core, entry->layer, ENERGY_CROSSBAR, work.pj);
    schedule_write(core, entry, now, access_local(core, entry, time_at(now), read) + work.time);
}

static inline void issue_vector(TimedCore *core, RobEntry *entry, Timestamp now) {
    const Chip *chip = core->run->chip;
    int op = entry->instruction->op, passes = op == OP_VSOFTMAX ? SOFTMAX_PASSES : 1;
    int64_t length = entry->instruction->d, reads = opcode_traits[op] & TWO_SOURCES ? 2 : passes;
    Work read = work_read(&chip->local, length * element_width(entry->input_bits)),
         work = work_vector(chip, length);
    Time loaded = access_local(core, entry, time_at(now), (Work){reads * read.time, (double)reads * read.pj});
    charge(core, entry->layer, ENERGY_VECTOR, passes * work.pj);
    core->vector_free = NEVER;
    schedule_write(core, entry, now, loaded + passes * work.time);
}

static inline void issue_transfer(TimedCore *core, RobEntry *entry, Timestamp now) {
    int op = entry->instruction->op;
    core->transfer_free = NEVER;
    if (op == OP_LMV)
        access_local(core, entry, time_at(now), work_read(&core->run->chip->local, entry->result_bytes));
    if (op == OP_LMV || op == OP_LLDI)
        write_result(core, entry, now);
    else
        transfer_start(core, entry, now);
}

static inline void account_time(TimedCore *core, Usage *layer, Activity activity, Time time) {
    core->usage->time[activity] += time;
    layer->time[activity] += time;
}

// When an instruction that retires began to count, began to work, and ended.
typedef struct {
    Time start, ready, end;
} Retirement;

// Charges the time since the previous retirement to the oldest instruction, so that no time counts twice.
static inline Retirement book_time(TimedCore *core, int layer_number, Activity activity, Time issued,
                                   Time waited, Time done) {
    Time period = core->run->period, retired = core->retired;
    Usage *layer = &core->run->timing->layers[layer_number];
    Time start = MAX(retired, issued - period), end = MAX(retired, done);
    Time ready = MIN(MAX(waited ? issued + waited : 0, start), end);
    account_time(core, layer, ACTIVITY_SCALAR, start - retired);
    account_time(core, layer, ACTIVITY_WAITING, ready - start);
    account_time(core, layer, activity, end - ready);
    layer->start = MIN(layer->start, ready);
    layer->finish = MAX(layer->finish, end);
    core->retired = end;
    core->next_edge = MAX(core->next_edge, end + period);
    return (Retirement){start, ready, end};
}

static inline void retire(TimedCore *core) {
    const TimingOptions *options = &core->run->options;
    const RobEntry *entry = entry_at(core, core->oldest++);
    Activity activity = activity_of(timed_unit(entry->instruction));
    Retirement times = book_time(core, entry->layer, activity, entry->issued, entry->waited, entry->done);
    if (options->on_span)
        options->on_span(options->context,
                         &(TimedSpan){core->id, (int)(entry->instruction - core->program->code), entry->layer,
                                      activity, entry->issued, times.start, times.ready, times.end});
}

void core_drain(TimedCore *core) {
    while (core->oldest != core->newest && entry_at(core, core->oldest)->done < core->run->time_limit)
        retire(core);
}

// Moves to the next layer's span, to the gap before it, or to the next round. Returns false after the last
// round.
static inline bool enter_span(TimedCore *core) {
    const CoreProgram *program = core->program;
    if (core->next == program->length) {
        if (core->round + 1 == core->run->options.rounds)
            return false;
        core->round++;
        core->round_start = MAX(core->retired, core->last_edge);
        core->next = core->span = 0;
    }
    const LayerSpan *span = core->span < program->spans.count ? &program->spans.at[core->span] : NULL;
    __builtin_prefetch(span ? span + 4 : NULL);
    bool inside = span && span->first == core->next;
    core->span += inside;
    core->layer = inside ? span->layer : NO_LAYER;
    core->layer_end = inside ? span->first + span->count : span ? span->first : program->length;
    core->run->timing->layers[core->layer].instructions += core->layer_end - core->next;
    return true;
}

// The next instruction leaves the front end at `edge`.
static inline void advance(TimedCore *core, Time edge) {
    core->stalled = edge > core->last_edge + core->run->period;
    core->last_edge = edge;
    core->next_edge = edge + core->run->period;
    core->next++;
}

// Runs the scalar instructions, a cycle each, and returns the one after them; NULL if there is none.
static inline const Instruction *decode(TimedCore *core) {
    const TimedRun *run = core->run;
    while (core->next_edge < run->time_limit && (core->next < core->layer_end || enter_span(core))) {
        const Instruction *instruction = &core->program->code[core->next];
        prefetch_code(instruction);
        bool is_scalar = timed_unit(instruction) == UNIT_SCALAR;
        if (run->counts_control)
            charge(core, core->layer, ENERGY_CONTROL,
                   control_step(run->chip, &core->control, &core->scalars, instruction, core->stalled));
        else if (is_scalar)
            scalars_execute(&core->scalars, instruction);
        if (core->indexed.registers)
            follow_index(&core->indexed, instruction);
        if (!is_scalar)
            return instruction;
        advance(core, core->next_edge);
    }
    return NULL;
}

static inline void fill_entry(TimedCore *core, const Instruction *instruction) {
    const TimedRun *run = core->run;
    const Scalars *scalars = &core->scalars;
    RobEntry *entry = entry_at(core, core->newest);
    entry->instruction = instruction;
    entry->layer = core->layer;
    entry->input_bits = scalars->input_bits;
    entry->waited = 0;
    entry->done = NEVER;
    entry->result_bytes = instruction->d;
    int rows = run->chip->crossbar_rows;
    int64_t columns = 0;
    Unit unit = timed_unit(instruction);
    if (instruction->op == OP_MVWR) {
        columns = core->program->groups.at[instruction->c].columns;
        entry->result_bytes = 0;
    } else if (unit == UNIT_MATRIX) {
        const ArrayGroup *group = &core->program->groups.at[instruction->c];
        columns = (int64_t)chip_columns(run->chip, instruction->a) * group->crossbars;
        entry->result_bytes = columns * element_width(scalars->output_bits);
        if (group->rows && !run->options.as_pimsim_nn) {
            rows = group->rows;
            columns = group->columns;
        }
    } else if (unit == UNIT_VECTOR) {
        // A reduction is charged as if it wrote a whole vector.
        bool widens = (opcode_traits[instruction->op] & (OUTPUT_WIDTH | ONE_RESULT)) == OUTPUT_WIDTH;
        entry->result_bytes *= element_width(widens ? scalars->output_bits : scalars->input_bits);
    }
    if (instruction->op == OP_SLD) {
        entry->result_bytes = sizeof(float);
        scalars_execute(&core->scalars, instruction);
        follow_index(&core->indexed, instruction);
    }
    if (!scalars->input_bits && unit != UNIT_TRANSFER)
        run->timing->widthless++;
    if (run->chip->rob_size > 1)
        entry->operands = run->options.as_pimsim_nn ? pimsim_nn_operands(scalars, instruction, rows, columns)
                                                    : operands_of(scalars, instruction, rows, columns);
    if (uses_index(&core->indexed, instruction)) { // no value may affect time, so it may touch any row
        entry->operands.result = over_all_rows(&core->indexed, instruction->rd, entry->operands.result);
        entry->operands.first = over_all_rows(&core->indexed, instruction->rs1, entry->operands.first);
    }
    core->checked = core->oldest;
    core->decoded = true;
}

static inline bool conflicts(const LocalOperands *older, const LocalOperands *newer,
                             bool checks_write_after_write) {
    return ranges_overlap(newer->first, older->result) || ranges_overlap(newer->second, older->result) ||
           ranges_overlap(newer->result, older->first) || ranges_overlap(newer->result, older->second) ||
           (checks_write_after_write && ranges_overlap(newer->result, older->result));
}

// A write waits for whatever still uses its crossbars.
static inline bool overwrites_crossbars(const TimedCore *core, const Instruction *older,
                                        const Instruction *newer) {
    if (newer->op != OP_MVWR || unit_of(older->op) != UNIT_MATRIX)
        return false;
    const ArrayGroup *a = &core->program->groups.at[older->c], *b = &core->program->groups.at[newer->c];
    return ring_places_overlap(a->ring, a->crossbars, b->ring, b->crossbars);
}

// Returns the edge at which the next instruction issues, or NEVER if that depends on an end not yet known.
// The instruction needs a free entry, then a free unit, and then no hazard with an older instruction.
static inline Time next_issue(TimedCore *core) {
    const TimedRun *run = core->run;
    if (!core->decoded) {
        while (core->oldest != core->newest) {
            Time done = entry_at(core, core->oldest)->done;
            if (done >= core->next_edge && (int)(core->newest - core->oldest) < run->chip->rob_size)
                break;
            if (done >= run->time_limit)
                return done;
            retire(core);
        }
        const Instruction *instruction = decode(core);
        if (!instruction)
            return core->next_edge < run->time_limit ? NEVER : core->next_edge;
        fill_entry(core, instruction);
    }
    const RobEntry *entry = entry_at(core, core->newest);
    Unit unit = timed_unit(entry->instruction);
    Time free = unit == UNIT_MATRIX   ? core->slot_free
                : unit == UNIT_VECTOR ? core->vector_free
                                      : core->transfer_free;
    if (free == NEVER)
        return NEVER;
    core->next_edge = MAX(core->next_edge, free);
    for (; core->checked != core->newest; core->checked++) {
        const RobEntry *older = entry_at(core, core->checked);
        if (older->done < core->next_edge ||
            (!conflicts(&older->operands, &entry->operands, !run->options.as_pimsim_nn) &&
             !overwrites_crossbars(core, older->instruction, entry->instruction)))
            continue;
        if (older->done == NEVER)
            return NEVER;
        core->next_edge = older->done + run->period;
    }
    return core->next_edge;
}

static inline void issue(TimedCore *core, Timestamp now) {
    RobEntry *entry = entry_at(core, core->newest++);
    entry->issued = time_at(now);
    core->decoded = false;
    advance(core, entry->issued);
    Unit unit = timed_unit(entry->instruction);
    if (unit == UNIT_MATRIX)
        leave_slot(core, entry);
    else if (unit == UNIT_VECTOR)
        issue_vector(core, entry, now);
    else
        issue_transfer(core, entry, now);
}

static inline void count_issue(const TimedCore *core) {
    TimedRun *run = core->run;
    if (++run->issued % PROGRESS_EVERY == 0)
        progress_show("timing", run->options.rounds
                                    ? ((double)core->round + (double)core->next / core->program->length) /
                                          run->options.rounds
                                    : (double)core->last_edge / (double)run->time_limit);
}

void core_issue(TimedCore *core, const Instruction *instruction, Time edge) {
    fill_entry(core, instruction);
    issue(core, timestamp(edge, DELTA_ISSUE));
}

// Issues and retires a local instruction by its known cost. Returns false if the pipeline must run it:
// it counts an instruction that has no width, and stops one that would cross the time limit.
static inline bool run_local(TimedCore *core, const Instruction *instruction) {
    TimedRun *run = core->run;
    if (!is_local(instruction->op) || !run->local_costs || !core->scalars.input_bits)
        return false;
    const LocalCost *cost = local_cost(run->local_costs, instruction, &core->scalars);
    Time issued = core->next_edge;
    if (issued + cost->time >= run->time_limit)
        return false;
    advance(core, issued);
    // All are free, and a time left from the first round would hide a steady state.
    core->vector_free = core->transfer_free = core->port_free = 0;
    charge(core, core->layer, ENERGY_LOCAL_MEMORY, cost->memory_pj);
    charge(core, core->layer, ENERGY_VECTOR, cost->vector_pj);
    book_time(core, core->layer, activity_of(unit_of(instruction->op)), issued, 0, issued + cost->time);
    return true;
}

// A serial core has no hazards or busy units, so each instruction issues as soon as the last has retired.
// Returns true if the core must wait for another, and false if it has met anything else.
static inline bool run_serially(TimedCore *core) {
    while (!core->micro_op_count && !core->decoded) {
        if (core->awaits_transfer)
            return true;
        if (core->oldest != core->newest) {
            if (entry_at(core, core->oldest)->done >= core->run->time_limit)
                break;
            retire(core);
        }
        const Instruction *instruction;
        while ((instruction = decode(core)) && run_local(core, instruction))
            count_issue(core);
        if (!instruction)
            break;
        core_issue(core, instruction, core->next_edge);
        count_issue(core);
    }
    return false;
}

static inline void run_core(TimedCore *core) {
    while (!core->run->is_serial || !run_serially(core)) {
        Timestamp issue_at = timestamp(next_issue(core), DELTA_ISSUE);
        bool micro_op_first =
            core->micro_op_count && core->micro_ops[core->micro_op_count - 1].when < issue_at;
        Timestamp now = micro_op_first ? core->micro_ops[core->micro_op_count - 1].when : issue_at;
        if (time_at(now) >= core->run->time_limit) {
            core->at_time_limit = time_at(now) < NEVER;
            return;
        }
        if (core->awaits_transfer && !core_may_advance(core, now))
            return;
        if (!micro_op_first) {
            issue(core, now);
            count_issue(core);
            continue;
        }
        MicroOp micro_op = core->micro_ops[--core->micro_op_count];
        if (micro_op.kind == MICRO_WRITE)
            write_result(core, micro_op.entry, now);
        else if (micro_op.kind == MICRO_MULTIPLY)
            multiply(core, micro_op.entry, now);
        else if (micro_op.kind == MICRO_PROGRAM)
            program_rows(core, micro_op.entry, now);
        else
            transfer_send_data(core, micro_op.entry, now);
    }
}

__attribute__((flatten)) void core_run(TimedCore *core) {
    core->run->running = core;
    run_core(core);
    core->run->running = NULL;
}
