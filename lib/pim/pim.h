// Pim IR: what every core does, as calls of kernels on typed values.
//
// A value lives in one of three address spaces. It is a buffer in a core's local memory, a global in global
// memory, or a group of crossbars.
//
// The calls of the whole chip form one list, and each core runs its own calls in that order. A send is one
// call that belongs to two cores, and a wait comes after the signals that it takes, so no order can deadlock.
//
// In pim0 each result has a buffer of its own. In pim1 results share buffers. In pim2 values have addresses.
#pragma once

#include "isa/program.h"
#include "pim/kernel.h"
#include "spat/spat.h"

enum { NO_CORE = -1, MAX_CALLS = 1 << 25 };

typedef enum { SPACE_LOCAL, SPACE_GLOBAL, SPACE_CROSSBAR } AddressSpace;

// Sizes and offsets count elements, and addresses count bytes. `type` is an index into the list of types.
typedef struct {
    int core, size, type, address;
    int state; // the part of a state that it keeps from round to round, plus one; or 0
} Buffer;

// One core stores to a scratch global. Either other cores load it, or that core loads it back after a spill.
// One core loads and stores a global of state, which keeps its contents from round to round.
// A global of weights holds those of the groups that name it, row by row.
typedef enum {
    GLOBAL_INPUT,
    GLOBAL_OUTPUT,
    GLOBAL_CONSTANT,
    GLOBAL_NUMBER,
    GLOBAL_SCRATCH,
    GLOBAL_WEIGHTS,
    GLOBAL_STATE
} GlobalKind;
extern const char *const global_kind_names[];

typedef struct {
    GlobalKind kind;
    int size, type, address;
    const char *name; // of an input or output
    View layout;      // of an input or output: where the model's elements are
    Operand contents; // of a constant, in row-major order
    double number;
    int state; // as in a buffer
    int batch; // of an input, as in Spatial IR
} Global;

// Some rows of a matrix, on crossbars side by side.
typedef struct {
    int core, matrix, first_row, rows, type;
    RingPlace ring;
    int global; // that keeps the weights of a group in the ring, unless they are computed
} Group;

// A constant tensor whose data follows in the stream.
typedef struct {
    int tensor, size;
} Constant;

typedef struct {
    View to;
    Operand from;
} MatrixPiece;

// The weights of one or more groups: zeros, except for the pieces, which copy constants. Rows are inputs.
typedef struct {
    int rows, columns;
    ARRAY(MatrixPiece) pieces;
    bool is_computed; // it has no pieces, and the program writes values of its own into the groups
} Matrix;

// A counter on one core. A sync adds one to it, and a wait blocks until it can subtract its length.
typedef struct {
    int core, number;
} EventRegister;

typedef struct {
    int kernel, layer;
    int lag;                                                 // in rounds; see lag.h
    int operands, value[MAX_OPERANDS], offset[MAX_OPERANDS]; // operand_space says what `value` indexes
    int group;                                               // of an mvmul
    int event, signaller; // the register of a sync or wait, and the core that runs a sync
} Call;
typedef ARRAY(Call) Calls;

// In bits: of weights on crossbars, of their inputs, and of sums and the vector unit's intermediate results.
typedef struct {
    int weight, activation, sum;
} Widths;

// `bits` is the width of activations. The others are the same if they are 0.
typedef struct {
    int bits, weight_bits, sum_bits;
} Target;

static inline Widths target_widths(const Target *target) {
    return (Widths){target->weight_bits ? target->weight_bits : target->bits, target->bits,
                    target->sum_bits ? target->sum_bits : target->bits};
}

static inline bool is_one_width(Widths widths) {
    return widths.weight == widths.sum && widths.activation == widths.sum;
}

static inline bool is_sum_width(int bits) {
    return bits == 8 || bits == 16 || bits == 32;
}

// The narrowest float that is more precise than the activations.
static inline int default_sum_bits(int activation_bits) {
    return activation_bits <= 8 ? 16 : 32;
}

typedef struct {
    Target target;
    Chip chip;
    ValueTypes types;
    ARRAY(Layer) layers;
    ARRAY(Constant) constants;
    ARRAY(Matrix) matrices;
    ARRAY(Group) groups;
    ARRAY(StatePart) states;
    ARRAY(Global) globals;
    ARRAY(Buffer) buffers;
    ARRAY(EventRegister) events;
    Kernels kernels;
    Calls calls;
} Pim;

extern const Schema pim_schema, target_schema;
extern const Schema pim_body_schema; // without the target and the chip

// Drops the buffers, kernels and groups that no call uses, and numbers the rest by first use.
void pim_compact(Arena *arena, Pim *pim);

static inline const Kernel *call_kernel(const Pim *pim, const Call *call) {
    return &pim->kernels.at[call->kernel];
}

static inline Opcode call_op(const Pim *pim, const Call *call) {
    return call_kernel(pim, call)->op;
}

// The source of a load and the destination of a store are globals, and the destination of an mvwr is a group.
// An mvmul names its crossbars by `group`.
static inline AddressSpace operand_space(const Pim *pim, const Call *call, int operand) {
    Opcode op = call_op(pim, call);
    if (operand)
        return op == OP_LD || (operand == INDEX_OPERAND && call_kernel(pim, call)->rows) ? SPACE_GLOBAL
                                                                                         : SPACE_LOCAL;
    return op == OP_ST ? SPACE_GLOBAL : op == OP_MVWR ? SPACE_CROSSBAR : SPACE_LOCAL;
}

static inline int first_local_operand(const Pim *pim, const Call *call) {
    return operand_space(pim, call, 0) != SPACE_LOCAL;
}

// The group of an mvmul or mvwr.
static inline int call_group(const Pim *pim, const Call *call) {
    return call_op(pim, call) == OP_MVWR ? call->value[0] : call->group;
}

// Sets `i` to the number of each operand that is a buffer.
#define EACH_LOCAL(i, pim, call)                                                              \
    for (int i = first_local_operand(pim, call),                                              \
             i##_end = call_op(pim, call) == OP_LD ? 1 : kernel_operands(call_op(pim, call)); \
         i < i##_end; i++)

// The core that runs the call; for a send, the one that receives.
static inline int call_core(const Pim *pim, const Call *call) {
    Opcode op = call_op(pim, call);
    if (!call->operands)
        return op == OP_SYNC ? call->signaller : pim->events.at[call->event].core;
    return pim->buffers.at[call->value[first_local_operand(pim, call)]].core;
}

// The core that sends, or NO_CORE if the call is no send.
static inline int call_sender(const Pim *pim, const Call *call) {
    return call_op(pim, call) == OP_SEND ? pim->buffers.at[call->value[1]].core : NO_CORE;
}

// The scratch global that the call loads or stores, or -1.
static inline int call_scratch(const Pim *pim, const Call *call) {
    Opcode op = call_op(pim, call);
    int global = call->value[op == OP_LD];
    return (op == OP_LD || op == OP_ST) && pim->globals.at[global].kind == GLOBAL_SCRATCH ? global : -1;
}

static inline int operand_type(const Pim *pim, const Call *call, int operand) {
    int value = call->value[operand];
    AddressSpace space = operand_space(pim, call, operand);
    return space == SPACE_LOCAL    ? pim->buffers.at[value].type
           : space == SPACE_GLOBAL ? pim->globals.at[value].type
                                   : pim->groups.at[value].type;
}

// An element takes whole bytes.
static inline int type_bytes(const Pim *pim, int type) {
    return element_width(pim->types.at[type].bits);
}

static inline int64_t buffer_bytes(const Pim *pim, const Buffer *buffer) {
    return (int64_t)buffer->size * type_bytes(pim, buffer->type);
}

static inline int64_t global_bytes(const Pim *pim, const Global *global) {
    return (int64_t)global->size * type_bytes(pim, global->type);
}

// What one instruction of a copy or a transfer moves.
static inline int64_t call_bytes(const Pim *pim, const Call *call) {
    return (int64_t)call_kernel(pim, call)->length * type_bytes(pim, operand_type(pim, call, 0));
}

static inline int group_columns(const Pim *pim, const Group *group) {
    return pim->matrices.at[group->matrix].columns;
}

static inline bool group_is_computed(const Pim *pim, const Group *group) {
    return pim->matrices.at[group->matrix].is_computed;
}

int group_crossbars(const Pim *pim, const Group *group);
int group_zeros(const Pim *pim, const Group *group); // the weights that no piece fills

static inline bool is_in_image(const Global *global) {
    return global->kind == GLOBAL_CONSTANT || global->kind == GLOBAL_NUMBER;
}

// Constants and numbers come first, so that the memory image is short, and weights come last. Otherwise the
// order is by number.
Ints globals_in_memory_order(Arena *arena, const Pim *pim);

// The bytes that a program may use. Addresses have 31 bits.
static inline int64_t global_limit(const Chip *chip) {
    return chip->global_bytes && chip->global_bytes < INT32_MAX ? chip->global_bytes : INT32_MAX;
}

static inline int64_t local_limit(const Chip *chip) {
    return chip->local_bytes && chip->local_bytes < INT32_MAX ? chip->local_bytes : INT32_MAX;
}
