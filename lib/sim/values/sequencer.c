// Runs the cores one at a time, and settles their rendezvous and signals.
#include "sim/values/sequencer.h"

#include "sim/deadlock.h"
#include "sim/progress.h"

Sequencer sequencer_new(Arena *arena, const Program *program, const InstructionHandlers *handlers,
                        void *context) {
    return (Sequencer){arena, program, handlers, context,
                       .cores = NEW(arena, CoreCursor, program->cores.count)};
}

void sequencer_resume(Sequencer *sequencer, int core) {
    sequencer->cores[core].blocked = false;
    PUSH(sequencer->arena, sequencer->runnable, core);
}

void sequencer_start(Sequencer *sequencer, int rounds) {
    sequencer->rounds = rounds;
    for (int id = sequencer->program->cores.count - 1; id >= 0; id--) {
        sequencer->cores[id] = (CoreCursor){.program = &sequencer->program->cores.at[id], .id = id};
        sequencer_resume(sequencer, id);
    }
}

static BlockedCore as_blocked(const CoreCursor *core) {
    return (BlockedCore){core->id, core->next, core->blocked ? next_instruction(core) : NULL};
}

void require_one_size(const CoreCursor *sender, const CoreCursor *receiver) {
    const Instruction *send = next_instruction(sender), *recv = next_instruction(receiver);
    if (send->d != recv->d)
        die_of_sizes((BlockedCore){sender->id, sender->next, send},
                     (BlockedCore){receiver->id, receiver->next, recv});
}

// The core that arrives second moves the data. Returns false if this one is the first.
static bool rendezvous(Sequencer *sequencer, CoreCursor *core, const Instruction *instruction) {
    CoreCursor *partner = &sequencer->cores[instruction->a];
    bool sends = instruction->op == OP_SEND;
    if (partner->awaited_message != message_key(sends ? OP_RECV : OP_SEND, core->id)) {
        core->awaited_message = message_key(instruction->op, partner->id);
        return false;
    }
    partner->awaited_message = 0;
    CoreCursor *sender = sends ? core : partner, *receiver = sends ? partner : core;
    sequencer->handlers->message(sequencer->context, sender, receiver);
    partner->next++;
    sequencer_resume(sequencer, partner->id);
    return true;
}

// Returns false if the instruction is a wait that has too few signals.
static bool pass_signals(Sequencer *sequencer, CoreCursor *core, const Instruction *instruction) {
    if (instruction->op == OP_SYNC) {
        CoreCursor *target = &sequencer->cores[instruction->a];
        target->signals[instruction->b]++;
        if (target->blocked && next_instruction(target)->op == OP_WAIT)
            sequencer_resume(sequencer, target->id);
    } else if (core->signals[instruction->b] >= instruction->c) {
        core->signals[instruction->b] -= instruction->c;
    } else {
        return false;
    }
    if (sequencer->handlers->signal)
        sequencer->handlers->signal(sequencer->context, core);
    return true;
}

// Returns false if the core cannot go on for now.
static inline bool execute(Sequencer *sequencer, const InstructionHandlers *handlers, CoreCursor *core,
                           const Instruction *instruction) {
    if (unit_of(instruction->op) == UNIT_SCALAR && instruction->op != OP_SLD) {
        if (handlers->scalar)
            handlers->scalar(sequencer->context, core, instruction);
        scalars_execute(&core->scalars, instruction);
        if (core->indexed.registers)
            follow_index(&core->indexed, instruction);
        return true;
    }
    switch (opcode_forms[instruction->op]) {
    case FORM_SLD:
        handlers->load_scalar(sequencer->context, core, instruction);
        follow_index(&core->indexed, instruction);
        return true;
    case FORM_MVMUL:
        return handlers->matrix(sequencer->context, core, instruction);
    case FORM_MVWR:
        handlers->write(sequencer->context, core, instruction);
        return true;
    case FORM_VECTOR:
        handlers->vector(sequencer->context, core, instruction);
        return true;
    case FORM_GLOBAL:
    case FORM_LOCAL:
        handlers->move(sequencer->context, core, instruction);
        return true;
    case FORM_MESSAGE:
        core->blocked = !rendezvous(sequencer, core, instruction);
        return !core->blocked;
    default:
        assert(instruction->op == OP_WAIT || instruction->op == OP_SYNC);
        core->blocked = !pass_signals(sequencer, core, instruction);
        return !core->blocked;
    }
}

static void run_core(Sequencer *sequencer, CoreCursor *core) {
    const InstructionHandlers *handlers = sequencer->handlers;
    const Instruction *code = core->program->code;
    int length = core->program->length;
    for (; core->round < sequencer->rounds; core->round++, core->next = 0) {
        for (int next = core->next; next < length; core->next = ++next) {
            prefetch_code(&code[next]);
            if (!execute(sequencer, handlers, core, &code[next]))
                return;
        }
        if (sequencer->rounds > 1)
            progress_show("values", (core->round + 1.0) / sequencer->rounds);
    }
}

void sequencer_run(Sequencer *sequencer) {
    while (sequencer->runnable.count)
        run_core(sequencer, &sequencer->cores[ITEM(sequencer->runnable, --sequencer->runnable.count)]);
}

void sequencer_require_end(const Sequencer *sequencer) {
    int count = sequencer->program->cores.count;
    Arena *scratch = arena_new(sequencer->arena);
    BlockedCore *cores = NEW(scratch, BlockedCore, count);
    for (int id = 0; id < count; id++)
        cores[id] = as_blocked(&sequencer->cores[id]);
    require_no_deadlock(scratch, cores, count, false);
    arena_free(scratch);
}
