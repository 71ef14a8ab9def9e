// Lowers gathers and scatters.
//
// sld reads only global memory. So a task stores its indices there, and then moves each row by one call that
// names its index. A constant table stays in global memory, and a long one is copied there. Any other is
// brought to the task's worker.
#include "lower/lowering.h"

#include "memory/budget.h"

// The elements of a gather's or scatter's operand that lie in the task's columns.
static Operand in_columns(const Node *node, int input, Box box) {
    const Operand *operand = &node->inputs.at[input];
    box.start[node->axis] = 0;
    box.size[node->axis] = operand->view.size[node->axis];
    return (Operand){operand->tensor, view_crop(operand->view, &box)};
}

static MemRef store_indices(Lowering *lowering, int first, int count) {
    const Operand *indices = &lowering->node->inputs.at[INDICES];
    int type = lowering->mapping->typing.tensors[indices->tensor];
    type = type == NO_TYPE ? lowering->type : type;
    MemRef local = fetch_ranges_as(lowering, indices, &(AxisRange){0, first, count, 1}, 1, type);
    MemRef stored = {
        new_global(&lowering->builder, (Global){.kind = GLOBAL_SCRATCH, .size = count, .type = type}),
        view_dense(1, &count)};
    ADD(lowering, &lowering->own_job, OP_ST, stored, local);
    return stored;
}

// Moves a row for each index. Operand `table` is read or written at that index, and the other one in order.
static void move_rows(Lowering *lowering, Opcode op, const MemRef ends[2], int table, MemRef indices) {
    int axis = lowering->node->axis;
    for (int i = 0; i < indices.view.size[0]; i++) {
        MemRef operands[MAX_OPERANDS] = {[INDEX_OPERAND] = memref_slice(indices, 0, i, 1)};
        for (int end = 0; end < 2; end++)
            operands[end] = memref_slice(ends[end], axis, end == table ? 0 : i, 1);
        Kernel kernel = kernel_indexed(op, (View[]){operands[0].view, operands[1].view}, table,
                                       ends[table].view.size[axis], ends[table].view.stride[axis]);
        add_call(lowering, &lowering->own_job, make_call(&lowering->builder, &kernel, operands));
    }
}

// How many rows of the operand to fetch at a time.
static int rows_at_once(const Lowering *lowering, const Operand *rows) {
    const Pim *pim = lowering->pim;
    int columns = VOLUME(rows->view) / rows->view.size[lowering->node->axis];
    return MAX(memory_budget(&pim->chip, &pim->target).tile / columns, 1);
}

// Writes all of a scatter's updates into the task's columns of a table.
static void write_updates(Lowering *lowering, Opcode op, MemRef table, const Box *box) {
    int axis = lowering->node->axis;
    Operand rows = in_columns(lowering->node, UPDATES, *box);
    for (int first = 0, count; first < rows.view.size[axis]; first += count) {
        count = MIN(rows_at_once(lowering, &rows), rows.view.size[axis] - first);
        MemRef updates = fetch_ranges(lowering, &rows, &(AxisRange){axis, first, count, 1}, 1);
        move_rows(lowering, op, (MemRef[]){table, updates}, 0, store_indices(lowering, first, count));
    }
}

static bool is_long(const Lowering *lowering) {
    const Mapping *mapping = lowering->mapping;
    return has_long_table(&mapping->chip, &mapping->target, &mapping->graph, lowering->node);
}

// The task's columns of a long table in global memory, with any updates. The first of their tasks stores
// them.
static MemRef long_table(Lowering *lowering, const Box *box) {
    const Node *node = lowering->node;
    Operand table = in_columns(node, TABLE, *box);
    View dense = view_dense(table.view.rank, table.view.size);
    if (box->start[node->axis])
        return (MemRef){lowering->long_table, dense};
    lowering->long_table = new_global(
        &lowering->builder, (Global){.kind = GLOBAL_SCRATCH, .size = VOLUME(dense), .type = lowering->type});
    MemRef stored = {lowering->long_table, dense};
    for (int first = 0, count; first < table_rows(node); first += count) {
        count = MIN(rows_at_once(lowering, &table), table_rows(node) - first);
        MemRef rows = fetch_ranges(lowering, &table, &(AxisRange){node->axis, first, count, 1}, 1);
        ADD(lowering, &lowering->own_job, OP_ST, memref_slice(stored, node->axis, first, count), rows);
    }
    if (node->kind == NODE_SCATTER)
        write_updates(lowering, OP_ST, stored, box);
    return stored;
}

MemRef lower_gather(Lowering *lowering, const Node *node, const Box *box) {
    Operand table = in_columns(node, TABLE, *box);
    bool is_constant = lowering->mapping->graph.tensors.at[table.tensor].kind == TENSOR_CONSTANT;
    MemRef source = is_constant         ? constant_in_global(lowering, table)
                    : is_long(lowering) ? long_table(lowering, box)
                                        : fetch(lowering, &table);
    MemRef indices = store_indices(lowering, box->start[node->axis], box->size[node->axis]);
    MemRef result = new_value(lowering, box->rank, box->size);
    move_rows(lowering, is_constant || is_long(lowering) ? OP_LD : OP_LMV, (MemRef[]){result, source}, 1,
              indices);
    return result;
}

MemRef lower_scatter(Lowering *lowering, const Node *node, const Box *box) {
    if (is_long(lowering)) {
        MemRef stored = long_table(lowering, box), loaded = new_value(lowering, box->rank, box->size);
        ADD(lowering, &lowering->own_job, OP_LD, loaded,
            memref_slice(stored, node->axis, box->start[node->axis], box->size[node->axis]));
        return loaded;
    }
    Operand table = in_columns(node, TABLE, *box);
    MemRef result = node_reads_state(&lowering->mapping->graph, node)
                        ? cache_buffer(lowering, node, table)
                        : copy_of(lowering, fetch(lowering, &table));
    write_updates(lowering, OP_LMV, result, box);
    return result;
}
