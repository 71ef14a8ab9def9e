// Builds kernels from views, and gives the views back.
#include "pim/kernel.h"

#include "base/number.h"

#include <string.h>

static int distinct_number(KernelIndex *index, const Kernel *kernel) {
    return intern(&index->distinct, kernel, kernel->loops ? sizeof *kernel : offsetof(Kernel, count));
}

KernelIndex kernel_index(Arena *arena, Kernels *kernels) {
    KernelIndex index = {kernels, {.arena = arena}, {0}};
    DETACH(arena, *kernels);
    for (int number = 0; number < kernels->count; number++)
        if (distinct_number(&index, &kernels->at[number]) == index.numbers.count)
            PUSH(arena, index.numbers, number);
    return index;
}

int kernel_number(KernelIndex *index, const Kernel *kernel) {
    Arena *arena = index->distinct.arena;
    int distinct = distinct_number(index, kernel);
    if (distinct == index->numbers.count)
        PUSH(arena, index->numbers, PUSH(arena, *index->kernels, *kernel));
    return ITEM(index->numbers, distinct);
}

bool kernel_may_use(Opcode op) {
    static const bool portable[OPCODE_COUNT] = {
        [OP_MVMUL] = true, [OP_VVADD] = true, [OP_VVSUB] = true, [OP_VVMUL] = true, [OP_VVDMUL] = true,
        [OP_VVMAX] = true, [OP_VRELU] = true, [OP_VTANH] = true, [OP_VSIGM] = true, [OP_VMV] = true,
        [OP_LD] = true,    [OP_ST] = true,    [OP_LLDI] = true,  [OP_LMV] = true,   [OP_SEND] = true,
        [OP_SYNC] = true,  [OP_WAIT] = true,  [OP_VRSU] = true,  [OP_VRSL] = true,  [OP_MVWR] = true,
    };
    return portable[op];
}

static void set_loops(Kernel *kernel, const View *views, int loops) {
    kernel->loops = loops;
    for (int i = 0; i < loops; i++) {
        kernel->count[i] = views->size[i];
        for (int v = 0; v < kernel_operands(kernel->op); v++)
            kernel->loop_stride[v][i] = views[v].stride[i];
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

Kernel kernel_indexed(Opcode op, const View *views, int indexed, int rows, int row_stride) {
    Kernel kernel = kernel_over(OP_LD, VARIANT_NONE, views); // which never turns into a vmv
    kernel.op = op;
    kernel.rows = rows;
    kernel.row_stride = row_stride;
    kernel.indexed = indexed;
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
    if (kernel->rows && operand == INDEX_OPERAND)
        return 1;
    return !operand && kernel->columns ? kernel->columns : kernel->length;
}

static int operand_stride(const Kernel *kernel, int operand) {
    return operand && kernel->op == OP_VMV ? kernel->stride : 1;
}

View kernel_view(const Kernel *kernel, int operand, int offset) {
    View view = {.rank = kernel->loops, .offset = offset};
    memcpy(view.size, kernel->count, sizeof view.size);
    memcpy(view.stride, kernel->loop_stride[operand], sizeof view.stride);
    if (view.rank == MAX_RANK) {
        assert(operand_length(kernel, operand) == 1);
        return view;
    }
    return view_insert_axis(view, view.rank, operand_length(kernel, operand),
                            operand_stride(kernel, operand));
}

void kernel_span(const Kernel *kernel, int operand, int offset, int64_t *least, int64_t *greatest) {
    *least = offset;
    *greatest = offset + (int64_t)(operand_length(kernel, operand) - 1) * operand_stride(kernel, operand);
    if (kernel->rows && operand == kernel->indexed)
        *greatest += (kernel->rows - 1LL) * kernel->row_stride;
    for (int i = 0; i < kernel->loops; i++) {
        int64_t reach = (int64_t)(kernel->count[i] - 1) * kernel->loop_stride[operand][i];
        *(reach < 0 ? least : greatest) += reach;
    }
}

Kernel kernel_shortened(Kernel kernel, int iterations) {
    kernel.count[0] = iterations;
    if (iterations > 1)
        return kernel;
    View nest[MAX_OPERANDS] = {0};
    for (int v = 0; v < kernel_operands(kernel.op); v++) {
        nest[v] = (View){.rank = kernel.loops};
        memcpy(nest[v].size, kernel.count, sizeof kernel.count);
        memcpy(nest[v].stride, kernel.loop_stride[v], sizeof kernel.count);
        nest[v] = view_remove_axis(nest[v], 0);
    }
    Kernel inner = {0};
    memcpy(&inner, &kernel, offsetof(Kernel, loops));
    set_loops(&inner, nest, kernel.loops - 1);
    return inner;
}
