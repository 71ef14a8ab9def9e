// The state of a timed run. pipeline.c runs one core, interconnect.c joins the cores, and timing.c drives
// both.
//
// The simulation does not step through cycles. Each core computes the clock edge at which its next
// instruction issues and jumps there, however far ahead of the other cores that is. This is safe until the
// core starts a transfer whose end depends on another core. From then until the transfer's end is known, the
// core must stay in step with the rest of the chip, through the event queue. That queue also orders the
// requests to global memory and the arrivals of signals.
#pragma once

#include "isa/indexed.h"
#include "sim/timing/timing.h"

#define NEVER ((Time)1 << 59)

// Things that happen at the same time happen in this order, as in the delta cycles of SystemC.
typedef enum {
    DELTA_TIMED,  // a delay ends
    DELTA_WOKEN,  // another core or the global memory lets a transfer go on
    DELTA_ISSUE,  // an instruction issues
    DELTA_MATRIX, // an mvmul leaves the matrix unit's input slot
    DELTA_LATE,   // a result that took no time is written
    DELTAS = 8
} Delta;

// A time and a delta in one number, so that one comparison orders two of them.
typedef int64_t Timestamp;

static inline Timestamp timestamp(Time time, Delta delta) {
    return time * DELTAS + delta;
}

static inline Time time_at(Timestamp when) {
    return (Time)((uint64_t)when / DELTAS);
}

// An instruction in the reorder buffer.
typedef struct {
    const Instruction *instruction;
    int layer, input_bits;
    int64_t result_bytes;
    Time issued;
    Time waited; // for another core or for the global memory port
    Time done;   // the edge that marks it as complete, or NEVER while that is unknown
    LocalOperands operands;
} RobEntry;

// A part of an instruction that starts after the issue. It reserves the local memory port only when it
// starts, because the port serves requests in order of arrival.
typedef enum { MICRO_MULTIPLY, MICRO_PROGRAM, MICRO_WRITE, MICRO_SEND } MicroOpKind;
typedef struct {
    Timestamp when;
    RobEntry *entry;
    MicroOpKind kind;
} MicroOp;

// The last inputs of the decoder and the register file, which spend energy only when these change.
typedef struct {
    uint32_t read_address;
    uint64_t read_values[3];
    int written_register;
    int32_t written_value;
    bool write_coincides; // the write falls in the cycle that decodes the next instruction
} ControlInputs;

typedef struct TimedRun TimedRun;

typedef struct {
    TimedRun *run;
    const CoreProgram *program;
    Usage *usage;
    int id;

    // The front end. An instruction leaves it by executing, if it is scalar, or else by issuing.
    int next;                   // the index of the next instruction
    int layer, layer_end, span; // its layer, the index at which that ends, and the next LayerSpan
    int64_t round;
    Time round_start;     // when the round before this one ended
    Time next_edge;       // the earliest edge at which the next instruction can leave
    Time last_edge;       // the edge at which the previous one left
    bool stalled;         // the previous one left more than a cycle after its own predecessor
    bool decoded;         // entry `newest` already holds the next instruction
    bool awaits_transfer; // the end of `transfer` is not known yet
    bool at_time_limit;   // the core's next action lies past the run's time limit

    // The reorder buffer is a ring that holds the positions from `oldest` up to `newest`.
    RobEntry *entries;
    unsigned oldest, newest;
    unsigned checked;   // the entries before this one no longer hold up the next instruction
    Time retired;       // when the last instruction retired
    MicroOp *micro_ops; // sorted, with the earliest last
    int micro_op_count;

    // When each resource is next free, or NEVER while that is unknown.
    Time vector_free, transfer_free, *group_free, slot_free, port_free, link_free;
    RobEntry *in_slot; // an mvmul that waits for a group whose release time is unknown
    Time last_commit;  // when the latest mvmul completed; only one can on each edge

    RobEntry *transfer;           // the latest transfer that involves another core or global memory
    int awaited_message;          // see message_key; 0 unless `transfer` awaits its rendezvous
    Time arrival;                 // when the request of a send reaches the receiver
    Timestamp resume_at;          // of the core's valid CHIP_EVENT_RESUME; any other is stale
    int64_t signals[EVENT_COUNT]; // the event registers
    Scalars scalars;
    IndexedRegisters indexed;
    ControlInputs control;
} TimedCore;

typedef enum {
    CHIP_EVENT_RESUME, // the rest of the chip has caught up with the core
    CHIP_EVENT_ACCESS, // the core's request reaches global memory
    CHIP_EVENT_SIGNAL  // a sync reaches the core
} ChipEventKind;

// Events are ordered by `when`, then by `sent`, then by `core`.
typedef struct {
    Timestamp when;
    Time sent;
    int core;
    uint8_t kind, event_register;
} ChipEvent;
typedef ARRAY(ChipEvent) ChipEventQueue; // a binary heap

struct TimedRun {
    Arena *arena;
    const Program *program;
    const Chip *chip;
    struct SteadyState *steady;
    struct LocalCosts *local_costs; // NULL if each instruction must go through the pipeline
    TimingOptions options;
    Timing *timing;
    Time period;
    Time time_limit; // the end of the window, or else the longest run that cannot overflow
    unsigned ring_mask;
    bool is_serial;                            // a core has one instruction in progress at a time
    bool counts_control;                       // the chip gives fetch, decode or the registers some power
    MatrixWork products[MAX_ELEMENT_BITS + 1]; // by input width
    TimedCore *cores;
    TimedCore *running; // or NULL
    ARRAY(TimedCore *) runnable;
    ChipEventQueue events;
    Time global_free;
    int64_t issued; // instructions so far
};

static inline RobEntry *entry_at(const TimedCore *core, unsigned position) {
    return &core->entries[position & core->run->ring_mask];
}

static inline void charge(TimedCore *core, int layer, Account account, double pj) {
    core->usage->pj[account] += pj;
    core->run->timing->layers[layer].pj[account] += pj;
}

// Reserves a memory port or a link after all earlier requests, and returns when the work ends.
static inline Time reserve_port(Time *port_free, Time now, Time duration) {
    return *port_free = MIN(MAX(*port_free, now) + duration, 2 * MAX_TIME);
}

static inline Time access_local(TimedCore *core, const RobEntry *entry, Time now, Work work) {
    charge(core, entry->layer, ENERGY_LOCAL_MEMORY, work.pj);
    return reserve_port(&core->port_free, now, work.time);
}

// In a serial core nothing can come between the parts of an instruction, so they need not queue.
static inline bool runs_at_once(const TimedRun *run, Timestamp when) {
    return run->is_serial && time_at(when) < run->time_limit;
}

// ---- pipeline.c

// Runs the core until it ends, reaches the time limit, or must wait for the rest of the chip.
void core_run(TimedCore *core);
void core_schedule(TimedCore *core, Timestamp when, RobEntry *entry, MicroOpKind kind);

// Writes the result of a transfer into local memory, from `when` on.
void core_receive(TimedCore *core, RobEntry *entry, Timestamp when);

// Notes that the last part of an instruction runs from `now` to `end`.
void core_end(TimedCore *core, RobEntry *entry, Timestamp now, Time end);

// Retires the instructions that completed within the time limit.
void core_drain(TimedCore *core);

// Issues an instruction that is not scalar at `edge`, on an idle serial core.
void core_issue(TimedCore *core, const Instruction *instruction, Time edge);

// ---- interconnect.c

// Starts an ld, st, send, recv, wait or sync.
void transfer_start(TimedCore *core, RobEntry *entry, Timestamp now);

// Sends the data of a send whose grant has arrived.
void transfer_send_data(TimedCore *core, RobEntry *entry, Timestamp now);

// Whether a core that awaits a transfer may act at `when`. If anything else on the chip could happen
// earlier, it may not, and an event is queued to resume it then.
bool core_may_advance(TimedCore *core, Timestamp when);

// Runs the cores and the events until none is left within the time limit.
void run_events(TimedRun *run);

// ---- steady.c. It hashes every member above that can affect the future, so a new one must be added there.

struct SteadyState *steady_new(TimedRun *run);

// Call it when no core is runnable. If the chip's state has recurred, it shortens the run.
void steady_check(TimedRun *run);

// Call it at the end. It adds the skipped periods to the results.
void steady_restore(TimedRun *run);

// ---- pimsim_nn.c

LocalOperands pimsim_nn_operands(const Scalars *state, const Instruction *instruction, int rows,
                                 int64_t columns);

// ---- control.c

// Executes the instruction if it is scalar, and returns the energy of fetching and decoding it.
double control_step(const Chip *chip, ControlInputs *control, Scalars *state, const Instruction *instruction,
                    bool stalled);
