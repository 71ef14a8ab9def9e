// A kernel is one instruction in a nest of loops with affine addresses, counted in elements. The ISA
// has no branches, so loops stay rolled until pimemit, and tiles of one shape share their kernels.
#pragma once

#include "base/intern.h"
#include "base/view.h"
#include "chip/cost.h"
#include "isa/isa.h"

enum { MAX_OPERANDS = 3 }; // the destination, then the sources

// Every byte is set, so kernels compare as bytes. OP_SEND stands for the send and its recv.
typedef struct {
    Opcode op;
    Variant variant;
    int length;  // elements of each operand, but for the three fields' exceptions below
    int stride;  // OP_VMV reads every stride-th element
    int columns; // OP_MVMUL writes this many, and OP_VVDMUL one
    int loops, count[MAX_RANK], step[MAX_OPERANDS][MAX_RANK];
} Kernel;

// Distinct kernels by number.
typedef ARRAY(Kernel) Kernels;
int kernel_number(Interner *numbers, Kernels *kernels, const Kernel *kernel);

int kernel_operands(Opcode op); // 0 if no kernel has this instruction

// Applies an element-wise instruction or a transfer to equally sized views, in the longest runs
// that they allow. OP_LMV becomes OP_VMV where only the source is strided. Offsets are ignored.
Kernel kernel_over(Opcode op, Variant variant, const View *views);

// OP_MVMUL or OP_VVDMUL: the last axis of each view is one instruction's contiguous operand.
Kernel kernel_product(Opcode op, const View *views);

// All that the kernel touches of one operand: the loops, then one instruction's elements.
View kernel_view(const Kernel *kernel, int operand, int offset);
void kernel_span(const Kernel *kernel, int operand, int offset, int64_t *least, int64_t *greatest);

static inline int kernel_instructions(const Kernel *kernel) {
    return volume(kernel->loops, kernel->count);
}

// The same kernel with `count` turns of its outermost loop.
Kernel kernel_shortened(Kernel kernel, int count);

// One of the kernel's instructions on `core`, with the sldi that it is likely to need. Not for OP_SEND.
Cost kernel_instruction_cost(const Chip *chip, int bits, int core, const Kernel *kernel);
