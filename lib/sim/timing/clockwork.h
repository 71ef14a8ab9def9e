// The state of a timed run, shared by its parts: pipeline.c runs one core, fabric.c joins the cores,
// and timing.c drives both.
//
// Nothing steps through cycles. A core works out the edge at which its next instruction issues, and runs
// ahead of the others until a transfer leaves it *exposed*: due to be woken at a time not yet known. Only
// exposed cores, the global memory port and signals need the chip-wide agenda.
#pragma once

#include "sim/operands.h"
#include "sim/timing/timing.h"

#define NEVER ((Time)1 << 59)

// A time, and a place within that instant.
typedef int64_t Moment;
typedef enum { PHASE_TIMED, PHASE_WOKEN, PHASE_ISSUE, PHASE_MATRIX, PHASE_LATE, PHASES = 8 } Phase;

static inline Moment moment(Time time, Phase phase) {
    return time * PHASES + phase;
}

static inline Time time_at(Moment when) {
    return (Time)((uint64_t)when / PHASES);
}

// In the reorder buffer.
typedef struct {
    const Instruction *instruction;
    int layer, input_bits;
    int64_t result_bytes;
    Time issued, waited;
    Time done; // the edge that marks it, or NEVER while that is unknown
    Operands operands;
} Entry;

typedef enum { STEP_MULTIPLY, STEP_WRITE, STEP_SEND } StepKind;
typedef struct {
    Moment when;
    Entry *entry;
    StepKind kind;
} PendingStep;

// What the fetch, decode and register file energies depend on.
typedef struct {
    uint32_t read_address;
    uint64_t read_values[3];
    int written_register;
    int32_t written_value;
    bool write_coincides; // with the next instruction's decoding
} Control;

typedef struct Clockwork Clockwork;

typedef struct {
    Clockwork *chip_state;
    const CoreProgram *program;
    Usage *usage;
    int id;

    int next, layer, layer_end, span; // the next instruction, and the layer that it is in
    int64_t round;
    Time front;   // the earliest edge at which the next instruction can move on
    Time left;    // the edge at which the last one did
    bool stalled; // and whether that was more than a cycle after the one before
    bool staged;  // the entry after the newest holds the next instruction
    bool exposed;
    bool cut_off; // its next step lies past the horizon

    Entry *entries;                   // a ring
    unsigned oldest, newest, checked; // they only count up; hazards are known up to `checked`
    Time retired;
    PendingStep *steps; // the latest first
    int step_count;

    Time vector_free, transfer_free, *group_free;
    Entry *in_slot; // an mvmul that cannot yet tell when its group will be free
    Time slot_free, last_commit, port_free, link_free;

    Entry *transfer; // what an exposed core is blocked in
    Time arrival;    // when its request reaches the receiver
    Moment parked;   // of its live event on the agenda
    int64_t events[EVENT_COUNT];
    Scalars scalars;
    Control control;
} TimedCore;

typedef enum { EVENT_RESUME, EVENT_ACCESS, EVENT_SIGNAL } EventKind;
typedef struct {
    Moment when;
    Time sent; // orders equal moments, and then the core does
    int core;
    uint8_t kind, event_register;
} Event;

struct Clockwork {
    Arena *arena;
    const Program *program;
    const Chip *chip;
    struct Steady *steady;
    TimingOptions options;
    Timing *timing;
    Time period, horizon;
    unsigned ring_mask;
    bool counts_control;
    MatrixWork products[MAX_ELEMENT_BITS + 1]; // by input width
    TimedCore *cores;
    ARRAY(TimedCore *) runnable;
    ARRAY(Event) agenda; // a binary heap
    Time global_free;
    int64_t issued;
};

static inline Entry *entry_at(const TimedCore *core, unsigned position) {
    return &core->entries[position & core->chip_state->ring_mask];
}

static inline void charge(TimedCore *core, int layer, Component component, double pj) {
    core->usage->pj[component] += pj;
    core->chip_state->timing->layers[layer].pj[component] += pj;
}

// Books a memory port behind all earlier requests, and returns when the work ends.
static inline Time book(Time *port_free, Time now, Time duration) {
    return *port_free = MIN(MAX(*port_free, now) + duration, 2 * MAX_TIME);
}

static inline Time access_local(TimedCore *core, const Entry *entry, Time now, Work work) {
    charge(core, entry->layer, ENERGY_LOCAL_MEMORY, work.pj);
    return book(&core->port_free, now, work.time);
}

// pipeline.c
void core_run(TimedCore *core); // until it is blocked, parked or finished
void core_plan(TimedCore *core, Moment when, Entry *entry, StepKind kind);
void core_end(TimedCore *core, Entry *entry, Moment now, Time end); // its last step runs from `now` to `end`
void core_drain(TimedCore *core);                                   // retires what is done

// fabric.c
void fabric_start(TimedCore *core, Entry *entry, Moment now); // any transfer but lldi and lmv
void fabric_send(TimedCore *core, Entry *entry, Moment now);  // the data, once granted
bool fabric_lets_run(TimedCore *core, Moment when);           // or else parks the exposed core
void fabric_run(Clockwork *state);

// steady.c, which reads every member above that can affect what happens next
struct Steady *steady_new(Clockwork *state);
void steady_check(Clockwork *state);   // when no core is runnable; it may shorten the run
void steady_restore(Clockwork *state); // at the end, adds what was left out

// hazard.c
Operands pimsim_nn_operands(const Scalars *state, const Instruction *instruction, int rows, int64_t columns);

// control.c: executes the instruction if it is scalar, and returns the energy of fetching and decoding it.
double control_step(const Chip *chip, Control *control, Scalars *state, const Instruction *instruction,
                    bool stalled);
