// Pim IR: what every core does, as calls of kernels on buffers.
//
// The calls of the whole chip form one list, and a core runs those that touch its buffers, in that
// order. A send is one call that belongs to two cores, so no order can deadlock.
//
// In pim0 a buffer is a value: each result gets a new one. In pim1 values share buffers. In pim2
// buffers and globals have addresses.
#pragma once

#include "isa/program.h"
#include "pim/kernel.h"
#include "spat/spat.h"

// A constant tensor whose data follows in the stream.
typedef struct {
    int tensor, size;
} Constant;

// Weights for one or more groups: zeros, but for the placed views of constants. Rows are inputs.
typedef struct {
    View to;
    Operand from;
} Placement;

typedef struct {
    int rows, columns;
    ARRAY(Placement) placements;
} Matrix;

// Some rows of a matrix, on crossbars side by side.
typedef struct {
    int core, matrix, first_row, rows;
} Resident;

typedef enum { GLOBAL_INPUT, GLOBAL_OUTPUT, GLOBAL_CONSTANT, GLOBAL_NUMBER, GLOBAL_SCRATCH } GlobalKind;

// A region of global memory. Scratch carries data from the one core that stores it to those that load it.
typedef struct {
    GlobalKind kind;
    int size, address;
    const char *name; // of an input or output
    View layout;      // of an input or output: where the model's elements are
    Operand contents; // of a constant, in row-major order
    double number;
} Global;

typedef struct {
    int core, size, address;
} Buffer;

// The source of OP_LD and the destination of OP_ST are globals; all other operands are buffers.
typedef struct {
    int kernel, layer, group;
    int operands, buffer[MAX_OPERANDS], offset[MAX_OPERANDS];
} Call;

typedef struct {
    int bits;
} Target;

typedef struct {
    Target target;
    Chip chip;
    ARRAY(Layer) layers;
    ARRAY(Constant) constants;
    ARRAY(Matrix) matrices;
    ARRAY(Resident) groups;
    ARRAY(Global) globals;
    ARRAY(Buffer) buffers;
    Kernels kernels;
    ARRAY(Call) calls;
} Pim;

extern const Schema pim_schema, target_schema;
extern const char *const global_kind_names[];

// Reads and verifies the document that follows a header of `stage`.
Pim *pim_read(Arena *arena, Reader *reader, Stage stage);
void pim_verify(Pim *pim, Stage stage, const char *source);
void target_verify(const Target *target, const char *source);

// Writes a whole stream, with the data that `reader` still holds.
void pim_write(Arena *arena, const Pim *pim, Stage stage, Reader *reader);

// Drops the buffers, kernels and groups that no call uses, and numbers the rest by first use.
void pim_compact(Arena *arena, Pim *pim);

static inline const Kernel *call_kernel(const Pim *pim, const Call *call) {
    return &pim->kernels.at[call->kernel];
}

static inline bool is_global(Opcode op, int operand) {
    return op == (operand ? OP_LD : OP_ST);
}

// For a send, the core that receives.
static inline int call_core(const Pim *pim, const Call *call) {
    return pim->buffers.at[call->buffer[call_kernel(pim, call)->op == OP_ST]].core;
}

static inline int element_bytes(const Pim *pim) {
    return pim->target.bits / 8;
}

int group_crossbars(const Pim *pim, const Resident *group);
int group_zeros(const Pim *pim, const Resident *group); // places that no placement fills

// Constants and numbers first, so that the memory image is short; otherwise by number.
Ints globals_in_memory_order(Arena *arena, const Pim *pim);

static inline bool is_in_image(const Global *global) {
    return global->kind == GLOBAL_CONSTANT || global->kind == GLOBAL_NUMBER;
}

// Addresses are 31 bits.
static inline int64_t global_limit(const Chip *chip) {
    return chip->global_bytes && chip->global_bytes < INT32_MAX ? chip->global_bytes : INT32_MAX;
}

static inline int64_t local_limit(const Chip *chip) {
    return chip->local_bytes && chip->local_bytes < INT32_MAX ? chip->local_bytes : INT32_MAX;
}

// Makes equal kernels one, and returns their numbers for `kernel_number` to add to.
Interner renumber_kernels(Arena *arena, Pim *pim);
