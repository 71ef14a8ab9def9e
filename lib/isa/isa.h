// The instruction set, as pimisa(7) describes it.
#pragma once

#include "base/prefetch.h"

#include <stdbool.h>
#include <stdint.h>

// The form of an instruction says what its fields A to D mean.
typedef enum {
    FORM_NONE,
    FORM_IMMEDIATE, // A imm
    FORM_REGISTERS, // A rs2
    FORM_SLD,       // C offset_value; D rows, if it loads an index
    FORM_SETBW,     // B ibiw, C obiw; with types, A itype and D otype, which count from 1
    FORM_MVMUL,     // A mbiw, B relu, C group
    FORM_MVWR,      // A mbiw, B first_row, C group, D rows
    FORM_VECTOR,    // A rs2, B offset_select, C offset_value, D elements
    FORM_GLOBAL,    // B and C as above, D bytes; with types, A type of what the host has stored
    FORM_LOCAL,     // likewise, and A imm
    FORM_MESSAGE,   // likewise, and A core
    FORM_WAIT,      // B event_register, C wait_value
    FORM_SYNC,      // A core, B event_register
} Form;

typedef enum { UNIT_SCALAR, UNIT_MATRIX, UNIT_VECTOR, UNIT_TRANSFER } Unit;

// What a vector instruction does with its operands.
enum {
    TWO_SOURCES = 1,  // follows from the number of operands
    OUTPUT_WIDTH = 2, // the result is obiw wide, not ibiw
    ONE_RESULT = 4,
    STRIDED = 8,  // by the value of rs2
    BOUNDED = 16, // by the value of rs2
};

// Each row gives the name, the unit that executes it, the number of operands in memory, the form and the
// traits. The operands are the result and the sources; those of a message are its two ends. The order is that
// of the files.
#define OPCODES(X)                                                          \
    X(NOP, "nop", SCALAR, 0, NONE, 0)                                       \
    X(SLDI, "sldi", SCALAR, 0, IMMEDIATE, 0)                                \
    X(SLD, "sld", SCALAR, 0, SLD, 0)                                        \
    X(SADD, "sadd", SCALAR, 0, REGISTERS, 0)                                \
    X(SSUB, "ssub", SCALAR, 0, REGISTERS, 0)                                \
    X(SMUL, "smul", SCALAR, 0, REGISTERS, 0)                                \
    X(SADDI, "saddi", SCALAR, 0, IMMEDIATE, 0)                              \
    X(SMULI, "smuli", SCALAR, 0, IMMEDIATE, 0)                              \
    X(SETBW, "setbw", SCALAR, 0, SETBW, 0)                                  \
    X(MVMUL, "mvmul", MATRIX, 2, MVMUL, 0)                                  \
    X(VVADD, "vvadd", VECTOR, 3, VECTOR, 0)                                 \
    X(VVSUB, "vvsub", VECTOR, 3, VECTOR, 0)                                 \
    X(VVMUL, "vvmul", VECTOR, 3, VECTOR, OUTPUT_WIDTH)                      \
    X(VVDMUL, "vvdmul", VECTOR, 3, VECTOR, OUTPUT_WIDTH | ONE_RESULT)       \
    X(VVMAX, "vvmax", VECTOR, 3, VECTOR, 0)                                 \
    X(VVSLL, "vvsll", VECTOR, 3, VECTOR, OUTPUT_WIDTH)                      \
    X(VVSRA, "vvsra", VECTOR, 3, VECTOR, OUTPUT_WIDTH)                      \
    X(VAVG, "vavg", VECTOR, 2, VECTOR, OUTPUT_WIDTH | ONE_RESULT | STRIDED) \
    X(VRELU, "vrelu", VECTOR, 2, VECTOR, 0)                                 \
    X(VTANH, "vtanh", VECTOR, 2, VECTOR, OUTPUT_WIDTH)                      \
    X(VSIGM, "vsigm", VECTOR, 2, VECTOR, OUTPUT_WIDTH)                      \
    X(VSOFTMAX, "vsoftmax", VECTOR, 2, VECTOR, OUTPUT_WIDTH)                \
    X(VMV, "vmv", VECTOR, 2, VECTOR, STRIDED)                               \
    X(VRSU, "vrsu", VECTOR, 2, VECTOR, OUTPUT_WIDTH | BOUNDED)              \
    X(VRSL, "vrsl", VECTOR, 2, VECTOR, OUTPUT_WIDTH | BOUNDED)              \
    X(LD, "ld", TRANSFER, 2, GLOBAL, 0)                                     \
    X(ST, "st", TRANSFER, 2, GLOBAL, 0)                                     \
    X(LLDI, "lldi", TRANSFER, 1, LOCAL, 0)                                  \
    X(LMV, "lmv", TRANSFER, 2, LOCAL, 0)                                    \
    X(SEND, "send", TRANSFER, 2, MESSAGE, 0)                                \
    X(RECV, "recv", TRANSFER, 2, MESSAGE, 0)                                \
    X(WAIT, "wait", TRANSFER, 0, WAIT, 0)                                   \
    X(SYNC, "sync", TRANSFER, 0, SYNC, 0)                                   \
    X(MVWR, "mvwr", MATRIX, 2, MVWR, 0)

#define X(id, name, unit, operands, form, traits) OP_##id,
typedef enum { OPCODES(X) OPCODE_COUNT } Opcode;
#undef X

extern const char *const opcode_names[]; // ends with NULL
extern const uint8_t opcode_units[OPCODE_COUNT], opcode_operands[OPCODE_COUNT];
extern const uint8_t opcode_forms[OPCODE_COUNT], opcode_traits[OPCODE_COUNT];

// A variant is another function of an opcode, with the same operands and cost. The flags byte chooses it.
// name, opcode, flags. Those whose flags are not 0 extend the instruction set of pimsim-nn.
#define VARIANTS(X)                       \
    X(TANH, "tanh", VTANH, 0)             \
    X(EXP, "exp", VTANH, 1)               \
    X(LOG, "log", VTANH, 2)               \
    X(RECIPROCAL, "reciprocal", VTANH, 3) \
    X(SQRT, "sqrt", VTANH, 4)             \
    X(ERF, "erf", VTANH, 5)               \
    X(ROUND, "round", VTANH, 6)           \
    X(FLOOR, "floor", VTANH, 7)           \
    X(SIN, "sin", VTANH, 8)               \
    X(COS, "cos", VTANH, 9)               \
    X(LOG1P, "log1p", VTANH, 10)          \
    X(DIVIDE, "divide", VVMUL, 1)         \
    X(SELECT, "select", VVMUL, 2)         \
    X(GREATER, "greater", VVMAX, 1)       \
    X(EQUAL, "equal", VVMAX, 2)

#define X(id, name, op, flags) VARIANT_##id,
typedef enum { VARIANT_NONE, VARIANTS(X) VARIANT_COUNT } Variant; // none is any opcode with flags of 0
#undef X

extern const char *const variant_names[]; // ends with NULL
extern const uint8_t variant_flags[VARIANT_COUNT];

static inline bool variant_is_extension(Variant variant) {
    return variant_flags[variant] != 0;
}

bool opcode_has_variant(Opcode op, Variant variant);
int opcode_max_flags(Opcode op); // an opcode without variants ignores the byte, and so takes any value

// A record of a .pim file, as it lies on disk.
typedef struct {
    uint8_t op, rd, rs1, flags;
    int32_t a, b, c, d;
} Instruction;

// A simulator switches among more cores than the processor can follow, so it asks for their code itself.
static inline __attribute__((always_inline)) void prefetch_code(const Instruction *next) {
    enum { BYTES_AHEAD = 256 };
    prefetch_ahead(next, BYTES_AHEAD);
}

static inline Variant instruction_variant(const Instruction *instruction) {
    switch (instruction->op << 8 | instruction->flags) {
#define X(id, name, op, flags)   \
    case OP_##op << 8 | (flags): \
        return VARIANT_##id;
        VARIANTS(X)
#undef X
    default:
        return VARIANT_NONE;
    }
}

enum { REGISTER_COUNT = 32, EVENT_COUNT = 32, MAX_ELEMENT_BITS = 64 };

static inline int element_width(int bits) { // in bytes
    return (bits + 7) >> 3;
}

static inline Unit unit_of(int op) {
    return opcode_units[op];
}

// An sld that states the rows of a table checks its value against them, and is timed as the load that it is.
static inline bool is_index_load(const Instruction *instruction) {
    return instruction->op == OP_SLD && instruction->d;
}

// Stands for a send to a partner, or a recv from it. It is never 0.
static inline int message_key(Opcode op, int partner) {
    return partner * OPCODE_COUNT + (int)op;
}

static inline bool has_output_width(int op) {
    return op == OP_MVMUL || opcode_traits[op] & OUTPUT_WIDTH;
}

// Whether it is a transfer that carries elements. With types, its flags are their width in bytes.
static inline bool moves_elements(int op) {
    return (unit_of(op) == UNIT_TRANSFER) & (opcode_operands[op] > 0);
}

// The named fields of each form, as JSON programs and listings spell them. A list ends with a NULL key.
typedef struct {
    const char *key;
    char field;       // 'a' to 'd'
    bool is_optional; // it is not printed if it is 0
} NamedField;
extern const NamedField *const form_fields[];

static inline int32_t instruction_field(const Instruction *instruction, char field) {
    return field == 'a'   ? instruction->a
           : field == 'b' ? instruction->b
           : field == 'c' ? instruction->c
                          : instruction->d;
}

// As in "vvadd rd=1 rs1=2 rs2=3 len=128", without fields that are 0. Valid until the next call.
const char *instruction_text(const Instruction *instruction);
