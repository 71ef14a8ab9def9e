// Builds kernels from views, and prices them.
#include "pim/kernel.h"

#include "base/number.h"

#include <string.h>

int kernel_number(Interner *numbers, Kernels *kernels, const Kernel *kernel) {
    int number = intern(numbers, kernel, kernel->loops ? sizeof *kernel : offsetof(Kernel, count));
    if (number == kernels->count)
        PUSH(numbers->arena, *kernels, *kernel);
    return number;
}

int kernel_operands(Opcode op) {
    static const char operands[] = {
        [OP_MVMUL] = 2, [OP_VVADD] = 3, [OP_VVSUB] = 3, [OP_VVMUL] = 3, [OP_VVDMUL] = 3,
        [OP_VVMAX] = 3, [OP_VRELU] = 2, [OP_VTANH] = 2, [OP_VSIGM] = 2, [OP_VMV] = 2,
        [OP_LD] = 2,    [OP_ST] = 2,    [OP_LLDI] = 1,  [OP_LMV] = 2,   [OP_SEND] = 2,
    };
    return (int)op < LENGTH(operands) ? operands[op] : 0;
}

static void set_loops(Kernel *kernel, const View *views, int loops) {
    kernel->loops = loops;
    for (int i = 0; i < loops; i++) {
        kernel->count[i] = views->size[i];
        for (int v = 0; v < kernel_operands(kernel->op); v++)
            kernel->step[v][i] = views[v].stride[i];
    }
}

Kernel kernel_over(Opcode op, Variant variant, const View *views) {
    Kernel kernel = {.op = op, .variant = variant, .length = 1};
    int operands = kernel_operands(op), order[MAX_RANK];
    bool contiguous = true;
    for (int v = 0; v < operands && contiguous; v++)
        contiguous = view_is_contiguous(&views[v]);
    if (contiguous) {
        kernel.length = VOLUME(*views);
        return kernel;
    }
    View nest[MAX_OPERANDS] = {views[0]};
    for (int v = 1; v < operands; v++)
        nest[v] = views[v];
    views_collapse(nest, operands);
    if (nest->rank > 1) {
        view_storage_order(nest, order);
        for (int v = 0; v < operands; v++)
            nest[v] = view_permute(nest[v], order);
        views_collapse(nest, operands);
    }
    int inner = nest->rank - 1;
    bool runs = inner >= 0;
    for (int v = 0; v < operands && runs; v++)
        runs = nest[v].stride[inner] == 1;
    if (op == OP_LMV && !runs && inner >= 0 && nest[0].stride[inner] == 1 && nest[1].stride[inner] >= 0) {
        kernel.op = OP_VMV;
        kernel.stride = nest[1].stride[inner];
        runs = true;
    }
    if (runs)
        kernel.length = nest->size[inner];
    set_loops(&kernel, nest, nest->rank - runs);
    return kernel;
}

Kernel kernel_product(Opcode op, const View *views) {
    int last = views->rank - 1, operands = kernel_operands(op);
    Kernel kernel = {.op = op, .length = views[1].size[last], .columns = views[0].size[last]};
    View nest[MAX_OPERANDS] = {0};
    for (int v = 0; v < operands; v++)
        nest[v] = view_remove_axis(views[v], last);
    views_collapse(nest, operands);
    set_loops(&kernel, nest, nest->rank);
    return kernel;
}

static int operand_length(const Kernel *kernel, int operand) {
    return !operand && kernel->columns ? kernel->columns : kernel->length;
}

static int operand_stride(const Kernel *kernel, int operand) {
    return operand && kernel->op == OP_VMV ? kernel->stride : 1;
}

View kernel_view(const Kernel *kernel, int operand, int offset) {
    View view = {.rank = kernel->loops, .offset = offset};
    memcpy(view.size, kernel->count, sizeof view.size);
    memcpy(view.stride, kernel->step[operand], sizeof view.stride);
    return view_insert_axis(view, view.rank, operand_length(kernel, operand),
                            operand_stride(kernel, operand));
}

void kernel_span(const Kernel *kernel, int operand, int offset, int64_t *least, int64_t *greatest) {
    *least = offset;
    *greatest = offset + (int64_t)(operand_length(kernel, operand) - 1) * operand_stride(kernel, operand);
    for (int i = 0; i < kernel->loops; i++) {
        int64_t reach = (int64_t)(kernel->count[i] - 1) * kernel->step[operand][i];
        *(reach < 0 ? least : greatest) += reach;
    }
}

Kernel kernel_shortened(Kernel kernel, int count) {
    kernel.count[0] = count;
    if (count > 1)
        return kernel;
    View nest[MAX_OPERANDS] = {0};
    for (int v = 0; v < kernel_operands(kernel.op); v++) {
        nest[v] = (View){.rank = kernel.loops};
        memcpy(nest[v].size, kernel.count, sizeof kernel.count);
        memcpy(nest[v].stride, kernel.step[v], sizeof kernel.count);
        nest[v] = view_remove_axis(nest[v], 0);
    }
    Kernel inner = {kernel.op, kernel.variant, kernel.length, kernel.stride, kernel.columns, 0, {0}, {{0}}};
    set_loops(&inner, nest, kernel.loops - 1);
    return inner;
}

static Cost bare_cost(const Chip *chip, int bits, int core, const Kernel *kernel) {
    int bytes = checked_int((int64_t)kernel->length * (bits / 8), "the size of a transfer");
    switch (kernel->op) {
    case OP_MVMUL:
        return cost_mvmul(chip, bits, (int)ceil_div(kernel->columns, chip_columns(chip, bits)));
    case OP_LD:
        return cost_load(chip, core, bytes);
    case OP_ST:
        return cost_store(chip, core, bytes);
    case OP_LLDI:
        return cost_fill(chip, bytes);
    case OP_LMV:
        return cost_move(chip, bytes);
    default:
        return cost_vector(chip, bits, kernel->length, kernel_operands(kernel->op) - 1);
    }
}

Cost kernel_instruction_cost(const Chip *chip, int bits, int core, const Kernel *kernel) {
    Cost cost = bare_cost(chip, bits, core, kernel);
    cost.ns += cycle_ns(chip);
    return cost;
}
