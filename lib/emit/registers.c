// Keeps addresses in registers. The code is straight, so the future is known: a new value replaces
// the one that is needed latest, which is the fewest sldi there can be.
#include "emit/code.h"

#include "base/number.h"

// The last two registers are a global or indexed address and its high word. A core that loads indices keeps
// the one before them for a row's offset.
enum { GLOBAL_REGISTER = REGISTER_COUNT - 2, OFFSET_REGISTER = GLOBAL_REGISTER - 1, NEVER = INT_MAX };

typedef struct {
    Arena *arena;
    ARRAY(Instruction) code;
    int value[REGISTER_COUNT];
    int64_t keys[REGISTER_COUNT]; // see needed_latest
    int *register_of;             // by value, plus one
    int input_type, output_type;
} Registers;

static inline void set(Registers *registers, int number, int value) {
    if (registers->value[number] != value)
        PUSH(registers->arena, registers->code,
             (Instruction){.op = OP_SLDI, .rd = (uint8_t)number, .a = value == NO_BOUND ? INT32_MAX : value});
    registers->value[number] = value;
}

// The first of them, if there are several. A key has both the use and the number, so that finding the
// greatest takes no branch, and four searches run side by side.
static inline int needed_latest(const Registers *registers) {
    int64_t latest[4] = {0};
#pragma GCC unroll 32
    for (int i = 0; i < GLOBAL_REGISTER; i++)
        latest[i % 4] = MAX(latest[i % 4], registers->keys[i]);
    return REGISTER_COUNT - 1 -
           (int)(MAX(MAX(latest[0], latest[1]), MAX(latest[2], latest[3])) % REGISTER_COUNT);
}

static inline void set_next_use(Registers *registers, int number, int use) {
    registers->keys[number] = (int64_t)use * REGISTER_COUNT + REGISTER_COUNT - 1 - number;
}

static inline int hold(Registers *registers, int value, int now) {
    int number = registers->register_of[value] - 1;
    if (number < 0) {
        number = needed_latest(registers);
        if (registers->value[number] != NO_VALUE)
            registers->register_of[registers->value[number]] = 0;
        registers->register_of[value] = number + 1;
        set(registers, number, value);
    }
    set_next_use(registers, number, now); // safe from this instruction's other operands
    return number;
}

// For each operand of each operation, the next operation that needs its value.
static int *next_uses(Arena *arena, Operations operations, int *by_value) {
    int *next = NEW(arena, int, (size_t)operations.count *MAX_OPERANDS);
    for (int at = operations.count - 1; at >= 0; at--) {
        const int *values = ITEM(operations, at).values;
        for (int i = 0; i < MAX_OPERANDS; i++)
            if (values[i] != NO_VALUE)
                next[(size_t)at * MAX_OPERANDS + i] = by_value[values[i]] ? by_value[values[i]] : NEVER;
        for (int i = 0; i < MAX_OPERANDS; i++)
            if (values[i] != NO_VALUE)
                by_value[values[i]] = at;
    }
    return next;
}

static Instruction setbw(const Program *program, int input_type, int output_type) {
    return (Instruction){.op = OP_SETBW,
                         .a = input_type,
                         .b = program_type_bits(program, input_type),
                         .c = program_type_bits(program, output_type),
                         .d = output_type};
}

static void set_types(Registers *registers, const Program *program, const Operation *operation) {
    int input = operation->input_type == NO_TYPE ? registers->input_type : operation->input_type;
    int output = operation->output_type == NO_TYPE ? registers->output_type : operation->output_type;
    if (input == registers->input_type && output == registers->output_type)
        return;
    registers->input_type = input;
    registers->output_type = operation->output_type == NO_TYPE ? input : output;
    PUSH(registers->arena, registers->code, setbw(program, input, registers->output_type));
}

// Adds the sld, and returns the smuli that makes an offset of its index.
static Instruction load_offset(Registers *registers, const Operation *operation) {
    set(registers, GLOBAL_REGISTER + 1, 0);
    set(registers, GLOBAL_REGISTER, operation->global_address);
    PUSH(registers->arena, registers->code,
         (Instruction){
             .op = OP_SLD, .rd = OFFSET_REGISTER, .rs1 = GLOBAL_REGISTER, .d = operation->instruction.d});
    return (Instruction){.op = OP_SMULI, .a = operation->instruction.a};
}

// Returns the register that has the address in the indexed row.
static int add_offset(Registers *registers, int address) {
    PUSH(registers->arena, registers->code,
         (Instruction){.op = OP_SADDI, .rd = GLOBAL_REGISTER, .rs1 = OFFSET_REGISTER, .a = address});
    registers->value[GLOBAL_REGISTER] = NO_VALUE;
    return GLOBAL_REGISTER;
}

// A table that takes any value as its index, from NO_BOUND on.
static int *table_by_value(Arena *arena, size_t values) {
    return NEW(arena, int, values - NO_BOUND) - NO_BOUND;
}

void allocate_registers(Arena *arena, Operations operations, const Program *program, int idle_cycles,
                        CoreProgram *core) {
    size_t values = 1;
    int usable = GLOBAL_REGISTER; // the registers below this one hold local addresses
    EACH (operation, operations) {
        usable = operation->indexed ? OFFSET_REGISTER : usable;
        for (int i = 0; i < MAX_OPERANDS; i++)
            values = MAX(values, (size_t)MAX(operation->values[i], 0) + 1);
    }
    const int *next = next_uses(arena, operations, table_by_value(arena, values));
    Registers registers = {.arena = arena, .register_of = table_by_value(arena, values)};
    RESERVE(arena, registers.code, 2 * (size_t)operations.count);
    for (int i = 0; i < REGISTER_COUNT; i++) {
        registers.value[i] = NO_VALUE;
        set_next_use(&registers, i, i < usable ? NEVER : -1);
    }
    if (operations.count)
        PUSH(arena, registers.code, setbw(program, 0, 0));
    while (idle_cycles--)
        PUSH(arena, registers.code, (Instruction){.op = OP_SLDI, .rd = GLOBAL_REGISTER + 1});
    for (int at = 0; at < operations.count; at++, next += MAX_OPERANDS) {
        const Operation *operation = &ITEM(operations, at);
        Instruction instruction = operation->instruction;
        int start = registers.code.count, numbers[MAX_OPERANDS] = {0};
        set_types(&registers, program, operation);
        for (int i = 0; i < MAX_OPERANDS; i++)
            if (operation->values[i] != NO_VALUE)
                numbers[i] = hold(&registers, operation->values[i], at);
        for (int i = 0; i < MAX_OPERANDS; i++)
            if (operation->values[i] != NO_VALUE)
                set_next_use(&registers, numbers[i], next[i]);
        if (instruction.op == OP_SLD) {
            instruction = load_offset(&registers, operation);
            numbers[0] = numbers[1] = OFFSET_REGISTER;
        } else if (operation->indexed) {
            numbers[operation->indexed >> 1] = add_offset(&registers, operation->global_address);
        } else if (instruction.op == OP_LD || instruction.op == OP_ST) {
            set(&registers, GLOBAL_REGISTER + 1, 0);
            set(&registers, numbers[instruction.op == OP_LD] = GLOBAL_REGISTER, operation->global_address);
        }
        instruction.rd = (uint8_t)numbers[0];
        instruction.rs1 = (uint8_t)numbers[1];
        instruction.a = operation->values[2] == NO_VALUE ? instruction.a : numbers[2];
        PUSH(arena, registers.code, instruction);

        if (at && operation->layer == operation[-1].layer && operation->lag == operation[-1].lag &&
            operation->layer != NO_LAYER)
            LAST(core->spans).count += registers.code.count - start;
        else if (operation->layer != NO_LAYER)
            PUSH(arena, core->spans,
                 (LayerSpan){operation->layer, start, registers.code.count - start, operation->lag});
    }
    core->code = registers.code.at;
    core->length = registers.code.count;
}
