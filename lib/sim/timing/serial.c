// A short cut for a serial core, which is one with a reorder buffer of one entry.
//
// A local instruction is a scalar or vector one, an lmv or an lldi. On a serial core it always finds the
// units and the memory port free, so its cost depends only on its opcode, length and widths. pipeline.c times
// each such kind once, on a spare core. After that the cost is looked up, with no branch on the opcode.
#include "sim/timing/state.h"

enum { COST_TABLE_BITS = 11 };

typedef struct {
    uint64_t key;
    Time time;                       // from its issue to that of the next instruction
    Time vector_time, transfer_time; // its share of those activities
    double memory_pj, vector_pj;
} LocalCost;

typedef struct LocalCosts {
    LocalCost table[1 << COST_TABLE_BITS]; // by a hash of the key; a collision replaces the older cost
    uint64_t key_masks[OPCODE_COUNT];      // what matters to the cost; 0 unless the opcode is local
    TimedRun spare_run;
    Timing spare_timing;
    TimedCore spare_core;
    RobEntry spare_entry;
} LocalCosts;

// The widths are those of the last setbw.
static inline uint32_t widths_key(int input_bits, int output_bits) {
    return input_bits << 8 | output_bits << 16;
}

// It is never 0, which marks an empty place in the table.
static inline uint64_t key_of(const Instruction *instruction, uint32_t widths) {
    return (uint64_t)instruction->d << 32 | widths | (instruction->op + 1U);
}

LocalCosts *local_costs_new(const TimedRun *run) {
    LocalCosts *costs = NEW(run->arena, LocalCosts, 1);
    for (int op = 0; op < OPCODE_COUNT; op++)
        if (unit_of(op) == UNIT_VECTOR || opcode_forms[op] == FORM_LOCAL)
            costs->key_masks[op] = UINT64_MAX;
        else if (unit_of(op) == UNIT_SCALAR && op != OP_SLD)
            costs->key_masks[op] = UINT8_MAX;
    costs->spare_run = *run;
    costs->spare_run.timing = &costs->spare_timing;
    costs->spare_run.time_limit = NEVER;
    costs->spare_core = (TimedCore){.run = &costs->spare_run, .entries = &costs->spare_entry};
    return costs;
}

static __attribute__((noinline)) LocalCost measure(LocalCosts *costs, const Instruction *instruction,
                                                   uint32_t widths, uint64_t key) {
    Time period = costs->spare_run.period;
    if (unit_of(instruction->op) == UNIT_SCALAR)
        return (LocalCost){key, .time = period};
    Usage usage = {0}, layer = {0};
    TimedCore *core = &costs->spare_core;
    core->usage = &usage;
    core->scalars.input_bits = (uint8_t)(widths >> 8);
    core->scalars.output_bits = (uint8_t)(widths >> 16);
    core->retired = core->port_free = 0;
    core->next_edge = period;
    costs->spare_timing = (Timing){.layers = &layer};
    core_run_alone(core, instruction);
    if (costs->spare_timing.widthless) // the pipeline must count it
        return (LocalCost){key, .time = NEVER};
    return (LocalCost){key,
                       core->retired,
                       usage.time[ACTIVITY_VECTOR],
                       usage.time[ACTIVITY_TRANSFER],
                       usage.pj[ENERGY_LOCAL_MEMORY],
                       usage.pj[ENERGY_VECTOR]};
}

// Books the instructions from `start`, when the first that is not scalar began, to `end`, when the last one
// retired.
static inline void book(TimedCore *core, const LocalCost *sum, Time start, Time end) {
    Usage *layer = &core->run->timing->layers[core->layer];
    account_time(core, layer, ACTIVITY_VECTOR, sum->vector_time);
    account_time(core, layer, ACTIVITY_TRANSFER, sum->transfer_time);
    account_time(core, layer, ACTIVITY_SCALAR, end - core->retired - sum->vector_time - sum->transfer_time);
    charge(core, core->layer, ENERGY_LOCAL_MEMORY, sum->memory_pj);
    charge(core, core->layer, ENERGY_VECTOR, sum->vector_pj);
    layer->start = MIN(layer->start, start);
    layer->finish = MAX(layer->finish, end);
    core->retired = end;
}

// Returns whether it has reached the end of the span.
static inline bool run_span(LocalCosts *costs, TimedCore *core) {
    const Instruction *code = core->program->code, *at = code + core->next, *end = code + core->layer_end;
    Time period = core->run->period, limit = core->run->time_limit;
    Time edge = core->next_edge, last_edge = core->last_edge, first_issue = NEVER, after_last = 0;
    uint32_t widths = widths_key(core->scalars.input_bits, core->scalars.output_bits);
    LocalCost sum = {0};
    for (; at < end && costs->key_masks[at->op]; at++) {
        prefetch_code(at);
        uint64_t key = key_of(at, widths) & costs->key_masks[at->op];
        LocalCost *cost = &costs->table[key * 0x9e3779b97f4a7c15U >> (64 - COST_TABLE_BITS)];
        if (__builtin_expect(cost->key != key, false))
            *cost = measure(costs, at, widths, key);
        if (edge + cost->time >= limit)
            break;
        // These are all ones or all zeros, since a branch on the opcode would often be mispredicted.
        int64_t is_not_scalar = (int64_t)costs->key_masks[at->op] >> 63, is_setbw = -(at->op == OP_SETBW);
        widths ^= (widths ^ widths_key(at->b & UINT8_MAX, at->c & UINT8_MAX)) & is_setbw;
        first_issue = MIN(first_issue, edge | (NEVER & ~is_not_scalar));
        last_edge = edge;
        edge += cost->time;
        after_last = MAX(after_last, edge & is_not_scalar);
        sum.vector_time += cost->vector_time;
        sum.transfer_time += cost->transfer_time;
        sum.memory_pj += cost->memory_pj;
        sum.vector_pj += cost->vector_pj;
    }
    if (after_last)
        book(core, &sum, first_issue - period, after_last - period);
    core->scalars.input_bits = (uint8_t)(widths >> 8);
    core->scalars.output_bits = (uint8_t)(widths >> 16);
    core->next = (int)(at - code);
    core->next_edge = edge;
    core->last_edge = last_edge;
    return at == end;
}

__attribute__((flatten)) void core_run_local(TimedCore *core) {
    LocalCosts *costs = core->run->local_costs;
    while (core->next < core->program->length && costs->key_masks[core->program->code[core->next].op] &&
           core->next_edge < core->run->time_limit) {
        if (core->next == core->layer_end)
            enter_span(core);
        if (!run_span(costs, core))
            return;
    }
}
