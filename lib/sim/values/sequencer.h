// Steps through the cores' programs in an order that their messages and signals allow. Each core runs until
// it blocks. The sequencer keeps the registers and the signals, and leaves all that touches memory to its
// handlers, which compute values in machine.c and only take notes in dry_run.c.
#pragma once

#include "isa/indexed.h"

// Where one core is in its program.
typedef struct {
    const CoreProgram *program;
    int id;
    int next, round;
    bool blocked;        // in its next instruction, which is a send, recv or wait
    int awaited_message; // the message_key of that send or recv, or 0
    Scalars scalars;
    IndexedRegisters indexed;
    int64_t signals[EVENT_COUNT]; // the event registers
} CoreCursor;

// Each gets the cursors as they are before the instruction.
typedef struct {
    // Returning false suspends the core, and the instruction is offered again after sequencer_resume.
    bool (*matrix)(void *context, CoreCursor *core, const Instruction *instruction);
    void (*write)(void *context, CoreCursor *core, const Instruction *instruction); // mvwr
    void (*vector)(void *context, CoreCursor *core, const Instruction *instruction);
    void (*move)(void *context, CoreCursor *core, const Instruction *instruction); // ld, st, lldi or lmv
    void (*message)(void *context, CoreCursor *sender, CoreCursor *receiver);
    void (*load_scalar)(void *context, CoreCursor *core, const Instruction *instruction); // sld
    // These two only watch, and may be NULL.
    void (*scalar)(void *context, CoreCursor *core, const Instruction *instruction); // all but sld
    void (*signal)(void *context, CoreCursor *core); // a sync, or a wait that is satisfied
} InstructionHandlers;

typedef struct {
    Arena *arena;
    const Program *program;
    const InstructionHandlers *handlers;
    void *context;
    int rounds;
    CoreCursor *cores;
    Ints runnable;
} Sequencer;

Sequencer sequencer_new(Arena *arena, const Program *program, const InstructionHandlers *handlers,
                        void *context);

// Puts every core at the start of its program, with registers and signals at 0.
void sequencer_start(Sequencer *sequencer, int rounds);

// Runs until every core has ended, is blocked or is suspended.
void sequencer_run(Sequencer *sequencer);
void sequencer_resume(Sequencer *sequencer, int core);

// Dies with an account of the deadlock if any core is blocked.
void sequencer_require_end(const Sequencer *sequencer);

// Dies unless the two ends of a message agree on its size.
void require_one_size(const CoreCursor *sender, const CoreCursor *receiver);

static inline const Instruction *next_instruction(const CoreCursor *core) {
    return &core->program->code[core->next];
}
