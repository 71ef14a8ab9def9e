// A kernel is one instruction in a nest of loops with affine addresses, counted in elements. The ISA
// has no branches, so loops stay rolled until pimemit, and tiles of one shape share their kernels.
#pragma once

#include "base/intern.h"
#include "base/view.h"
#include "isa/isa.h"

enum { MAX_OPERANDS = 3 };  // the destination, then the sources
enum { INDEX_OPERAND = 2 }; // of an indexed kernel: one element of a global

// Every byte is set, so kernels compare as bytes. OP_SEND stands for the send and its recv. OP_VRSU has no
// bound, and so only converts to the type of its result. OP_VRSL has the bound 0, and so is also a ReLU.
typedef struct {
    Opcode op;
    Variant variant;
    int length;  // elements of each operand, except as the next two say; for OP_WAIT, the signals
    int stride;  // OP_VMV reads every stride-th element
    int columns; // OP_MVMUL writes this many, and OP_VVDMUL one
    // An ld, st or lmv with `rows` is indexed. Its index is below that number, and moves operand `indexed` on
    // by `row_stride` elements for each row.
    int rows, row_stride, indexed;
    int loops, count[MAX_RANK], loop_stride[MAX_OPERANDS][MAX_RANK];
} Kernel;

typedef ARRAY(Kernel) Kernels;

// Finds a kernel's number in a list, and appends the kernel if the list lacks it.
typedef struct {
    Kernels *kernels;
    Interner distinct;
    Ints numbers; // in the list, of each distinct kernel
} KernelIndex;

// Moves the list to `arena`, so that a shallow copy of Pim IR can add kernels without harm to the original.
KernelIndex kernel_index(Arena *arena, Kernels *kernels);
int kernel_number(KernelIndex *index, const Kernel *kernel);

bool kernel_may_use(Opcode op);

static inline int kernel_operands(Opcode op) {
    return opcode_operands[op];
}

static inline int call_operands(const Kernel *kernel) {
    return kernel->rows ? INDEX_OPERAND + 1 : kernel_operands(kernel->op);
}

// Applies an element-wise instruction or a transfer to equally sized views, in the longest runs
// that they allow. OP_LMV becomes OP_VMV where only the source is strided. Offsets are ignored.
Kernel kernel_over(Opcode op, Variant variant, const View *views);

// A transfer between two views, of which that of operand `indexed` is the first row of a table.
Kernel kernel_indexed(Opcode op, const View *views, int indexed, int rows, int row_stride);

// OP_MVMUL or OP_VVDMUL: the last axis of each view is one instruction's contiguous operand.
Kernel kernel_product(Opcode op, const View *views);

// All that the kernel touches of one operand: the loops, then one instruction's elements. Of an indexed
// operand, the view is that of the first row, and the span takes in all rows.
View kernel_view(const Kernel *kernel, int operand, int offset);
void kernel_span(const Kernel *kernel, int operand, int offset, int64_t *least, int64_t *greatest);

static inline int kernel_instructions(const Kernel *kernel) {
    return volume(kernel->loops, kernel->count);
}

// An iteration is one pass through the outermost loop. A schedule may interrupt a kernel between two of them.
static inline int kernel_iterations(const Kernel *kernel) {
    return kernel->loops ? kernel->count[0] : 1;
}

Kernel kernel_shortened(Kernel kernel, int iterations);
