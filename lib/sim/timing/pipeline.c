// One core in time: in-order issue, the reorder buffer, and the vector and matrix units.
#include "sim/progress.h"
#include "sim/timing/clockwork.h"

enum { SOFTMAX_PASSES = 3, PROGRESS_EVERY = 1 << 18 };

void core_plan(TimedCore *core, Moment when, Entry *entry, StepKind kind) {
    int place = core->step_count++;
    for (; place && core->steps[place - 1].when <= when; place--)
        core->steps[place] = core->steps[place - 1];
    core->steps[place] = (PendingStep){when, entry, kind};
}

static inline void plan_write(TimedCore *core, Entry *entry, Moment now, Time time) {
    core_plan(core, moment(time, time > time_at(now) ? PHASE_TIMED : PHASE_LATE), entry, STEP_WRITE);
}

static inline void leave_slot(TimedCore *core, Entry *entry) {
    Time *group_free = &core->group_free[entry->instruction->c];
    core->in_slot = *group_free == NEVER ? entry : NULL;
    core->slot_free = MAX(entry->issued + core->chip_state->period, *group_free);
    if (core->in_slot)
        return;
    *group_free = NEVER;
    core_plan(core, moment(core->slot_free, PHASE_MATRIX), entry, STEP_MULTIPLY);
}

void core_end(TimedCore *core, Entry *entry, Moment now, Time end) {
    Time period = core->chip_state->period;
    // An edge sees what ends with it only if that was due before the edge itself was.
    bool punctual = now <= moment(end - period, PHASE_TIMED);
    Time seen = (Time)((uint64_t)(end - punctual) / period + 1) * period;
    entry->done = seen + period;
    if (entry->instruction->op != OP_MVMUL) {
        *(entry->instruction->op < OP_LD ? &core->vector_free : &core->transfer_free) = seen + period;
        return;
    }
    entry->done = core->last_commit = MAX(seen, core->last_commit) + period;
    core->group_free[entry->instruction->c] = seen + period;
    if (core->in_slot)
        leave_slot(core, core->in_slot);
}

static inline void write_result(TimedCore *core, Entry *entry, Moment now) {
    Work work = work_write(&core->chip_state->chip->local, entry->result_bytes);
    if (entry->instruction->op == OP_VSOFTMAX)
        work = (Work){SOFTMAX_PASSES * work.time, SOFTMAX_PASSES * work.pj};
    core_end(core, entry, now, access_local(core, entry, time_at(now), work));
}

static inline void multiply(TimedCore *core, Entry *entry, Moment now) {
    const Chip *chip = core->chip_state->chip;
    const MatrixWork *product = &core->chip_state->products[entry->input_bits];
    int crossbars = core->program->groups.at[entry->instruction->c].crossbars;
    Work read = work_read(&chip->local, matrix_read_bytes(chip, element_width(entry->input_bits)));
    charge(core, entry->layer, ENERGY_DAC, crossbars * product->dac_pj);
    charge(core, entry->layer, ENERGY_CROSSBAR, crossbars * product->crossbar_pj);
    charge(core, entry->layer, ENERGY_ADC, crossbars * product->adc_pj);
    plan_write(core, entry, now, access_local(core, entry, time_at(now), read) + product->time);
}

static inline void start_vector(TimedCore *core, Entry *entry, Moment now) {
    const Chip *chip = core->chip_state->chip;
    int op = entry->instruction->op, passes = op == OP_VSOFTMAX ? SOFTMAX_PASSES : 1;
    int64_t length = entry->instruction->d, reads = opcode_traits[op] & TWO_SOURCES ? 2 : passes;
    Work read = work_read(&chip->local, length * element_width(entry->input_bits)),
         work = work_vector(chip, length);
    Time loaded = access_local(core, entry, time_at(now), (Work){reads * read.time, (double)reads * read.pj});
    charge(core, entry->layer, ENERGY_VECTOR, passes * work.pj);
    core->vector_free = NEVER;
    plan_write(core, entry, now, loaded + passes * work.time);
}

static inline void start_transfer(TimedCore *core, Entry *entry, Moment now) {
    int op = entry->instruction->op;
    core->transfer_free = NEVER;
    if (op == OP_LMV)
        access_local(core, entry, time_at(now),
                     work_read(&core->chip_state->chip->local, entry->result_bytes));
    if (op == OP_LMV || op == OP_LLDI)
        write_result(core, entry, now);
    else
        fabric_start(core, entry, now);
}

static inline void spend(TimedCore *core, Usage *layer, Activity activity, Time time) {
    core->usage->time[activity] += time;
    layer->time[activity] += time;
}

static inline void retire(TimedCore *core) {
    Clockwork *state = core->chip_state;
    const Entry *entry = entry_at(core, core->oldest++);
    Usage *layer = &state->timing->layers[entry->layer];
    Activity activity = (Activity)(unit_of(entry->instruction->op) - UNIT_MATRIX);
    Time start = MAX(core->retired, entry->issued - state->period), end = MAX(core->retired, entry->done);
    Time ready = entry->waited ? MIN(MAX(entry->issued + entry->waited, start), end) : start;
    spend(core, layer, ACTIVITY_SCALAR, start - core->retired);
    spend(core, layer, ACTIVITY_WAITING, ready - start);
    spend(core, layer, activity, end - ready);
    layer->start = MIN(layer->start, ready);
    layer->finish = MAX(layer->finish, end);
    core->retired = end;
    if (state->options.on_span)
        state->options.on_span(state->options.context,
                               &(TimedSpan){core->id, (int)(entry->instruction - core->program->code),
                                            entry->layer, activity, entry->issued, start, ready, end});
}

void core_drain(TimedCore *core) {
    while (core->oldest != core->newest && entry_at(core, core->oldest)->done < core->chip_state->horizon)
        retire(core);
}

// At the end of a layer's span, of a gap between spans, or of the program. False after the last round.
static bool enter_span(TimedCore *core) {
    const CoreProgram *program = core->program;
    if (core->next == program->length) {
        if (core->round + 1 == core->chip_state->options.rounds)
            return false;
        core->round++;
        core->next = core->span = 0;
    }
    const LayerSpan *span = core->span < program->spans.count ? &program->spans.at[core->span] : NULL;
    bool inside = span && span->first == core->next;
    core->span += inside;
    core->layer = inside ? span->layer : NO_LAYER;
    core->layer_end = inside ? span->first + span->count : span ? span->first : program->length;
    core->chip_state->timing->layers[core->layer].instructions += core->layer_end - core->next;
    return true;
}

static inline void move_on(TimedCore *core, Time edge) {
    core->stalled = edge > core->left + core->chip_state->period;
    core->left = edge;
    core->front = edge + core->chip_state->period;
    core->next++;
}

// Runs the scalar instructions, a cycle each, and returns the one after them; NULL if there is none.
static inline const Instruction *decode(TimedCore *core) {
    const Clockwork *state = core->chip_state;
    while (core->front < state->horizon && (core->next < core->layer_end || enter_span(core))) {
        const Instruction *instruction = &core->program->code[core->next];
        bool is_scalar = unit_of(instruction->op) == UNIT_SCALAR;
        if (state->counts_control)
            charge(core, core->layer, ENERGY_CONTROL,
                   control_step(state->chip, &core->control, &core->scalars, instruction, core->stalled));
        else if (is_scalar)
            scalars_execute(&core->scalars, instruction);
        if (!is_scalar)
            return instruction;
        move_on(core, core->front);
    }
    return NULL;
}

static inline void stage(TimedCore *core, const Instruction *instruction) {
    const Clockwork *state = core->chip_state;
    const Scalars *scalars = &core->scalars;
    Entry *entry = entry_at(core, core->newest);
    entry->instruction = instruction;
    entry->layer = core->layer;
    entry->input_bits = scalars->input_bits;
    entry->waited = 0;
    entry->done = NEVER;
    entry->result_bytes = instruction->d;
    int rows = state->chip->crossbar_rows;
    int64_t columns = 0;
    if (instruction->op == OP_MVMUL) {
        const ArrayGroup *group = &core->program->groups.at[instruction->c];
        columns = (int64_t)chip_columns(state->chip, instruction->a) * group->crossbars;
        entry->result_bytes = columns * element_width(scalars->output_bits);
        if (group->rows && !state->options.as_pimsim_nn)
            rows = group->rows, columns = group->columns;
    } else if (instruction->op < OP_LD) {
        // A reduction is charged as if it wrote a whole vector.
        bool widens = (opcode_traits[instruction->op] & (OUTPUT_WIDTH | ONE_RESULT)) == OUTPUT_WIDTH;
        entry->result_bytes *= element_width(widens ? scalars->output_bits : scalars->input_bits);
    }
    if (!scalars->input_bits && instruction->op < OP_LD)
        state->timing->widthless++;
    if (state->chip->rob_size > 1)
        entry->operands = state->options.as_pimsim_nn
                              ? pimsim_nn_operands(scalars, instruction, rows, columns)
                              : operands_of(scalars, instruction, rows, columns);
    core->checked = core->oldest;
    core->staged = true;
}

static inline bool conflicts(const Operands *older, const Operands *newer, bool writes_too) {
    return extents_meet(newer->first, older->result) || extents_meet(newer->second, older->result) ||
           extents_meet(newer->result, older->first) || extents_meet(newer->result, older->second) ||
           (writes_too && extents_meet(newer->result, older->result));
}

// The edge at which the next instruction issues; NEVER if that depends on a step still to come.
static inline Time next_issue(TimedCore *core) {
    const Clockwork *state = core->chip_state;
    if (!core->staged) {
        while (core->oldest != core->newest) {
            Time done = entry_at(core, core->oldest)->done;
            if (done >= core->front && (int)(core->newest - core->oldest) < state->chip->rob_size)
                break;
            if (done >= state->horizon)
                return done;
            retire(core);
            core->front = MAX(core->front, core->retired + state->period);
        }
        const Instruction *instruction = decode(core);
        if (!instruction)
            return core->front < state->horizon ? NEVER : core->front;
        stage(core, instruction);
    }
    const Entry *entry = entry_at(core, core->newest);
    Unit unit = unit_of(entry->instruction->op);
    Time free = unit == UNIT_MATRIX   ? core->slot_free
                : unit == UNIT_VECTOR ? core->vector_free
                                      : core->transfer_free;
    if (free == NEVER)
        return NEVER;
    core->front = MAX(core->front, free);
    for (; core->checked != core->newest; core->checked++) {
        const Entry *older = entry_at(core, core->checked);
        if (older->done < core->front ||
            !conflicts(&older->operands, &entry->operands, !state->options.as_pimsim_nn))
            continue;
        if (older->done == NEVER)
            return NEVER;
        core->front = older->done + state->period;
    }
    return core->front;
}

static inline void issue(TimedCore *core, Moment now) {
    Clockwork *state = core->chip_state;
    Entry *entry = entry_at(core, core->newest++);
    entry->issued = time_at(now);
    core->staged = false;
    move_on(core, entry->issued);
    if (entry->instruction->op == OP_MVMUL)
        leave_slot(core, entry);
    else if (entry->instruction->op < OP_LD)
        start_vector(core, entry, now);
    else
        start_transfer(core, entry, now);
    if (++state->issued % PROGRESS_EVERY == 0)
        progress_show("timing", state->options.rounds
                                    ? ((double)core->round + (double)core->next / core->program->length) /
                                          state->options.rounds
                                    : (double)entry->issued / (double)state->horizon);
}

void core_run(TimedCore *core) {
    for (;;) {
        Moment issue_at = moment(next_issue(core), PHASE_ISSUE);
        bool steps_first = core->step_count && core->steps[core->step_count - 1].when < issue_at;
        Moment now = steps_first ? core->steps[core->step_count - 1].when : issue_at;
        if (time_at(now) >= core->chip_state->horizon) {
            core->cut_off = time_at(now) < NEVER;
            return;
        }
        if (core->exposed && !fabric_lets_run(core, now))
            return;
        if (!steps_first) {
            issue(core, now);
            continue;
        }
        PendingStep step = core->steps[--core->step_count];
        if (step.kind == STEP_WRITE)
            write_result(core, step.entry, now);
        else if (step.kind == STEP_MULTIPLY)
            multiply(core, step.entry, now);
        else
            fabric_send(core, step.entry, now);
    }
}
