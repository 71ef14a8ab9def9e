// Prices calls. The formulas are in chip/cost.h, where the simulator finds them too.
#include "pim/price.h"

#include "base/number.h"

// These two only count, and so take little more than their way through the pipeline.
enum { SYNC_CYCLES = 3, WAIT_CYCLES = 2 };

// In bits: what an instruction reads, what it writes, and the weights of an mvmul.
typedef struct {
    int input, output, weight;
} OperandWidths;

static Cost bare_cost(const Chip *chip, int core, const Kernel *kernel, OperandWidths bits) {
    int bytes = checked_int((int64_t)kernel->length * element_width(bits.input), "the size of a transfer");
    switch (kernel->op) {
    case OP_MVMUL: {
        assert(bits.weight > 0);
        int crossbars = (int)ceil_div(kernel->columns, chip_columns(chip, bits.weight));
        return cost_product(chip, (GroupShape){crossbars, kernel->length, kernel->columns, bits.weight},
                            bits.input, bits.output);
    }
    case OP_LD:
        return cost_load(chip, core, bytes);
    case OP_ST:
        return cost_store(chip, core, bytes);
    case OP_LLDI:
        return cost_fill(chip, bytes);
    case OP_LMV:
        return cost_move(chip, bytes);
    case OP_SYNC:
        return (Cost){SYNC_CYCLES * cycle_ns(chip), 0};
    case OP_WAIT:
        return (Cost){WAIT_CYCLES * cycle_ns(chip), 0};
    default: // a dot product is charged as if it wrote a whole vector
        return cost_conversion(chip, bits.input, kernel->op == OP_VVDMUL ? bits.input : bits.output,
                               kernel->length, kernel_operands(kernel->op) - 1);
    }
}

static const double SLDIS_IN_LOOP = 1.3, SLDIS_ALONE = 0.55; // for each instruction, as measured

// The sldi that an instruction is likely to need. A loop keeps moving on to new addresses, while those of a
// lone instruction are often still in registers. A core that reorders runs an sldi behind the instruction
// before.
static double address_ns(const Chip *chip, const Kernel *kernel) {
    return chip->rob_size > 1 ? 0 : cycle_ns(chip) * (kernel->loops ? SLDIS_IN_LOOP : SLDIS_ALONE);
}

static Cost price_at_widths(const Chip *chip, CoreKind cores, int core, const Kernel *kernel,
                            OperandWidths bits) {
    Cost cost = bare_cost(chip, cores == CORES_VIRTUAL ? 0 : core, kernel, bits);
    cost.ns += address_ns(chip, kernel);
    return cost;
}

Cost price_instruction(const Chip *chip, CoreKind cores, int core, const Kernel *kernel, int bits) {
    return price_at_widths(chip, cores, core, kernel, (OperandWidths){bits, bits, bits});
}

MessageCost price_message(const Chip *chip, CoreKind cores, int from, int to, int64_t bytes) {
    return cores == CORES_VIRTUAL ? cost_message(chip, 0, typical_partner(chip), bytes)
                                  : cost_message(chip, from, to, bytes);
}

static CallPrice price_send(const Pim *pim, CoreKind cores, const Call *call) {
    const Chip *chip = &pim->chip;
    int64_t bytes = call_bytes(pim, call);
    int messages = kernel_instructions(call_kernel(pim, call));
    MessageCost cost = price_message(chip, cores, call_sender(pim, call), call_core(pim, call), bytes);
    float ns = (float)(messages * (cost.receiver_ns + address_ns(chip, call_kernel(pim, call))));
    return (CallPrice){.iterations = 1,
                       .entries = messages,
                       .ns = ns,
                       .sender_ns = (float)(ns - cost.receiver_ns + cost.sender_ns),
                       .link_ns = (float)(ns - ns_of(work_write(&chip->local, bytes).time)),
                       .lead_ns = cores == CORES_VIRTUAL
                                      ? 0
                                      : (float)link_ns(chip, call_sender(pim, call), call_core(pim, call)),
                       .pj = (float)(messages * cost.pj)};
}

// A call that reads nothing counts as reading what it writes.
static inline OperandWidths call_widths(const Pim *pim, const Call *call) {
    const ValueType *types = pim->types.at;
    if (!call->operands)
        return (OperandWidths){0};
    return (OperandWidths){types[operand_type(pim, call, kernel_operands(call_op(pim, call)) - 1)].bits,
                           types[operand_type(pim, call, 0)].bits,
                           call_op(pim, call) == OP_MVMUL ? types[pim->groups.at[call->group].type].bits : 0};
}

// An sld comes before an indexed call's transfers, and its time is spread over them.
static void add_index_load(CallPrice *price, const Chip *chip, int core) {
    Cost cost = cost_load(chip, core, sizeof(float));
    price->ns += (float)((cost.ns + cycle_ns(chip)) / price->iterations);
    price->pj += (float)cost.pj;
}

static CallPrice price_local_call(const Pim *pim, CoreKind cores, const Call *call) {
    const Chip *chip = &pim->chip;
    const Kernel *kernel = call_kernel(pim, call);
    OperandWidths bits = call_widths(pim, call);
    int iterations = kernel_iterations(kernel);
    int instructions = kernel_instructions(kernel) / iterations;
    Cost cost = price_at_widths(chip, cores, call_core(pim, call), kernel, bits);
    CallPrice price = {.iterations = iterations,
                       .entries = instructions,
                       .computes = unit_of(kernel->op) != UNIT_TRANSFER,
                       .ns = (float)(instructions * cost.ns),
                       .pj = (float)(kernel_instructions(kernel) * cost.pj)};
    if (kernel->op == OP_MVMUL && chip->rob_size > 1) {
        int64_t outputs = round_up(kernel->columns, chip_columns(chip, bits.weight));
        price.overlap_ns = (float)mvmul_overlap_ns(chip, bits.input);
        price.write_ns = (float)ns_of(work_write(&chip->local, outputs * element_width(bits.output)).time);
    }
    if (kernel->op == OP_LD || kernel->op == OP_ST)
        price.port_ns =
            (float)(instructions * global_port_ns(chip, call_bytes(pim, call), kernel->op == OP_ST));
    if (kernel->op == OP_ST && instructions == 1)
        price.lead_ns = price.ns - price.port_ns;
    if (kernel->rows)
        add_index_load(&price, chip, cores == CORES_VIRTUAL ? 0 : call_core(pim, call));
    if (kernel->op == OP_SYNC)
        price.link_ns = (float)link_ns(chip, call->signaller, pim->events.at[call->event].core);
    return price;
}

static CallPrice price_write(const Pim *pim, const Call *call) {
    const Chip *chip = &pim->chip;
    const Group *group = &pim->groups.at[call->value[0]];
    GroupShape rows = {.rows = call_kernel(pim, call)->length / group_columns(pim, group),
                       .columns = group_columns(pim, group),
                       .bits = pim->types.at[group->type].bits};
    Cost cost = cost_program(chip, rows);
    return (CallPrice){.iterations = 1,
                       .entries = 1,
                       .ns = (float)(cost.ns + cycle_ns(chip)),
                       .overlap_ns = chip->rob_size > 1 ? (float)ns_of(work_program(chip, rows).time) : 0,
                       .pj = (float)cost.pj};
}

// Most calls repeat a kernel on values of the same width, and then cost the same on any core.
typedef struct {
    OperandWidths bits;
    CallPrice price;
} KernelPrice;

CallPrice *price_calls(Arena *arena, const Pim *pim, CoreKind cores) {
    CallPrice *prices = NEW(arena, CallPrice, pim->calls.count);
    KernelPrice *known = NEW(arena, KernelPrice, pim->kernels.count);
    for (int at = 0; at < pim->calls.count; at++) {
        const Call *call = &pim->calls.at[at];
        Opcode op = call_op(pim, call);
        if (op == OP_MVWR) {
            prices[at] = price_write(pim, call);
            continue;
        }
        bool uses_network =
            op == OP_SEND || op == OP_LD || op == OP_ST || !call->operands || call_kernel(pim, call)->rows;
        KernelPrice *same = &known[call->kernel];
        OperandWidths bits = call_widths(pim, call);
        if (!uses_network && !memcmp(&same->bits, &bits, sizeof bits)) {
            prices[at] = same->price;
            continue;
        }
        prices[at] = op == OP_SEND ? price_send(pim, cores, call) : price_local_call(pim, cores, call);
        *same = (KernelPrice){bits, prices[at]};
    }
    arena_release(known);
    return prices;
}
